"""All that a rule may look at."""

from collections.abc import Mapping

from msgspec import Struct

from sleepbounds.stats import Interval
from sleepbounds.study import Facts, Measure, StudyType


class Reading(Struct, frozen=True):
    """A rate or a share, under one way of counting."""

    value: float
    events: int
    interval: Interval
    """By the chosen method."""
    cautious: Interval
    """The smallest interval that holds both `interval` and the `clustered` one."""


class Measured(Struct, frozen=True):
    """A measure counted twice: with the events of unknown rule or type left out, and with them in."""

    least: Reading
    most: Reading | None
    """`least` itself where nothing is in doubt. None where the rest was never scored, so has no limit."""
    doubt: str | None = None
    """What would settle it, as a noun phrase: "the desaturation of 40 hypopneas"."""


class Evidence(Struct, frozen=True):
    study_type: StudyType
    hours: float
    """Of sleep; for a home test, of recording."""
    facts: Facts
    measures: Mapping[Measure, Measured]
    """A measure whose events were not scored is missing. A share of no events at all is 0, from 0 to 1."""
