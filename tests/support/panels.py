"""Hypnograms written as text, and made-up panels whose scorers disagree in known ways."""

import json

import numpy as np

from sleepbounds.scorers.epochs import N1, N2, N3, REM, WAKE, as_timeline
from sleepbounds.scorers.panel import Panel

LABELS = ("W", "N1", "N2", "N3", "R", "?", "nrem", "asleep")


def codes(text):
    """`codes("W*2 N1")` is two epochs of wake and one of N1."""
    runs = [word.partition("*") for word in text.split()]
    return np.array([LABELS.index(label) for label, _, n in runs for _ in range(int(n or 1))], np.intp)


def timeline(text, epoch_ms=30_000):
    return as_timeline(codes(text), epoch_ms)


def runs(stages):
    return list(zip(stages.mark.tolist(), stages.start_ms.tolist(), stages.end_ms.tolist(), strict=True))


def panel(name="night", source="", person=None, **hypnograms):
    rows = np.array([codes(text) for text in hypnograms.values()])
    return Panel(id=name, source=source, person=person or name, scorers=tuple(hypnograms), codes=rows)


# Four scorers and four epochs, small enough to work every metric out by hand.
EXAMPLE = panel(A="W N1 N2 R", B="W N1 N3 R", C="W N2 N3 N1", D="N1 N2 N3 ?")


def made_up_panel(seed, source="lab"):
    """Three scorers agree on all but the true N1, where each says W or N1 on the toss of a coin."""
    rng = np.random.default_rng(seed)
    truth = np.repeat(np.tile([WAKE, N2, N1, N2, N3, REM], 3), rng.integers(4, 12, 18))
    rows = np.where((truth == N1) & (rng.random((3, len(truth))) < 0.5), WAKE, truth)
    return Panel(
        id=f"night-{seed}", source=source, person=f"person-{seed}", scorers=("a", "b", "c"), codes=rows
    )


def as_json(night, **changes):
    scorers = {
        name: [LABELS[code] for code in row] for name, row in zip(night.scorers, night.codes, strict=True)
    }
    return json.dumps({"id": night.id, "source": night.source, "scorers": scorers} | changes)
