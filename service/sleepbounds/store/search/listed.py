"""Finding a page of the worklist, in a time that does not grow with the store.

A `Way` is some tests that a record must all pass. One of them gives the candidates, and the others are
looked up for each. It is chosen here, since a planner cannot know how rare a term is.
"""

from collections.abc import Collection, Iterable, Sequence
from datetime import date
from functools import cache
from typing import Any, NamedTuple, TypeAlias

from sqlalchemy import ColumnElement, Connection, Select, bindparam, func, literal, or_, select

from sleepbounds.record.entries import Hold
from sleepbounds.record.listing import ALL, UNDATED, keys_start
from sleepbounds.store.acts import IS_HELD, is_reviewed, is_undone
from sleepbounds.store.patients import is_study_of
from sleepbounds.store.schema import acts, analyses, deliveries, patient_keys, studies, worklist
from sleepbounds.store.search.matching import Condition, rows_after
from sleepbounds.store.search.verdicts import ReportPeriod
from sleepbounds.store.work.deliveries import DeliveryState
from sleepbounds.store.worklist import LAST_CHARACTER, LATEST, Place, starts_with

COMMON = 3000
"""Up to this many matches of a prefix are sorted. With more, going down a list in order is quicker."""
FEW_WORDS = 12
"""A common prefix that begins at most this many words is looked for in the lists of those words."""


class Term(NamedTuple):
    text: str
    is_prefix: bool = False

    def matches(self, column: ColumnElement[Any]) -> Condition:
        return starts_with(column, self.text) if self.is_prefix else column == self.text


class Among(NamedTuple):
    """A few records, which some other table names."""

    numbers: Select[Any]


class Only(NamedTuple):
    """A condition on the study."""

    condition: Condition


Test: TypeAlias = Term | Among | Only
Way: TypeAlias = tuple[Test, ...]


class Status(NamedTuple):
    """The part of a worklist row that can change without a new record."""

    report_id: str
    is_withdrawn: bool
    is_held: bool
    is_reviewed: bool
    is_undelivered: bool
    is_delivery_parked: bool


_UNFINISHED = select(deliveries.c.study_id).where(deliveries.c.ended_at.is_(None))
_HOLDS = select(acts.c.study_id).where(acts.c.kind == Hold.kind(), ~is_undone(acts.c.id))
_IS_WITHDRAWN = studies.c.retired_at.is_not(None)
_OF_ANALYSIS = studies.c.id == analyses.c.study_id

LIVE = Only(~_IS_WITHDRAWN)
NOT_HELD = Only(~IS_HELD | _IS_WITHDRAWN)
HELD = Among(select(studies.c.current_record).where(studies.c.id.in_(_HOLDS)))
UNDELIVERED = Among(select(LATEST).select_from(studies).where(studies.c.id.in_(_UNFINISHED)))
"""Includes withdrawn studies, since a chart shows them until the withdrawal is delivered."""


def of_patients(keys: Collection[str]) -> Among:
    return Among(select(LATEST).select_from(studies).where(is_study_of(*keys)))


def maybe_born_on(days: Collection[date]) -> Only:
    """A study that gave no birth date passes, so that a search misses nobody."""
    first, last = patient_keys.c["born_from", "born_until"]
    revision = analyses.alias("revision")
    given = select(func.count(first)).join_from(
        revision, patient_keys, patient_keys.c.job_id == revision.c.id
    )
    given = given.where(revision.c.study_id == studies.c.id)
    fitting = given.where(or_(*((first <= day) & (last >= day) for day in days)))
    return Only((given.scalar_subquery() == 0) | (fitting.scalar_subquery() > 0))


def sent_with(keys: Iterable[str], number: str) -> Among:
    """The studies that gave one of these keys, even one that joins nothing."""
    keyed = worklist.alias("keyed")
    sent = select(keyed.c.record_number).where(keyed.c.term.in_([keys_start(number) + key for key in keys]))
    latest = select(LATEST).join_from(analyses, studies, _OF_ANALYSIS)
    return Among(latest.where(analyses.c.record_number.in_(sent), analyses.c.record_number == LATEST))


def filed_under(connection: Connection, among: Among) -> set[str]:
    """The patients of these records, leaving out held studies."""
    sealed = analyses.alias("sealed")
    found = select(sealed.c.patient).where(sealed.c.record_number.in_(among.numbers))
    return set(connection.scalars(found.where(_passes(NOT_HELD, sealed.c.record_number))))


