"""The verdicts of the current revisions, for a period and a rule."""

from collections import defaultdict
from datetime import date
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Select, func, or_, select, true

from sleepbounds.store.schema import analyses, findings, jobs, studies

PAGE = 500
PRELIMINARY = "preliminary"
_NEEDS_INFORMATION, _NOT_APPLICABLE = "needs-information", "not-applicable"


class ReportPeriod(NamedTuple):
    """The first and the last day on which a study began, in its lab's zone. None is no limit."""

    first: date | None = None
    last: date | None = None

    @property
    def is_limited(self) -> bool:
        return bool(self.first or self.last)

    def holds(self, day: date) -> bool:
        return (self.first or date.min) <= day <= (self.last or date.max)


class VerdictCount(NamedTuple):
    is_dated: bool
    status: str
    standard: str | None
    """None where the analysis did not apply the rule."""
    inclusive: str | None
    exclusive: str | None
    studies: int


def within(period: ReportPeriod) -> ColumnElement[bool]:
    if not period.is_limited:
        return true()
    return analyses.c.study_day.between(period.first or date.min, period.last or date.max)


def _current(finding: str, *columns: ColumnElement[Any]) -> Select[Any]:
    of_rule = (findings.c.record_number == analyses.c.record_number) & (findings.c.name == finding)
    current = studies.join(analyses, studies.c.current_record == analyses.c.record_number)
    return select(*columns).select_from(current.outerjoin(findings, of_rule))


def count(connection: Connection, finding: str, period: ReportPeriod) -> list[VerdictCount]:
    """The studies of the period, and those with no date."""
    groups = (
        analyses.c.study_day.is_not(None),
        analyses.c.status,
        *findings.c["standard", "inclusive", "exclusive"],
    )
    counted = _current(finding, *groups, func.count()).group_by(*groups)
    rows = connection.execute(counted.where(or_(within(period), analyses.c.study_day.is_(None))))
    return [VerdictCount._make(row) for row in rows]


def uncertain(connection: Connection, finding: str, period: ReportPeriod, after: int) -> list[int]:
    """A page of the records whose verdict depends on the policy."""
    return list(connection.scalars(_page(finding, period, after, PAGE).where(findings.c.uncertain)))


def left_open(connection: Connection, finding: str, period: ReportPeriod, after: int, size: int) -> list[int]:
    """A page of the records whose verdict depends on the policy, or on a missing fact."""
    is_open = or_(findings.c.uncertain, findings.c.standard == _NEEDS_INFORMATION)
    return list(connection.scalars(_page(finding, period, after, size).where(is_open)))


def bases(connection: Connection, finding: str, period: ReportPeriod) -> dict[str, list[date | None]]:
    """By the digest of each basis under which the rule judged a study, the days of those studies."""
    judged = _final(finding, period, jobs.c.basis, analyses.c.study_day).where(
        findings.c.standard != _NOT_APPLICABLE
    )
    days = defaultdict(list)
    for row in connection.execute(judged.join(jobs, jobs.c.id == analyses.c.id).distinct()):
        days[row.basis].append(row.study_day)
    return days


def _final(finding: str, period: ReportPeriod, *columns: ColumnElement[Any]) -> Select[Any]:
    return _current(finding, *columns).where(within(period), analyses.c.status != PRELIMINARY)


def _page(finding: str, period: ReportPeriod, after: int, size: int) -> Select[Any]:
    number = studies.c.current_record
    return _final(finding, period, number).where(number > after).order_by(number).limit(size)
