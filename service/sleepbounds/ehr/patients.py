"""Finding a study's patient at the EHR: exactly one, or none at all."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from sleepbounds.ehr.answers import ServerResource
from sleepbounds.ehr.client import FhirClient
from sleepbounds.ehr.failures import RefusedError
from sleepbounds.errors import InputError
from sleepbounds.fhir import structs, times
from sleepbounds.fhir.results.outgoing import Recipient
from sleepbounds.fhir.structs import Element
from sleepbounds.fhir.submission.references import identifiers_of, linked_keys
from sleepbounds.result import Heading
from sleepbounds.study import DateRange, Identifier, Patient
from sleepbounds.study.terms import SOCIAL_SECURITY
from sleepbounds.study.values import contradict

MAX_IDENTIFIERS = 10
MAX_MERGES = 5
_NO_SUCH_ID = "the EHR has no patient with the submitted id"
_MATCHES = "the patient's identifiers match {} patients at the EHR"
NOT_REGISTERED = (_NO_SUCH_ID, _MATCHES.format(0))
"""The doubts that go away once the patient is registered at the EHR."""


class _Details(Element):
    identifier: list[structs.Identifier] = []
    name: list[structs.HumanName] = []
    birth_date: str | None = None
    link: list[structs.PatientLink] = []


class Chart(NamedTuple):
    """The patient as the EHR knows them."""

    recipient: Recipient
    birth_date: str | None = None
    identifiers: tuple[structs.Identifier, ...] = ()
    unread: str | None = None
    """Why the Patient could not be read, at a server that allows only writes."""
    merged: "tuple[Chart, ...]" = ()
    """The records that led here by `replaced-by`."""
    replaces: tuple[str, ...] = ()


class DoubtError(RefusedError):
    """The EHR has no such patient, or several, or one who seems to be someone else."""

    def __init__(self, reason: str, chart: Chart | None = None) -> None:
        super().__init__(reason)
        self.chart = chart


def find_chart(client: FhirClient, heading: Heading) -> Chart:
    """By the submitted id if the server has it, and else by the identifiers that name their system.

    A record that was merged away leads to the one that survives.
    """
    patient = heading.patient
    assert patient, "the service takes no study without one"
    literal = client.local(patient.link.reference)
    try:
        by_id = _by_id(client, literal) if literal and literal.startswith("Patient/") else None
    except RefusedError as error:
        if literal and error.is_write_only:
            # The server allows only writes, and will check the id itself.
            return Chart(Recipient(literal, shares_ids=True), unread=str(error))
        raise
    found = by_id or _by_identifiers(client, patient, literal)
    details = named = _details(found)
    merged: list[Chart] = []
    while any(link.type == "replaced-by" for link in details.link):
        merged.append(Chart(Recipient(found.reference, shares_ids=False), None, tuple(details.identifier)))
        if len(merged) > MAX_MERGES or (survivor := _replacement(client, details)) is None:
            raise DoubtError("the patient's record at the EHR has been merged into one that is not found")
        found, details = survivor, _details(survivor)
    recipient = Recipient(found.reference, shares_ids=by_id is not None)
    replaces = tuple(linked_keys(details.link, "replaces"))
    chart = Chart(recipient, details.birth_date, tuple(details.identifier), None, tuple(merged), replaces)
    # A merge may have moved the numbers to the survivor, whose birth date is the one that counts.
    numbers = named.identifier + (details.identifier if merged else [])
    known = _Details(numbers, named.name + details.name, details.birth_date or named.birth_date)
    if doubts := list(_doubts(known, patient, heading.birth)):
        raise DoubtError("; ".join(doubts), chart)
    return chart


def _details(found: ServerResource) -> _Details:
    try:
        return msgspec.convert(found.resource, _Details)
    except msgspec.ValidationError:
        raise RefusedError("the EHR's Patient is not valid FHIR") from None


def _replacement(client: FhirClient, details: _Details) -> ServerResource | None:
    others = {
        client.local(link.other.reference)
        for link in details.link
        if link.type == "replaced-by" and link.other
    }
    literal = others.pop() if len(others) == 1 else None
    return client.read(literal) if literal and literal.startswith("Patient/") else None


def _by_id(client: FhirClient, literal: str) -> ServerResource | None:
    """A 404 means "no such patient" only from a server that has patients to search."""
    found = client.read(literal)
    if found is None:
        try:
            client.search("Patient", _id=literal.partition("/")[2])
        except RefusedError as error:
            if error.status == 404:
                raise
    return found


def _identifiers(patient: Patient) -> list[Identifier]:
    given = dict.fromkeys((patient.link.identifier, *patient.identifiers))
    return [each for each in given if each and each.system]


def _by_identifiers(client: FhirClient, patient: Patient, literal: str | None) -> ServerResource:
    # A social security number is never searched for, because the URL of a search ends up in logs.
    usable = [each for each in _identifiers(patient) if each.system not in SOCIAL_SECURITY]
    if not usable:
        raise DoubtError(
            _NO_SUCH_ID
            if literal
            else "the patient is named by neither an id at the EHR nor an identifier with a system"
        )
    found = {
        each.reference: each
        for identifier in usable[:MAX_IDENTIFIERS]
        for each in client.identified("Patient", identifier)
    }
    if len(found) != 1:
        raise DoubtError(_MATCHES.format(len(found)))
    return found.popitem()[1]


def _doubts(details: _Details, patient: Patient, birth: DateRange | None) -> Iterator[str]:
    ours, theirs = _identifiers(patient), identifiers_of(details.identifier)
    if contradict(ours, theirs):
        yield "the patient at the EHR has another identifier than the submitted one"
    try:
        born = times.days(details.birth_date, "birthDate") if details.birth_date else None
    except InputError:
        born = None
    if born and birth and not born.overlaps(birth):
        yield "the patient at the EHR has another birth date than the submitted one"
    # An id may be the sender's own. Then only a name, a number or a birth date says that it is this person.
    names = {name.family.casefold() for name in details.name if name.family}
    family = patient.family_name.casefold() if patient.family_name else None
    agrees = family in names or not set(ours).isdisjoint(theirs) or (born and birth)
    if not agrees and ((family and names) or (ours and theirs)):
        yield "the patient at the EHR shares no name, identifier or birth date with the submitted one"
