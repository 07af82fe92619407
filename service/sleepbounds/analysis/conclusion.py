"""The few sentences that a physician signs: cautions, the number, the verdict and how sure it is."""

from collections.abc import Collection, Iterator

from sleepbounds.analysis.additional_testing import thresholds_included
from sleepbounds.analysis.assessment import Assessment
from sleepbounds.result import Portion, Result, wording
from sleepbounds.result.night import Outcome
from sleepbounds.result.night_wording import pattern_sentence
from sleepbounds.rules import Decision, Evidence, Policy, Verdict, show_number
from sleepbounds.rules.grounds import grounds_of
from sleepbounds.rules.patient_criteria import HIGHEST_NORMAL_EPWORTH
from sleepbounds.rules.retest_odds import CENTRAL_RATES
from sleepbounds.rules.truth import View
from sleepbounds.stats import Interval
from sleepbounds.study import MEASURES, Condition, Facts, Index, Measure, StudyType

_SYMPTOMS = frozenset(
    {
        Condition.SLEEPINESS,
        Condition.SNORING,
        Condition.FATIGUE,
        Condition.INSOMNIA,
        Condition.UNREFRESHING_SLEEP,
        Condition.FREQUENT_WAKING,
        Condition.WAKING_BREATHLESS,
        Condition.WITNESSED_APNEAS,
    }
)


def conclusion_of(assessment: Assessment, figures: Result) -> str:
    decision, shown = assessment.decisions[assessment.headline], assessment.lead
    rei = figures.indices.get(Index.REI)
    is_negative_at_home = rei is not None and rei.measured_severity == "normal"
    sentences = (
        f"Caution: {'; '.join(assessment.cautions)}." if assessment.cautions else "",
        *finding(figures),
        _verdict(assessment, decision, shown),
        *_certainty(assessment, decision, shown),
        "" if is_negative_at_home else _another_night(figures, decision),
        *_disagreeing_payers(assessment, decision, shown),
        *(
            pattern_sentence(pattern, found, figures)
            for pattern, found in figures.patterns.items()
            if found.outcome is Outcome.PRESENT
        ),
        _after_a_home_test(figures, assessment.study.facts, decision) if rei else "",
        wording.response_sentence(figures.response) if figures.response else "",
    )
    return " ".join(filter(None, sentences))


def finding(result: Result) -> Iterator[str]:
    """The measured rate and its severity, and then how far its interval reaches."""
    lead, main = result.lead, result.main_index
    if lead is None:
        others = [wording.index_phrase(*each, result) for each in result.indices.items()]
        yield "; ".join((f"No {MEASURES[main].name} can be given from what was scored", *others)) + "."
        return
    thresholds = result.thresholds_of(lead.measure)
    is_on_therapy = result.study_type is StudyType.ON_THERAPY
    name = f"Residual {lead.name}" if is_on_therapy else lead.name[0].upper() + lead.name[1:]
    value = wording.span_value(lead.span, thresholds)
    value = value.replace(" or more", "/h or more") if lead.span.most is None else f"{value}/h"
    grade, reach = ("", "") if is_on_therapy else wording.grades(lead, result.sides)
    grade = f", {grade}{' for a child' * result.child}" if grade else ""
    details = (wording.events_in_time(lead.measure, lead.span, result), *_context(result))
    yield f"{name} {value}{grade} ({', '.join(details)})."
    interval = wording.bounds(lead.span.interval, thresholds)
    reach = f", which {reach}" if reach else ""
    yield f"The {wording.percent(result.confidence)} interval is {interval}{reach}."
    if lead.measure != main and main in result.indices and result.indices[main].events != lead.rate.events:
        scored = show_number(result.indices[main].value, result.thresholds_of(main))
        yield f"The {MEASURES[main].name} as scored is {scored}/h."


def _context(result: Result) -> Iterator[str]:
    if nights := _spread(result, result.nights):
        yield f"pooled over {nights[0]} nights that range from {nights[1]}"
    if result.heading.is_split_night:
        yield "before the start of PAP"
    if result.panel and (scorers := _spread(result, tuple(result.panel.scorers.values()))):
        yield f"by the consensus of {scorers[0]} scorers who range from {scorers[1]}"


def _spread(result: Result, portions: tuple[Portion, ...]) -> tuple[int, str] | None:
    """How many nights or scorers have the lead index, and its range among them. None for under two."""
    index = result.lead_index
    values = [each.indices[index].value for each in portions if index in each.indices]
    if len(values) < 2:
        return None
    named = "" if result.lead and result.lead.measure == index else f" in their {MEASURES[index].name}"
    return len(values), wording.bounds(Interval(min(values), max(values)), result.grades_from) + named


