"""Counting: which events enter which index, over what time, and what became of the rest."""

from sleepbounds.indices.counting import count
from sleepbounds.indices.division import Parts, divide, sample_of
from sleepbounds.indices.ledger import Account, Ledger, ledger_of
from sleepbounds.indices.parts import Part
from sleepbounds.indices.pooling import Pool, pool
from sleepbounds.indices.severity import SEVERITIES, UNGRADED, grade, severity
from sleepbounds.indices.tally import Fraction, Tally

__all__ = [
    "SEVERITIES",
    "UNGRADED",
    "Account",
    "Fraction",
    "Ledger",
    "Part",
    "Parts",
    "Pool",
    "Tally",
    "count",
    "divide",
    "grade",
    "ledger_of",
    "pool",
    "sample_of",
    "severity",
]
