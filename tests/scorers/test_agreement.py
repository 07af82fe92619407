import pytest
from msgspec.structs import replace

from sleepbounds.errors import UnsoundError
from sleepbounds.scorers.agreement import agreement_tables
from sleepbounds.scorers.panel import align, check_panel
from sleepbounds.study import Timeline
from tests.support.panels import EXAMPLE, codes, panel, timeline


def test_the_table_of_the_example_worked_by_hand():
    [table] = agreement_tables([EXAMPLE])
    assert [row.figures.soft_agreement for row in table.scorers] == pytest.approx([0.625, 0.875, 0.625, 0.5])
    assert table.unanimous == 0
    # On the three epochs that all scored, A, B and C find two of sleep and D three.
    assert [row.figures.sleep_time_bias for row in table.scorers] == pytest.approx([-1 / 9] * 3 + [1 / 3])
    assert table.sleep_time_range == pytest.approx(1 / 2.25)
    # Without B the majority is W N2 N3 R, so B is right on three stages and misses the fourth.
    assert table.scorers[1].figures.f1_unweighted == pytest.approx(0.75)


def test_nights_weigh_alike_whatever_their_length_and_sets_are_kept_apart():
    nights = [
        panel("long", "x", a="W*90 N2*10", b="W*90 N2*10"),
        panel("short", "x", a="W N2", c="W R"),
        panel("other", "y", a="W N2", b="N2 W"),
    ]
    first, second = agreement_tables(nights)
    rows = [(row.name, row.nights, row.figures.soft_agreement) for row in first.scorers]
    assert rows == [("a", 2, 0.75), ("b", 1, 1), ("c", 1, 0.5)]
    assert (second.source, second.mean.kappa) == ("y", -1)


def test_a_program_is_judged_without_the_least_reliable_scorer_and_has_no_vote():
    night = replace(EXAMPLE, stagers={"program": codes("W N1 N3 R")})
    [table] = agreement_tables([night])
    assert table.stagers[0].figures.f1 == 1
    assert table.stagers[0].figures.acs == pytest.approx(0.8747, abs=5e-5)
    assert table.scorers == agreement_tables([EXAMPLE])[0].scorers


def test_figures_without_a_value_are_absent_and_not_zero():
    [table] = agreement_tables([panel(a="W*4", b="W*4")])
    assert (table.mean.f1, table.mean.kappa, table.mean.sleep_time_bias) == (1, None, None)
    assert table.sleep_time_range is None


def test_timelines_are_lined_up_by_time_and_sorted_by_name():
    late = timeline("N2 R")
    late = Timeline(late.mark, late.start_ms + 30_000, late.end_ms + 30_000)
    night = align("night", {"b": late, "a": timeline("W N2")})
    assert night.scorers == ("a", "b")
    assert night.codes.tolist() == panel(a="W N2 ?", b="? N2 R").codes.tolist()


@pytest.mark.parametrize(
    ("night", "cause"),
    [
        (panel(a="W N2"), "needs 2 to 16 scorers"),
        (panel(a="W ? W", b="W ? ?", c="? N2 ?"), "'c' staged no epoch that another"),
        (panel(a="W N2", b="W asleep"), "needs all five stages"),
    ],
)
def test_a_night_on_which_agreement_cannot_be_measured_is_refused(night, cause):
    with pytest.raises(UnsoundError, match=cause):
        check_panel(night)
