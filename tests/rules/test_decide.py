import random

import pytest
from msgspec.structs import replace

from sleepbounds.rules import Evidence, Measured, Policy, Status, Verdict, decide, show_number
from sleepbounds.study import MEASURES, Condition, Facts, Index, Share, StudyType
from tests.rules.evidence_builders import BOOK, at, judge, patient, rate, signs

RANK = {Verdict.NOT_APPLICABLE: 0, Verdict.NOT_ELIGIBLE: 0, Verdict.NEEDS_INFORMATION: 1, Verdict.ELIGIBLE: 2}
FEW_CENTRAL = {"oahi_4": at(20), "central_or_mixed_share_4": at(0.05)}


def random_reading(rng, measure):
    """Five sorted values from a grid, so that bounds often fall on thresholds."""
    rates = [0, 0.5, 1, 3, 4.5, 5, 8, 14, 14.5, 15, 16, 20, 30, 40, 65, 70]
    grid = [0, 0.1, 0.25, 0.4, 0.5, 0.7, 1] if isinstance(measure, Share) else rates
    nearby = grid[rng.randrange(len(grid)) :][: rng.choice([2, 5])]
    wide_lower, lower, value, upper, wide_upper = sorted(rng.choices(nearby, k=5))
    return at(value, lower, upper, events=round(value * 3), cautious=(wide_lower, wide_upper))


def random_evidence(rng, measures):
    measured = {}
    for measure in filter(lambda each: each in measures and rng.random() < 0.95, MEASURES):
        least, most = sorted((random_reading(rng, measure) for _ in range(2)), key=lambda each: each.value)
        measured[measure] = Measured(least, rng.choice([least, least, least, most, most, None]), "a doubt")
    facts = Facts(
        age=rng.choice([None, (9, 9), (17, 18), (21, 22), (50, 50), (50, 50)]),
        epworth=rng.choice([None, 10, 11]),
        body_mass_index=rng.choice([None, 28.0, 28.0, 35.0]),
        conditions=frozenset(rng.sample(list(Condition), rng.randrange(2))),
        doubtful_conditions=frozenset(rng.sample(list(Condition), rng.randrange(2))),
        problem_list_complete=rng.random() < 0.6,
    )
    study_type = rng.choice([*StudyType, *[StudyType.PSG] * 5])
    return Evidence(study_type, rng.choice([0.5, 6, 6]), facts, measured)


@pytest.mark.parametrize("rule_id", BOOK.ids)
def test_whoever_is_eligible_under_a_stricter_policy_is_so_under_a_more_lenient_one(rule_id):
    rng, rule, seen = random.Random(1), BOOK.get(rule_id), set()
    for _ in range(3000):
        evidence = random_evidence(rng, rule.measures)
        if rule.treated_measures and rng.random() < 0.9:
            evidence = replace(evidence, treated=random_evidence(rng, rule.treated_measures))
        decision = decide(rule, evidence)
        assert RANK[decision.exclusive] <= RANK[decision.standard] <= RANK[decision.inclusive]
        assert not (decision.robust and decision.uncertain)
        assert not (decision.robust and decision.deciding)
        for policy in Policy:
            needs_information = getattr(decision, policy) is Verdict.NEEDS_INFORMATION
            assert bool(decision.missing_under(policy)) == needs_information
        seen.add(signs(decision))
    assert {"EEE", "EE-", "---", "???", "xxx"} <= seen
    assert seen & {"-E-", "-?-"}


@pytest.mark.parametrize("rule_id", BOOK.ids)
def test_supplying_what_was_unknown_never_overturns_a_verdict(rule_id):
    rng, rule = random.Random(2), BOOK.get(rule_id)
    for _ in range(1000):
        before = random_evidence(rng, rule.measures)
        facts, measures = before.facts, {}
        for measure, measured in before.measures.items():
            least, most = measured.least.value, measured.most.value if measured.most else 100
            value = rng.uniform(least, most)
            reading = measured.least if least == most else at(value, events=round(value * 3))
            measures[measure] = Measured(reading, reading)
        known = replace(
            facts,
            epworth=facts.epworth or rng.choice([4, 14]),
            body_mass_index=facts.body_mass_index or rng.choice([28.0, 40.0]),
            conditions=facts.conditions
            | frozenset(filter(lambda _: rng.random() < 0.5, facts.doubtful_conditions)),
            doubtful_conditions=frozenset(),
            problem_list_complete=True,
        )
        after = decide(rule, replace(before, facts=known, measures=measures)).standard
        assert decide(rule, before).standard in (after, Verdict.NEEDS_INFORMATION)


