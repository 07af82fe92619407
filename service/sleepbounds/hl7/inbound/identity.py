"""Whom and what a message is about: the patient, the accession, the order and the visit."""

from sleepbounds.errors import ForOperator, InputError, UnsoundError, quoted
from sleepbounds.hl7.authorities import Authority, system_of, system_of_sender
from sleepbounds.hl7.inbound.report import Report
from sleepbounds.hl7.parsing import UNREADABLE, Field, Message, Segment, parse
from sleepbounds.hl7.site import Site
from sleepbounds.study import Identifier, Link, Patient
from sleepbounds.study.patient_key import can_join, is_record_type, patient_numbered
from sleepbounds.study.values import Aliases

_MOST_IDENTIFIERS = 100


def patient_of(message: Message, site: Site) -> Patient | None:
    """The patient is keyed by one identifier of PID-3. Their order does not matter, so the key is stable."""
    for segment in message.all("PID"):
        if identifier := _record_number(segment, _facility(message), site):
            return patient_numbered(identifier, *_name(segment))
    return None


def _name(pid: Segment) -> tuple[str | None, str | None]:
    """The family and given names: the legal ones, or else the first. A garbled name is unknown."""
    names = pid.repetitions(5, _MOST_IDENTIFIERS)
    name = next((each for each in names if each.part(7).upper() == "L"), next(iter(names), None))
    if name is None or UNREADABLE in name.text:
        return None, None
    # The first subcomponent is the whole surname. The next two are its prefix and the rest of it.
    family = name.part(1, 1) or f"{name.part(1, 2)} {name.part(1, 3)}".strip()
    return family or None, f"{name.part(2)} {name.part(3)}".strip() or None


def aliases_of(message: Message, site: Site) -> Aliases:
    """The record numbers in PID-3 that name their authority."""
    numbers = {
        str(Identifier(system_of(_authority(each), site), each.part()))
        for pid in message.all("PID")
        for each in pid.repetitions(3, _MOST_IDENTIFIERS)
        if each.part() and is_record_type(each.part(5)) and UNREADABLE not in each.text
    }
    return Aliases(tuple(sorted(numbers)))


def key_in(segment: Segment, field: int, message: Message, site: Site) -> str:
    """The patient's key in PID-3 or MRG-1. A merge needs one that names its assigning authority."""
    number = _record_number(segment, _facility(message), site, field)
    if number is None or not can_join(str(number)) or UNREADABLE in segment.whole(field).text:
        raise UnsoundError("expected a record number with its assigning authority", segment.place(field))
    return str(number)


def _record_number(pid: Segment, facility: Authority, site: Site, field: int = 3) -> Identifier | None:
    # A number with no authority is the sending facility's own.
    numbers = [
        (each, _authority(each) if _authority(each).name else facility)
        for each in pid.repetitions(field, _MOST_IDENTIFIERS)
        if each.part() and each.part(5).upper() != "SS"
    ]
    if wanted := site.patient_authority:
        numbers = [(each, Authority(wanted)) for each, authority in numbers if wanted in authority[:2]]
        if not numbers:
            cause = (
                f"no identifier is from {quoted(wanted)}",
                ForOperator(", the site's `patient_authority`", ", which issues this lab's record numbers"),
            )
            raise UnsoundError(cause, pid.place(field))
    numbers = [number for number in numbers if number[0].part(5).upper() == "MR"] or numbers
    identifiers = {Identifier(system_of(authority, site), each.part()) for each, authority in numbers}
    if len(identifiers) > 1:
        hint = "" if wanted else "; name its assigning authority as the site's `patient_authority`"
        raise UnsoundError(
            (
                "more than one identifier could be the record number",
                ForOperator(hint, "; ask your administrator to say which"),
            ),
            pid.place(field),
        )
    return next(iter(identifiers), None)


def accession_of(report: Report, site: Site) -> Identifier | None:
    return _order_number(report, 3, site)


def order_of(report: Report, site: Site) -> Link | None:
    identifier = _order_number(report, 2, site)
    return Link(identifier=identifier) if identifier else None


def visit_of(message: Message, site: Site) -> Link | None:
    for segment in message.all("PV1"):
        if (visit := segment.field(19)).part():
            return Link(identifier=Identifier(system_of(_authority(visit), site), visit.part()))
    return None


def subject_as_written(data: bytes) -> tuple[str, ...] | None:
    """The sender, patient and study of a message, whatever the site's settings; None if it has none."""
    try:
        message = parse(data)
    except InputError:
        return None
    if not (requests := message.all("OBR")):
        return None
    numbers = (
        each.part() for pid in message.all("PID")[:1] for each in pid.repetitions(3, _MOST_IDENTIFIERS)
    )
    study = requests[0].field(3).part() or requests[0].field(7).part()
    return _facility(message).name, study, *sorted(numbers)


def _order_number(report: Report, field: int, site: Site) -> Identifier | None:
    """The placer's (field 2) or filler's (3) order number, from the OBR or else the ORC before it."""
    before = report.message.segments[report.request.number - 2]
    for segment in (report.request, *([before] if before.name == "ORC" else [])):
        if (number := segment.field(field)).part():
            authority = Authority(number.part(2), number.part(3), number.part(4).upper())
            facility = _facility(report.message)
            implied = site.systems.get(f"OBR-{field}") or system_of_sender(facility)
            return Identifier(system_of(authority, site) or implied, number.part())
    return None


def _authority(identifier: Field) -> Authority:
    return Authority(identifier.part(4, 1), identifier.part(4, 2), identifier.part(4, 3).upper())


def _facility(message: Message) -> Authority:
    facility = message.header.field(4)
    return Authority(facility.part(1), facility.part(2), facility.part(3).upper())
