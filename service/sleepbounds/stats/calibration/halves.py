"""Two half-nights from one night, and whether their intervals agree."""

import math
from collections.abc import Sequence

import numpy as np

from sleepbounds.errors import UnsoundError
from sleepbounds.stats.values import MS_PER_HOUR, Interval, Night, per_hour

CONFIDENCE = 0.95
BLOCKS = 8
MIN_HOURS, MIN_EVENTS = 2, 20
USABLE = f"at least {MIN_HOURS} h of staged sleep and {MIN_EVENTS} timed events, and counts only once"

Halves = tuple[Night, Night]


def is_usable(night: Night) -> bool:
    """Whether the night has enough in it to be halved."""
    long_enough = night.clock_ms >= MIN_HOURS * MS_PER_HOUR
    return night.onsets_ms is not None and long_enough and night.events >= MIN_EVENTS


def usable_nights(nights: Sequence[Night], at_least: int) -> list[Night]:
    """Sorted, so that the files' order does not matter. A copy is dropped: it would leak across folds."""
    usable = {
        (night.events, night.clock_ms, np.asarray(night.onsets_ms, np.int64).tobytes()): night
        for night in nights
        if is_usable(night)
    }
    if len(usable) < at_least:
        raise UnsoundError(
            f"too few nights: {len(usable)} of the {len(nights)} given can be used, and it takes {at_least}. "
            f"A night needs {USABLE}"
        )
    return [usable[key] for key in sorted(usable)]


def deal(night: Night, blocks: int = BLOCKS) -> Halves:
    """Cut the clock into an even number of equal blocks, and deal them alternately."""
    if night.onsets_ms is None:
        raise UnsoundError("a night without the times of its events cannot be halved")
    block_ms = night.clock_ms / blocks
    block = np.minimum(night.onsets_ms // block_ms, blocks - 1)
    onsets_ms = (night.onsets_ms - (block - block // 2) * block_ms).astype(np.int64)
    first, second = onsets_ms[block % 2 == 0], onsets_ms[block % 2 == 1]
    return Night(len(first), night.clock_ms / 2, first), Night(len(second), night.clock_ms / 2, second)


def untimed(night: Night) -> Night:
    return Night(night.events, night.clock_ms)


def rate_of(night: Night) -> float:
    return per_hour(night.events, night.clock_ms)


def agree(halves: Halves, intervals: Sequence[Interval]) -> bool:
    """Whether the MOVER interval for the difference of the two rates holds 0."""
    (low, of_low), (high, of_high) = sorted(zip(map(rate_of, halves), intervals, strict=True))
    return high - low <= math.hypot(of_low.upper - low, high - of_high.lower)
