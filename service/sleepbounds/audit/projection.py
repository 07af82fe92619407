"""The search rows of a record. They are a function of the record alone, so they can be checked against it."""

from datetime import datetime
from typing import NamedTuple

import msgspec
from msgspec import Struct

from sleepbounds.audit.record import Record

RULE_PREFIX = "rule-"
ELIGIBILITY = "eligibility"


class AnalysisRow(NamedTuple):
    """One for each revision. It stands for the DiagnosticReport, the Provenance and the Device."""

    record_number: int
    id: str
    study_id: str
    revision: int
    issued: datetime | None
    patient: str
    identifier_system: str | None
    identifier_value: str | None
    study_start: datetime | None
    study_end: datetime | None
    recorded_at: datetime
    status: str


class FindingRow(NamedTuple):
    """One for each Observation, whose id is `<analysis id>-<name>`. Only a rule's has verdicts."""

    record_number: int
    name: str
    code: str
    rule: str | None = None
    standard: str | None = None
    inclusive: str | None = None
    exclusive: str | None = None
    uncertain: bool | None = None
    robust: bool | None = None


class _Resource(Struct, rename="camel"):
    resource_type: str
    id: str
    status: str = ""


class _BundleEntry(Struct):
    resource: _Resource


class _Bundle(Struct):
    entry: list[_BundleEntry]


class _Decision(Struct):
    standard: str
    inclusive: str
    exclusive: str
    uncertain: bool
    robust: bool | None = None


class _Result(Struct):
    decisions: dict[str, _Decision]


_BUNDLE = msgspec.json.Decoder(_Bundle)
_RESULT = msgspec.json.Decoder(_Result)


def project(record: Record) -> tuple[AnalysisRow, list[FindingRow]]:
    entry, study = record.entry, record.entry.study
    resources = [each.resource for each in _BUNDLE.decode(entry.bundle).entry]
    decisions = _RESULT.decode(entry.result).decisions
    analysis = AnalysisRow(
        record_number=record.number,
        id=entry.id,
        study_id=entry.study_id,
        revision=entry.revision,
        issued=entry.issued,
        patient=study.patient,
        identifier_system=study.identifier_system,
        identifier_value=study.identifier_value,
        study_start=study.start,
        study_end=study.end,
        recorded_at=entry.recorded_at,
        status=next(each.status for each in resources if each.resource_type == "DiagnosticReport"),
    )
    findings = [
        _finding(record.number, each.id.removeprefix(f"{entry.id}-"), decisions)
        for each in resources
        if each.resource_type == "Observation"
    ]
    return analysis, findings


def _finding(record_number: int, name: str, decisions: dict[str, _Decision]) -> FindingRow:
    if not name.startswith(RULE_PREFIX):
        return FindingRow(record_number, name, code=name)
    rule = name.removeprefix(RULE_PREFIX)
    return FindingRow(record_number, name, ELIGIBILITY, rule, *msgspec.structs.astuple(decisions[rule]))
