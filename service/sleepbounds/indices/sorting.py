"""The sets of events that indices count. An event whose rule or type is not stated only may belong."""

import numpy as np
from msgspec import Struct

from sleepbounds.indices.tally import Doubt, Fraction, ShareTally
from sleepbounds.study import EventKind as Kind
from sleepbounds.study import Events, HypopneaRule
from sleepbounds.study.values import Mask
from sleepbounds.study.vocabulary import APNEAS, HYPOPNEAS

_NO_DEPTH = "the hypopnea rule, or each hypopnea's desaturation (lacking for {})"
_NO_TYPE = "each event's type, central or obstructive (lacking for {})"


class EventSet(Struct, frozen=True, eq=False):
    surely: Mask
    possibly: Mask
    """Includes `surely`."""
    missing: str
    """What would tell, for a `Doubt`."""

    def __and__(self, other: "EventSet") -> "EventSet":
        possibly = self.possibly & other.possibly
        mine, others = _count(possibly & ~self.surely), _count(possibly & ~other.surely)
        missing = self.missing if mine else other.missing
        if mine and others:
            missing = "each event's type and desaturation (lacking for {})"
        return EventSet(self.surely & other.surely, possibly, missing)

    def plus(self, events: Mask) -> "EventSet":
        return EventSet(self.surely | events, self.possibly | events, self.missing)


def by_type(events: Events, kinds: tuple[Kind, ...], untyped: tuple[Kind, ...]) -> EventSet:
    return EventSet(events.among(kinds), events.among(kinds + untyped), _NO_TYPE)


def four_percent(events: Events, rule: HypopneaRule | None) -> EventSet:
    """Apneas, and hypopneas with a fall of 4 points. A stated depth goes before the stated rule."""
    apneas, hypopneas = events.among(APNEAS), events.among(HYPOPNEAS)
    possibly = apneas | (hypopneas & ~(events.desaturation < 4))
    if rule is HypopneaRule.FOUR_PERCENT:
        return EventSet(possibly, possibly, _NO_DEPTH)
    return EventSet(apneas | (hypopneas & (events.desaturation >= 4)), possibly, _NO_DEPTH)


def three_percent_or_arousal(events: Events, rule: HypopneaRule | None) -> EventSet:
    """Apneas, and hypopneas with a fall of 3 points or an arousal, as every hypopnea of either rule has."""
    apneas, hypopneas = events.among(APNEAS), events.among(HYPOPNEAS)
    possibly = apneas | (hypopneas & ~((events.desaturation < 3) & (events.arousal == 0)))
    if rule is not None:
        return EventSet(possibly, possibly, _NO_DEPTH)
    shown = (events.desaturation >= 3) | (events.arousal == 1)
    return EventSet(apneas | (hypopneas & shown), possibly, _NO_DEPTH)


def share(of: EventSet, among: EventSet) -> ShareTally:
    """The smallest and the largest share that the doubtful events allow."""
    both = of & among
    fewest, others_at_most = _count(both.surely), _count(among.possibly & ~of.surely)
    most, others_at_least = _count(both.possibly), _count(among.surely & ~of.possibly)
    least, greatest = Fraction(fewest, fewest + others_at_most), Fraction(most, most + others_at_least)
    if least == greatest:
        return ShareTally(least, least)
    if untyped := _count(among.possibly & of.possibly & ~of.surely):
        return ShareTally(least, greatest, Doubt(of.missing, untyped))
    return ShareTally(least, greatest, Doubt(among.missing, _count(among.possibly & ~among.surely)))


def _count(events: Mask) -> int:
    return int(np.count_nonzero(events))
