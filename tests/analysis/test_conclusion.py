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
    sleep,
    sleep_time,
    stage,
    study,
)


def counted(number, hours=6, *more, **options):
    resources = [study(24, complete=True), person(), epworth(3), sleep_time(hours), count("hypopnea", number)]
    return analyzed(*resources, *more, **options)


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
    ],
)
def test_the_conclusion_opens_with_whatever_would_make_the_number_mislead(submission, words):
    assert words in sentences(analyzed(submission)["conclusion"])[0]


def test_an_ordinary_conclusion_is_three_sentences_with_no_caution():
    text = analyzed(study(scored=["hypopnea"]), sleep(6), events("apnea", 300, 6))["conclusion"]
    assert len(sentences(text)) == 3
    assert text.startswith("AHI 50.0/h (95% interval")


@pytest.mark.parametrize("number", range(0, 330, 7))
def test_a_result_is_called_clear_only_when_the_clustered_interval_is_too(number):
    result = counted(number)
    ahi = result["indices"]["ahi"]
    lower, upper = (
        min(ahi["lower"], ahi["intervals"]["clustered"][0]),
        max(ahi["upper"], ahi["intervals"]["clustered"][1]),
    )
    assert ("clear" in result["conclusion"]) == (not any(lower <= t <= upper for t in (5, 15)))
    assert result["decisions"]["osa-adult"]["robust"] == (not lower <= 15 <= upper)
    assert ("would settle it" in result["conclusion"]) == (lower <= 15 <= upper)


def test_an_uncertain_result_says_how_much_more_sleep_would_settle_it_or_that_none_would():
    assert "no practical amount" in counted(87)["conclusion"]
    short = counted(50, 2)
    [settling] = short["decisions"]["osa-adult"]["settling"]
    assert "h more sleep" in short["conclusion"]
    for part, settled in ((0.9, False), (1.1, True)):
        number = round(25 * (2 + part * settling["more_hours"]))
        assert counted(number, number / 25)["decisions"]["osa-adult"]["robust"] is settled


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
    assert "(hgns" in analyzed(night(), basis=site, headline="hgns")["conclusion"]
    assert list(analyzed(night(), rules=["plmd"])["decisions"]) == ["plmd"]


def test_with_no_birth_date_the_text_says_that_an_adult_is_assumed():
    assert "taken as an adult" in analyzed(night())["conclusion"]
    assert "taken as an adult" not in counted(84)["conclusion"]


def test_a_missing_fact_that_could_change_the_verdict_is_named():
    assert "Epworth" in analyzed(night(48))["conclusion"]


def test_staging_is_mentioned_only_where_it_could_change_the_verdict():
    def restless(hypopneas):
        stages = [stage("wake", 0, HOUR), stage("n1", HOUR, 2 * HOUR), sleep(5, 2 * HOUR)]
        return analyzed(study(complete=True), epworth(3), stages, events("hypopnea", hypopneas, 6, HOUR))

    near, far = restless(88), restless(360)
    assert near["staging"]["ahi"][0] < 88 / 6 < 15 < near["staging"]["ahi"][1]
    assert near["staging"]["ahi"] == pytest.approx(
        [88 / hours for hours in reversed(near["staging"]["sleep_hours"])]
    )
    assert ("staging" in near["conclusion"], "staging" in far["conclusion"], "staging" in far) == (
        True,
        False,
        True,
    )


def test_a_one_sided_bound_leaves_the_other_open():
    ahi = counted(81, 5.78, method="poisson", sides="lower", confidence=0.975)["indices"]["ahi"]
    assert (ahi["lower"], ahi["upper"]) == (pytest.approx(11.129, abs=5e-4), None)


@pytest.mark.parametrize("sides", ["lower", "upper"])
def test_the_open_side_of_a_one_sided_bound_decides_nothing(sides):
    none, many = (counted(number, sides=sides)["decisions"]["osa-adult"] for number in (0, 360))
    assert (none["inclusive"], many["exclusive"]) == ("not-eligible", "eligible")


def test_the_conclusion_names_only_the_thresholds_that_the_rule_has():
    text = analyzed(night(27, 6, epworth(14), rule="4-percent"), headline="medicare-cpap")["conclusion"]
    assert "the threshold of 5," in text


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
