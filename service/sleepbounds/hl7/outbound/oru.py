"""A result as an ORU^R01 of version 2.5.1, made from what was sealed."""

import hashlib
from collections.abc import Iterator
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from sleepbounds.errors import UnsoundError
from sleepbounds.hl7.authorities import Authority, authority_of, system_of
from sleepbounds.hl7.inbound.report import TEST_MESSAGE
from sleepbounds.hl7.outbound.rows import ObxRow, result_rows, withdrawal_rows
from sleepbounds.hl7.site import Site
from sleepbounds.hl7.writing import (
    APPLICATION,
    VERSION,
    Value,
    formatted,
    message,
    repeated,
    segment,
    timestamp,
)
from sleepbounds.result import Heading, Result
from sleepbounds.study import Identifier
from sleepbounds.study.digest import in_utc
from sleepbounds.study.terms import POLYSOMNOGRAPHY_REPORT, SOCIAL_SECURITY

MAX_CONTROL_ID = 20
NO_SITE = Site()


class ResultStatus(StrEnum):
    """The value is OBR-25."""

    FINAL = "F"
    PRELIMINARY = "P"
    CORRECTED = "C"
    WITHDRAWN = "X"


class Header(NamedTuple):
    """An application or a facility is a name, or `name^universal id^type`."""

    control_id: str
    """At most 20 characters: the same for every resend, and new for a correction."""
    time: datetime
    status: ResultStatus = ResultStatus.FINAL
    sending_application: str = APPLICATION
    sending_facility: str = ""
    receiving_application: str = ""
    receiving_facility: str = ""


class UnknownPatientError(UnsoundError):
    """The study has no patient identifier that an HL7 receiver could know."""


def result_message(
    result: Result,
    header: Header,
    *,
    site: Site = NO_SITE,
    patient: Identifier | None = None,
    replaced: Result | None = None,
) -> bytes:
    """The message, unframed. The same arguments give the same bytes.

    `replaced` is the result that a correction replaces. Rows that only it had are deleted at the receiver.
    `patient` is the record number, if the caller has resolved it. Otherwise the study's own identifiers go
    in PID-3, and UnknownPatientError is raised if it has none.
    """
    if not 0 < len(header.control_id) <= MAX_CONTROL_ID or header.time.tzinfo is None:
        raise ValueError("a header needs a control id of 1 to 20 characters, and a time with a zone")
    sender = (header.sending_application, header.sending_facility)
    names = (*sender, header.receiving_application, header.receiving_facility)
    fields: dict[int, Value] = {number: tuple(name.split("^")) for number, name in enumerate(names, 3)}
    fields |= {7: timestamp(header.time), 9: ("ORU", "R01", "ORU_R01"), 10: header.control_id}
    heading = result.heading
    segments = (
        _patient(heading, site, patient),
        *_visit(heading, site),
        _request(result, header, site),
        *_observations(_rows(result, header.status, replaced), _when(result)),
    )
    is_test = any((each.what, each.reason) == TEST_MESSAGE for each in result.ledger.skipped)
    return message(fields | {11: "T" if is_test else "P", 12: VERSION}, segments)


def _patient(heading: Heading, site: Site, resolved: Identifier | None) -> str:
    known, birth = heading.patient, heading.birth
    name = (known.family_name or "", known.given_name or "") if known else ()
    fields: dict[int, Value] = {
        1: "1",
        3: repeated(_patient_numbers(heading, site, resolved)),
        # PID-5 is required, and the name type U stands for "unspecified".
        5: name if any(name) else ("", "", "", "", "", "", "U"),
        7: str(birth).replace("-", "") if birth else "",
    }
    return segment("PID", fields)


def _patient_numbers(heading: Heading, site: Site, resolved: Identifier | None) -> list[Value]:
    """Only what is known to be the record number is typed as one."""
    known = heading.patient
    main = resolved or (known.link.identifier if known else None)
    numbers = [resolved] if resolved else [main, *(known.identifiers if known else ())]
    usable = [each for each in dict.fromkeys(numbers) if each and each.system not in SOCIAL_SECURITY]
    if site.patient_authority and not resolved:
        system = system_of(Authority(site.patient_authority), site)
        usable = [each for each in usable if each.system == system]
        main = usable[0] if usable else None
    if not usable:
        of_site = " from the site's `patient_authority`" if site.patient_authority else ""
        raise UnknownPatientError(f"the patient has no identifier{of_site} that an HL7 receiver could know")
    return [(each.value, "", "", authority_of(each.system, site), "MR" * (each == main)) for each in usable]


def _visit(heading: Heading, site: Site) -> Iterator[str]:
    if heading.encounter and (visit := heading.encounter.identifier):
        yield segment("PV1", {1: "1", 2: "U", 19: (visit.value, "", "", authority_of(visit.system, site))})


def _request(result: Result, header: Header, site: Site) -> str:
    heading = result.heading
    order = next((link.identifier for link in heading.orders if link.identifier), None)
    accession = heading.identifier
    fields: dict[int, Value] = {
        1: "1",
        2: (order.value, *authority_of(order.system, site)) if order else "",
        3: (accession.value, *authority_of(accession.system, site)) if accession else _own_number(heading),
        4: (POLYSOMNOGRAPHY_REPORT.code, POLYSOMNOGRAPHY_REPORT.display or "", "LN"),
        7: _when(result),
        8: timestamp(heading.end) if heading.end and heading.end.tzinfo else "",
        22: timestamp(header.time),
        24: "EN",
        25: header.status,
    }
    return segment("OBR", fields)


def _when(result: Result) -> str:
    """A time with no offset would be read in the receiver's zone, so then the day alone is sent."""
    start = result.heading.start
    return timestamp(start if start and start.tzinfo else result.date)


def _own_number(heading: Heading) -> Value:
    """A filler number for a study with no accession number. Every revision of the study gets the same."""
    start = in_utc(heading.start)
    known_by = heading.content_digest or f"{heading.patient and heading.patient.key} {start}"
    return hashlib.sha256(known_by.encode()).hexdigest()[:16], APPLICATION


def _rows(result: Result, status: ResultStatus, replaced: Result | None) -> list[tuple[ObxRow, str]]:
    """Each row with its status, for OBX-11."""
    if status is ResultStatus.WITHDRAWN:
        return [(row, "W") for row in withdrawal_rows(result)]
    rows = result_rows(result)
    kept = {row.code[0] for row in rows}
    gone = [row for row in result_rows(replaced) if row.code[0] not in kept] if replaced else []
    return [(row, status.value) for row in rows] + [(row._replace(note=""), "D") for row in gone]


def _observations(rows: list[tuple[ObxRow, str]], when: str) -> Iterator[str]:
    for number, (row, status) in enumerate(rows, 1):
        fields: dict[int, Value] = {1: str(number), 2: row.kind, 3: row.code, 5: row.value, 6: row.unit}
        yield segment("OBX", fields | {11: status, 14: when})
        if row.note:
            yield segment("NTE", {1: "1", 3: formatted(row.note)})