class Finder:
    """For one request, in which it counts each term once."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._count = cache(self._count_matches)

    def places(
        self,
        ways: Iterable[Way],
        period: ReportPeriod,
        limit: int,
        beyond: Place | None = None,
        latest_first: bool = True,
    ) -> list[Place]:
        """The next records that pass in any of these ways."""
        found = set()
        for query, (day, number) in (_query(way, leader) for way in ways for leader in self._leaders(way)):
            if period.is_limited:
                query = query.where(day.between(period.first or UNDATED, period.last or UNDATED.max))
            if period.is_limited and period.last != UNDATED:
                query = query.where(day > UNDATED)
            rows = rows_after(self._connection, query, (day, number), beyond, latest_first, limit)
            found |= {Place._make(row) for row in rows}
        return sorted(found, reverse=latest_first)[:limit]

    def _leaders(self, way: Way) -> Sequence[Term | Among]:
        """The tests that together give the candidates.

        An exact term's records are stored in the list's order, so only a page of them is read.
        """
        if among := [each for each in way if isinstance(each, Among)]:
            return among[:1]
        terms = [each for each in way if isinstance(each, Term)]
        if len(terms) == 1 and not terms[0].is_prefix:
            return terms
        rarest = min(terms, key=lambda term: (self._count(term), term.is_prefix), default=Term(ALL))
        if not rarest.is_prefix or self._count(rarest) < COMMON:
            return [rarest]
        return min(filter(None, map(self._words, terms)), key=len, default=[Term(ALL)])

    def _words(self, prefix: Term) -> list[Term]:
        """The terms that begin so, each found by one step in the index, unless there are many."""
        words: list[Term] = []
        term, end = worklist.c.term, prefix.text + LAST_CHARACTER
        following = select(func.min(term)).where(term >= bindparam("start"), term < end)
        start = prefix.text
        while word := self._connection.scalar(following, {"start": start}):
            if len(words) == FEW_WORDS:
                return []
            words.append(Term(word))
            start = word + " "  # a word has nothing that sorts before a space
        return words

    def _count_matches(self, term: Term) -> int:
        some = select(literal(1)).where(term.matches(worklist.c.term)).order_by(worklist.c.term).limit(COMMON)
        return self._connection.execute(select(func.count()).select_from(some.subquery())).scalar_one()


def _query(way: Way, leader: Term | Among) -> tuple[Select[Any], Sequence[ColumnElement[Any]]]:
    place: Sequence[ColumnElement[Any]]
    if isinstance(leader, Among):
        # An alias, since the tests' own queries read this table too.
        sealed = analyses.alias("sealed")
        place = (func.coalesce(sealed.c.study_day, UNDATED), sealed.c.record_number)
        query = select(*place).where(sealed.c.record_number.in_(leader.numbers))
    else:
        place = tuple(worklist.c[Place._fields])
        query = select(*place).where(leader.matches(worklist.c.term))
        if leader.is_prefix:  # it may begin two words of one name
            query = query.group_by(*place)
    return query.where(*(_passes(each, place[1]) for each in way if not _implies(leader, each))), place


def _implies(leader: Term | Among, test: Test) -> bool:
    if isinstance(leader, Term) and isinstance(test, Term) and test.is_prefix:
        return leader.text.startswith(test.text)
    return leader is test


def _passes(test: Test, number: ColumnElement[Any]) -> Condition:
    """As a scalar subquery. PostgreSQL could turn EXISTS into a join that reads a whole table."""
    if isinstance(test, Among):
        return number.in_(test.numbers)
    if isinstance(test, Only):
        found = select(literal(1)).join_from(analyses, studies, _OF_ANALYSIS)
        found = found.where(analyses.c.record_number == number, test.condition)
    else:
        other = worklist.alias("other")
        found = select(literal(1)).where(other.c.record_number == number, test.matches(other.c.term)).limit(1)
    return found.scalar_subquery().is_not(None)


def _has_delivery(condition: Condition) -> Condition:
    return select(func.count()).where(deliveries.c.study_id == studies.c.id, condition).scalar_subquery() > 0


_STATUSES = select(
    analyses.c.record_number,
    analyses.c.id,
    _IS_WITHDRAWN,
    ~NOT_HELD.condition,
    is_reviewed(analyses.c.id),
    _has_delivery(deliveries.c.ended_at.is_(None)),
    _has_delivery(deliveries.c.state == DeliveryState.PARKED.value),
).join_from(analyses, studies, _OF_ANALYSIS)


def statuses(connection: Connection, numbers: Collection[int]) -> dict[int, Status]:
    """A record that is not its study's latest is left out."""
    query = _STATUSES.where(analyses.c.record_number.in_(numbers), analyses.c.record_number == LATEST)
    return {number: Status._make(rest) for number, *rest in connection.execute(query)}
