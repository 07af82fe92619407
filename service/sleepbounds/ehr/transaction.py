"""The `fhir` route: a transaction of conditional creates, and updates of what an earlier revision made.

Any attempt may be repeated. A server that honours `ifNoneExist` ends with each resource exactly once.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from sleepbounds.ehr import answers
from sleepbounds.ehr.answers import ServerResource
from sleepbounds.ehr.client import FhirClient, Matches, query, token
from sleepbounds.ehr.dispatch import Dispatch, checked
from sleepbounds.ehr.failures import EhrError, RefusedError, TooManyEntriesError, TransientError
from sleepbounds.fhir.elements import Json
from sleepbounds.fhir.results.outgoing import (
    REVISED,
    Outgoing,
    in_order,
    outgoing,
    revised_identifiers,
    with_links,
)
from sleepbounds.record.withdrawn import ENTERED_IN_ERROR
from sleepbounds.study import Identifier

SMALL_TRANSACTION = 8
"""The most entries that Medplum takes in a transaction if one of them is conditional."""
IDENTIFIERS_IN_A_SEARCH = 10
"""A search for this many identifiers stays under the 2,048 bytes that some gateways allow."""


class _Write(NamedTuple):
    entry: Json
    created: Outgoing | None = None


class TransactionRoute:
    def __init__(self, client: FhirClient) -> None:
        self._client = client
        self._in_parts = False
        self._searches_together = True

    def deliver(self, dispatch: Dispatch) -> None:
        if dispatch.is_withdrawal:
            return self._revise(dispatch, [])
        recipient = dispatch.chart.recipient
        parts = outgoing(dispatch.revision.bundle, dispatch.study_id, recipient)
        if not dispatch.earlier:
            try:
                return self._write(dispatch, [_create(part) for part in parts], searched=False)
            except TransientError as error:
                if error.status != 412:  # several matches: the server let two attempts race
                    raise
        return self._revise(dispatch, parts)

    def _revise(self, dispatch: Dispatch, parts: list[Outgoing]) -> None:
        """Leave the server with `parts`, and all else that it has of the study struck out."""
        try:
            held = self._held(dispatch)
        except RefusedError as error:
            if not error.is_write_only:
                raise
            return self._write(dispatch, list(_conditional_changes(parts, dispatch)), searched=False)
        self._write(dispatch, list(_changes(parts, held, str(self._client.base))), searched=True)
        is_missed = not any(held.values()) and any(each.arrived for each in dispatch.earlier)
        is_hidden = any(found.is_partial and not found for found in held.values())
        if dispatch.is_withdrawal and (is_missed or is_hidden):
            raise RefusedError("the EHR's search does not find what was sent, so withdraw it there by hand")
        return None

    def _held(self, dispatch: Dispatch) -> dict[Identifier, Matches[ServerResource]]:
        """What the server has of this study, from any revision."""
        kinds: dict[Identifier, str] = {}
        for bundle in _bundles(dispatch):
            kinds |= revised_identifiers(bundle, dispatch.study_id)
        found = self._found_together(kinds) if self._searches_together else []
        # A server may not take a comma for "or", so only a search for one identifier shows that it is absent.
        return {
            identifier: Matches(each for each in found if identifier in each.identifiers)
            or self._client.identified(kind, identifier)
            for identifier, kind in kinds.items()
        }

    def _found_together(self, kinds: Mapping[Identifier, str]) -> list[ServerResource]:
        found: dict[str, ServerResource] = {}
        try:
            for kind in dict.fromkeys(kinds.values()):
                wanted = [identifier for identifier in kinds if kinds[identifier] == kind]
                for start in range(0, len(wanted), IDENTIFIERS_IN_A_SEARCH):
                    if len(some := wanted[start : start + IDENTIFIERS_IN_A_SEARCH]) > 1:
                        found |= {each.reference: each for each in self._client.identified(kind, *some)}
        except EhrError as error:
            self._searches_together = False  # the server may have failed on the commas
            if isinstance(error, TransientError):
                raise
        return list(found.values())

    def _write(self, dispatch: Dispatch, writes: list[_Write], searched: bool) -> None:
        if not writes:
            return
        for write in writes:
            checked(write.entry["resource"])
        dispatch.before_writing()
        if not self._in_parts:
            try:
                self._transact(writes, {}, searched)
                return
            except TooManyEntriesError:
                self._in_parts = True
        located: dict[str, str] = {}
        for start in range(0, len(writes), SMALL_TRANSACTION):
            located |= self._transact(writes[start : start + SMALL_TRANSACTION], located, searched)

    def _transact(self, writes: list[_Write], located: dict[str, str], searched: bool) -> dict[str, str]:
        """Gives the reference that each placeholder has become."""
        entries = [_relinked(write.entry, located) for write in writes]
        answered = self._client.transact({"resourceType": "Bundle", "type": "transaction", "entry": entries})
        found = {}
        for write, answer in zip(writes, answered, strict=True):
            if write.created is None or answer.response is None:
                continue
            shown = ServerResource.of(answer.resource) if answer.resource else None
            reference = shown.reference if shown else answers.reference_in(answer.response.location)
            if not answer.response.status.startswith("201"):
                self._check_match(write.created, shown, reference, searched)
            if reference:
                found[write.created.placeholder] = reference
            elif self._in_parts:
                raise RefusedError("the transaction's answer does not say what it created")
        return found

    def _check_match(
        self, part: Outgoing, shown: ServerResource | None, reference: str | None, searched: bool
    ) -> None:
        """Nothing was created, so what matched must be this very resource, from an earlier attempt."""
        try:
            match = shown or (self._client.read(reference) if reference else None)
        except RefusedError as error:
            if not error.is_write_only:
                raise
            match = None
        if match and part.identifier not in match.identifiers:
            raise RefusedError(f"the EHR matched a conditional create with another {part.kind}")
        if searched and part.kind in REVISED:
            raise TransientError(f"the EHR holds a {part.kind} that its search did not find")


def _changes(
    parts: list[Outgoing], held: Mapping[Identifier, list[ServerResource]], base: str
) -> Iterator[_Write]:
    """Update what is there, create what is not, and strike out the rest: dropped indices and doubles."""
    kept = {}
    for part in parts:
        if found := held.get(part.identifier):
            kept[part.placeholder] = min(found, key=lambda each: (each.is_entered_in_error, each.reference))
    located = {placeholder: old.reference for placeholder, old in kept.items()}
    for old in (each for found in held.values() for each in found):
        if old.reference not in located.values() and not old.is_entered_in_error:
            yield _update(old, old.resource | {"status": ENTERED_IN_ERROR}, base)
    for part in parts:
        same = kept.get(part.placeholder)
        write = _update(same, part.resource, base) if same else _create(part)
        yield write._replace(entry=_relinked(write.entry, located))


def _conditional_changes(parts: list[Outgoing], dispatch: Dispatch) -> Iterator[_Write]:
    """For a server that cannot be searched: conditional updates, of all that it may have been sent."""
    sent = {
        part.identifier: part
        for bundle in _bundles(dispatch)
        for part in outgoing(bundle, dispatch.study_id, dispatch.chart.recipient)
    }
    current = {part.identifier for part in parts}
    for part in in_order(sent.values()):
        if part.kind in REVISED:
            in_error = {} if part.identifier in current else {"status": ENTERED_IN_ERROR}
            request = {"method": "PUT", "url": f"{part.kind}?{query({'identifier': token(part.identifier)})}"}
            yield _Write(
                {"fullUrl": part.placeholder, "resource": part.resource | in_error, "request": request}, part
            )
        elif part.kind == "Device" or part.identifier in current:
            yield _create(part)


def _bundles(dispatch: Dispatch) -> list[Json]:
    return [*(each.revision.bundle for each in dispatch.earlier), dispatch.revision.bundle]


def _create(part: Outgoing) -> _Write:
    parameter = "_tag" if part.kind == "Provenance" else "identifier"
    request = {"method": "POST", "url": part.kind, "ifNoneExist": query({parameter: token(part.identifier)})}
    return _Write({"fullUrl": part.placeholder, "resource": part.resource, "request": request}, part)


def _update(old: ServerResource, resource: Json, base: str) -> _Write:
    request = {"method": "PUT", "url": old.reference} | ({"ifMatch": old.if_match} if old.if_match else {})
    return _Write(
        {"fullUrl": f"{base}/{old.reference}", "resource": old.replaced_by(resource), "request": request}
    )


def _relinked(entry: Json, located: dict[str, str]) -> Json:
    def relinked(link: Json) -> Json:
        return link | {"reference": located.get(link["reference"], link["reference"])}

    return entry | {"resource": with_links(entry["resource"], relinked)}
