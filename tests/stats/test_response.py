import math

import numpy as np
import pytest
from scipy.optimize import brentq

from sleepbounds.errors import UnsoundError
from sleepbounds.stats import MS_PER_HOUR, Method, Night, Sides, estimate, rate_ratio
from tests.support.samples import counted


def compare(before, after, confidence=0.95):
    return rate_ratio(
        estimate(before, confidence=confidence), estimate(after, confidence=confidence), confidence
    )


def simulated(random, rate, hours, burst):
    """Bursts at random times, of `burst` events on average, 25 to 60 s apart. The true rate is known."""
    clock_ms = hours * MS_PER_HOUR
    sizes = random.geometric(1 / burst, random.poisson(rate * hours / burst))
    onsets = [random.integers(clock_ms) + random.integers(25_000, 60_000, size).cumsum() for size in sizes]
    onsets = np.sort(np.concatenate([np.array([], np.int64), *onsets]) % clock_ms)
    return (Night(len(onsets), clock_ms, onsets),)


def test_the_bounds_solve_the_defining_equations_of_mover_r():
    before, after = estimate(counted(120, 3)), estimate(counted(40, 4))
    (low_b, high_b), (low_a, high_a) = before.intervals[Method.CLUSTERED], after.intervals[Method.CLUSTERED]
    lower = brentq(lambda r: 10 - 40 * r - math.hypot(10 - low_a, r * (high_b - 40)), 0, 0.25)
    upper = brentq(lambda r: 10 - 40 * r + math.hypot(high_a - 10, r * (40 - low_b)), 0.25, 100)
    ratio = rate_ratio(before, after)
    assert (ratio.value, ratio.lower, ratio.upper) == pytest.approx((0.25, lower, upper))


@pytest.mark.parametrize("confidence", [0.5, 0.95, 0.999])
def test_the_probability_passes_the_tail_just_when_the_interval_clears_a_half(confidence):
    tail = (1 - confidence) / 2
    ratios = [compare(counted(200, 4), counted(after, 4), confidence) for after in range(0, 500, 3)]
    assert [r.p_halved > 1 - tail for r in ratios] == [r.upper < 0.5 for r in ratios]
    assert [r.p_halved < tail for r in ratios] == [r.lower > 0.5 for r in ratios]
    assert ratios[0].upper < 0.5 < ratios[-1].lower


def test_a_fall_of_exactly_a_half_is_an_even_chance():
    assert compare(counted(120, 3), counted(120, 6)).p_halved == pytest.approx(0.5, abs=1e-5)


def test_no_events_after_treatment_still_leaves_doubt_on_a_short_night():
    short, long = compare(counted(60, 3), counted(0, 1)), compare(counted(60, 3), counted(0, 6))
    assert (short.value, short.lower) == (0, 0)
    assert 0 < long.upper < short.upper < math.inf
    assert 0.5 < short.p_halved < long.p_halved < 1


def test_no_events_before_treatment_give_no_ratio():
    worse, silent = compare(counted(0, 6), counted(60, 6)), compare(counted(0, 6), counted(0, 6))
    assert (worse.value, worse.upper) == (None, math.inf)
    assert worse.lower > 1
    assert worse.p_halved < 0.025
    assert (silent.value, silent.lower, silent.upper, silent.p_halved) == (None, 0, math.inf, None)


@pytest.mark.parametrize("sides", [Sides.LOWER, Sides.UPPER])
def test_one_sided_estimates_are_refused(sides):
    with pytest.raises(UnsoundError, match=r"after: .*two-sided"):
        rate_ratio(estimate(counted(60, 3)), estimate(counted(9, 3), sides=sides))


@pytest.mark.parametrize(("rate", "hours", "burst"), [(10, 2, 1), (40, 3, 4), (15, 6, 4)])
def test_when_the_rate_truly_halves_the_interval_covers_and_the_probability_is_not_overconfident(
    rate, hours, burst
):
    random = np.random.default_rng(rate)
    ratios = [
        compare(simulated(random, rate, hours, burst), simulated(random, rate / 2, hours, burst))
        for _ in range(400)
    ]
    # The standard error of 400 pairs is 0.011 at 95%, and 0.015 at 10%.
    assert np.mean([ratio.lower <= 0.5 <= ratio.upper for ratio in ratios]) >= 0.93
    assert np.mean([ratio.p_halved > 0.9 for ratio in ratios]) <= 0.145
    assert np.mean([ratio.p_halved < 0.1 for ratio in ratios]) <= 0.145
