import re

import pytest

from sleepbounds import api
from sleepbounds.errors import MalformedError, UnsoundError
from tests.support.bundles import (
    HOUR,
    analysis_of,
    analyzed,
    bundle,
    count,
    epworth,
    events,
    night,
    person,
    reported,
    sleep,
    sleep_time,
    stage,
    study,
)
from tests.support.samples import model_chance, model_interval


def counted(number, hours=6, *more, **options):
    resources = [study(24, complete=True), person(), epworth(3), sleep_time(hours)]
    return analyzed(*resources, count("apnea", 0), count("hypopnea", number), *more, **options)


def sentences(text):
    return re.split(r"(?<=\.) (?=[A-Z])", text)


@pytest.mark.parametrize(
    ("submission", "words"),
    [
        (night(30, 1.5), "under 2 h"),
        (night(10, 6, events("central-apnea", 50, 6)), "mostly central"),
        (night(kind="on-therapy"), "on therapy"),
        (night(2, 6, count("hypopnea", 180)), "count of hypopnea is 180"),
        (bundle(study(), sleep(2), events("hypopnea", 150, 5, 3 * HOUR)), "150 of the 150"),
        (bundle(study(), sleep(6), events("apnea", 50, 6)), "no sign that hypopneas were scored"),
        (bundle(study(), sleep(6), count("hypopnea", 20)), "a count of hypopneas but none of apneas"),
    ],
)
def test_the_conclusion_opens_with_whatever_would_make_the_number_mislead(submission, words):
    assert words in sentences(analyzed(submission)["conclusion"])[0]


def test_an_ordinary_conclusion_gives_the_measured_severity_and_then_the_intervals_reach():
    assert sentences(counted(196, rules=["osa-adult"])["conclusion"]) == [
        "AHI 32.7/h, severe (196 events in 6.0 h of sleep).",
        "The 95% interval is {:.1f} to {:.1f}, which reaches down to moderate.".format(
            *model_interval(196, 6)
        ),
        "Treatment of sleep apnea in an adult: eligible (AHI at least 15).",
        "This holds over the whole interval.",
    ]


@pytest.mark.parametrize("number", range(0, 330, 21))
def test_a_result_is_called_uncertain_exactly_when_its_interval_holds_the_deciding_threshold(number):
    result, (lower, upper) = counted(number), model_interval(number, 6)
    decision, holds = result["decisions"]["osa-adult"], lower <= 15 <= upper
    assert (decision["uncertain"], decision["robust"]) == (holds, not holds)
    assert ("uncertain" in result["conclusion"]) == holds
    assert ("holds over the whole interval" in result["conclusion"]) != holds


def test_an_uncertain_result_gives_the_chance_that_another_night_qualifies():
    result, chance = counted(75), model_chance(90, 75, 6)
    assert result["decisions"]["osa-adult"]["retest"]["eligible"] == pytest.approx(chance, abs=5e-4)
    assert f"The chance that another night qualifies is {chance:.0%}." in result["conclusion"]


def test_with_a_fact_missing_the_chance_is_given_with_it_and_without():
    without, with_it = model_chance(90, 60, 6), model_chance(30, 60, 6)
    text = analyzed(study(24), person(), sleep_time(6), count("hypopnea", 60))["conclusion"]
    assert f"qualifies is {without:.0%}, or {with_it:.0%} if what is missing supports it" in text


def test_the_data_say_how_much_more_sleep_would_settle_a_verdict():
    [settling] = counted(50, 2)["decisions"]["osa-adult"]["settling"]
    for part, settled in ((0.9, False), (1.1, True)):
        number = round(25 * (2 + part * settling["more_hours"]))
        assert counted(number, number / 25)["decisions"]["osa-adult"]["robust"] is settled


def test_the_fact_that_decided_the_verdict_is_named():
    text = analyzed(night(48, 6, person(), epworth(12)))["conclusion"]
    assert "eligible (AHI at least 5; Epworth 12)" in text


def test_one_more_apnea_never_takes_eligibility_away():
    for policy in ("standard", "inclusive", "exclusive"):
        nights = (night(number, 3.8, person(), epworth(12)) for number in range(1, 70))
        eligible = [analyzed(each)["decisions"]["osa-adult"][policy] == "eligible" for each in nights]
        assert eligible == sorted(eligible)
        assert (eligible[0], eligible[-1]) == (False, True)


