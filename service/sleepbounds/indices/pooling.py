"""Pooling the tallies of several nights. A night on which a measure was not scored adds no time to it."""

from collections.abc import Sequence

from msgspec import Struct

from sleepbounds.indices.tally import Doubt, Fraction, RateTally, ShareTally, Tally
from sleepbounds.stats import Sample
from sleepbounds.study import Rate, Share


class PooledRate(Struct, frozen=True, eq=False):
    least: Sample
    most: Sample | None
    """`least` itself where nothing is in doubt. None where further events were never looked for."""
    doubt: Doubt | None


class Pool(Struct, frozen=True, eq=False):
    rates: dict[Rate, PooledRate]
    shares: dict[Share, ShareTally]
    reported: dict[Rate, float]
    """The lab's own figures behind the rates; for a single night only."""


_NO_NIGHTS = PooledRate((), (), None)


def pool(tallies: Sequence[Tally]) -> Pool:
    rates: dict[Rate, PooledRate] = {}
    shares: dict[Share, ShareTally] = {}
    for tally in tallies:
        for rate, night in tally.rates.items():
            rates[rate] = _with_night(rates.get(rate, _NO_NIGHTS), night)
        for share, own in tally.shares.items():
            shares[share] = _both_shares(shares[share], own) if share in shares else own
    return Pool(rates, shares, tallies[0].reported if len(tallies) == 1 else {})


def _with_night(pooled: PooledRate, night: RateTally) -> PooledRate:
    least, doubt = (*pooled.least, night.least), _both_doubts(pooled.doubt, night.doubt)
    if doubt is None:
        return PooledRate(least, least, None)
    most = None if pooled.most is None or night.most is None else (*pooled.most, night.most)
    return PooledRate(least, most, doubt)


def _both_shares(first: ShareTally, second: ShareTally) -> ShareTally:
    least, most = _sum(first.least, second.least), _sum(first.most, second.most)
    return ShareTally(least, most, _both_doubts(first.doubt, second.doubt))


def _sum(first: Fraction, second: Fraction) -> Fraction:
    return Fraction(first.part + second.part, first.whole + second.whole)


def _both_doubts(first: Doubt | None, second: Doubt | None) -> Doubt | None:
    """Only the first thing that is missing is named."""
    if first and second and first.phrase == second.phrase:
        return Doubt(first.phrase, first.events + second.events)
    return first or second
