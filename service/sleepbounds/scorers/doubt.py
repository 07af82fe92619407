"""How much sleep another scorer would find, judged from a hypnogram together with a hypnodensity.

Each margin is the time that the hypnodensity puts in doubt, plus part of the margin of the hypnogram alone.
Scorers differ in runs, so doubtful epochs are added up and never taken as independent. A stager can also be
sure and wrong, which is why some of the hypnogram's own margin always stays.
"""

from typing import NamedTuple

import numpy as np

from sleepbounds.scorers.epochs import MARK_OF_CODE, NO_VOTE, REM, STAGES, WAKE, codes_at, one_hot
from sleepbounds.scorers.model import Margins
from sleepbounds.scorers.spread import StagingSpread, Totals, margin_hours, spread_within, totals_of
from sleepbounds.stats import MS_PER_HOUR, Floats
from sleepbounds.study import Timeline
from sleepbounds.study.values import Hypnodensity

# Label smoothing of 0.2 gives every stage this much. A higher floor is taken for real doubt.
HIGHEST_FLOOR = 0.04
# On the median night, about this share of four scorers' votes goes to other stages than the likeliest.
PANEL_DOUBT = 0.1
# Staging programs smooth away the N1 and brief wake that the margin of less sleep rests on. So where their
# stages stand in, that margin is at least this share of the sleep, and twice it if they admit no doubt.
LEAST_STAND_IN_MARGIN = 0.08


class Doubt(NamedTuple):
    stages: Timeline
    """The staged time, cut at every edge of an epoch or a run."""
    moves: Floats
    """The part of each piece that could move. A row each for less sleep, more sleep, less REM, more REM."""
    candour: float
    """From 0 for a hypnodensity that is always sure, to 1 for one that has as much doubt as a panel."""
    stands_in: bool

    @property
    def hours(self) -> Floats:
        return self.moves @ (self.stages.end_ms - self.stages.start_ms) / MS_PER_HOUR

    @property
    def totals(self) -> Totals:
        return totals_of(self.stages)


def doubt_of(stages: Timeline, density: Hypnodensity) -> Doubt:
    edges_ms = np.unique(np.concatenate((stages.start_ms, stages.end_ms, density.edges_ms)))
    codes = codes_at(stages, edges_ms[:-1])
    staged = codes != NO_VOTE
    start_ms, end_ms, allowed = edges_ms[:-1][staged], edges_ms[1:][staged], one_hot(codes[staged])
    padded = np.pad(_without_floor(density.normalised), ((1, 1), (0, 0)))
    shares = padded[density.edges_ms.searchsorted(start_ms, "right")]
    # Sleep of no exact stage takes the likeliest that it allows, and time with no probabilities is as scored.
    codes = (allowed * (1 + shares)).argmax(axis=1)
    shares = np.where(shares.any(axis=1, keepdims=True), shares, one_hot(codes))
    wake, rem, asleep = shares[:, WAKE], shares[:, REM], codes != WAKE
    other = np.array([wake * asleep, (1 - wake) * ~asleep, (1 - rem) * (codes == REM), rem * (codes != REM)])
    # A long run at even odds may go either way whole. A small probability counts as itself.
    moves = np.clip(other * np.maximum(4 * other, 1), 0, 1)
    doubt = np.average(1 - shares.max(axis=1), weights=end_ms - start_ms) if len(codes) else 0.0
    candour = min(float(doubt) / PANEL_DOUBT, 1)
    return Doubt(Timeline(MARK_OF_CODE[codes], start_ms, end_ms), moves, candour, density.stands_in)


def _without_floor(shares: Floats) -> Floats:
    """Undo label smoothing, whose trace of wake in every epoch would add up to an hour."""
    floor = min(float(np.median(shares[shares.any(axis=1)].min(axis=1))), HIGHEST_FLOOR)
    above = np.maximum(shares - floor, 0)
    plain: Floats = above / np.maximum(above.sum(axis=1, keepdims=True), 1 - len(STAGES) * floor)
    return plain


def spread_with(margins: Margins, doubt: Doubt) -> StagingSpread:
    totals, kept = doubt.totals, 1 - doubt.candour * (1 - margins.kept_with_hypnodensity)
    less_sleep, *others = (kept * np.array(margin_hours(margins, totals)) + doubt.hours).tolist()
    least = LEAST_STAND_IN_MARGIN * (2 - doubt.candour) * totals.sleep if doubt.stands_in else 0
    return spread_within(totals, max(less_sleep, least), *others)
