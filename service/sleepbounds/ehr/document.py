"""The `document` route: the plain-text report as a DocumentReference, by plain creates and updates.

EHRs that take notes have no conditional create. So a repeated attempt first looks for its own note, and
where the server keeps no identifiers or cannot search, a lost answer means a second note.
"""

from typing import NamedTuple

from sleepbounds.ehr.answers import ServerResource
from sleepbounds.ehr.client import FhirClient, Matches, token
from sleepbounds.ehr.dispatch import Dispatch, checked
from sleepbounds.ehr.failures import RefusedError
from sleepbounds.fhir.elements import Json
from sleepbounds.fhir.results.outgoing import Recipient, document, document_identifier, revision_identifier
from sleepbounds.record.withdrawn import ENTERED_IN_ERROR
from sleepbounds.result import Heading
from sleepbounds.study import Identifier

_KIND = "DocumentReference"
_BY_HAND = "look there, and withdraw any by hand"
_KEPT_AS_READ = ("identifier", "subject", "author", "authenticator", "description", "relatesTo")


class _Held(NamedTuple):
    notes: list[ServerResource]
    is_all: bool
    """False if a note may have been filed that could be neither read nor searched for."""


class DocumentRoute:
    def __init__(self, client: FhirClient) -> None:
        self._client = client

    def deliver(self, dispatch: Dispatch) -> str | None:
        """Gives the note's reference, by which it can be found even if its identifiers are dropped."""
        if dispatch.is_withdrawal:
            self._withdraw(dispatch)
            return None
        recipient = dispatch.chart.recipient
        note = document(dispatch.revision.bundle, dispatch.study_id, recipient)
        if encounter := self._encounter(dispatch.heading, note, recipient.patient):
            note["context"]["encounter"] = [note["context"]["encounter"][0] | {"reference": encounter}]
        held = self._held(dispatch, recipient.patient).notes if dispatch.earlier or dispatch.is_repeat else []
        # A withdrawn note of this revision does not count, or a reinstated result would never be sent.
        revision = revision_identifier(dispatch.revision.bundle)
        for each in held:
            if revision in each.identifiers and not each.is_entered_in_error:
                return each.reference
        checked(note)
        dispatch.before_writing()
        return self._correct(note, held, dispatch) if dispatch.earlier else self._client.create(note)

    def _correct(self, note: Json, held: list[ServerResource], dispatch: Dispatch) -> str | None:
        """Amend the note in place. A server that cannot gets a new one, which names what it replaces."""
        note = note | {"description": f"Corrected: {note['description']}"}
        try:
            for old in held:
                self._client.update(old, checked(old.replaced_by(note | {"docStatus": "amended"})))
            if held:
                return held[0].reference
        except RefusedError as error:
            if not error.is_unsupported:
                raise
        receipts = [each.receipt for each in dispatch.earlier if each.receipt]
        known = dict.fromkeys([each.reference for each in held] + receipts)
        replaces = [{"code": "replaces", "target": {"reference": each}} for each in known]
        return self._client.create(checked(note | ({"relatesTo": replaces} if replaces else {})))

    def _withdraw(self, dispatch: Dispatch) -> None:
        # A note with a receipt can be read at that address, even if the chart is no longer known.
        chart = dispatch.addressee.chart if any(each.receipt for each in dispatch.earlier) else dispatch.chart
        held = self._held(dispatch, chart.recipient.patient if chart else None)
        if not held.notes:
            raise RefusedError(f"no note is found at the EHR; {_BY_HAND}")
        dispatch.before_writing()
        for old in held.notes:
            if not _is_struck_out(old):
                self._client.update(old, checked(_struck_out(old, dispatch)))
        # A server may answer 200 and keep the status that it had.
        if not all(_is_struck_out(new) for old in held.notes if (new := self._client.read(old.reference))):
            raise RefusedError(f"the EHR took the withdrawal, but still shows the note; {_BY_HAND}")
        if not held.is_all:
            raise RefusedError(f"the EHR may hold another note of this study; {_BY_HAND}")

    def _held(self, dispatch: Dispatch, patient: str | None) -> _Held:
        """This study's notes: those at the addresses that the server gave, and those with our identifier."""
        found: dict[str | None, ServerResource] = {}
        receipts = {each.receipt for each in dispatch.earlier}
        try:
            found |= {each: old for each in receipts if each and (old := self._client.read(each))}
        except RefusedError as error:
            if not error.is_unsupported:
                raise
        are_all_read = receipts <= found.keys() and (dispatch.is_withdrawal or not dispatch.is_repeat)
        ours = document_identifier(dispatch.study_id)
        try:
            results = self._search(patient, ours) if patient else None
        except RefusedError as error:
            if not (are_all_read or error.is_unsupported or error.status == 404):
                raise
            results = None
        matches = {each.reference: each for each in results or () if ours in each.identifiers}
        notes = {each.reference: each for each in found.values()} | matches
        was_repeated = any(each.was_repeated for each in dispatch.earlier)
        # A search that finds one of our notes would find any other.
        return _Held(list(notes.values()), bool(matches) or (are_all_read and not was_repeated))

    def _search(self, patient: str, ours: Identifier) -> Matches[ServerResource]:
        """A server that does not know the parameter `identifier` is asked for all the patient's notes."""
        try:
            return self._client.search(_KIND, patient=patient, identifier=token(ours)).map(ServerResource.of)
        except RefusedError as error:
            if error.status not in (400, 422):
                raise
        return self._client.search(_KIND, patient=patient).map(ServerResource.of)

    def _encounter(self, heading: Heading, note: Json, patient: str) -> str | None:
        """A note is filed under an encounter's id, and a submission may give only the visit number."""
        visit = heading.encounter and heading.encounter.identifier
        if not (visit and visit.system) or "reference" in note["context"]["encounter"][0]:
            return None
        try:
            found = self._client.identified("Encounter", visit)
        except RefusedError:
            return None
        if len(found) != 1:
            return None
        if self._client.subject_of(found[0].resource) != patient:
            raise RefusedError("at the EHR, the visit number is that of another patient")
        return found[0].reference


def _is_struck_out(note: ServerResource) -> bool:
    return note.is_entered_in_error or note.resource.get("docStatus") == ENTERED_IN_ERROR


def _struck_out(old: ServerResource, dispatch: Dispatch) -> Json:
    """The update that withdraws a note: the note as we wrote it, with the links that the server gave it.

    The note as read cannot be sent back. Oracle Health gives an attachment's URL, but takes only data.
    """
    bundle = next(
        (
            each.revision.bundle
            for each in reversed(dispatch.earlier)
            if each.receipt == old.reference or revision_identifier(each.revision.bundle) in old.identifiers
        ),
        dispatch.revision.bundle,
    )
    note = document(bundle, dispatch.study_id, Recipient("", shares_ids=False))
    del note["subject"]
    note |= {name: old.resource[name] for name in _KEPT_AS_READ if name in old.resource}
    note["context"] = old.resource.get("context", {}) | {"period": note["context"]["period"]}
    return old.replaced_by(note | {"status": ENTERED_IN_ERROR, "docStatus": ENTERED_IN_ERROR})
