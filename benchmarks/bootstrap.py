#!/usr/bin/env python3
"""The exact bootstrap beside 3,000 vectorised draws, in total CPU time for the AHI of many nights.

Usage: bootstrap.py [FILE...]. Without files it uses 100 synthetic nights.
"""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import sys
import time
from collections.abc import Callable

import numpy as np
from baseline import DRAWS, bootstrap

from sleepbounds.api import Index, Study, read_file
from sleepbounds.api.synthetic import synthetic_study
from sleepbounds.indices import sample_of
from sleepbounds.stats import Night, estimate
from sleepbounds.stats.bootstrap import exact_bootstrap

ROUNDS = 3


def studies(paths: list[str]) -> list[Study]:
    if paths:
        return [study for path in paths for study in read_file(path)]
    return [synthetic_study(rate, seed, str(seed)) for seed, rate in enumerate(np.geomspace(4, 80, 100))]


def seconds(work: Callable[[Night], object], nights: list[Night]) -> float:
    began = time.process_time()
    for night in nights:
        work(night)
    return time.process_time() - began


def main(paths: list[str]) -> None:
    samples = (sample_of(study, Index.AHI) for study in studies(paths))
    nights = [night for sample in samples for night in sample or () if exact_bootstrap((night,))]
    if not nights:
        sys.exit("No night has enough timed events for a bootstrap.")
    random = np.random.default_rng(0)
    ways: dict[str, Callable[[Night], object]] = {
        f"{DRAWS:,} draws": lambda night: bootstrap(night.onsets_ms / 1000, night.clock_ms / 1000, random),
        "exact bootstrap": lambda night: exact_bootstrap((night,)).interval(0.95),
        "whole estimate": lambda night: estimate((night,), (5, 15, 30)),
    }
    # The ways take turns, so that a busy spell on the machine does not fall on one of them alone.
    best = np.min([[seconds(work, nights) for work in ways.values()] for _ in range(ROUNDS)], axis=0)
    print(f"{len(nights)} nights, the best of {ROUNDS} rounds")
    for name, total in zip(ways, best, strict=True):
        print(f"{name:<16}{total / len(nights) * 1000:8.3f} ms a night{best[0] / total:7.1f}x")


if __name__ == "__main__":
    main(sys.argv[1:])
