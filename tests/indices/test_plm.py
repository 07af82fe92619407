"""The cases are worked by hand from the AASM's limits: 0.5 to 10 s long, 5 to 90 s apart, four in a row."""

import pytest

from tests.support.bundles import HOUR, analyzed, count, event, sleep, stage, study


def legs(*movements):
    """An onset, or an onset with a duration or a side."""
    described = [each if isinstance(each, tuple) else (each, 1) for each in movements]
    return [
        event("leg-movement-right", onset, 1)
        if extra == "right"
        else event("leg-movement-left", onset, extra)
        for onset, extra in described
    ]


def awake(start_s, end_s):
    return [stage("n2", 0, start_s), stage("wake", start_s, end_s), stage("n2", end_s, HOUR)]


@pytest.mark.parametrize(
    ("resources", "periodic"),
    [
        ([sleep(1), legs(100, 105, 195, 285)], 4),
        ([sleep(1), legs(100, 120, 140, 230.1, 250, 270)], 0),
        ([sleep(1), legs(100, 120, 140, 230, 250, 270)], 6),
        ([sleep(1), legs(100, (104.9, "right"), 130, 160)], 0),
        ([sleep(1), legs(100, (105, "right"), 130, 160)], 4),
        ([sleep(1), legs((100, 0.5), (120, 10), (140, 10.1), (160, 0.4), 180, 200)], 4),
        ([sleep(1), legs(100, 130, 160, 190, 220), event("apnea", 140, 19.6)], 4),
        ([sleep(1), legs(100, 130, 160, 190, 220), event("apnea", 140, 19.5)], 4),
        ([sleep(1), legs(100, 130, 160, 190, 220), event("apnea", 140, 19.4)], 5),
        ([sleep(1), legs(100, 130, 160, 190, 220), event("rera", 161.5, 12)], 4),
        ([awake(150, 180), legs(100, 102, 110, 125, 155, 185)], 4),
        ([awake(150, 240), legs(100, 102, 110, 125, 155, 245)], 0),
    ],
)
def test_the_plmi_counts_each_movement_of_a_series(resources, periodic):
    assert analyzed(study(), *resources)["indices"]["plmi"]["events"] == periodic


def test_legs_that_were_scored_and_kept_still_give_0_and_legs_that_were_not_give_no_index():
    assert analyzed(study(scored=["leg-movement"]), sleep(6))["indices"]["plmi"]["value"] == 0
    assert "plmi" not in analyzed(study(scored=["apnea"]), sleep(6))["indices"]


def test_a_count_of_leg_movements_shows_no_series_so_gives_no_plmi():
    result = analyzed(study(), sleep(6), count("leg-movement", 200))
    assert "plmi" not in result["indices"]
    assert result["ledger"]["events"]["leg-movement"]["left_out"] == {"a count without times": 200}
