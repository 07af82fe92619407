"""The distribution of N*, the number of gaps drawn with replacement until their sum first reaches T."""

import math

import numpy as np
from numpy.typing import NDArray

from sleepbounds.stats.convolution import (
    MAX_GRID_ERROR,
    MIN_CELLS,
    Floats,
    grid_error,
    lattice_spectrum,
    smooth_spectrum,
    survival_from,
)

Gaps = NDArray[np.int64]
MAX_CELLS = 1 << 17


def survival(gaps: Gaps, horizon: int) -> Floats:
    """P(N* > n) for n from 0 to where it vanishes."""
    tolerance = 1e-4 / len(gaps)
    first, length = _likely_draws(gaps, horizon, tolerance)
    unit = int(np.gcd.reduce(gaps))
    exact_cells = -(-horizon // unit)
    cells = max(MIN_CELLS, 2 << len(gaps).bit_length())
    while exact_cells > cells:
        spectrum = smooth_spectrum(gaps, horizon, cells)
        error, fullest_cell = grid_error(spectrum, len(gaps))
        if error + fullest_cell * cells / exact_cells < MAX_GRID_ERROR or cells >= MAX_CELLS:
            break
        cells *= 2
    else:
        spectrum = lattice_spectrum(gaps // unit, exact_cells)
    return survival_from(spectrum, first, length, tolerance)


def _likely_draws(gaps: Gaps, horizon: int, tolerance: float) -> tuple[int, int]:
    """A range outside which N* falls with a probability under `tolerance`."""
    scaled = gaps / horizon
    mean, square, longest = (
        float(scaled.sum()) / len(gaps),
        float(scaled @ scaled) / len(gaps),
        int(gaps.max()),
    )
    exponent = -math.log(tolerance)
    reach = 1 + exponent * square / mean
    return -(-horizon // longest), math.ceil((reach + math.sqrt(reach * reach - 1)) / mean) + 1
