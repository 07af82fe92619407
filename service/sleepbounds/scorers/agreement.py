"""A lab's inter-scorer table. Every figure is taken for each night and then averaged over nights.

F1 and kappa follow Guillot et al. 2020 (doi:10.1109/TNSRE.2020.3011181): a scorer is judged against the
majority of the others, a program against that of all but the night's least reliable scorer, and each epoch
weighs the share of the votes that its majority got.
"""

from collections.abc import Iterable, Sequence
from statistics import fmean, median

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple

from sleepbounds.scorers.consensus import count_votes, majority_vote, soft_agreement, soft_consensus
from sleepbounds.scorers.epochs import Codes, one_hot
from sleepbounds.scorers.metrics import confusion, cosine_similarity, f1_score, kappa, sleep_epochs
from sleepbounds.scorers.panel import Panel, by_source
from sleepbounds.stats import Floats
from sleepbounds.study.values import Mask


class AgreementFigures(Struct, frozen=True):
    """One hypnogram against a panel. A figure is None where it has no value."""

    soft_agreement: float | None = None
    f1: float | None = None
    kappa: float | None = None
    f1_unweighted: float | None = None
    kappa_unweighted: float | None = None
    acs: float | None = None
    sleep_time_bias: float | None = None
    """Sleep time relative to the panel's mean: 0.02 is 2% more sleep."""


class ScorerAgreement(Struct, frozen=True):
    name: str
    nights: int
    figures: AgreementFigures


class Agreement(Struct, frozen=True):
    """The table of one set of nights."""

    source: str
    nights: int
    unanimous: float
    """The share of epochs with two votes or more that had no dissent."""
    sleep_time_range: float | None
    """(longest - shortest) / mean of the scorers' sleep times, as the median over nights."""
    scorers: list[ScorerAgreement]
    mean: AgreementFigures
    """The mean of `scorers`, without the staging programs."""
    stagers: list[ScorerAgreement]


def agreement_tables(panels: Iterable[Panel]) -> list[Agreement]:
    return [_table(source, nights) for source, nights in by_source(panels).items()]


def _table(source: str, panels: Sequence[Panel]) -> Agreement:
    scorers = _rows([_judge_scorers(panel) for panel in panels])
    votes = np.concatenate([count_votes(panel.codes) for panel in panels])
    votes = votes[votes.sum(axis=1) > 1]
    sleep = [sleep_epochs(panel.codes) for panel in panels]
    ranges = [float(np.ptp(epochs) / epochs.mean()) for epochs in sleep if epochs.any()]
    return Agreement(
        source=source,
        nights=len(panels),
        unanimous=float((votes.max(axis=1) == votes.sum(axis=1)).mean()),
        sleep_time_range=median(ranges) if ranges else None,
        scorers=scorers,
        mean=_mean([row.figures for row in scorers]),
        stagers=stager_figures(panels),
    )


def stager_figures(panels: Sequence[Panel]) -> list[ScorerAgreement]:
    """Each staging program against the scorers, of whom one is enough."""
    return _rows([_judge_stagers(panel) for panel in panels])


def _judge_scorers(panel: Panel) -> dict[str, AgreementFigures]:
    reliability = soft_agreement(panel.codes)
    figures = {}
    for number, name in enumerate(panel.scorers):
        others = np.arange(len(panel.scorers)) != number
        figures[name] = _judge(panel.codes[number], panel, others, others, reliability)
    return figures


def _judge_stagers(panel: Panel) -> dict[str, AgreementFigures]:
    reliability = soft_agreement(panel.codes)
    everyone = np.ones(len(panel.scorers), np.bool_)
    jury = everyone.copy()
    jury[np.argsort(-reliability.round(12), kind="stable")[-1]] = len(panel.scorers) == 1
    return {name: _judge(codes, panel, everyone, jury, reliability) for name, codes in panel.stagers.items()}


def _judge(judged: Codes, panel: Panel, others: Mask, jury: Mask, reliability: Floats) -> AgreementFigures:
    """F1 and kappa are taken against the jury's majority; soft agreement and ACS against the others."""
    majority = majority_vote(panel.codes[jury], reliability[jury])
    plain = confusion(majority, judged)
    if not plain.any():
        return AgreementFigures()
    weighted = confusion(majority, judged, soft_consensus(panel.codes[jury]).max(axis=1))
    own_sleep, *panel_sleep = sleep_epochs(np.vstack([judged, panel.codes])).tolist()
    return AgreementFigures(
        soft_agreement=float(soft_agreement(np.vstack([judged, panel.codes[others]]))[0]),
        f1=f1_score(weighted),
        kappa=kappa(weighted),
        f1_unweighted=f1_score(plain),
        kappa_unweighted=kappa(plain),
        acs=cosine_similarity(one_hot(judged), soft_consensus(panel.codes[others])),
        sleep_time_bias=own_sleep / fmean(panel_sleep) - 1 if any(panel_sleep) else None,
    )


def _rows(nights: Sequence[dict[str, AgreementFigures]]) -> list[ScorerAgreement]:
    figures: dict[str, list[AgreementFigures]] = {}
    for night in nights:
        for name, judged in night.items():
            figures.setdefault(name, []).append(judged)
    return [ScorerAgreement(name, len(judged), _mean(judged)) for name, judged in sorted(figures.items())]


def _mean(figures: Sequence[AgreementFigures]) -> AgreementFigures:
    columns = zip(*map(astuple, figures), strict=True)
    known = [[value for value in column if value is not None] for column in columns]
    return AgreementFigures(*(fmean(values) if values else None for values in known))
