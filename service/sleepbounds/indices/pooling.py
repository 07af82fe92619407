"""Pooling the tallies of several nights. A night on which a measure was not scored adds no time to it."""

from collections.abc import Sequence
from typing import NamedTuple

from sleepbounds.indices.tally import Doubt, Fraction, ShareTally, Tally
from sleepbounds.stats import Sample
from sleepbounds.study import Rate, Share


class PooledRate(NamedTuple):
    least: Sample
    most: Sample | None
    """`least` itself where nothing is in doubt. None where further events were never looked for."""
    doubt: Doubt | None


class Pool(NamedTuple):
    rates: dict[Rate, PooledRate]
    shares: dict[Share, ShareTally]
    reported: dict[Rate, float]
    """The lab's own figures behind the rates; for a single night only."""


def pool(tallies: Sequence[Tally]) -> Pool:
    rates = {}
    for rate in dict.fromkeys(rate for tally in tallies for rate in tally.rates):
        least, most, doubts = zip(*(t.rates[rate] for t in tallies if rate in t.rates), strict=True)
        doubt = _all_of(doubts)
        rates[rate] = PooledRate(least, least if doubt is None else most if all(most) else None, doubt)
    shares = {}
    for share in dict.fromkeys(share for tally in tallies for share in tally.shares):
        least, most, doubts = zip(*(t.shares[share] for t in tallies if share in t.shares), strict=True)
        shares[share] = ShareTally(_sum(least), _sum(most), _all_of(doubts))
    return Pool(rates, shares, tallies[0].reported if len(tallies) == 1 else {})


def _sum(fractions: Sequence[Fraction]) -> Fraction:
    return Fraction(*map(sum, zip(*fractions, strict=True)))


def _all_of(doubts: Sequence[Doubt | None]) -> Doubt | None:
    first = next(filter(None, doubts), None)
    return first and Doubt(first.phrase, sum(d.events for d in doubts if d and d.phrase == first.phrase))
