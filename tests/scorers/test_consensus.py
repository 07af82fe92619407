from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sleepbounds.scorers import consensus_stages
from sleepbounds.scorers.consensus import majority_vote, soft_agreement, soft_consensus
from sleepbounds.scorers.epochs import MARK_OF_CODE, NO_VOTE, as_timeline
from sleepbounds.study import Timeline
from tests.support.panels import EXAMPLE, codes, panel, runs, timeline

seeded = settings(derandomize=True, max_examples=60, deadline=None)


def timed(*spans):
    """Runs as (label, start, end) in milliseconds."""
    marks = MARK_OF_CODE[codes(" ".join(span[0] for span in spans))]
    return Timeline(marks, *(np.array([span[at] for span in spans], np.int64) for at in (1, 2)))


@st.composite
def ragged_timelines(draw):
    spans, at = [], 0
    shapes = st.tuples(st.sampled_from(["W", "N2", "R", "?", "nrem"]), st.integers(0, 1), st.integers(1, 9))
    for label, hole, length in draw(st.lists(shapes, max_size=8)):
        spans.append((label, at + hole, at := at + hole + length))
    return timed(*spans)


def test_soft_consensus_is_each_stages_share_of_the_votes_cast():
    shares = soft_consensus(EXAMPLE.codes)
    assert shares[0] == pytest.approx([0.75, 0.25, 0, 0, 0])
    assert shares[3] == pytest.approx([0, 1 / 3, 0, 0, 2 / 3])


def test_soft_agreement_matches_the_example_worked_by_hand():
    assert soft_agreement(EXAMPLE.codes) == pytest.approx([0.625, 0.875, 0.625, 0.5])


def test_the_most_reliable_scorer_settles_a_tie():
    assert majority_vote(EXAMPLE.codes).tolist() == codes("W N1 N3 R").tolist()
    assert majority_vote(EXAMPLE.codes[::-1]).tolist() == codes("W N1 N3 R").tolist()


def test_a_tie_goes_to_a_tied_stage_even_if_the_most_reliable_scorer_chose_another():
    votes = panel(a="R", b="W", c="W", d="N1", e="N1").codes
    assert majority_vote(votes, np.array([1, 0.5, 0.5, 0.5, 0.9])).tolist() == codes("N1").tolist()


def test_equal_reliability_falls_back_on_name_order():
    assert majority_vote(panel(a="N2 R", b="N2 W").codes).tolist() == codes("N2 R").tolist()


def test_an_epoch_without_votes_stays_unscored_and_one_vote_beats_any_number_of_none():
    assert majority_vote(panel(a="? ?", b="? ?", c="? W").codes).tolist() == codes("? W").tolist()


def test_vague_sleep_backs_the_stages_it_allows_and_yields_to_an_exact_one():
    votes = panel(a="W nrem asleep", b="W nrem asleep", c="N2 N3 nrem", d="nrem W W", e="asleep ? ?").codes
    assert majority_vote(votes).tolist() == codes("N2 N3 nrem").tolist()


@seeded
@given(ragged_timelines(), st.integers(1, 5))
def test_identical_timelines_give_that_timeline_back(stages, scorers):
    assert runs(consensus_stages([stages] * scorers)) == runs(stages)


@seeded
@given(st.integers(0, 10**6))
def test_the_vote_on_runs_is_the_vote_on_epochs_and_always_has_most_votes(seed):
    votes = np.random.default_rng(seed).integers(0, 6, (4, 12)).repeat([1, 3, 2] * 4, axis=1)
    majority = majority_vote(votes)
    agreed = consensus_stages([as_timeline(row) for row in votes])
    assert np.repeat(agreed.mark, (agreed.end_ms - agreed.start_ms) // 30_000).tolist() == list(
        MARK_OF_CODE[majority]
    )
    for stage, column in zip(majority, votes.T, strict=True):
        counts = Counter(column[column != NO_VOTE])
        assert counts[stage] == max(counts.values(), default=0)


def test_the_consensus_changes_stage_at_the_exact_moment_that_the_majority_does():
    scorers = [timed(("W", 500, onset), ("N2", onset, 90_000)) for onset in (10_001, 44_444, 31_007)]
    assert runs(consensus_stages(scorers)) == runs(timed(("W", 500, 31_007), ("N2", 31_007, 90_000)))


def test_a_hole_in_every_timeline_stays_a_hole_and_a_hole_in_one_is_filled_by_the_others():
    first = timed(("N2", 0, 10), ("?", 20, 30), ("R", 40, 50))
    second = timed(("N2", 0, 15), ("R", 40, 60))
    expected = timed(("N2", 0, 15), ("?", 20, 30), ("R", 40, 60))
    assert runs(consensus_stages([first, second, timeline("")])) == runs(expected)
