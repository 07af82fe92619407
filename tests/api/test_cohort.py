import math

import numpy as np
import pytest
from scipy.stats import chi2

from sleepbounds import api
from sleepbounds.analysis.cohort import LeftOut
from tests.support.bundles import bundle, count, epworth, night, read, reported, sleep_time, study


def test_counts_fall_where_the_chi_squared_form_of_the_poisson_interval_puts_them():
    random = np.random.default_rng(1)
    events, hours, scores = (
        random.integers(1, 200, 500),
        random.uniform(2, 8, 500),
        random.integers(0, 25, 500),
    )
    lower, upper = chi2.ppf(0.05, 2 * events) / 2 / hours, chi2.ppf(0.95, 2 * events + 2) / 2 / hours
    found = api.cohort_of_counts(events=events, hours=hours, epworth=scores, method="poisson", confidence=0.9)
    for population, threshold, among in [(found.whole, 15, scores >= 0), (found.symptomatic, 5, scores > 10)]:
        above, inclusive, exclusive = events / hours >= threshold, upper >= threshold, lower > threshold
        doubt = inclusive & ~exclusive
        expected = [above, doubt, doubt & ~above, doubt & above, inclusive, exclusive]
        assert [row.count for _, row in population.table.rows()] == [(row & among).sum() for row in expected]


@pytest.mark.parametrize(
    ("ahi", "hours", "threshold", "eligible"), [(15, 5.75, 15, 1), (14.97, 6, 15, 0), (20, 5.72, 20, 1)]
)
def test_a_reported_ahi_stays_on_its_side_as_a_row_and_as_a_bundle(ahi, hours, threshold, eligible):
    submitted = read(bundle(study(), sleep_time(hours), reported("ahi", ahi), epworth(12)))
    found = api.cohort_of_counts(ahi=[ahi], hours=[hours], epworth=[12], threshold=threshold)
    assert found == api.cohort_of_studies([submitted], threshold=threshold)
    assert found.whole.table.eligible.count == eligible


def test_a_rate_exactly_on_the_threshold_is_eligible():
    assert api.cohort_of_counts(events=[33], hours=[2.2]).whole.table.eligible.count == 1


def test_therapy_and_a_missing_ahi_are_counted_apart_and_a_home_test_by_its_rei():
    submissions = [
        night(6, kind="on-therapy"),
        bundle(study(), sleep_time(6), count("arousal", 40)),
        bundle(study(hours=8, kind="home-test"), reported("rei", 40)),
    ]
    found = api.cohort_of_studies(map(read, submissions))
    assert found.left_out == {LeftOut.NO_AHI: 1, LeftOut.ON_THERAPY: 1}
    assert (found.whole.table.studies.count, found.whole.table.eligible_exclusive.count) == (1, 1)


def test_a_missing_epworth_score_is_neither_sleepy_nor_not():
    found = api.cohort_of_counts(events=[60, 60, 60, None], hours=[6] * 4, epworth=[10, 11, math.nan, 20])
    assert (found.whole.table.studies.count, found.symptomatic.table.studies.count) == (3, 1)
    assert found.without_epworth == 1


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"events": [1, 2]}, "events: must be a list of 1"),
        ({"events": [1.5]}, "position 0, events"),
        ({"ahi": [math.inf]}, "position 0, AHI"),
        ({"ahi": [9], "hours": [390]}, "check its unit"),
        ({"ahi": [9], "epworth": [99]}, "Epworth"),
        ({"ahi": [9], "threshold": math.nan}, "threshold"),
        ({}, "give events or ahi"),
    ],
)
def test_bad_figures_are_refused_by_name(given, words):
    with pytest.raises(api.InputError, match=words):
        api.cohort_of_counts(**{"hours": [6], **given})
