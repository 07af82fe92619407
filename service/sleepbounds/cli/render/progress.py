"""Progress of a long run, on standard error. A short run shows none."""

import sys
import time
from collections.abc import Callable
from typing import Self

import click

from sleepbounds.cli import complain

_QUIET_S = 1.0
_REDRAW_S = 0.2
# In a log file every line stays, so the time between lines doubles, up to this.
_LONGEST_WAIT_S = 60.0
_PAUSES_IN_SILENCE = 10


class Progress:
    """One line that is redrawn on a terminal; elsewhere, a new line now and then."""

    def __init__(
        self, noun: str, total: int | None = None, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.done = 0
        self._noun, self._total, self._clock = noun, total, clock
        self._on_terminal = sys.stderr.isatty()
        self._started = clock()
        self._due = self._started + _QUIET_S
        self._drawn = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()

    def advance(self, steps: int = 1) -> None:
        self.done += steps
        if (now := self._clock()) < self._due:
            return
        elapsed_s = now - self._started
        of_total = f" of {self._total:,}" if self._total else ""
        text = f"{self.done:,}{of_total} {self._noun} in {elapsed_s:.0f} s"
        if self._on_terminal:
            click.echo("\r" + text.ljust(self._drawn), nl=False, err=True)
            self._drawn, self._due = max(len(text), self._drawn), now + _REDRAW_S
        else:
            click.echo(text, err=True)
            self._due = now + min(elapsed_s, _LONGEST_WAIT_S)

    def clear(self) -> None:
        """Take the line off the terminal. Call this before printing anything else."""
        if self._drawn:
            click.echo(f"\r{' ' * self._drawn}\r", nl=False, err=True)
            self._drawn = 0


class Waiting:
    """Called whenever a command pauses for the workers. After ten pauses with no progress, it says why."""

    def __init__(self, progress: Progress) -> None:
        self._progress, self._done, self._pauses = progress, 0, 0

    def __call__(self) -> None:
        self._pauses = self._pauses + 1 if self._done == self._progress.done else 1
        self._done = self._progress.done
        if self._pauses == _PAUSES_IN_SILENCE:
            self._progress.clear()
            complain("waiting for the workers; what was accepted is safe, and running this again carries on")
