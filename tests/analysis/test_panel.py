import random

import pytest

from tests.support.bundles import (
    HOUR,
    analyzed,
    bundle,
    count,
    epworth,
    event,
    events,
    sleep,
    sleep_time,
    stage,
    study,
)


def scoring(by, hypopneas, hours=6):
    return [
        sleep(hours, by=by),
        stage("wake", hours * HOUR, 8 * HOUR, by=by),
        *events("hypopnea", hypopneas, hours, by=by),
    ]


def five_scorers():
    work = [scoring(*each) for each in zip("abcde", (70, 80, 85, 95, 110), (6, 5.5, 6, 6.5, 6), strict=True)]
    return bundle(study(complete=True), epworth(3), *work)


def test_several_scorers_are_never_summed():
    result = analyzed(five_scorers())
    each = {name: own["indices"]["ahi"]["events"] for name, own in result["panel"]["scorers"].items()}
    assert each == {f"Practitioner/{name}": n for name, n in zip("abcde", (70, 80, 85, 95, 110), strict=True)}
    assert (result["indices"]["ahi"]["events"], result["indices"]["ahi"]["hours"]) == (85, 6)


def test_the_scorer_interval_holds_every_scorers_own():
    result = analyzed(five_scorers())
    lower, upper = result["panel"]["intervals"]["ahi"]
    for own in (*result["panel"]["scorers"].values(), result):
        assert lower <= own["indices"]["ahi"]["lower"] < own["indices"]["ahi"]["upper"] <= upper
    assert upper - lower > result["indices"]["ahi"]["upper"] - result["indices"]["ahi"]["lower"]


def test_the_conclusion_says_so_only_when_the_verdict_depends_on_who_scored():
    assert "depends on who scored" in analyzed(five_scorers())["conclusion"]
    agreed = analyzed(study(), scoring("a", 300), scoring("b", 330))
    assert "depends on who scored" not in agreed["conclusion"]
    assert agreed["decisions"]["osa-adult"]["robust"]


def test_a_verdict_that_one_scorer_contradicts_is_not_robust():
    decision = analyzed(study(), scoring("a", 300), scoring("b", 330), scoring("c", 12))["decisions"][
        "osa-adult"
    ]
    assert (decision["exclusive"], decision["robust"]) == ("eligible", False)


@pytest.mark.parametrize("seed", range(3))
def test_five_scorers_give_the_same_result_in_any_entry_order(seed):
    shuffled = five_scorers()
    random.Random(seed).shuffle(shuffled["entry"])
    assert analyzed(shuffled) == analyzed(five_scorers())


def test_five_identical_scorers_give_the_single_scorers_result():
    single, five = (
        analyzed(study(), scoring("a", 84)),
        analyzed(study(), *(scoring(by, 84) for by in "abcde")),
    )
    assert five["indices"] == single["indices"]
    assert five["panel"]["intervals"]["ahi"] == [
        single["indices"]["ahi"][side] for side in ("lower", "upper")
    ]


@pytest.mark.parametrize(
    "work",
    [
        [sleep(6, by="a"), events("hypopnea", 60, 6, by="b")],
        [sleep(6), events("hypopnea", 30, 3, by="a"), events("hypopnea", 30, 3, 3 * HOUR, by="b")],
        [sleep(3, by="a"), sleep(3, 3 * HOUR, by="b"), events("hypopnea", 60, 6)],
        [sleep(6), events("apnea", 20, 6, by="a"), events("hypopnea", 40, 6, by="b")],
        [sleep_time(6, by="a"), count("apnea", 20, by="a"), count("hypopnea", 40, by="b")],
    ],
)
def test_people_who_share_the_work_make_one_scoring(work):
    result = analyzed(study(), *work)
    assert ("panel" in result, result["indices"]["ahi"]["value"]) == (False, 10)


@pytest.mark.parametrize(
    "work",
    [
        [sleep(6), events("apnea", 60, 6, by="a"), events("hypopnea", 60, 6, by="b")],
        [sleep_time(6), count("apnea", 60, by="a"), count("apnea", 54, by="b")],
        [sleep(6, by="a"), stage("rem", 0, 6 * HOUR, by="b"), events("apnea", 60, 6)],
    ],
)
def test_the_same_thing_scored_twice_makes_two_scorings(work):
    result = analyzed(study(), *work)
    assert (len(result["panel"]["scorers"]), result["indices"]["ahi"]["value"]) == (2, 10)


def test_someone_who_only_staged_has_no_ahi_and_someone_who_did_not_stage_takes_the_consensus():
    work = [scoring("a", 60), sleep(6, by="b"), events("hypopnea", 66, 6, by="c"), event("arousal", 5)]
    scorers = analyzed(study(scored=["hypopnea"]), *work)["panel"]["scorers"]
    assert [own["indices"].get("ahi", {}).get("value") for own in scorers.values()] == [10, None, 11]


def test_an_overlap_at_a_hand_over_makes_no_second_scorer():
    first, second = events("hypopnea", 62, 3.1, by="a"), events("hypopnea", 60, 3, 3 * HOUR + 70, by="b")
    result = analyzed(study(), sleep(6), first, second)
    assert ("panel" in result, result["indices"]["ahi"]["events"]) == (False, 122)


def ahi_events_by_scorer(*resources):
    return [own["indices"]["ahi"]["events"] for own in analyzed(*resources)["panel"]["scorers"].values()]


def test_what_a_third_performer_alone_scored_is_common_to_the_scorers():
    apneas = [events("apnea", 20, 6, by="a"), events("apnea", 22, 6, by="b")]
    assert ahi_events_by_scorer(study(), sleep(6), events("hypopnea", 120, 5.9, 90, by="m"), *apneas) == [
        140,
        142,
    ]


def test_counts_of_the_same_events_under_two_names_are_not_summed():
    counts = [count("hypopnea", 60, by="a"), count("obstructive-hypopnea", 62, by="b")]
    assert ahi_events_by_scorer(study(), sleep(6), counts) == [60, 62]


def test_a_scorer_who_looked_and_found_nothing_has_a_say():
    headers = [study(by=name, scored=["hypopnea"]) for name in "ab"]
    assert ahi_events_by_scorer(headers, sleep(6), events("hypopnea", 120, 6, by="a")) == [120, 0]


def test_the_same_events_with_and_without_a_performer_are_not_summed():
    assert ahi_events_by_scorer(
        study(), sleep(6), events("apnea", 60, 6), events("apnea", 60, 6, 2, by="b")
    ) == [60, 60]


def test_two_who_each_staged_the_night_keep_their_own_few_events():
    assert ahi_events_by_scorer(
        study(), sleep(6, by="a"), sleep(6, by="b"), event("apnea", 50, by="a"), event("apnea", 9000, by="b")
    ) == [1, 1]


def test_in_a_split_night_the_middle_scorer_goes_by_the_time_before_pap():
    work = [
        events("hypopnea", 60, 3, by="a"),
        events("hypopnea", 20, 3, by="b"),
        events("hypopnea", 80, 3, 3 * HOUR, by="b"),
    ]
    assert analyzed(study(pap_s=3 * HOUR), sleep(6), *work)["indices"]["ahi"]["events"] == 60
