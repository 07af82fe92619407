"""K-fold cross-validation over people: how well a model does on sleepers that it was not trained on."""

from collections import Counter
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from sleepbounds.errors import UnsoundError
from sleepbounds.scorers.consensus import majority_vote, soft_consensus
from sleepbounds.scorers.epochs import NO_VOTE, Codes
from sleepbounds.scorers.metrics import calibration_error, cosine_similarity, interval_score
from sleepbounds.scorers.panel import LeaveOneOut, Panel, leave_one_out
from sleepbounds.scorers.spread import spread_of
from sleepbounds.scorers.training import Predictor, fit_margins, pairs_of
from sleepbounds.stats import Floats


class Fold(NamedTuple):
    training: list[Panel]
    held_out: list[Panel]


class DensityScore(Struct, frozen=True):
    """ACS is averaged over nights and scorers; the others are pooled over epochs."""

    acs: float
    ece: float
    vote_ece: float
    brier: float


class IntervalScore(Struct, frozen=True):
    """How well one scorer's interval holds what another found, over all ordered pairs of scorers."""

    coverage: float
    median_width_min: float
    interval_score_min: float


class SpreadScore(Struct, frozen=True):
    sleep: IntervalScore
    rem: IntervalScore


class _Judged(NamedTuple):
    """The epochs that both one scorer and the rest of the panel staged."""

    predicted: Floats
    consensus: Floats
    majority: Codes


def split(panels: Sequence[Panel], folds: int) -> list[Fold]:
    """Assign each data set's people to the folds round-robin, in their order of appearance."""
    fold_of: dict[str, int] = {}
    dealt: Counter[str] = Counter()
    for panel in panels:
        if panel.person not in fold_of:
            fold_of[panel.person] = dealt[panel.source] % folds
            dealt[panel.source] += 1
    if (most := max(dealt.values())) < folds:
        raise UnsoundError(f"{folds} folds need a set of at least {folds} people, and the largest has {most}")
    return [
        Fold([p for p in panels if fold_of[p.person] != n], [p for p in panels if fold_of[p.person] == n])
        for n in range(folds)
    ]


def validate_density(
    folds: Sequence[Fold], fit: Callable[[list[Panel]], Predictor]
) -> dict[str, DensityScore]:
    """For each data set, how well each scorer's hypnogram predicts the soft consensus of the others."""
    judged: dict[str, list[_Judged]] = {}
    for training, held_out in folds:
        predict = fit(training)
        for panel in held_out:
            for case in leave_one_out(panel):
                judged.setdefault(panel.source, []).append(_judge(predict(case.own), case))
    return {source: _score_density(cases) for source, cases in judged.items()}


def score_densities(densities: Sequence[Floats], panels: Sequence[Panel]) -> DensityScore:
    """How well a stager's hypnodensity of each night predicts the soft consensus of its whole panel."""
    nights = zip(densities, panels, strict=True)
    return _score_density([_judge(p, LeaveOneOut(p.argmax(axis=1), panel.codes)) for p, panel in nights])


def _judge(predicted: Floats, case: LeaveOneOut) -> _Judged:
    majority = majority_vote(case.others)
    voted = (case.own != NO_VOTE) & (majority != NO_VOTE)
    return _Judged(predicted[voted], soft_consensus(case.others)[voted], majority[voted])


def _score_density(cases: Sequence[_Judged]) -> DensityScore:
    predicted, consensus, majority = (np.concatenate(column) for column in zip(*cases, strict=True))
    confidence, stage = predicted.max(axis=1), predicted.argmax(axis=1)
    return DensityScore(
        acs=fmean(cosine_similarity(case.predicted, case.consensus) for case in cases),
        ece=calibration_error(confidence, stage == majority),
        vote_ece=calibration_error(confidence, consensus[np.arange(len(stage)), stage]),
        brier=float(((predicted - consensus) ** 2).sum(axis=1).mean()),
    )


def validate_spread(folds: Sequence[Fold]) -> dict[str, SpreadScore]:
    """For each data set, how well each scorer's intervals hold what the other scorers found."""
    rows: dict[str, list[tuple[float, ...]]] = {}
    for training, held_out in folds:
        margins = fit_margins(training)
        for panel in held_out:
            for own, other in pairs_of([panel]):
                sleep, rem = spread_of(margins, own)
                rows.setdefault(panel.source, []).append((*sleep, other.sleep, *rem, other.rem))
    minutes = {source: 60 * np.array(hours).T for source, hours in rows.items()}
    return {
        source: SpreadScore(score_interval(*m[:3]), score_interval(*m[3:])) for source, m in minutes.items()
    }


def score_interval(lower: Floats, upper: Floats, found: Floats) -> IntervalScore:
    return IntervalScore(
        coverage=float(((lower <= found) & (found <= upper)).mean()),
        median_width_min=float(np.median(upper - lower)),
        interval_score_min=float(interval_score(lower, upper, found).mean()),
    )
