"""Keeping the worklist's terms. `record/listing.py` says what they are."""

from collections.abc import Collection, Mapping
from datetime import date
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, delete, exists, func, insert, literal, select

from sleepbounds.record.listing import ALL, KEY, UNLISTED, UNREVIEWED, Listing, keys_start
from sleepbounds.store.acts import is_reviewed
from sleepbounds.store.schema import acts, analyses, studies, withdrawals, worklist
from sleepbounds.store.search.matching import rows_after
from sleepbounds.store.withdrawals import IN_FORCE
from sleepbounds.study.folding import folded_number
from sleepbounds.study.patient_key import bare_value

LAST_CHARACTER = "\U0010ffff"


class Place(NamedTuple):
    """Where a record stands in a list."""

    day: date
    record_number: int


def starts_with(column: ColumnElement[Any], start: str) -> ColumnElement[bool]:
    """As a range, for which both databases use the index."""
    return (column >= start) & (column < start + LAST_CHARACTER)


_WHEN_WITHDRAWN = select(withdrawals.c.last_record).where(withdrawals.c.study_id == studies.c.id, IN_FORCE)
LATEST = func.coalesce(studies.c.current_record, _WHEN_WITHDRAWN.scalar_subquery())
"""A study's current record, or the one that was current when it was withdrawn."""

_IS_UNREVIEWED = studies.c.current_record.is_not_distinct_from(analyses.c.record_number) & ~is_reviewed(
    analyses.c.id
)
_STANDINGS = select(analyses.c.record_number, analyses.c.record_number == LATEST, _IS_UNREVIEWED).join_from(
    analyses, studies, studies.c.id == analyses.c.study_id
)
_ADD = insert(worklist)
_SUPERSEDE = delete(worklist).where(
    worklist.c.record_number.in_(
        select(analyses.c.record_number).where(analyses.c.study_id == bindparam("study_id"))
    ),
    ~starts_with(worklist.c.term, KEY),
    worklist.c.term != UNLISTED,
)
_UNLISTED = select(*worklist.c[Place._fields]).where(worklist.c.term == UNLISTED)


def rows(number: int, listing: Listing, is_latest: bool, is_unreviewed: bool) -> list[dict[str, Any]]:
    terms = listing.terms(is_latest, is_unreviewed)
    return [{"term": term, "day": listing.day, "record_number": number} for term in terms]


def add(connection: Connection, number: int, listing: Listing, is_current: bool = False) -> None:
    """List a record in the transaction that seals it."""
    if new := rows(number, listing, is_current, is_current):
        connection.execute(_ADD, new)


def supersede(connection: Connection, study_id: str) -> None:
    """Take the study's revisions off the lists, before its new current one is added."""
    connection.execute(_SUPERSEDE, {"study_id": study_id})


def refresh_unreviewed(connection: Connection, number: int | None) -> None:
    """After a review, a withdrawal or a reinstatement. The caller holds `Lock.INTAKE`.

    The acts say what is reviewed. The term only saves passing over years of reviewed studies.
    """
    this = worklist.c.record_number == number
    connection.execute(delete(worklist).where(this, worklist.c.term == UNREVIEWED))
    if number and standings(connection, [number])[number][1]:
        listed = select(literal(UNREVIEWED), *worklist.c[Place._fields]).where(this, worklist.c.term == ALL)
        connection.execute(_ADD.from_select(["term", *Place._fields], listed))


def standings(connection: Connection, numbers: Collection[int]) -> dict[int, tuple[bool, bool]]:
    """Whether each record is its study's latest, and whether it waits for a review."""
    found = connection.execute(_STANDINGS.where(analyses.c.record_number.in_(numbers)))
    known = {number: (bool(is_latest), bool(is_unreviewed)) for number, is_latest, is_unreviewed in found}
    return dict.fromkeys(numbers, (False, False)) | known


def is_complete(connection: Connection) -> bool:
    return not unlisted(connection, None, 1)


def unlisted(connection: Connection, after: Place | None, limit: int) -> list[Place]:
    """The latest nights first, since those are the ones that a person looks for."""
    found = rows_after(connection, _UNLISTED, tuple(worklist.c[Place._fields]), after, True, limit)
    return [Place._make(row) for row in found]


def fill(connection: Connection, listings: Mapping[int, Listing]) -> None:
    """List those that are still unlisted. The caller holds `Lock.INTAKE` and `Lock.CHAIN`."""
    number, mark = worklist.c.record_number, worklist.alias("mark")
    is_unlisted = exists().where(mark.c.record_number == number, mark.c.term == UNLISTED)
    cleared = delete(worklist).where(number.in_(listings), is_unlisted).returning(number)
    found = standings(connection, set(connection.scalars(cleared)))
    if new := [row for each, standing in found.items() for row in rows(each, listings[each], *standing)]:
        connection.execute(_ADD, new)


def keys_numbered(connection: Connection, number: str) -> set[str]:
    """The keys with this bare id or record number, in any letter case."""
    start = keys_start(number)
    terms = connection.scalars(select(worklist.c.term).where(starts_with(worklist.c.term, start)).distinct())
    # A merge is in force a moment before it is sealed and listed.
    unsealed = connection.execute(select(acts.c.patient, acts.c.other).where(acts.c.record_number.is_(None)))
    merged = (key for pair in unsealed if pair.other for key in pair)
    alike = {key for key in merged if folded_number(bare_value(key)) == folded_number(number)}
    return alike | {term.removeprefix(start) for term in terms}
