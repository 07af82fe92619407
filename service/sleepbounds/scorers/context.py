"""What the network is shown of an epoch: its stage, and the hypnogram for 45 minutes on either side."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from sleepbounds.scorers.epochs import STAGES, WAKE, Codes, Floats, one_hot

# Each band of epochs before and after is shown as its shares of the five stages.
BAND_EDGES = (0, 1, 2, 4, 8, 16, 40, 90)
REACH = BAND_EDGES[-1]
CHANGE_REACHES = (5, 15, 45)
USUAL_SLEEP_EPOCHS = 960

INPUTS = len(STAGES) + 2 * (len(STAGES) * len(BAND_EDGES) + 1 + len(CHANGE_REACHES)) + 1


def context(codes: Codes) -> NDArray[np.float32]:
    """`INPUTS` numbers from 0 to 1 for each epoch of a hypnogram that has no unscored or vague epoch.

    Every input levels off, so a very long night or run looks like the longest ones in training.
    """
    slept = np.minimum(np.cumsum(codes != WAKE) / USUAL_SLEEP_EPOCHS, 1)
    columns = [one_hot(codes), _looking_back(codes), _looking_back(codes[::-1])[::-1], slept]
    return np.column_stack(columns).astype(np.float32)


def _looking_back(codes: Codes) -> Floats:
    now = np.arange(len(codes))
    stages = one_hot(codes)
    before = np.cumsum(stages, axis=0) - stages
    bands = [
        (before[np.maximum(now - near, 0)] - before[np.maximum(now - far, 0)]) / (far - near)
        for near, far in pairwise(BAND_EDGES)
    ]
    changed = np.diff(codes, prepend=codes[:1]) != 0
    changes = np.cumsum(changed)
    change_rates = [np.sqrt((changes - changes[np.maximum(now - far, 0)]) / far) for far in CHANGE_REACHES]
    run_start = np.maximum.accumulate(now * changed)
    last_seen = np.maximum.accumulate(np.where(stages > 0, now[:, None], -REACH), axis=0)
    return np.column_stack(
        [*bands, _nearness(now[:, None] - last_seen), _nearness(now - run_start), *change_rates]
    )


def _nearness(epochs_ago: NDArray[np.intp]) -> Floats:
    nearness: Floats = 1 - np.log1p(np.minimum(epochs_ago, REACH)) / np.log1p(REACH)
    return nearness
