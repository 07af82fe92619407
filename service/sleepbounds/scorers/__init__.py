"""Scorer uncertainty: what a panel says together, and what one would say of a single scorer's night.

`agreement`, `training` and `validation` are imported by module path, to keep them out of an analysis.
"""

from sleepbounds.scorers.consensus import consensus_stages
from sleepbounds.scorers.density import hypnodensity
from sleepbounds.scorers.epochs import EPOCH_MS, STAGE_NAMES, epoch_edges_ms
from sleepbounds.scorers.model import StagingModel, parse_model, shipped_model_file
from sleepbounds.scorers.spread import StagingSpread, staging_spread

__all__ = [
    "EPOCH_MS",
    "STAGE_NAMES",
    "StagingModel",
    "StagingSpread",
    "consensus_stages",
    "epoch_edges_ms",
    "hypnodensity",
    "parse_model",
    "shipped_model_file",
    "staging_spread",
]
