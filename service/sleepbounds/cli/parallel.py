"""Spreading a long run over all cores."""

import os
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from itertools import chain, islice
from multiprocessing import get_all_start_methods
from typing import Any, TypeVar

_Item = TypeVar("_Item")
_Batch = TypeVar("_Batch")
_Result = TypeVar("_Result")

# A batch is about 50 ms of work. A forked process starts at once, but any other must first import NumPy.
_FEWEST_BATCHES_FOR_POOL = 4 if get_all_start_methods()[0] == "fork" else 12
_BATCHES_AHEAD_PER_WORKER = 3

_work: Callable[[Any], Any]
"""The function that a worker process applies. It is sent once at start-up, and not with every batch."""


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_batches(items: Iterable[_Item], weigh: Callable[[_Item], int], full: int) -> Iterator[list[_Item]]:
    """A batch ends with the item that brings its weight to `full`."""
    batch, weight = [], 0
    for item in items:
        batch.append(item)
        weight += weigh(item)
        if weight >= full:
            yield batch
            batch, weight = [], 0
    if batch:
        yield batch


def on_all_cores(work: Callable[[_Batch], _Result], batches: Iterable[_Batch]) -> Iterator[_Result]:
    """Like `map`: in order, and reading only a few batches ahead. Work, batches and results must pickle."""
    rest, workers = iter(batches), usable_cores()
    first = list(islice(rest, _FEWEST_BATCHES_FOR_POOL))
    if workers == 1 or len(first) < _FEWEST_BATCHES_FOR_POOL:
        yield from map(work, chain(first, rest))
        return
    pending: deque[futures.Future[_Result]] = deque()
    pool = futures.ProcessPoolExecutor(workers, initializer=_start_worker, initargs=(work,))
    try:
        for batch in chain(first, rest):
            pending.append(pool.submit(_run, batch))
            if len(pending) >= workers * _BATCHES_AHEAD_PER_WORKER:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(work: Callable[[Any], Any]) -> None:
    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.


def _run(batch: object) -> Any:
    return _work(batch)
