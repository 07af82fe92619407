"""The Dreem Open Datasets. The expected figures were computed by another implementation."""

import numpy as np
import pytest
from msgspec.structs import replace

from benchmarks import hypnodensity
from sleepbounds.labfiles.readers.panel import parse_panel
from sleepbounds.scorers import parse_model, shipped_model_file
from sleepbounds.scorers.agreement import agreement_tables
from sleepbounds.scorers.doubt import doubt_of, spread_with
from sleepbounds.scorers.epochs import NO_VOTE, WAKE, as_timeline, one_hot
from sleepbounds.scorers.model import predict
from sleepbounds.scorers.training import fit_margins
from sleepbounds.scorers.validation import Fold, split, validate_density, validate_spread
from sleepbounds.study.values import Hypnodensity
from tests.support.needs import REAL_DATA, real_data

pytestmark = real_data

# Soft agreement, F1, kappa, both unweighted, and sleep time against the panel, all times 1000.
SCORERS = {
    "dodh": [
        (893, 868, 798, 845, 766, 8),
        (909, 885, 817, 858, 781, 16),
        (917, 886, 828, 861, 793, -5),
        (845, 828, 738, 805, 712, -33),
        (918, 891, 832, 865, 797, 13),
    ],
    "dodo": [
        (872, 831, 745, 801, 708, -24),
        (875, 851, 756, 824, 724, 26),
        (887, 835, 765, 806, 726, -33),
        (888, 858, 769, 833, 734, 14),
        (915, 883, 813, 856, 775, 17),
    ],
}
SIMPLE_SLEEP_NET = {"dodh": (894, 888), "dodo": (881, 889)}
UNANIMOUS_AND_RANGE = {"dodh": (0.59, 0.078), "dodo": (0.57, 0.050)}
BASELINE_INTERVAL_SCORE_MIN = {"dodh": 247, "dodo": 184}
MODEL = parse_model(shipped_model_file())


@pytest.fixture(scope="module")
def panels():
    lines = [
        line for name in SCORERS for line in (REAL_DATA / f"panels/{name}.jsonl").read_text().splitlines()
    ]
    nights = [parse_panel(line, "night") for line in lines]
    return [replace(night, stagers={"SimpleNet": night.stagers["SimpleNet"]}) for night in nights]


def per_mille(*figures):
    return tuple(round(1000 * figure) for figure in figures)


@pytest.mark.parametrize("source", SCORERS)
def test_the_inter_scorer_table(panels, source):
    [table] = agreement_tables(night for night in panels if night.source == source)
    assert [
        per_mille(f.soft_agreement, f.f1, f.kappa, f.f1_unweighted, f.kappa_unweighted, f.sleep_time_bias)
        for f in (row.figures for row in table.scorers)
    ] == SCORERS[source]
    assert per_mille(table.stagers[0].figures.f1, table.stagers[0].figures.acs) == SIMPLE_SLEEP_NET[source]
    assert (round(table.unanimous, 2), round(table.sleep_time_range, 3)) == UNANIMOUS_AND_RANGE[source]


def test_the_scores_of_a_hypnogram_taken_as_certain(panels):
    scores = validate_density([Fold([], panels)], lambda _: one_hot)
    found = [per_mille(s.acs, s.ece, s.vote_ece, s.brier) for s in scores.values()]
    assert found == [(861, 164, 206, 258), (845, 192, 224, 280)]


def test_the_sleep_time_interval_covers_other_scorers_and_beats_the_scaled_baseline(panels):
    scores = validate_spread(split(panels, 5))
    for source, baseline in BASELINE_INTERVAL_SCORE_MIN.items():
        assert scores[source].sleep.coverage >= 0.93
        assert scores[source].sleep.interval_score_min <= 0.95 * baseline
        assert scores[source].rem.coverage >= 0.93


def test_a_hypnodensity_of_four_scorers_covers_the_fifth_and_beats_their_hypnogram(panels):
    scores = hypnodensity.check(split([replace(night, stagers={}) for night in panels], 5))
    assert len(scores) == 10
    for (kind, _), (ours, alone) in scores.items():
        assert ours.coverage >= 0.93
        assert ours.interval_score_min <= (1.06 if "one-hot" in kind else 0.99) * alone.interval_score_min


def test_a_staging_programs_stages_stand_in_with_a_wider_interval_that_covers_the_scorers(panels):
    covered = []
    for night in panels:
        staged = (night.codes != NO_VOTE).all(axis=0)
        found = (night.codes[:, staged] != WAKE).sum(axis=1) / 120
        for stages in (each[staged] for each in night.stagers.values()):
            density = Hypnodensity(0, 30_000, np.eye(5)[stages], stands_in=True)
            lower, upper = spread_with(MODEL.margins, doubt_of(as_timeline(stages), density)).sleep_hours
            covered += [*(lower <= found) & (found <= upper)]
    assert np.mean(covered) >= 0.95  # 90.6% with the margins of a scorer


def test_the_shipped_model_fits_the_nights_that_it_was_trained_on(panels):
    assert MODEL.margins == fit_margins(panels)
    for score in validate_density([Fold([], panels)], lambda _: lambda codes: predict(MODEL, codes)).values():
        assert score.acs >= 0.903
        assert score.vote_ece < 0.02
