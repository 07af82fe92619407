"""Measuring a study, applying the rules to it, and finding which verdicts a doubt could change."""

from collections.abc import Sequence
from itertools import chain

from msgspec import Struct
from msgspec.structs import replace

from sleepbounds.analysis.basis import Basis
from sleepbounds.analysis.cautions import cautions, ledger_notes
from sleepbounds.analysis.measurement import Measurement
from sleepbounds.analysis.options import Options
from sleepbounds.analysis.panel import (
    allowing_for_scorers,
    consensus_parts,
    intervals_across,
    parts_by_scorer,
)
from sleepbounds.analysis.response import SHER_RATE
from sleepbounds.analysis.robustness import Supposition, could_change
from sleepbounds.analysis.staging import staging_of
from sleepbounds.indices import Ledger, Part, Parts, ledger_of
from sleepbounds.result.values import Portion, Scorers, Staging
from sleepbounds.rules import Decision, Evidence, Verdict, decide
from sleepbounds.stats import Bootstrapper
from sleepbounds.study import Index, Rate, Study, StudyType


class Assessment(Struct, frozen=True, eq=False, kw_only=True):
    """What the result is written from."""

    study: Study
    options: Options
    basis: Basis
    main: Measurement
    """Pooled over nights, by the consensus of several scorers, and before the start of PAP."""
    treated: Measurement | None
    nights: tuple[Measurement, ...]
    """Empty for a single night."""
    evidence: Evidence
    decisions: dict[str, Decision]
    headline: str
    lead: Rate | None
    """The rate that the result opens with."""
    ledger: Ledger
    cautions: tuple[str, ...]
    doubted: set[str]
    """The rules whose verdict a doubt about the input could change."""
    panel: Scorers | None
    staging: Staging | None


def assess(study: Study, options: Options, basis: Basis, bootstrapper: Bootstrapper) -> Assessment:
    analyzer = _Analyzer(study, options, basis, bootstrapper)
    parts = consensus_parts(study)
    main = analyzer.measure(parts.main)
    treated = analyzer.measure(parts.treated) if parts.treated else None
    evidence, panel = analyzer.evidence(main, treated), None
    if by_scorer := parts_by_scorer(study, parts):
        evidence, panel = _with_panel(main, evidence, by_scorer, analyzer)
    decisions, headline = analyzer.decide_all(evidence), analyzer.headline()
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
    return Assessment(
        study=study,
        options=options,
        basis=basis,
        main=main,
        treated=treated,
        nights=tuple(analyzer.measure([part]) for part in parts.main) if len(parts.main) > 1 else (),
        evidence=evidence,
        decisions=decisions,
        headline=headline,
        lead=_lead(main, decisions[headline]),
        ledger=analyzer.ledger(main, parts.treated),
        cautions=(*study.cautions, *(each.clause for each in warnings)),
        doubted=doubted,
        panel=panel,
        staging=replace(staging, could_change_verdict=headline in restaged) if staging else None,
    )


def _lead(main: Measurement, headline: Decision) -> Rate | None:
    """The headline rule's own rate, or else the main index."""
    is_judged = headline.verdict is not Verdict.NOT_APPLICABLE and main.study_type is not StudyType.ON_THERAPY
    own = headline.rule.index if is_judged else None
    return next((rate for rate in (own, Index.AHI) if rate and main.pooled(rate)), None)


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
) -> tuple[Evidence, Scorers]:
    by_scorer = {name: analyzer.measure(own.main) for name, own in parts.items()}
    evidence = {
        name: analyzer.evidence(by_scorer[name], analyzer.measure(own.treated) if own.treated else None)
        for name, own in parts.items()
    }
    results = {
        name: Portion(
            indices=own.rates,
            decisions={rule: each.verdicts for rule, each in analyzer.decide_all(evidence[name]).items()},
            ledger=analyzer.ledger(own, ()),
        )
        for name, own in by_scorer.items()
    }
    # Someone who only staged the night has no verdict to disagree with.
    voting = [result.decisions for result in results.values() if result.indices] or [{}]
    disputed = tuple(
        rule for rule in voting[0] if len({(each[rule].standard, each[rule].verdict) for each in voting}) > 1
    )
    panel = Scorers(results, dict(intervals_across([main, *by_scorer.values()])), disputed)
    return allowing_for_scorers(agreed, evidence), panel
