"""What a part of a study gives for each measure, before any interval."""

from typing import NamedTuple

from sleepbounds.stats import Night
from sleepbounds.study import Rate, Share, StudyType


class Doubt(NamedTuple):
    """What is missing, as a noun phrase with a place for the number of events concerned."""

    phrase: str
    events: int = 0

    def __str__(self) -> str:
        return self.phrase.format(self.events)


class RateTally(NamedTuple):
    """Counted with events of unknown rule or type left out, and with them in."""

    least: Night
    most: Night | None
    """`least` itself where nothing is in doubt. None where further events were never looked for."""
    doubt: Doubt | None = None


class Fraction(NamedTuple):
    part: int
    whole: int


class ShareTally(NamedTuple):
    least: Fraction
    most: Fraction
    doubt: Doubt | None = None


class Tally(NamedTuple):
    """A measure whose events were not scored, or whose time is nil, is missing."""

    rates: dict[Rate, RateTally]
    shares: dict[Share, ShareTally]
    reported: dict[Rate, float]
    """The lab's own figure for each rate whose count was recovered from it."""


def certain(night: Night) -> RateTally:
    return RateTally(night, night)


def without_reras(oahi: RateTally, study_type: StudyType) -> RateTally:
    """The obstructive RDI where no RERA was looked for. Without EEG there are none to find."""
    if study_type is StudyType.HOME_TEST:
        return oahi
    also = f", and {oahi.doubt}" if oahi.doubt else ""
    return RateTally(oahi.least, None, Doubt(f"a scoring of RERAs{also}"))
