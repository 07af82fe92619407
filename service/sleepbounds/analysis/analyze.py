"""A study, options and a basis in; an analysis out. Pure: no I/O, no clock, no random numbers."""

from collections.abc import Sequence
from itertools import chain

from msgspec.structs import asdict, replace

from sleepbounds.analysis.additional_testing import additional_testing
from sleepbounds.analysis.basis import Basis
from sleepbounds.analysis.cautions import cautions, ledger_notes
from sleepbounds.analysis.central import central_share
from sleepbounds.analysis.measurement import Measurement
from sleepbounds.analysis.night import dependence, reported_of, sleep_of
from sleepbounds.analysis.options import Options
from sleepbounds.analysis.panel import (
    allowing_for_scorers,
    consensus_parts,
    intervals_across,
    parts_by_scorer,
)
from sleepbounds.analysis.response import SHER_RATE, Side, response_between
from sleepbounds.analysis.result import result_of
from sleepbounds.analysis.robustness import Supposition, could_change
from sleepbounds.analysis.staging import staging_of
from sleepbounds.analysis.values import (
    Analysis,
    Assessment,
    NightResult,
    PanelResult,
    RateBounds,
    ScorerResult,
)
from sleepbounds.indices import Ledger, Part, Parts, count, ledger_of, pool
from sleepbounds.result.night import Pattern
from sleepbounds.result.values import Response
from sleepbounds.rules import Decision, Evidence, Verdict, decide
from sleepbounds.stats import Bootstrapper, Method, check_confidence, estimate, exact_bootstrap
from sleepbounds.stats.bootstrap import no_bootstrap
from sleepbounds.study import Index, Rate, Study, StudyType


def check(study: Study, options: Options) -> None:
    """Raise any error that `analyze` would, so that a study can be refused before it is stored."""
    check_confidence(options.confidence)
    if options.method is Method.POISSON_APPROX:
        main = pool([count(part) for part in consensus_parts(study).main]).rates.get(Index.AHI)
        if main:
            estimate(main.least, method=options.method)


def analyze(
    study: Study,
    options: Options,
    basis: Basis,
    bootstrapper: Bootstrapper = exact_bootstrap,
    *,
    brief: bool = False,
) -> Analysis:
    """`brief` leaves out what only the JSON and the report show: the paper's bootstrap beside the default
    method, and the additional testing. It saves a quarter of the time, and such a result is never sealed.
    """
    check(study, options)
    if brief and options.method is Method.CLUSTERED:
        bootstrapper = no_bootstrap
    analyzer = _Analyzer(study, options, basis, bootstrapper)
    parts = consensus_parts(study)
    main = analyzer.measure(parts.main)
    treated = analyzer.measure(parts.treated) if parts.treated else None
    evidence, panel = analyzer.evidence(main, treated), None
    if by_scorer := parts_by_scorer(study, parts):
        evidence, panel = _with_panel(main, evidence, by_scorer, analyzer)
    decisions, headline = analyzer.decide_all(evidence), analyzer.headline()
    nights = parts.main if len(parts.main) > 1 else ()
    warnings = list(cautions(main, treated, study.facts.is_child))
    doubts = [Supposition(events=events) for each in warnings for events in each.events]
    applied = {rule: each for rule, each in decisions.items() if each.verdict is not Verdict.NOT_APPLICABLE}
    doubted = {
        rule for rule, each in applied.items() if study.cautions or could_change(each, evidence, doubts)
    }
    # A panel's own spread takes the place of the guess from one hypnogram.
    is_guess = not any(part.recording.hypnodensity for part in parts.main)
    staging, otherwise = (None if panel and is_guess else staging_of(main, basis.staging_model)) or (None, [])
    restaged = {
        rule
        for rule, each in decisions.items()
        if (each.robust or rule == headline) and could_change(each, evidence, otherwise)
    }
    decisions |= {rule: replace(decisions[rule], robust=False) for rule in doubted | restaged}
    assessment = Assessment(
        study=study,
        options=options,
        basis=basis,
        scorings=tuple((part.recording, part.scoring) for part in parts.main),
        main_index=main.main_index,
        indices=main.indices,
        lead=_lead(main, decisions[headline]),
        ranges=main.ranges,
        evidence=evidence,
        decisions=decisions,
        headline=headline,
        settling={}
        if brief
        else additional_testing(decisions, evidence, options.confidence, basis.constants),
        ledger=analyzer.ledger(main, parts.treated),
        doubted=frozenset(doubted),
        cautions=(*study.cautions, *(each.clause for each in warnings)),
        nights=tuple(_night(analyzer.measure([part])) for part in nights),
        treated=treated.indices if treated else None,
        response=_response(main, treated, options, basis) if treated else None,
        central=central_share(main),
        sleep=sleep_of(main),
        treated_sleep=sleep_of(treated) if treated else None,
        reported=reported_of(main),
        positional=dependence(Pattern.POSITIONAL, main, options.confidence, basis.constants),
        rem_related=dependence(Pattern.REM_RELATED, main, options.confidence, basis.constants),
        panel=panel,
        staging=replace(staging, could_change_verdict=headline in restaged) if staging else None,
    )
    return Analysis(**asdict(assessment), result=result_of(assessment))


