"""What a model is trained to predict, after Fiorillo et al. 2023 (doi:10.1093/sleep/zsad028)."""

from enum import StrEnum
from typing import NamedTuple

from sleepbounds.scorers.consensus import majority_vote, soft_consensus
from sleepbounds.scorers.epochs import STAGES, Codes, Floats, one_hot


class TargetKind(StrEnum):
    HARD = "hard"
    """The majority vote."""
    LS_U = "ls-u"
    """The majority vote, smoothed towards equal shares."""
    LS_SC = "ls-sc"
    """The majority vote, smoothed towards the soft consensus."""


class Target(NamedTuple):
    kind: TargetKind
    smoothing: float
    """The weight taken from the majority vote. It is 1 - alpha in the editorial by Nasiri et al. 2023."""

    def __str__(self) -> str:
        return self.kind if self.kind is TargetKind.HARD else f"{self.kind} {self.smoothing:g}"


USUAL_TARGETS = {
    TargetKind.HARD: Target(TargetKind.HARD, 0.0),
    TargetKind.LS_U: Target(TargetKind.LS_U, 0.1),
    TargetKind.LS_SC: Target(TargetKind.LS_SC, 1.0),
}


def target_shares(target: Target, codes: Codes) -> Floats:
    """Five shares for each epoch of a panel; all zeros where nobody voted."""
    majority = one_hot(majority_vote(codes))
    if target.kind is TargetKind.HARD:
        return majority
    uniform = majority.sum(axis=1, keepdims=True) / len(STAGES)
    towards = uniform if target.kind is TargetKind.LS_U else soft_consensus(codes)
    shares: Floats = (1 - target.smoothing) * majority + target.smoothing * towards
    return shares
