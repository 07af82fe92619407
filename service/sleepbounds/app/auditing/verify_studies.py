"""Checking which revision each study shows, and that every act and withdrawal has been sealed."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Connection

from sleepbounds.record.revisions import current_of
from sleepbounds.record.seal import Fault
from sleepbounds.store import acts, schema, studies, withdrawals
from sleepbounds.store.engine import inspection
from sleepbounds.store.engine.inspection import RowReader, Values
from sleepbounds.store.work.jobs import JobState

SEALED_WITHIN = timedelta(minutes=1)

_POINTERS = tuple(schema.studies.c["id", "current_record", "retired_at"])


def study_faults(connection: Connection, now: datetime) -> Iterator[Fault]:
    """Check which revision each study shows, against search rows that have themselves been checked."""
    withdrawn = RowReader(connection, schema.withdrawals.c.study_id, ["id", "last_record"])
    undoing = RowReader(connection, schema.acts.c.study_id, ["undoes"])
    jobs = RowReader(connection, schema.jobs.c.study_id, ["id", "state"])
    for page in inspection.pages(connection, _POINTERS):
        ids = [row[0] for row in page]
        try:
            revisions = studies.sealed_revisions(connection, ids)
            withdrawals_of, jobs_of = withdrawn.grouped(ids), jobs.grouped(ids)
            undone = undoing.grouped(ids)
            for study_id, pointer, retired_at in page:
                sealed = revisions[study_id]
                in_force = [row[1:] for row in withdrawals_of[study_id] if row[:1] not in undone[study_id]]
                yield from _pointer_faults(pointer, retired_at is not None, sealed, in_force)
                for job_id, state in jobs_of[study_id]:
                    if state == JobState.DONE and all(each.id != job_id for each in sealed):
                        yield Fault(None, "its job is done, but it has no record", job_id)
        except (ValueError, TypeError):
            yield Fault(None, f"a search row of the studies {ids[0]} to {ids[-1]} cannot be read")
    yield from _unsealed_faults(connection, now)


def _pointer_faults(
    pointer: object, is_retired: bool, sealed: Sequence[Any], withdrawal: list[Values]
) -> Iterator[Fault]:
    current = current_of(sealed) if sealed else None
    number, report = (current.record_number, current.id) if current else (None, None)
    if withdrawal:
        if pointer is not None or not is_retired or withdrawal != [(number,)]:
            yield Fault(number, "its study was withdrawn, and searches do not show it so", report)
    elif current is None:
        if pointer is not None:
            yield Fault(None, f"a study with no revision points to record {pointer}")
    elif pointer != number:
        shown = "nothing" if pointer is None else f"record {pointer}"
        yield Fault(number, f"it is its study's current revision, but searches show {shown}", report)
    elif is_retired:
        yield Fault(number, "its study's identifier was freed with no withdrawal", report)


def _unsealed_faults(connection: Connection, now: datetime) -> Iterator[Fault]:
    try:
        waiting, waiting_acts = withdrawals.unsealed(connection), acts.unsealed(connection)
    except (ValueError, TypeError, KeyError):
        yield Fault(None, "a withdrawal or an act that is not sealed cannot be read")
        return
    for act in waiting_acts:
        if abs(now - act.acted_at) > SEALED_WITHIN:
            yield Fault(None, f"{act.kind()} {act.id} is in force and was never sealed; is a worker running?")
    for withdrawal in waiting:
        if abs(now - withdrawal.withdrawn_at) > SEALED_WITHIN:
            cause = f"withdrawal {withdrawal.id} is in force and was never sealed; is a worker running?"
            yield Fault(withdrawal.last_record, cause)
