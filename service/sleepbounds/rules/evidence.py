"""The measures and patient facts that a rule is applied to."""

from collections.abc import Mapping

from msgspec import Struct

from sleepbounds.stats import Interval, Retest
from sleepbounds.study import Facts, Measure, StudyType


class Reading(Struct, frozen=True):
    """A measure under one way of counting. A plain figure has no events, and is both ends of its interval."""

    value: float
    events: int
    interval: Interval
    """The interval by the method that the caller chose."""
    cautious: Interval
    """The smallest interval that holds both `interval` and the `clustered` one."""
    retest: Retest | None = None
    """Only a rate has one."""


class Measured(Struct, frozen=True):
    """A measure counted twice: with the events of unknown rule or type left out, and with them in."""

    least: Reading
    most: Reading | None
    """The same object as `least` if no event is in doubt. None if unscored events could add any amount."""
    doubt: str | None = None
    """The missing information, as a noun phrase: "the desaturation of 40 hypopneas"."""


class Evidence(Struct, frozen=True):
    study_type: StudyType
    hours: float
    """Hours of sleep, or of recording for a home test."""
    facts: Facts
    measures: Mapping[Measure, Measured]
    """A measure whose events were not scored is absent. A share of no events is 0, with bounds 0 and 1."""
    treated: "Evidence | None" = None
    """The evidence of the time on therapy, where the study also has a diagnostic part."""