def test_a_site_or_a_request_chooses_the_policy():
    site = api.load_basis({"SLEEPBOUNDS_POLICY": "inclusive"})
    results = counted(84), counted(84, basis=site), counted(84, basis=site, policy="standard")
    verdicts = [each["decisions"]["osa-adult"]["verdict"] for each in results]
    assert verdicts == ["not-eligible", "eligible", "not-eligible"]
    assert (
        "eligible under the inclusive policy (the interval of the AHI reaches 15)" in results[1]["conclusion"]
    )


def test_the_headline_rules_own_index_leads():
    result = analyzed(
        study(),
        sleep(6),
        events("obstructive-apnea", 7, 6),
        events("central-apnea", 60, 6),
        headline="central-apnea",
    )
    assert (result["lead"]["measure"], result["lead"]["rate"]["value"]) == ("cahi-4", 10)
    assert "CAHI 4% 10.0/h" in result["conclusion"].partition("The 95%")[0]


def test_text_never_shows_a_rounding_that_contradicts_the_verdict():
    result = counted(90, 6.0016)
    assert result["decisions"]["osa-adult"]["standard"] == "not-eligible"
    assert "AHI 14.996/h" in result["conclusion"]


def test_the_headline_goes_by_age_unless_the_site_or_the_request_chooses():
    site = api.load_basis({"SLEEPBOUNDS_HEADLINE_RULE": "medicare-cpap"})
    child = analyzed(night(18, 6, person("2019-01-01")))
    assert (child["headline"], child["indices"]["oahi"]["p_at_least"].keys()) == (
        "osa-child",
        {"1", "5", "10"},
    )
    assert analyzed(night())["headline"] == "osa-adult"
    assert analyzed(night(), basis=site)["headline"] == "medicare-cpap"
    assert analyzed(night(), basis=site, headline="hgns")["headline"] == "hgns"
    assert list(analyzed(night(), rules=["plmd"])["decisions"]) == ["plmd"]


def test_with_no_birth_date_the_text_says_that_an_adult_is_assumed():
    assert "taken as an adult" in analyzed(night())["conclusion"]
    assert "taken as an adult" not in counted(84)["conclusion"]


def test_a_missing_fact_that_could_change_the_verdict_is_named():
    assert "Epworth" in analyzed(night(48))["conclusion"]


def test_the_result_says_whether_another_staging_could_change_the_verdict():
    def restless(hypopneas):
        stages = [stage("wake", 0, HOUR), stage("n1", HOUR, 2 * HOUR), sleep(5, 2 * HOUR)]
        return analyzed(study(complete=True), epworth(3), stages, events("hypopnea", hypopneas, 6, HOUR))

    near, far = restless(88), restless(360)
    assert near["staging"]["ahi"][0] < 88 / 6 < 15 < near["staging"]["ahi"][1]
    assert near["staging"]["ahi"] == pytest.approx(
        [88 / hours for hours in reversed(near["staging"]["sleep_hours"])]
    )
    assert [each["staging"]["could_change_verdict"] for each in (near, far)] == [True, False]
    assert "staging" not in far["conclusion"]


def test_a_one_sided_bound_leaves_the_other_open():
    ahi = counted(81, 5.78, method="poisson", sides="lower", confidence=0.975)["indices"]["ahi"]
    assert (ahi["lower"], ahi["upper"]) == (pytest.approx(11.129, abs=5e-4), None)


@pytest.mark.parametrize("sides", ["lower", "upper"])
def test_the_open_side_of_a_one_sided_bound_decides_nothing(sides):
    none, many = (counted(number, sides=sides)["decisions"]["osa-adult"] for number in (0, 360))
    assert (none["inclusive"], many["exclusive"]) == ("not-eligible", "eligible")


def test_the_conclusion_names_only_the_thresholds_that_the_rule_has():
    text = analyzed(night(27, 6, epworth(14), rule="4-percent"), headline="medicare-cpap")["conclusion"]
    assert "the interval includes 5 (" in text