def _verdict(assessment: Assessment, decision: Decision, shown: Measure | None) -> str:
    rule = decision.rule
    if assessment.evidence.study_type is StudyType.ON_THERAPY:
        return "No eligibility rule applies to a study on therapy alone."
    if decision.verdict is Verdict.NOT_APPLICABLE:
        return " ".join((f"{rule.title}: not applicable.", *decision.notes))
    adult = " (no birth date, so taken as an adult)" if assessment.study.facts.age is None else ""
    return f"{rule.cited}{adult}: {_with_grounds(assessment, decision, shown)}"


def _with_grounds(
    assessment: Assessment, decision: Decision, shown: Measure | None, named: Collection[str] = ()
) -> str:
    """`named` are the missing facts that an earlier sentence has asked for."""
    policy = "" if decision.policy is Policy.STANDARD else f" under the {decision.policy} policy"
    grounds = grounds_of(decision, assessment.evidence, shown)
    verdict = f"{decision.verdict.words}{policy}" + (f" ({'; '.join(grounds)})." if grounds else ".")
    missing = [fact for fact in decision.missing if fact not in named]
    opening = "Missing" if len(missing) == len(decision.missing) else "Also missing"
    return f"{verdict} {opening}: {'; '.join(missing)}." if missing else verdict


def _certainty(assessment: Assessment, decision: Decision, shown: Measure | None) -> Iterator[str]:
    if decision.uncertain:
        others = (
            f"{p} policy: {v.words}" for p, v in decision.by_policy.items() if v is not decision.verdict
        )
        why = thresholds_included(decision, assessment.evidence, shown)
        yield f"This is uncertain{f', since {why}' if why else ''} ({'; '.join(others)})."
        if further := [fact for fact in _wanted(decision) if fact not in decision.missing]:
            yield f"Missing, and could settle it: {'; '.join(further)}."
    if assessment.panel and assessment.headline in assessment.panel.disputed:
        yield "The verdict depends on who scored."
    if assessment.headline in assessment.doubted:
        yield "The doubt in the caution could change the verdict."
    if decision.uncertain:
        return
    if decision.robust and decision.verdict is not Verdict.NOT_APPLICABLE:
        yield f"This holds over the whole interval{_at_the_lower_end(decision, assessment.evidence, shown)}."
    elif decision.deciding:
        cause = "the spread between scorers is" if assessment.panel else "the clustering of events is"
        yield f"It holds over this interval, but not once {cause} allowed for."
    elif assessment.staging and assessment.staging.could_change_verdict:
        moved = wording.bounds(assessment.staging.ahi, decision.rule.thresholds.get(Index.AHI, ()))
        yield f"Another scorer's sleep staging could change it (AHI {moved})."


def _at_the_lower_end(decision: Decision, evidence: Evidence, shown: Measure | None) -> str:
    """At the interval's lower end, another branch of the rule may be what makes the patient eligible."""
    if decision.verdict is not Verdict.ELIGIBLE:
        return ""
    grounds = grounds_of(decision, evidence, shown, View.EXCLUSIVE)
    return (
        ""
        if grounds == grounds_of(decision, evidence, shown)
        else f" (at its lower end: {'; '.join(grounds)})"
    )


def _wanted(decision: Decision) -> Collection[str]:
    """The facts that are missing under any policy."""
    return dict.fromkeys(fact for each in Policy for fact in decision.missing_under(each))


def _disagreeing_payers(assessment: Assessment, headline: Decision, shown: Measure | None) -> Iterator[str]:
    named = _wanted(headline) if headline.uncertain else headline.missing
    for decision in assessment.decisions.values():
        rule, verdicts = decision.rule, {decision.verdict, headline.verdict}
        if rule.payer and rule.about == headline.rule.about and len(verdicts - {Verdict.NOT_APPLICABLE}) == 2:
            yield f"{rule.cited} differs: {_with_grounds(assessment, decision, shown, named)}"


def _another_night(result: Result, decision: Decision) -> str:
    if decision.retest:
        return wording.retest_sentence(decision.retest)
    is_central = decision.uncertain and decision.rule.index in CENTRAL_RATES
    return wording.central_sentence(result.central) if is_central and result.central else ""


def _after_a_home_test(result: Result, facts: Facts, decision: Decision) -> str:
    """A negative or inconclusive home test calls for polysomnography, not more of the same (Kapur 2017)."""
    is_negative = result.indices[Index.REI].measured_severity == "normal"
    if not is_negative and result.central and result.central.value > 0.5:
        return "Central events on a home test need polysomnography to confirm them."
    if not is_negative and (decision.standard is Verdict.ELIGIBLE or not decision.uncertain):
        return ""
    symptoms = sorted(each.replace("-", " ") for each in facts.conditions & _SYMPTOMS)
    if (facts.epworth or 0) > HIGHEST_NORMAL_EPWORTH:
        symptoms.insert(0, f"Epworth {facts.epworth}")
    doubt = "If it is still suspected" if is_negative else "If treatment turns on it"
    when = f"With symptoms ({', '.join(symptoms)})" if symptoms else doubt
    verb = "miss" if is_negative else "understate"
    return f"A home test can {verb} sleep apnea. {when}, polysomnography is the next step."
