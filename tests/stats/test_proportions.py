import pytest

from sleepbounds.errors import UnsoundError
from sleepbounds.stats import proportion_interval

# Thomas et al. 2020, Table 2: count, total, and the percentage with its interval.
TABLE_2 = [
    (225, 278, 80.94, 75.82, 85.38),
    (76, 278, 27.34, 22.19, 32.98),
    (52, 278, 18.71, 14.30, 23.79),
    (48, 76, 63.16, 51.31, 73.94),
    (28, 52, 53.85, 39.47, 67.77),
    (28, 76, 36.84, 26.06, 48.69),
    (24, 52, 46.15, 32.23, 60.53),
    (273, 278, 98.20, 95.85, 99.41),
    (253, 278, 91.01, 87.01, 94.10),
    (197, 278, 70.86, 65.14, 76.14),
    (201, 278, 72.30, 66.64, 77.48),
    (736, 2049, 35.92, 33.84, 38.04),
    (880, 2049, 42.95, 40.79, 45.12),
    (435, 2049, 21.23, 19.48, 23.07),
    (624, 880, 70.91, 67.78, 73.89),
    (254, 435, 58.39, 53.60, 63.07),
    (256, 880, 29.09, 26.11, 32.22),
    (181, 435, 41.61, 36.93, 46.40),
    (1360, 2049, 66.37, 64.28, 68.42),
    (990, 2049, 48.32, 46.13, 50.51),
    (480, 2049, 23.43, 21.61, 25.32),
    (555, 2049, 27.09, 25.17, 29.07),
]


@pytest.mark.parametrize(("count", "total", "percent", "lower", "upper"), TABLE_2)
def test_every_percentage_of_the_papers_table_2_is_reproduced(count, total, percent, lower, upper):
    found = [count / total, *proportion_interval(count, total)]
    assert [round(100 * share, 2) for share in found] == [percent, lower, upper]


def test_none_and_all_have_their_closed_forms():
    assert proportion_interval(0, 20, 0.9) == pytest.approx((0, 1 - 0.05 ** (1 / 20)))
    assert proportion_interval(20, 20, 0.9) == pytest.approx((0.05 ** (1 / 20), 1))


def test_a_share_of_nothing_could_be_anything():
    assert proportion_interval(0, 0) == (0, 1)


@pytest.mark.parametrize("count", [-1, 21])
def test_a_count_outside_the_total_is_refused(count):
    with pytest.raises(UnsoundError, match="total of 20"):
        proportion_interval(count, 20)
