"""What one rule decided over the studies of a period, each counted once, by its current revision."""

from collections.abc import Iterator
from datetime import date

from msgspec import Struct

from sleepbounds.analysis.population import PolicyVerdicts, PopulationTable, PopulationTally
from sleepbounds.app.results.record_reader import RefusedRecordError
from sleepbounds.app.service import Service
from sleepbounds.errors import MalformedError
from sleepbounds.record import AnalysisEntry, result_in
from sleepbounds.record.rows import finding_of
from sleepbounds.result import Result
from sleepbounds.rules import Rule, Verdict
from sleepbounds.store import contents
from sleepbounds.store.search import verdicts
from sleepbounds.store.search.verdicts import PRELIMINARY, ReportPeriod

DEFAULT_RULE = "osa-adult"
ALL_TIME = ReportPeriod()


class UncountedStudies(Struct):
    """The studies that are in no row of the table."""

    undated: int = 0
    """These have no date, so only a report with no period counts them."""
    preliminary: int = 0
    not_analysed: int = 0
    """Analysed under other rules only."""
    not_applicable: int = 0


class PeriodReport(Struct, frozen=True):
    rule: str
    first_day: date | None
    last_day: date | None
    table: PopulationTable
    needs_information: int
    """Studies that lack a fact that the rule needs. The table counts them as not eligible."""
    left_out: UncountedStudies


class Case(Struct, frozen=True):
    """One revision under one rule. The figures are those of the index that the rule looks at first."""

    report: str
    patient: str
    study: str | None
    date: date | None
    revision: int
    rule: str
    rule_version: str
    index: str | None
    value: float | None
    lower: float | None
    upper: float | None
    standard: str
    inclusive: str
    exclusive: str


def period_report(
    service: Service, rule: str = DEFAULT_RULE, period: ReportPeriod = ALL_TIME
) -> PeriodReport:
    """Table 2 of Thomas et al. (2020), from the verdicts as they were sealed."""
    if period.first and period.last and period.last < period.first:
        raise MalformedError(f"the period ends on {period.last}, before it starts on {period.first}")
    with service.database.reading() as connection:
        counts = verdicts.count(connection, finding_of(rule), period) if rule.isprintable() else []
    if not any(each.standard for each in counts):
        service.basis.rules.get(rule)  # A rule whose file is gone is still known by its verdicts.
    tally, left_out = PopulationTally(), UncountedStudies()
    for is_dated, status, standard, inclusive, exclusive, studies in counts:
        if period.is_limited and not is_dated:
            left_out.undated += studies
        elif status == PRELIMINARY:
            left_out.preliminary += studies
        elif standard and inclusive and exclusive:
            tally.add(PolicyVerdicts(Verdict(standard), Verdict(inclusive), Verdict(exclusive)), studies)
        else:
            left_out.not_analysed += studies
    left_out.not_applicable = tally.with_standard(Verdict.NOT_APPLICABLE)
    return PeriodReport(
        rule, *period, tally.table(), tally.with_standard(Verdict.NEEDS_INFORMATION), left_out
    )


def versions_applied(service: Service, rule: str, period: ReportPeriod) -> list[Rule]:
    """The texts of the rule that the period's studies were judged by, which today's files may not hold."""
    with service.database.reading() as connection:
        days_by_basis = verdicts.bases(connection, finding_of(rule), period)
        manifests = {digest: contents.read_manifest(connection, digest) for digest in days_by_basis}
    applied: dict[tuple[str, str], Rule] = {}
    for digest, days in days_by_basis.items():
        book = service.archive.basis(manifests[digest]).rules
        applied |= {(each.version, each.title): each for each in (book.get(rule, day) for day in days)}
    return sorted(applied.values(), key=lambda each: (each.in_force_from, each.version, each.title))


def uncertain_cases(service: Service, rule: str, period: ReportPeriod, withheld: list[int]) -> Iterator[Case]:
    """The studies of the table's `uncertain` row, oldest record first, a page in memory at a time.

    An audit must go on past a record that fails its check, so its number is added to `withheld`.
    """
    after = 0
    while True:
        with service.database.reading() as connection:
            numbers = verdicts.uncertain(connection, finding_of(rule), period, after)
        if not numbers:
            return
        for number in numbers:
            try:
                record = service.reader.analysis(number)
            except RefusedRecordError:
                withheld.append(number)
            else:
                yield case_of(record.entry, rule, result_in(record))
        after = numbers[-1]


def withheld_note(number: int) -> str:
    return f"record {number} fails its check, and is withheld"


def case_of(entry: AnalysisEntry, rule: str, result: Result) -> Case:
    decision, index = result.decisions[rule], result.index_for(rule)
    rate = result.indices[index] if index else None
    return Case(
        entry.id,
        entry.study.patient,
        entry.study.identifier_value,
        result.date,
        entry.revision,
        rule,
        decision.version,
        index,
        rate.value if rate else None,
        rate.lower if rate else None,
        rate.upper if rate else None,
        *(decision.standard, decision.inclusive, decision.exclusive),
    )