def test_the_approximation_is_refused_for_a_small_main_count_and_gives_way_for_a_minor_one():
    with pytest.raises(UnsoundError, match="at least 5 events"):
        counted(4, method="poisson-approx")
    indices = counted(81, method="poisson-approx")["indices"]
    assert (indices["ahi"]["method"], indices["cai"]["method"]) == ("poisson-approx", "poisson")


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"confidence": 0.4999}, UnsoundError),
        ({"confidence": 0.9991}, UnsoundError),
        ({"confidence": "nan"}, UnsoundError),
        ({"confidence": "high"}, MalformedError),
        ({"policy": "generous"}, MalformedError),
        ({"rules": ["osa"]}, MalformedError),
    ],
)
def test_a_bad_option_is_refused(options, error):
    with pytest.raises(error):
        analysis_of(night(), **options)


def test_a_rule_for_central_apnea_gives_one_chance_in_which_the_share_varies_too():
    typed = events("central-apnea", 36, 3), events("obstructive-apnea", 38, 3, 3 * HOUR)
    result = analyzed(study(scored=["hypopnea"]), sleep(6), epworth(14), *typed, headline="central-apnea")
    assert "retest" not in result["decisions"]["central-apnea"]
    assert 0.25 < result["central"]["p_central_apnea"] < 0.5
    assert f"over half central is {result['central']['p_central_apnea']:.0%}" in result["conclusion"]


@pytest.mark.parametrize(
    ("kind", "number", "advised"),
    [("hypopnea", 70, True), ("central-apnea", 160, True), ("hypopnea", 300, False)],
)
def test_an_inconclusive_or_central_home_test_calls_for_polysomnography(kind, number, advised):
    text = analyzed(study(kind="home-test", complete=True), epworth(3), events(kind, number, 8))["conclusion"]
    assert ("polysomnography" in text) == advised


def test_a_few_minutes_on_pap_are_too_little_to_judge_it_by():
    cautions = analyzed(study(pap_s=5.9 * HOUR), sleep(6), events("hypopnea", 200, 5.8))["cautions"]
    assert cautions == ["6 min of sleep on therapy is too little to judge it by"]


def test_a_verdict_that_the_measured_value_earns_is_not_credited_to_the_interval():
    text = analyzed(night(36, 6, person(), epworth(14)), policy="inclusive")["conclusion"]
    assert "under the inclusive policy (AHI at least 5; Epworth 14)" in text


def test_a_payers_rule_that_lacks_depths_is_given_with_its_range():
    text = analyzed(study(), sleep(6), events("apnea", 12, 3), events("hypopnea", 150, 3, 3 * HOUR))[
        "conclusion"
    ]
    assert "differs: needs information (AHI 4% of 2.0 to 27.0/h)" in text


def test_a_one_sided_bound_speaks_only_of_its_own_side():
    assert "which reaches up to severe." in counted(140, sides="upper")["conclusion"]


def test_a_verdict_that_another_branch_carries_at_the_intervals_end_says_so():
    text = analyzed(night(102, 6, person(), epworth(13)))["conclusion"]
    assert "whole interval (at its lower end: AHI at least 5; Epworth 13)." in text


RULE_ON_THE_REI = """
id = "own"
version = "1"
title = "Our own"
source = "Ours"
sourcing = "primary"
patients = "all"
study_types = ["home-test"]
eligible = { all = ["rate"] }
criteria.rate = { text = "An REI of 10", measure = "rei", at_least = 10 }
"""


def test_an_rei_is_not_rounded_onto_the_threshold_of_a_rule_that_names_the_rei(tmp_path):
    (tmp_path / "own.toml").write_text(RULE_ON_THE_REI)
    basis = api.load_basis({"SLEEPBOUNDS_RULES_DIR": str(tmp_path)})
    result = analyzed(
        study(8.025, kind="home-test", scored=["apnea"]), count("hypopnea", 80), basis=basis, headline="own"
    )
    assert result["decisions"]["own"]["verdict"] == "not-eligible"
    assert result["conclusion"].startswith("REI 9.97/h")


def test_a_rule_that_names_the_rei_judges_the_labs_own_figure(tmp_path):
    (tmp_path / "own.toml").write_text(RULE_ON_THE_REI)
    basis = api.load_basis({"SLEEPBOUNDS_RULES_DIR": str(tmp_path)})
    # 10.0 an hour in 5.74 h rounds to 57 events, which make 9.93.
    result = analyzed(study(5.74, kind="home-test"), reported("ahi", 10), basis=basis)
    assert result["decisions"]["own"]["verdict"] == "eligible"
