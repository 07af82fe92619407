"""A study with several scorers: each one's own reading of it, and their consensus. They are never summed."""

from collections.abc import Mapping, Sequence
from statistics import median_high

import numpy as np
from msgspec.structs import astuple, replace

from sleepbounds.analysis.measurement import Measurement
from sleepbounds.indices import Part, Parts, divide
from sleepbounds.rules import Evidence, Measured, Reading
from sleepbounds.scorers import consensus_stages
from sleepbounds.stats import MS_PER_HOUR, Interval
from sleepbounds.stats.values import envelope
from sleepbounds.study import Events, Family, Index, Recording, Scoring, Study
from sleepbounds.study.vocabulary import FAMILY_OF, FAMILY_OF_INDEX, KINDS_OF


def consensus_parts(study: Study) -> Parts:
    return divide((recording, _consensus(recording)) for recording in study.recordings)


def parts_by_scorer(study: Study, consensus: Parts) -> dict[str, Parts]:
    """For a night that someone did not score, or did not stage, the consensus stands in."""
    agreed = {id(part.recording): part.scoring for part in (*consensus.main, *consensus.treated)}

    def own(recording: Recording, scorer: str) -> Scoring:
        common = agreed[id(recording)]
        scoring = next((each for each in recording.scorings if each.scorer == scorer), common)
        if len(scoring.stages) or scoring.total_sleep_ms:
            return scoring
        return replace(scoring, stages=common.stages, total_sleep_ms=common.total_sleep_ms)

    scorers = sorted({each.scorer for one in study.recordings for each in one.scorings if each.scorer})
    return {name: divide((one, own(one, name)) for one in study.recordings) for name in scorers}


def intervals_across(measurements: Sequence[Measurement]) -> dict[Index, Interval]:
    """For each index of the first measurement, the smallest interval that contains all the scorers'."""
    return {
        index: envelope(*(m.indices[index].interval for m in measurements if index in m.indices))
        for index in measurements[0].indices
    }


def allowing_for_scorers(evidence: Evidence, by_scorer: Mapping[str, Evidence]) -> Evidence:
    """A verdict is robust only if it holds wherever any scorer's interval reaches."""
    measures = {}
    for measure, (least, most, doubt) in ((key, astuple(value)) for key, value in evidence.measures.items()):
        others = [each.measures[measure] for each in by_scorer.values() if measure in each.measures]
        wider = _widened(least, [other.least for other in others])
        if doubt is None:
            measures[measure] = Measured(wider, wider)
        else:
            measures[measure] = Measured(wider, most and _widened(most, [o.most for o in others]), doubt)
    on_therapy = {name: each.treated for name, each in by_scorer.items() if each.treated}
    treated = evidence.treated and allowing_for_scorers(evidence.treated, on_therapy)
    return replace(evidence, measures=measures, treated=treated)


def _widened(reading: Reading, others: Sequence[Reading | None]) -> Reading:
    return replace(reading, cautious=envelope(reading.cautious, *(each.cautious for each in others if each)))


def _consensus(recording: Recording) -> Scoring:
    """Stages by majority vote; for each family of events, the scorer in the middle by their number.

    A vote on single events would give fewer than any scorer found, since each marks some that others miss.
    """
    scorings = recording.scorings
    if len(scorings) == 1:
        return scorings[0]
    middle = {family: _middle(recording, family) for family in Family}
    staged = [scoring.stages for scoring in scorings if len(scoring.stages)]
    sleep_times = [scoring.total_sleep_ms for scoring in scorings if scoring.total_sleep_ms]
    return Scoring(
        scorer=None,
        stages=consensus_stages(staged) if staged else scorings[0].stages,
        positions=next((s.positions for s in scorings if len(s.positions)), scorings[0].positions),
        events=_merged([(s.events, family) for family, s in middle.items()]),
        scored=frozenset(family for family, s in middle.items() if family in s.scored),
        counts={k: n for f, s in middle.items() for k, n in s.counts.items() if FAMILY_OF[k] is f},
        reported={i: x for f, s in middle.items() for i, x in s.reported.items() if FAMILY_OF_INDEX[i] is f},
        total_sleep_ms=median_high(sleep_times) if sleep_times else None,
        declared=frozenset(k for f, s in middle.items() for k in s.declared if FAMILY_OF[k] is f),
        duplicates={k: n for f, s in middle.items() for k, n in s.duplicates.items() if FAMILY_OF[k] is f},
    )


def _middle(recording: Recording, family: Family) -> Scoring:
    """The scoring with the median number of events, or the upper median if the panel is even."""
    kinds, sizes = KINDS_OF[family], []
    for scoring in recording.scorings:
        reported = [rate for index, rate in scoring.reported.items() if FAMILY_OF_INDEX[index] is family]
        if family in scoring.scored or reported:
            timed = scoring.events.among(kinds) & Part(recording, scoring).on_this_side
            found = timed.sum() or sum(scoring.counts.get(kind, 0) for kind in kinds)
            hours = recording.clock_ms(scoring) / MS_PER_HOUR
            sizes.append((found or next(iter(reported), 0) * hours, scoring))
    ranked = [scoring for _, scoring in sorted(sizes, key=lambda size: size[0])] or recording.scorings[:1]
    return ranked[len(ranked) // 2]


def _merged(sources: Sequence[tuple[Events, Family]]) -> Events:
    chosen = [
        [column[events.among(KINDS_OF[family])] for column in astuple(events)] for events, family in sources
    ]
    columns = [np.concatenate(pieces) for pieces in zip(*chosen, strict=True)]
    mark, start_ms, end_ms, *_ = columns
    order = np.lexsort((mark, end_ms, start_ms))
    return Events(*(column[order] for column in columns))
