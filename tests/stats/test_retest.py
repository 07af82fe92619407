import numpy as np
import pytest
from scipy import stats

from sleepbounds.errors import UnsoundError
from sleepbounds.stats import central_probability, count_distribution, estimate
from tests.support.samples import bursty_gaps, counted, padded, stepwise_cdf, with_gaps


@pytest.mark.parametrize("events", [0, 3, 81, 20_000])
def test_the_distribution_of_a_bare_count_is_poisson(events):
    rates, probabilities = count_distribution(counted(events, 4))
    assert probabilities == pytest.approx(stats.poisson(events).pmf(np.round(rates * 4)), abs=1e-9)
    assert probabilities.sum() == pytest.approx(1, abs=1e-4)


def test_the_area_from_a_threshold_up_is_the_probability_that_is_reported():
    sample = with_gaps(bursty_gaps(np.random.default_rng(1), 85))
    rates, probabilities = count_distribution(sample)
    assert probabilities.min() >= 0
    assert probabilities[rates >= 15].sum() == pytest.approx(estimate(sample, (15,)).p_at_least[15], abs=1e-4)


@pytest.mark.parametrize(
    ("central", "total", "hours"), [(30, 55, 6), (30, 30, 6), (3, 5, 0.5), (0, 40, 6), (10_050, 20_000, 24)]
)
def test_the_central_probability_matches_simulated_retests(central, total, hours):
    centrals, others = np.random.default_rng(4).poisson([central, total - central], (200_000, 2)).T
    expected = np.mean((centrals >= 5 * hours) & (centrals > others))
    assert central_probability(central, total, hours) == pytest.approx(expected, abs=0.004)


def test_with_times_the_central_probability_follows_both_bootstraps():
    random = np.random.default_rng(6)
    gaps = [padded(random.integers(20, 200, events - 1) * 1000, 2) for events in (24, 16)]
    centrals, others = (stepwise_cdf(each).searchsorted(random.random(200_000)) for each in gaps)
    central, other = map(with_gaps, gaps)
    found = central_probability(24, 40, 2, central_sample=central, other_sample=other)
    assert found == pytest.approx(np.mean((centrals >= 10) & (centrals > others)), abs=0.004)
    assert found < estimate(central, (5,)).p_at_least[5]


@pytest.mark.parametrize("arguments", [(9, 8, 6), (-1, 8, 6), (5, 8, 0), (5, 10**9, 6)])
def test_impossible_central_counts_are_refused(arguments):
    with pytest.raises(UnsoundError):
        central_probability(*arguments)
