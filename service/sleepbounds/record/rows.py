"""The search rows of a record. They follow from the record alone, so they can be checked against it."""

from datetime import date, datetime
from typing import NamedTuple

from sleepbounds.record.entries import AnalysisEntry
from sleepbounds.study import Identifier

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
    study_day: date | None
    recorded_at: datetime
    status: str
    patient_identifier: str | None = None
    """`<system>|<value>`, where the subject has one."""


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
    method: str | None = None
    own_start: datetime | None = None
    """Set, with `own_end`, where the time is not the study's, as for one night of several."""
    own_end: datetime | None = None


def finding_of(rule: str) -> str:
    return RULE_PREFIX + rule


def analysis_row(number: int, entry: AnalysisEntry, status: str, known_as: Identifier | None) -> AnalysisRow:
    """The part of the row that all formats share. Each format then fills in the study's times."""
    return AnalysisRow(
        record_number=number,
        id=entry.id,
        study_id=entry.study_id,
        revision=entry.revision,
        issued=entry.issued,
        patient=entry.study.patient,
        identifier_system=entry.study.identifier_system,
        identifier_value=entry.study.identifier_value,
        study_start=None,
        study_end=None,
        study_day=None,
        recorded_at=entry.recorded_at,
        status=status,
        patient_identifier=str(known_as) if known_as else None,
    )
