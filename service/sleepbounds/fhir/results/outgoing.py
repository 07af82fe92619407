"""A sealed result as resources for another server.

Our ids mean nothing there, so each resource gets a business identifier instead. Those of the report and
the Observations stay the same for every revision of a study, which is how a correction finds them.
"""

import uuid
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from sleepbounds.fhir import elements
from sleepbounds.fhir.elements import Json
from sleepbounds.fhir.times import has_time_of_day
from sleepbounds.study import Identifier

RESULT_SYSTEM = "https://sleepbounds.dev/fhir/sid/result"
REVISION_SYSTEM = "https://sleepbounds.dev/fhir/sid/revision"
REVISED = ("Observation", "DiagnosticReport")
"""What a correction updates. Each revision adds a Device and a Provenance of its own."""

_ORDER = ("Device", *REVISED, "Provenance")
_CLINICAL_NOTE = {
    "system": "http://hl7.org/fhir/us/core/CodeSystem/us-core-documentreference-category",
    "code": "clinical-note",
}


class Recipient(NamedTuple):
    patient: str
    """`Patient/<id>` at the destination."""
    shares_ids: bool
    """The submission's relative references are to the destination."""


class Outgoing(NamedTuple):
    identifier: Identifier
    placeholder: str
    """How the others refer to it, until the server has given it an id."""
    resource: Json

    @property
    def kind(self) -> str:
        return str(self.resource["resourceType"])


def revised_identifiers(bundle: Json, study_id: str) -> dict[Identifier, str]:
    """The identifiers that a correction or a withdrawal must find, each with its resource's type."""
    revised = (each for each in _resources(bundle) if each["resourceType"] in REVISED)
    return {_identifier(each, bundle["id"], study_id): each["resourceType"] for each in revised}


def outgoing(bundle: Json, study_id: str, recipient: Recipient) -> list[Outgoing]:
    resources = list(_resources(bundle))
    placeholders = {_name(each): uuid.uuid5(uuid.NAMESPACE_URL, _name(each)).urn for each in resources}

    def relinked(link: Json) -> Json:
        own = placeholders.get(link["reference"])
        return link | {"reference": own} if own else _passed_on(link, recipient)

    parts = []
    for sealed in resources:
        identifier = _identifier(sealed, bundle["id"], study_id)
        resource = with_links(_with_revisions_named(sealed), relinked)
        del resource["id"]
        if "subject" in resource:
            resource["subject"] = sealed["subject"] | {"reference": recipient.patient}
        _label(resource, identifier, bundle["id"])
        parts.append(Outgoing(identifier, placeholders[_name(sealed)], resource))
    return in_order(parts)


def in_order(parts: Iterable[Outgoing]) -> list[Outgoing]:
    """Sort the resources so that each refers only to those before it."""
    return sorted(parts, key=lambda each: _ORDER.index(each.kind))


def document_identifier(study_id: str) -> Identifier:
    return Identifier(RESULT_SYSTEM, f"{study_id}-document")


def revision_identifier(bundle: Json) -> Identifier:
    return Identifier(REVISION_SYSTEM, bundle["id"])


def report_in(bundle: Json) -> Json:
    return next(each for each in _resources(bundle) if each["resourceType"] == "DiagnosticReport")


def document(bundle: Json, study_id: str, recipient: Recipient) -> Json:
    """The sealed addendum as a clinical note, with what the large EHRs require of one."""
    report = report_in(bundle)
    form = report["presentedForm"][0]
    context = {
        "encounter": [_passed_on(report["encounter"], recipient)] if "encounter" in report else [],
        "period": _period(report),
        "related": [_passed_on(order, recipient) for order in report.get("basedOn", ())],
    }
    identifiers = (document_identifier(study_id), revision_identifier(bundle))
    return {
        "resourceType": "DocumentReference",
        "identifier": [*map(elements.identifier, identifiers), *report.get("identifier", ())],
        "status": "current",
        "docStatus": "final",
        "type": report["code"],
        "category": [{"coding": [_CLINICAL_NOTE]}],
        "subject": {"reference": recipient.patient},
        "date": report["issued"],
        "description": form["title"],
        "content": [{"attachment": form | {"creation": report["issued"]}}],
        "context": elements.present(context),
    }


def _period(report: Json) -> Json:
    """Oracle Health needs an end, and a time with every date. Noon UTC is the same day almost everywhere."""
    day = report.get("effectiveDateTime", report["issued"])
    period: Json = dict(report.get("effectivePeriod") or {"end": day})
    period.setdefault("end", period.get("start"))
    return {edge: text if has_time_of_day(text) else f"{text}T12:00:00Z" for edge, text in period.items()}


def with_links(element: Any, change: Callable[[Json], Json]) -> Any:
    """A copy in which each literal Reference has been through `change`."""
    if isinstance(element, list):
        return [with_links(each, change) for each in element]
    if not isinstance(element, dict):
        return element
    if isinstance(element.get("reference"), str):
        return change(element)
    return {key: with_links(value, change) for key, value in element.items()}


def _resources(bundle: Json) -> Iterator[Json]:
    return (entry["resource"] for entry in bundle["entry"])


def _name(resource: Json) -> str:
    return f"{resource['resourceType']}/{resource['id']}"


def _identifier(resource: Json, report_id: str, study_id: str) -> Identifier:
    if resource["resourceType"] in REVISED:
        return Identifier(RESULT_SYSTEM, study_id + resource["id"].removeprefix(report_id))
    return Identifier(REVISION_SYSTEM, f"{report_id}-{resource['resourceType'].lower()}")


def _label(resource: Json, identifier: Identifier, report_id: str) -> None:
    if resource["resourceType"] == "Provenance":  # in R4 it can have no identifier
        tag = {"system": identifier.system, "code": identifier.value}
        resource["meta"] = resource.get("meta", {}) | {"tag": [tag]}
        return
    ours = [identifier]
    if resource["resourceType"] == "DiagnosticReport":
        ours.append(Identifier(REVISION_SYSTEM, report_id))
    resource["identifier"] = [*map(elements.identifier, ours), *resource.get("identifier", ())]


def _with_revisions_named(resource: Json) -> Json:
    """Name a replaced report by identifier, since the destination holds it only as an old version."""

    def named(entity: Json) -> Json:
        if entity["role"] != "revision":
            return entity
        replaced = Identifier(REVISION_SYSTEM, entity["what"]["reference"].partition("/")[2])
        return entity | {"what": {"identifier": elements.identifier(replaced)}}

    return resource | {"entity": list(map(named, resource["entity"]))} if "entity" in resource else resource


def _passed_on(link: Json, recipient: Recipient) -> Json:
    """A sender's id that would name something else at the destination is kept only as words."""
    text = link.get("reference")
    is_absolute = text and text.startswith(("http://", "https://"))
    if text is None or is_absolute or (recipient.shares_ids and not text.startswith(("urn:", "#"))):
        return link
    rest = {key: value for key, value in link.items() if key != "reference"}
    return rest or {"display": f"{text} at the sender"}
