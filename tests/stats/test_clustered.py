import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest, chi2, chisquare, norm

from sleepbounds.stats import MS_PER_HOUR, SHIPPED, Constants, Night
from sleepbounds.stats.clustered import clustered_interval, window_dispersion


def timed(onsets_h, hours):
    return Night(len(onsets_h), hours * MS_PER_HOUR, (np.sort(onsets_h) * MS_PER_HOUR).astype(np.int64))


def spread_out(events, hours, within_h=None):
    return timed((np.arange(events) + 0.5) * (within_h or hours) / max(events, 1), hours)


def counted(events, hours):
    return Night(events, hours * MS_PER_HOUR)


def interval(*nights, confidence=0.95, constants=SHIPPED):
    return clustered_interval(nights, confidence, constants)


def width(*nights):
    lower, upper = interval(*nights)
    return upper - lower


def garwood(events, hours, confidence):
    tail = (1 - confidence) / 2
    lower = chi2.ppf(tail, 2 * events) if events else 0
    return lower / 2 / hours, chi2.ppf(1 - tail, 2 * events + 2) / 2 / hours


@st.composite
def nights(draw):
    events = draw(st.one_of(st.integers(0, 12), st.integers(0, 6000)))
    hours = draw(st.floats(30 / 3600, 24))
    if draw(st.booleans()):
        return counted(events, hours)
    return spread_out(events, hours, hours * draw(st.floats(0.001, 1)))


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(nights(), min_size=1, max_size=3), st.floats(0.5, 0.99))
def test_it_is_finite_holds_the_poisson_interval_and_grows_with_confidence(sample, confidence):
    events, hours = sum(n.events for n in sample), sum(n.clock_ms for n in sample) / MS_PER_HOUR
    floor = garwood(events, hours, confidence)
    lower, upper = interval(*sample, confidence=confidence)
    surer = interval(*sample, confidence=0.999)
    assert 0 <= surer.lower <= lower <= floor[0] * (1 + 1e-9) <= events / hours
    assert events / hours < floor[1] * (1 - 1e-9) <= upper <= surer.upper < np.inf


def test_the_upper_bound_of_a_regular_night_is_wilsons_for_the_share_of_sleep_in_bursts():
    # A dispersion of 1 + 0.25 (46 - m) is 0.25 (50 - m): the variance of 50/h times a share of 24 trials.
    constants = Constants(burst_rate=46, burst_hours=0.25)
    share = binomtest(6, 24).proportion_ci(method="wilson").high
    assert interval(spread_out(75, 6), constants=constants).upper == pytest.approx(50 * share)


def test_the_lower_bound_is_196_standard_errors_below_the_rate_by_the_nights_own_dispersion():
    night = spread_out(120, 6, within_h=2)
    pearson = chisquare([10] * 12 + [0] * 24).statistic
    dispersion = SHIPPED.window_factor * (pearson + SHIPPED.window_dispersion) / 36
    lower = interval(night).lower
    assert (20 - lower) / np.sqrt(dispersion * lower / 6) == pytest.approx(norm.ppf(0.975))


@pytest.mark.parametrize("hours", [3, 4, 7])
def test_a_night_without_events_is_clear_of_5(hours):
    assert interval(counted(0, hours)) == interval(spread_out(0, hours))
    assert interval(counted(0, hours)).upper < 5


@pytest.mark.parametrize("events", range(6))
def test_a_full_night_with_a_few_events_is_clear_of_15_however_they_fall(events):
    for night in (counted(events, 7), spread_out(events, 7), spread_out(events, 7, within_h=0.05)):
        assert interval(night).upper < 10


@pytest.mark.parametrize("hours", [0.2, 1, 7])
def test_one_more_counted_event_raises_both_bounds(hours):
    bounds = np.array([interval(counted(events, hours)) for events in range(900)])
    assert (np.diff(bounds, axis=0) > 0).all()


def test_bunched_events_widen_both_sides():
    even, bunched = interval(spread_out(420, 7)), interval(spread_out(420, 7, within_h=3.5))
    assert bunched.lower < even.lower - 10
    assert bunched.upper > even.upper + 10


def test_20000_regular_events_get_the_poisson_interval():
    assert interval(spread_out(20_000, 24)) == pytest.approx(garwood(20_000, 24, 0.95))


@pytest.mark.parametrize("night", [counted, spread_out])
def test_pooled_nights_narrow_when_they_agree_and_widen_as_they_part(night):
    widths = [width(night(120 - apart, 6), night(120 + apart, 6)) for apart in (0, 10, 30, 60, 110)]
    assert widths[0] < width(night(120, 6))
    assert (np.diff(widths) > 0).all()


def test_two_very_different_nights_both_lie_inside():
    lower, upper = interval(spread_out(48, 6), spread_out(240, 6))
    assert lower < 8 and upper > 40


def test_neither_the_order_of_nights_nor_a_night_without_time_matters():
    first, second = spread_out(50, 6, within_h=2), counted(90, 5)
    assert interval(second, counted(0, 0), first) == pytest.approx(interval(first, second))


def test_an_event_at_the_very_end_of_the_clock_is_in_the_last_window():
    assert window_dispersion(timed([0.1, 0.99, 1.0], 1), 4) == window_dispersion(timed([0.1, 0.9, 0.9], 1), 4)


def test_an_absurdly_long_clock_needs_no_great_memory():
    assert interval(timed([1, 1e9], 1e10)).upper < 1e-6


def test_constants_survive_json():
    assert msgspec.json.decode(msgspec.json.encode(SHIPPED), type=Constants) == SHIPPED


@pytest.mark.parametrize(
    "text",
    ['{"burst_rate": 0}', '{"estimated_lower": 1.2}', '{"untimed_factor": 0.5}', '{"burst_rat": 50}'],
)
def test_constants_out_of_range_or_misspelt_are_refused(text):
    with pytest.raises(msgspec.ValidationError):
        msgspec.json.decode(text, type=Constants)
