"""From an assessment, which still holds the study and its events, to the result that stands alone."""

from msgspec.structs import astuple, replace

from sleepbounds.analysis.additional_testing import additional_testing, testing_sentences
from sleepbounds.analysis.assessment import Assessment
from sleepbounds.analysis.conclusion import conclusion_of
from sleepbounds.analysis.measurement import Measurement
from sleepbounds.analysis.night import central_share, dependence, reported_of, sleep_of
from sleepbounds.analysis.response import response_within
from sleepbounds.result import Portion, Result, Ruling, heading_of
from sleepbounds.result.addendum import addendum
from sleepbounds.result.night import Pattern
from sleepbounds.result.rulings import AdditionalTesting
from sleepbounds.result.values import VERSION, Texts, Versions
from sleepbounds.rules import Decision, Status, Verdict
from sleepbounds.rules.study_criteria import MeasureCriterion, TreatedCriterion


def result_of(found: Assessment, brief: bool) -> Result:
    decisions, evidence, confidence = found.decisions, found.evidence, found.options.confidence
    settling = {} if brief else additional_testing(decisions, evidence, confidence, found.basis.constants)
    rulings, reasons = {}, {}
    for rule, decision in decisions.items():
        testing = testing_sentences(decision, evidence)
        disputed = (
            ["The verdict depends on who scored."] if found.panel and rule in found.panel.disputed else []
        )
        rulings[rule] = _ruling(decision, settling.get(rule, ()), testing)
        reasons[rule] = "\n".join((decision.reasons(), *testing, *disputed))
    figures = _figures(found, rulings)
    conclusion = conclusion_of(found, figures)
    texts = Texts(addendum(figures, conclusion, reasons[found.headline]), reasons)
    return replace(figures, conclusion=conclusion, texts=texts)


def _figures(found: Assessment, rulings: dict[str, Ruling]) -> Result:
    study, options, basis, main, treated = found.study, found.options, found.basis, found.main, found.treated
    hypopnea_rules = {part.recording.hypopnea_rule for part in main.parts}
    return Result(
        version=VERSION,
        id=study.name,
        patient=study.patient.key if study.patient else None,
        date=study.day,
        study_type=main.study_type,
        preliminary=study.preliminary,
        child=study.facts.is_child,
        confidence=options.confidence,
        method=options.method,
        sides=options.sides,
        indices=main.rates,
        decisions=rulings,
        headline=found.headline,
        focus=_focus(found),
        cautions=found.cautions,
        conclusion="",
        ledger=found.ledger,
        basis=Versions(basis.digest, basis.method_version),
        lead=main.as_lead(found.lead) if found.lead else None,
        ranges=main.ranges,
        nights=tuple(map(_night, found.nights)),
        treated=Portion(indices=treated.rates, sleep=sleep_of(treated))
        if treated and treated.indices
        else None,
        response=response_within(main, treated, options, basis) if treated else None,
        central=central_share(main),
        staging=found.staging,
        panel=found.panel,
        sleep=sleep_of(main),
        reported=reported_of(main),
        positional=dependence(Pattern.POSITIONAL, main, options.confidence, basis.constants),
        rem_related=dependence(Pattern.REM_RELATED, main, options.confidence, basis.constants),
        hypopnea_rule=hypopnea_rules.pop() if len(hypopnea_rules) == 1 else None,
        heading=heading_of(study),
    )


def _night(own: Measurement) -> Portion:
    return Portion(
        start=own.parts[0].recording.start, indices=own.rates, sleep=sleep_of(own), reported=reported_of(own)
    )


def _focus(found: Assessment) -> tuple[str, ...]:
    decisions, headline = found.decisions, found.decisions[found.headline]
    named = (found.headline, *found.options.rules, *found.basis.site.leading)
    bearing = (rule for rule, each in decisions.items() if _bears_on_the_study(each, headline))
    return tuple(rule for rule in dict.fromkeys((*named, *bearing)) if rule in decisions)


def _bears_on_the_study(decision: Decision, headline: Decision) -> bool:
    """Whether a rule disagrees with the headline, or offers another treatment that the night allows."""
    if decision.verdict is Verdict.NOT_APPLICABLE:
        return False
    if decision.rule.about == headline.rule.about:
        return decision.verdict is not headline.verdict
    judged = zip(decision.rule.criteria, decision.criteria, strict=False)
    kind = TreatedCriterion if decision.rule.treated_measures else MeasureCriterion
    of_night = [finding.status for criterion, finding in judged if isinstance(criterion, kind)]
    is_open = decision.verdict is Verdict.NEEDS_INFORMATION and Status.UNKNOWN not in of_night
    return is_open or decision.verdict is Verdict.ELIGIBLE


def _ruling(decision: Decision, settling: tuple[AdditionalTesting, ...], testing: list[str]) -> Ruling:
    rule = decision.rule
    return Ruling(  # type: ignore[misc]
        *astuple(decision.verdicts),
        title=rule.cited,
        version=rule.version,
        formula=rule.formula,
        thresholds=dict(sorted(rule.thresholds.items())),
        criteria=decision.criteria,
        missing=decision.missing,
        settling=settling,
        notes=(*decision.notes, *testing),
        retest=decision.retest,
        near_miss=decision.near_miss,
        unverified=rule.unverified,
    )