def _night(own: Measurement) -> NightResult:
    return NightResult(own.parts[0].recording.start, own.indices, sleep_of(own), reported_of(own))


def _lead(main: Measurement, headline: Decision) -> tuple[Rate, RateBounds] | None:
    """The headline rule's own rate, or else the main index."""
    is_judged = headline.verdict is not Verdict.NOT_APPLICABLE and main.study_type is not StudyType.ON_THERAPY
    own = headline.rule.index if is_judged else None
    found = ((rate, main.bounds_of(rate)) for rate in (own, Index.AHI) if rate)
    return next(((rate, bounds) for rate, bounds in found if bounds), None)


def _response(main: Measurement, treated: Measurement, options: Options, basis: Basis) -> Response | None:
    """None if the night on therapy came before the diagnostic night."""
    first, last = treated.parts[0].recording.start, main.parts[-1].recording.start
    if first and last and first < last and not treated.parts[0].after_pap:
        return None
    before, after = (Side(m.indices, [(p.recording, p.scoring) for p in m.parts]) for m in (main, treated))
    return response_between(before, after._replace(is_on_therapy=True), options, basis)


class _Analyzer:
    """Measures and decides under one set of options, by the rules in force on the study's day."""

    def __init__(self, study: Study, options: Options, basis: Basis, bootstrapper: Bootstrapper) -> None:
        self._study, self._options, self._basis, self._bootstrapper = study, options, basis, bootstrapper
        self._rules = {rule: basis.rules.get(rule, study.day) for rule in options.rules or basis.rules.ids}
        by_measure = (each for rule in self._rules.values() for each in rule.thresholds.values())
        self._thresholds = (SHER_RATE, *chain.from_iterable(by_measure))

    def measure(self, parts: Sequence[Part]) -> Measurement:
        facts, constants = self._study.facts, self._basis.constants
        return Measurement(parts, facts, self._options, constants, self._thresholds, self._bootstrapper)

    def evidence(self, main: Measurement, treated: Measurement | None) -> Evidence:
        rules = (rule for rule in self._rules.values() if treated or not rule.treated_measures)
        diagnostic = main.evidence(frozenset(measure for rule in rules for measure in rule.measures))
        return replace(diagnostic, treated=self._on_therapy(treated)) if treated else diagnostic

    def _on_therapy(self, treated: Measurement) -> Evidence:
        return treated.evidence(frozenset(m for rule in self._rules.values() for m in rule.treated_measures))

    def decide_all(self, evidence: Evidence) -> dict[str, Decision]:
        policy, day = self._options.policy or self._basis.site.policy, self._study.day
        return {name: decide(rule, evidence, policy, day) for name, rule in self._rules.items()}

    def headline(self) -> str:
        by_age = "osa-child" if self._study.facts.is_child else "osa-adult"
        preferences = (self._options.headline, self._basis.site.headline_rule, by_age, *self._rules)
        return next(rule for rule in preferences if rule is not None and rule in self._rules)

    def ledger(self, main: Measurement, treated: Sequence[Part]) -> Ledger:
        parts = [*main.parts, *(part for part in treated if not part.after_pap)]
        return ledger_of(self._study, parts, list(ledger_notes(self._study, main)))


def _with_panel(
    main: Measurement, agreed: Evidence, parts: dict[str, Parts], analyzer: _Analyzer
) -> tuple[Evidence, PanelResult]:
    by_scorer = {name: analyzer.measure(own.main) for name, own in parts.items()}
    evidence = {
        name: analyzer.evidence(by_scorer[name], analyzer.measure(own.treated) if own.treated else None)
        for name, own in parts.items()
    }
    results = {
        name: ScorerResult(own.indices, analyzer.decide_all(evidence[name]), analyzer.ledger(own, ()))
        for name, own in by_scorer.items()
    }
    # Someone who only staged the night has no verdict to disagree with.
    voting = [result.decisions for result in results.values() if result.indices] or [{}]
    disputed = tuple(
        rule for rule in voting[0] if len({(each[rule].standard, each[rule].verdict) for each in voting}) > 1
    )
    panel = PanelResult(results, intervals_across([main, *by_scorer.values()]), disputed)
    return allowing_for_scorers(agreed, evidence), panel
