"""The model file, and what the shipped model predicts."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from sleepbounds.errors import MalformedError
from sleepbounds.scorers import hypnodensity, parse_model, shipped_model_file, staging_spread
from sleepbounds.scorers.epochs import MARK_OF_CODE, N1, N2, N3, REM, WAKE
from sleepbounds.scorers.model import Margin, Margins, encode_model
from sleepbounds.study import Stage, Timeline
from sleepbounds.study.vocabulary import SLEEP
from tests.support.panels import LABELS, codes, timeline

MODEL = parse_model(shipped_model_file())
NIGHT = "W*20 " + "N1*6 N2*70 N3*40 N2*20 R*30 W*8 " * 5
ODD_NIGHTS = [
    "",
    "?*9",
    "N2",
    "W*40",
    "N2*2880",
    "W*10 N1*30",
    "R*900",
    "W*1000 N2*800 W*1000",
    "? asleep*9 nrem",
]


def check_sound(text):
    stages, epochs = timeline(text), len(codes(text))
    sleep, rem = staging_spread(MODEL, stages)
    staged_h = stages.total_ms((Stage.WAKE, *SLEEP)) / 3.6e6
    assert 0 <= sleep.lower <= stages.total_ms(SLEEP) / 3.6e6 <= sleep.upper <= staged_h
    assert 0 <= rem.lower <= stages.total_ms((Stage.REM,)) / 3.6e6 <= rem.upper <= sleep.upper
    density = hypnodensity(MODEL, stages)
    assert density.shape == (epochs, 5)
    assert (density >= 0).all()
    assert density.sum(axis=1) == pytest.approx(np.ones(epochs))


@pytest.mark.parametrize("text", [NIGHT, *ODD_NIGHTS])
def test_intervals_hold_the_scorers_own_value_and_each_epoch_has_shares_that_sum_to_one(text):
    check_sound(text)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(LABELS), st.integers(1, 200)), max_size=12))
def test_the_same_holds_for_any_hypnogram(night):
    check_sound(" ".join(f"{label}*{length}" for label, length in night))


def test_the_spread_worked_by_hand():
    margins = Margins(Margin(sleep=0.1, n1=0.5), Margin(wake=0.5), Margin(rem=0.25), Margin(n1=1))
    # Wake counts 1 h of the first 3, 2 h of the middle 3, and the last half hour.
    stages = timeline("W*360 N1*120 N2*240 W*360 R*120 W*60")
    sleep, rem = staging_spread(replace(MODEL, margins=margins), stages)
    assert sleep == pytest.approx((4 - 0.4 - 0.5, 4 + 3.5 / 2))
    assert rem == pytest.approx((0.75, 2))


def test_epochs_and_runs_give_the_same_spread():
    marks = MARK_OF_CODE[codes("W*400 " + NIGHT)]
    edges_ms = np.arange(len(marks) + 1) * 30_000 + 7_123
    epochs = Timeline(marks, edges_ms[:-1], edges_ms[1:])
    assert staging_spread(MODEL, epochs) == staging_spread(MODEL, timeline("W*400 " + NIGHT))


def test_unscored_time_around_the_night_changes_nothing_within_it():
    padded = timeline(f"?*300 {NIGHT} ?*200")
    assert staging_spread(MODEL, padded) == staging_spread(MODEL, timeline(NIGHT))
    density = hypnodensity(MODEL, padded)
    assert density[300:-200] == pytest.approx(hypnodensity(MODEL, timeline(NIGHT)))
    assert density[0] == pytest.approx(MODEL.stage_shares, abs=1e-3)


def test_a_day_awake_widens_the_interval_no_more_than_an_hour_does():
    assert staging_spread(MODEL, timeline(f"W*1800 {NIGHT}")) == staging_spread(
        MODEL, timeline(f"W*120 {NIGHT}")
    )


def test_a_night_of_mostly_n1_is_not_extrapolated_down_to_no_sleep():
    assert staging_spread(MODEL, timeline("N1*480 N2*360")).sleep_hours.lower > 3


def test_another_scorer_may_find_rem_where_this_one_found_none():
    assert staging_spread(MODEL, timeline("N2*900")).rem_hours.upper > 0.1


def test_sleep_of_no_stated_stage_could_be_any_stage():
    stages = timeline("W*60 asleep*600")
    assert staging_spread(MODEL, stages).rem_hours.upper >= 5
    middle = hypnodensity(MODEL, stages)[300]
    assert middle[WAKE] < 0.1
    assert min(middle[[N2, N3, REM]]) > 0.1


@pytest.mark.parametrize("stage", [WAKE, N2, N3, REM])
def test_the_panel_is_expected_to_agree_in_the_middle_of_a_long_run(stage):
    assert hypnodensity(MODEL, timeline(f"W*20 N2*60 {LABELS[stage]}*60 {NIGHT}"))[110].argmax() == stage


def test_the_panel_is_less_sure_of_a_lone_epoch_than_of_one_in_a_run():
    density = hypnodensity(MODEL, timeline("N2*100 R N2*100 R*61 N2*100 N1 N2*50"))
    assert density[100, REM] < 0.5 < density[231, REM]
    assert density[362, N1] < 0.5


def test_epochs_of_another_length_get_the_mean_of_the_thirty_second_epochs_they_overlap():
    stages = timeline(NIGHT)
    usual = hypnodensity(MODEL, stages)
    assert hypnodensity(MODEL, stages, 60_000) == pytest.approx((usual[::2] + usual[1::2]) / 2)
    assert hypnodensity(MODEL, stages, 10_000) == pytest.approx(usual.repeat(3, axis=0))


def test_a_hypnogram_that_starts_late_and_off_the_grid_keeps_its_own_epochs():
    stages = timeline(NIGHT)
    late = Timeline(stages.mark, stages.start_ms + 77_000, stages.end_ms + 77_000)
    assert hypnodensity(MODEL, late)[2:] == pytest.approx(hypnodensity(MODEL, stages))


def test_the_shipped_file_is_small_credits_its_data_and_is_written_as_it_is_read():
    assert len(shipped_model_file()) < 150_000
    assert "Dreem" in MODEL.credit
    assert encode_model(MODEL) == shipped_model_file()


@pytest.mark.parametrize(
    ("damage", "place"),
    [
        (lambda model: model.update(format=2), "format"),
        (lambda model: model.update(version="a\n"), "version"),
        (lambda model: model.update(networks=[]), "networks"),
        (lambda model: model["networks"][1]["units"][0]["inputs"].pop(), r"networks\[1\].units\[0\].inputs"),
        (lambda model: model["margins"]["less_sleep"].update(n1=-1), "less_sleep.n1"),
    ],
)
def test_a_damaged_model_is_refused_with_the_place(damage, place):
    model = json.loads(shipped_model_file())
    damage(model)
    with pytest.raises(MalformedError, match=place):
        parse_model(json.dumps(model).encode())


@pytest.mark.parametrize("data", [b"", b"\x80\x04pickle", b'{"credit": "\xff"}', shipped_model_file()[:999]])
def test_a_file_that_is_no_model_is_refused(data):
    with pytest.raises(MalformedError, match="not a staging model"):
        parse_model(data)