@pytest.mark.parametrize(
    ("least", "most", "expected"),
    [(20, 60, "EEE"), (2, 10, "---"), (70, 90, "---"), (10, 20, "???"), (10, 70, "???"), (20, None, "???")],
)
def test_doubtful_events_leave_a_range_open_even_where_both_ends_fail(least, most, expected):
    measured = Measured(at(least), most and at(most), "a doubt")
    assert signs(judge("hgns", ahi_4=measured, **FEW_CENTRAL)) == expected


@pytest.mark.parametrize(("least", "expected"), [(20, "EEE"), (2, "???")])
def test_events_that_were_never_scored_can_only_raise_a_rate(least, expected):
    assert signs(judge("osa-adult", ahi=Measured(at(least), None, "the hypopneas"))) == expected


def test_under_one_hour_nobody_is_eligible_on_an_upper_bound_alone():
    decision = judge("osa-adult", policy=Policy.INCLUSIVE, hours=0.25, ahi=at(0, 0, 17, events=0))
    assert (signs(decision), decision.missing) == ("-?-", ("at least one hour of sleep",))
    assert signs(judge("osa-adult", hours=1, ahi=rate(10, 1))) == "-E-"
    assert signs(judge("osa-adult", hours=0.5, ahi=rate(30, 0.5))) == "EEE"


def test_another_policy_may_need_information_where_the_chosen_one_does_not():
    decision = judge("osa-adult", Facts(epworth=4), policy=Policy.INCLUSIVE, ahi=rate(87, 6))
    assert (signs(decision), decision.missing) == ("?E?", ())
    assert decision.missing_under(Policy.STANDARD) == ("a complete problem list",)


def test_criteria_are_judged_under_the_chosen_policy():
    lenient = judge("osa-adult", policy=Policy.INCLUSIVE, ahi=rate(87, 6))
    strict = judge("osa-adult", policy=Policy.EXCLUSIVE, ahi=rate(87, 6))
    assert (lenient.verdict, lenient.criteria[0].status) == (Verdict.ELIGIBLE, Status.MET)
    assert (strict.verdict, strict.criteria[0].status) == (Verdict.NOT_ELIGIBLE, Status.NOT_MET)
    assert (
        lenient.criteria[0].figure
        == "AHI 14.5/h (interval 11.6 to 17.9), judged by its interval under the inclusive policy"
    )


def test_a_verdict_that_only_the_clustered_interval_puts_in_doubt_is_certain_but_not_robust():
    decision = judge("osa-adult", ahi=at(20, 16, 24, cautious=(13, 29)))
    assert (decision.uncertain, decision.robust, decision.deciding) == (False, False, ((Index.AHI, 15),))
    assert judge("osa-adult", ahi=at(20, 16, 24, cautious=(15.5, 29))).robust


@pytest.mark.parametrize(
    ("facts", "thresholds"), [(patient(), [15]), (patient("stroke"), [5]), (Facts(), [15, 5])]
)
def test_only_a_threshold_with_different_verdicts_on_its_two_sides_is_deciding(facts, thresholds):
    assert [value for _, value in judge("osa-adult", facts, ahi=at(9, 4, 16)).deciding] == thresholds


def test_a_home_test_is_not_said_to_have_an_ahi():
    assert "REI 12.5/h" in judge("osa-adult", study_type="home-test", ahi=rate(100, 8)).reasons()
    reasons = judge("medicare-cpap", study_type="home-test", ahi_4=rate(100, 8)).reasons()
    assert "CMS RDI 12.5/h" in reasons and "counts time awake" in reasons


def test_a_rate_that_would_not_round_up_is_not_shown_as_one_that_would():
    assert "14.46/h" in judge("medicare-cpap", ahi_4=rate(94, 6.5)).criteria[0].figure


@pytest.mark.parametrize(
    ("value", "decimals", "shown"),
    [
        (14.996, 1, "14.996"),
        (14.96, 1, "14.96"),
        (15.004, 2, "15.004"),
        (15.0, 1, "15.0"),
        (33 / 2.2, 1, "15.0"),
        (14.94, 1, "14.9"),
        (14.6, 0, "14.6"),
        (29.996, 1, "30.0"),
    ],
)
def test_a_number_is_never_rounded_onto_a_threshold(value, decimals, shown):
    assert show_number(value, [5, 15], decimals) == shown
