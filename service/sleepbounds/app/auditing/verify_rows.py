"""Checking the rows and the stored inputs that follow from each record."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

import msgspec
from sqlalchemy import Connection

from sleepbounds.analysis.basis import METHOD
from sleepbounds.app.intake.identity import study_key
from sleepbounds.record import AnalysisEntry, Entry, Record, is_analysis, project
from sleepbounds.record.entries import AccessBatchEntry, Act, ErasureEntry, WithdrawalEntry
from sleepbounds.record.rows import AnalysisRow, FindingRow
from sleepbounds.record.seal import Fault
from sleepbounds.store import acts, contents, schema
from sleepbounds.store.contents import DamagedError
from sleepbounds.store.engine.inspection import RowReader, Values
from sleepbounds.store.work.jobs import JobState

_STUDY_COLUMNS = ("key", "patient", "identifier_system", "identifier_value")
_SEALED_JOB_COLUMNS = (
    "study_id",
    "revision",
    "study_digest",
    "issued",
    "caller",
    "received_at",
    "media_type",
    "submission",
    "fetched",
)
_JOB_COLUMNS = ("basis", "options", "state", "preliminary", *_SEALED_JOB_COLUMNS)
_WITHDRAWAL_COLUMNS = ("id", "study_id", "patient", "caller", "reason", "withdrawn_at")


class RowChecker:
    """Compares what lies outside the chain with the records that vouch for it."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._analyses = RowReader(connection, schema.analyses.c.record_number, AnalysisRow._fields)
        self._findings = RowReader(connection, schema.findings.c.record_number, FindingRow._fields)
        self._withdrawals = RowReader(connection, schema.withdrawals.c.record_number, _WITHDRAWAL_COLUMNS)
        self._acts = RowReader(connection, schema.acts.c.record_number, ("kind", *acts.FIELDS))
        self._keys = RowReader(connection, schema.patient_keys.c.job_id, ("key", "study_id"))
        self._batches = RowReader(connection, schema.access_batches.c.record_number, ["last_event"])
        self._erased = RowReader(connection, schema.erased_records.c.record_number, ["number", "report_id"])
        self._studies = RowReader(connection, schema.studies.c.id, _STUDY_COLUMNS)
        self._jobs = RowReader(connection, schema.jobs.c.id, _JOB_COLUMNS)
        # Most records share their basis.
        self._is_intact = lru_cache(maxsize=1024)(self._read_content)
        self._manifest = lru_cache(maxsize=64)(self._read_manifest)

    def faults(self, by_number: Mapping[int, Record[Entry] | None]) -> Iterator[Fault]:
        """An erased record is None. No row may follow from it."""
        readers = {
            "search row": self._analyses,
            "row of findings": self._findings,
            "row of withdrawals": self._withdrawals,
            "row of acts": self._acts,
            "row of access batches": self._batches,
            "list of erased records": self._erased,
        }
        opened = list(filter(None, by_number.values()))
        stored = {what: reader.grouped(list(by_number)) for what, reader in readers.items()}
        studies = self._studies.grouped({each.entry.study_id for each in opened if is_analysis(each)})
        jobs = self._jobs.grouped([record.entry.id for record in opened])
        keys = self._keys.grouped([record.entry.id for record in opened])
        for number, record in by_number.items():
            entry, rows = (record.entry, _expected_rows(record)) if record else (None, {})
            causes = []
            for what, reader in readers.items():
                causes += _disagreements(what, reader, rows.get(what, []), stored[what][number])
            if isinstance(entry, AnalysisEntry):
                causes += _disagreements("study", self._studies, [_study_row(entry)], studies[entry.study_id])
                causes += self._job_faults(entry, AnalysisRow._make(rows["search row"][0]), jobs[entry.id])
                causes += _key_faults(entry, AnalysisRow._make(rows["search row"][0]), keys[entry.id])
                named = entry.contents.items()
                causes += [f"its {name} is missing or changed" for name, d in named if not self._is_intact(d)]
            report = entry.id if isinstance(entry, AnalysisEntry) else None
            yield from (Fault(number, cause, report) for cause in dict.fromkeys(causes))

    def _job_faults(self, entry: AnalysisEntry, analysis: AnalysisRow, stored: list[Values]) -> list[str]:
        """The job's row is checked too, since Tasks are served from it and duplicates are found by it."""
        basis, options = str(stored[0][0]) if stored else "", bytes(entry.options).decode()
        derived = (basis, options, JobState.DONE.value)
        sealed = (getattr(entry, name) for name in _SEALED_JOB_COLUMNS)
        causes = _disagreements(
            "job", self._jobs, [(*derived, analysis.status == "preliminary", *sealed)], stored
        )
        # The method may have been upgraded between the job's acceptance and its run.
        if stored and self._manifest(basis) | {METHOD: entry.basis[METHOD]} != entry.basis:
            causes.append("its job's list of the basis is missing or changed")
        return causes

    def _read_manifest(self, digest: str) -> dict[str, str]:
        try:
            return contents.read_manifest(self._connection, digest)
        except (DamagedError, msgspec.DecodeError):
            return {}

    def _read_content(self, digest: str) -> bool:
        try:
            contents.read(self._connection, digest)
        except DamagedError:
            return False
        return True


def _expected_rows(record: Record[Entry]) -> Mapping[str, Sequence[Values]]:
    """The rows that follow from a record, by their name in messages."""
    if is_analysis(record):
        analysis, findings = project(record)
        return {"search row": [analysis], "row of findings": findings}
    match entry := record.entry:
        case WithdrawalEntry():
            return {"row of withdrawals": [tuple(getattr(entry, name) for name in _WITHDRAWAL_COLUMNS)]}
        case Act():
            return {"row of acts": [(entry.kind(), *(getattr(entry, name, None) for name in acts.FIELDS))]}
        case AccessBatchEntry():
            return {"row of access batches": [(max(entry.events, default=0),)]}
        case ErasureEntry():
            return {"list of erased records": [(number, of.report) for number, of in entry.records.items()]}
    return {}


def _key_faults(entry: AnalysisEntry, analysis: AnalysisRow, stored: list[Values]) -> list[str]:
    """An older record sealed no keys, so its rows may only be those that its search row implies."""
    keys = entry.patient_keys or (analysis.patient, analysis.patient_identifier)
    is_sound = set(stored) == {(key, entry.study_id) for key in keys} or not (stored or entry.patient_keys)
    return [] if is_sound else ["its patient's keys are not those that it sealed"]


def _study_row(entry: AnalysisEntry) -> Values:
    study = entry.study
    return (
        study_key(study, entry.study_digest),
        entry.filed_under or study.patient,
        study.identifier_system,
        study.identifier_value,
    )


def _disagreements(
    what: str, reader: RowReader, expected: Sequence[Values], stored: list[Values]
) -> list[str]:
    """Columns are named, and never their values, so the output may go into a log."""
    wanted = list(map(reader.as_stored, expected))
    if set(wanted) == set(stored):
        return []
    # Of several rows, each is known by its name.
    name_at = reader.names.index("name") if "name" in reader.names else None
    unmatched = {"" if name_at is None else f" {row[name_at]}": row for row in stored}
    causes = []
    for row in wanted:
        name = "" if name_at is None else f" {row[name_at]}"
        if (found := unmatched.pop(name, None)) is None:
            causes.append(f"its {what}{name} is missing")
        elif columns := [n for n, old, new in zip(reader.names, row, found, strict=True) if old != new]:
            causes.append(f"its {what}{name} disagrees in {', '.join(columns)}")
    if unmatched or not causes:
        causes.append(f"it has a {what} that it never sealed")
    return causes
