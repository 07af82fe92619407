"""The result of an analysis as it is sealed, and as every writer reads it."""

from sleepbounds.result.heading import Heading, heading_of
from sleepbounds.result.rates import Rate
from sleepbounds.result.rulings import Ruling
from sleepbounds.result.values import Portion, Result
from sleepbounds.rules import Verdicts

__all__ = ["Heading", "Portion", "Rate", "Result", "Ruling", "Verdicts", "heading_of"]
