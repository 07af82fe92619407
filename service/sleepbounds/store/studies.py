"""Studies: who holds an identifier, which revisions there are, and which of them is current."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, Table, bindparam, false, insert, select, update

from sleepbounds.record.revisions import current_of
from sleepbounds.record.rows import AnalysisRow
from sleepbounds.store.engine.database import is_storable
from sleepbounds.store.patients import is_study_of
from sleepbounds.store.schema import analyses, studies, withdrawals
from sleepbounds.study.patient_key import identifier_named


class StudyRow(NamedTuple):
    id: str
    key: str
    patient: str
    identifier_system: str | None = None
    identifier_value: str | None = None


_ALL = select(*studies.c[StudyRow._fields])
_ALL_LIVE = _ALL.where(studies.c.retired_at.is_(None))
_LIVE = _ALL_LIVE.where(studies.c.key == bindparam("key"))
_SEALED_REVISIONS = select(analyses.c.record_number, analyses.c.revision, analyses.c.issued).where(
    analyses.c.study_id == bindparam("study_id")
)
_THIS = studies.c.id == bindparam("study_id")
_FIND, _FIND_LIVE = _ALL.where(_THIS), _ALL_LIVE.where(_THIS)
_CURRENT = select(studies.c.current_record).where(_THIS)
_CURRENT_REPORT = select(analyses.c.id).where(analyses.c.record_number == _CURRENT.scalar_subquery())
_ADD = insert(studies)
_CHANGE = update(studies).where(_THIS)


def is_identified_by(table: Table, name: str) -> ColumnElement[bool]:
    """For `studies` or `analyses`. The name is `<system>|<value>`, or an accession number of any system."""
    if not is_storable(name):
        return false()
    named = identifier_named(name)
    has_value = table.c.identifier_value == named.value
    return has_value & (table.c.identifier_system == named.system) if "|" in name else has_value


def find_live(connection: Connection, key: str) -> StudyRow | None:
    row = connection.execute(_LIVE, {"key": key}).first()
    return StudyRow(*row) if row else None


def find_live_by_id(connection: Connection, study_id: str) -> StudyRow | None:
    row = connection.execute(_FIND_LIVE, {"study_id": study_id}).first()
    return StudyRow(*row) if row else None


def find(connection: Connection, study_id: str) -> StudyRow:
    return StudyRow(*connection.execute(_FIND, {"study_id": study_id}).one())


def of_patient(connection: Connection, keys: Collection[str]) -> list[StudyRow]:
    """Includes withdrawn studies."""
    return [
        StudyRow(*row) for row in connection.execute(_ALL.where(is_study_of(*keys)).order_by(studies.c.id))
    ]


def add(connection: Connection, study: StudyRow) -> None:
    connection.execute(_ADD, study._asdict())


def retire(connection: Connection, study_id: str, now: datetime) -> None:
    """Free the study's key. The caller holds `Lock.INTAKE`."""
    connection.execute(_CHANGE, {"study_id": study_id, "retired_at": now})


def withdraw(connection: Connection, study_id: str, now: datetime) -> tuple[str, int | None]:
    """Retire the study and take it out of searches. Gives its patient, and the record that was current.

    The caller holds `Lock.INTAKE` and `Lock.CHAIN`.
    """
    before = connection.execute(_CURRENT.add_columns(studies.c.patient), {"study_id": study_id}).one()
    connection.execute(_CHANGE, {"study_id": study_id, "retired_at": now, "current_record": None})
    return before.patient, before.current_record


def reinstate(connection: Connection, study_id: str, current_record: int | None) -> None:
    """The caller holds `Lock.INTAKE` and `Lock.CHAIN`, and has seen that the study's key is free."""
    connection.execute(_CHANGE, {"study_id": study_id, "retired_at": None, "current_record": current_record})


def current_report(connection: Connection, study_id: str) -> str | None:
    report_id: str | None = connection.scalar(_CURRENT_REPORT, {"study_id": study_id})
    return report_id


def numbered(connection: Connection, patients: Collection[str], name: str) -> list[StudyRow]:
    """These patients' studies with this accession number, withdrawn or live. The live one is the last."""
    is_filed = studies.c.retired_at.is_(None) | studies.c.id.in_(select(withdrawals.c.study_id))
    named = _ALL.where(is_study_of(*patients), is_identified_by(studies, name), is_filed)
    return [StudyRow(*row) for row in connection.execute(named.order_by(studies.c.retired_at.nulls_last()))]


def sealed_revisions(connection: Connection, study_ids: Collection[str]) -> dict[str, list[Row[Any]]]:
    columns = analyses.c["study_id", "record_number", "id", "revision", "issued"]
    found = defaultdict(list)
    for row in connection.execute(select(*columns).where(analyses.c.study_id.in_(study_ids))):
        found[row.study_id].append(row)
    return found


def move_current(connection: Connection, study_id: str) -> int:
    """Point the study at its current record, and give its number. The caller holds `Lock.CHAIN`."""
    current = current_of(connection.execute(_SEALED_REVISIONS, {"study_id": study_id}))
    connection.execute(_CHANGE, {"study_id": study_id, "current_record": current.record_number})
    return int(current.record_number)


def revisions_of_patient(connection: Connection, keys: Collection[str]) -> list[AnalysisRow]:
    return _revisions(connection, analyses.c.study_id.in_(select(studies.c.id).where(is_study_of(*keys))))


def revisions_of_identifier(connection: Connection, name: str) -> list[AnalysisRow]:
    return _revisions(connection, is_identified_by(analyses, name))


def _revisions(connection: Connection, condition: ColumnElement[bool]) -> list[AnalysisRow]:
    """Oldest first. Includes the revisions of withdrawn studies."""
    rows = select(*analyses.c[AnalysisRow._fields]).where(condition).order_by(analyses.c.record_number)
    return [AnalysisRow(*row) for row in connection.execute(rows)]
