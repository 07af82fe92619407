"""P(S_n < T) for every n, where S_n is a sum of n gaps drawn with replacement, from one FFT.

The distribution of S_n is the n-th convolution power of the gaps' distribution, so its transform is the
n-th power of theirs. The probability is then a weighted sum over frequencies of that power.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.fft import rfft
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Complexes = NDArray[np.complex128]

# The transform spans twice the horizon. Sums that wrap round it come back weakened by exp(-DAMPING).
DAMPING = 18.0
MIN_CELLS = 256
MAX_GRID_ERROR = 0.002
MIN_BLOCK = 24
BLOCK_TERMS = 12_000


class Spectrum(NamedTuple):
    """P(S_n < T) is the real part of `sum(weights * transform**n)`."""

    transform: Complexes
    weights: Complexes
    log_weights: Floats
    """Of the weights' moduli."""


class _Kernel(NamedTuple):
    damping: Floats
    weights: Complexes
    log_weights: Floats
    angles: Floats


@lru_cache(maxsize=16)
def _kernel(cells: int) -> _Kernel:
    """What it takes to add up the first `cells` cells of a distribution, given its damped transform."""
    size = 2 << (cells - 1).bit_length()
    angles = np.arange(size // 2 + 1) * (2 * math.pi / size)
    exponents = DAMPING / size + 1j * angles
    weights = np.expm1(exponents * cells) / np.expm1(exponents) * (2 / size)
    weights[[0, -1]] /= 2
    return _Kernel(np.exp(np.arange(size) * (-DAMPING / size)), weights, np.log(np.abs(weights)), angles)


def lattice_spectrum(steps: NDArray[np.int64], cells: int) -> Spectrum:
    """For gaps that are whole numbers of cells. Nothing is smoothed, so a sum that equals T has reached it."""
    kernel = _kernel(cells)
    shares = np.bincount(np.minimum(steps, cells), minlength=cells + 1)[:cells] / len(steps)
    transform = rfft(shares * kernel.damping[:cells], len(kernel.damping))
    return Spectrum(transform, kernel.weights, kernel.log_weights)


def smooth_spectrum(gaps: NDArray[np.int64], horizon: int, cells: int) -> Spectrum:
    """For any gaps. Each is shared among its three nearest cells so as to keep its mean and its square.

    Sharing between two would add variance with every draw, and need a far finer grid.
    """
    kernel = _kernel(cells)
    size = len(kernel.damping)
    positions = np.minimum(gaps * ((cells - 0.5) / horizon), size - 3)
    first = (positions - 0.5).astype(np.intp)
    offsets = positions - first
    third = offsets * (offsets - 1) * 0.5
    second = offsets - 2 * third
    shares = np.bincount(
        np.concatenate((first, first + 1, first + 2)),
        np.concatenate((1 - second - third, second, third)),
        size,
    )
    return Spectrum(rfft(shares * kernel.damping) / len(gaps), kernel.weights, kernel.log_weights)


def grid_error(spectrum: Spectrum, draws: float) -> tuple[float, float]:
    """Estimates for a smooth spectrum: its error in a probability, and the most that one cell can hold."""
    angles = _kernel(len(spectrum.transform) - 1).angles[1:]
    moduli = np.abs(spectrum.transform)
    left = np.exp(np.log(moduli[1:] / moduli[0] + 1e-300) * draws)
    distortion = np.minimum(angles * (0.04 + 0.03 * draws * angles), 1 / angles)
    return float(left @ distortion) / len(angles), (float(left.sum()) + 0.5) / len(angles)


def survival_from(spectrum: Spectrum, first: int, length: int, tolerance: float) -> Floats:
    """P(S_n < T) for n below `length`, taken as 1 below `first` and as 0 once it is within `tolerance` of it.

    The higher the power, the fewer frequencies still matter, so the powers come in ever longer blocks.
    """
    survival = np.zeros(length)
    survival[:first] = 1
    transform, weights, log_weights = spectrum
    logs = np.log(np.abs(transform) + 1e-300)
    last_power = (math.log(tolerance) - log_weights) / logs
    while first < length and survival[first - 1] > tolerance:
        kept = (last_power > first).nonzero()[0]
        if not len(kept):
            break
        count = min(length - first, max(MIN_BLOCK, BLOCK_TERMS // len(kept), first))
        survival[first : first + count] = _power_sums(transform[kept], weights[kept], first, count)
        first += count
    return survival


def _power_sums(bases: Complexes, weights: Complexes, first: int, count: int) -> Floats:
    """Re sum(weights * bases**n) for `count` powers from `first`: a matrix product of large and small steps."""
    width = 1 << (count.bit_length() // 2)
    small, stride = _geometric(1, bases, width)
    large, _ = _geometric(weights * _power(bases, first), stride, -(-count // width))
    sums: Floats = large.view(np.float64) @ small.conj().view(np.float64).T
    return sums.ravel()[:count]


def _power(bases: Complexes, exponent: int) -> Complexes:
    return bases**exponent


def _geometric(start: Complexes | int, ratio: Complexes, rows: int) -> tuple[Complexes, Complexes]:
    """The rows start * ratio**row, by doubling; and ratio**rows, if `rows` is a power of two."""
    table = np.empty((rows, len(ratio)), np.complex128)
    table[0] = start
    done = 1
    while done < rows:
        np.multiply(table[: min(done, rows - done)], ratio, out=table[done : 2 * done])
        ratio = ratio * ratio
        done *= 2
    return table, ratio
