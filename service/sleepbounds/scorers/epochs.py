"""Hypnograms as arrays with one stage code for each epoch, and conversion to and from timelines."""

import numpy as np
from numpy.typing import NDArray

from sleepbounds.stats import Floats
from sleepbounds.study import Stage, Timeline
from sleepbounds.study.values import Mask
from sleepbounds.study.vocabulary import FIVE_STAGES, MARKS, NUMBER_OF

Codes = NDArray[np.intp]
"""Each is a position in `STAGES`, or `NO_VOTE`, or one of the vague codes `SOME_NREM` and `SOME_SLEEP`."""

STAGES = FIVE_STAGES
STAGE_NAMES = ("W", "N1", "N2", "N3", "R")
WAKE, N1, N2, N3, REM, NO_VOTE, SOME_NREM, SOME_SLEEP = range(8)
EPOCH_MS = 30_000

MARK_OF_CODE = np.array([NUMBER_OF[s] for s in (*STAGES, Stage.UNSCORED, Stage.NREM, Stage.ASLEEP)], np.intp)
CODE_OF_MARK = np.full(len(MARKS), NO_VOTE, np.intp)
CODE_OF_MARK[MARK_OF_CODE] = np.arange(len(MARK_OF_CODE))

_ONE_HOT = np.eye(len(MARK_OF_CODE), len(STAGES))
_ONE_HOT[SOME_NREM, [N1, N2, N3]] = _ONE_HOT[SOME_SLEEP, [N1, N2, N3, REM]] = 1


def one_hot(codes: Codes) -> Floats:
    """Adds a last axis of five stages: all zeros for no vote, and a one for each that a vague code allows."""
    return _ONE_HOT[codes]


def is_vague(codes: Codes) -> Mask:
    return codes > NO_VOTE


def runs_at(stages: Timeline, times_ms: NDArray[np.int64]) -> NDArray[np.intp]:
    """For each time, the position of the timeline's run that covers it, or -1 if none does."""
    run = np.searchsorted(stages.end_ms, times_ms, side="right")
    starts_ms = np.append(stages.start_ms, np.iinfo(np.int64).max)
    return np.where(starts_ms[run] <= times_ms, run, -1)


def codes_at(stages: Timeline, times_ms: NDArray[np.int64]) -> Codes:
    return np.append(CODE_OF_MARK[stages.mark], NO_VOTE)[runs_at(stages, times_ms)]


def epoch_edges_ms(stages: Timeline, epoch_ms: int = EPOCH_MS) -> NDArray[np.int64]:
    """Epoch boundaries, aligned with the first run, from the recording's start to the last run's end.

    The last epoch may be short. An empty timeline has one edge and no epoch.
    """
    if not len(stages):
        return np.zeros(1, np.int64)
    end_ms = stages.end_ms[-1]
    return np.append(np.arange(stages.start_ms[0] % epoch_ms, end_ms, epoch_ms), end_ms)


def epoch_codes(stages: Timeline, edges_ms: NDArray[np.int64]) -> Codes:
    """The stage in the middle of each epoch."""
    return codes_at(stages, (edges_ms[:-1] + edges_ms[1:]) // 2)


def as_timeline(codes: Codes, epoch_ms: int = EPOCH_MS) -> Timeline:
    first = np.flatnonzero(np.diff(codes, prepend=-1))
    edges_ms = np.append(first, len(codes)) * epoch_ms
    return Timeline(MARK_OF_CODE[codes[first]], edges_ms[:-1], edges_ms[1:])
