"""Linking desaturations and arousals that were scored as events of their own to the hypopneas.

The windows are those of the Sleep Heart Health Study. The AASM sets none.
"""

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from sleepbounds.study import EventKind, Events, HypopneaRule, Recording, Scoring, StudyType
from sleepbounds.study.values import AROUSAL_NOT_STATED, Mask
from sleepbounds.study.vocabulary import BREATHING, HYPOPNEAS

LEAST_DESATURATION = 3

LATEST_MS = {EventKind.DESATURATION: 30_000, EventKind.AROUSAL: 4_999}
# Some exports hold a few stray arousals, from which it does not follow that a hypopnea had none.
_FEWEST = {EventKind.DESATURATION: 3, EventKind.AROUSAL: 10}
_HYPOPNEAS_FOR_EACH = 4


class Links(Struct, frozen=True, eq=False):
    events: Events
    """The scoring's events, with what was linked where no depth or arousal was stated."""
    sources: tuple[EventKind, ...] = ()
    """The kinds that were linked."""

    @property
    def meets_rule(self) -> Mask:
        """Known to come with a fall of 3 points or an arousal."""
        return (self.events.desaturation >= LEAST_DESATURATION) | (self.events.arousal > 0)

    @property
    def fails_rule(self) -> Mask:
        """Known to come with neither."""
        return (self.events.desaturation < LEAST_DESATURATION) & ~self.events.arousal.astype(np.bool_)


def link(recording: Recording, scoring: Scoring) -> Links:
    """Links fill in only what neither the event itself nor the study's hypopnea rule states."""
    events, rule = scoring.events, recording.hypopnea_rule
    hypopneas = events.among(HYPOPNEAS)
    if rule is HypopneaRule.FOUR_PERCENT or not np.count_nonzero(hypopneas):
        return Links(events)
    falls, arousal = events.desaturation, events.arousal
    no_depth, no_arousal = hypopneas & np.isnan(falls), hypopneas & (arousal == AROUSAL_NOT_STATED)
    sources = []
    if rule is not HypopneaRule.THREE_PERCENT_OR_AROUSAL:
        if recording.study_type is StudyType.HOME_TEST:
            arousal = np.where(no_arousal, 0, arousal)  # it has no EEG to show one
        if found := _found(EventKind.AROUSAL, scoring, no_arousal):
            sources.append(EventKind.AROUSAL)
            arousal = np.where(no_arousal, 0, arousal) if found.is_whole else arousal.copy()
            arousal[found.owners] = 1
    if found := _found(EventKind.DESATURATION, scoring, no_depth):
        sources.insert(0, EventKind.DESATURATION)
        depths = falls[found.rows]
        falls, arousal = np.where(no_depth & found.is_whole, 0, falls), arousal.copy()
        np.fmax.at(falls, found.owners, depths)
        # A fall of no stated depth is 3 points or more, as in the ODI. So it meets the 3% rule as an
        # arousal does, and leaves the 4% rule open.
        vague = found.owners[np.isnan(depths)]
        falls[vague[falls[vague] < 4]], arousal[vague] = np.nan, 1
        if rule is HypopneaRule.THREE_PERCENT_OR_AROUSAL:
            arousal[no_depth] = 1  # by the lab's word, one with no fall had an arousal
    return Links(Events(events.mark, events.start_ms, events.end_ms, falls, arousal), tuple(sources))


class _Found(Struct, frozen=True, eq=False):
    rows: NDArray[np.intp]
    owners: NDArray[np.intp]
    """For each of `rows`, the row of its hypopnea."""
    is_whole: bool
    """Whether this kind was scored throughout, so that a hypopnea with no link had none."""


def _found(kind: EventKind, scoring: Scoring, open_rows: Mask) -> _Found | None:
    """Link each desaturation or arousal to the last breathing event before it, so that none serves two."""
    events = scoring.events
    rows = events.among((kind,)).nonzero()[0]
    declared = kind in scoring.declared and not scoring.counts.get(kind) and not scoring.reported
    if not (len(rows) or declared) or not np.count_nonzero(open_rows):
        return None
    hypopneas = np.count_nonzero(events.among(HYPOPNEAS))
    is_whole = declared or len(rows) >= min(_FEWEST[kind], hypopneas / _HYPOPNEAS_FOR_EACH)
    breathing, onsets_ms = events.among(BREATHING).nonzero()[0], events.start_ms[rows]
    last = events.start_ms[breathing].searchsorted(onsets_ms, "right") - 1
    owners = breathing[last]
    linked = (last >= 0) & open_rows[owners] & (onsets_ms <= events.end_ms[owners] + LATEST_MS[kind])
    return _Found(rows[linked], owners[linked], bool(is_whole)) if is_whole or linked.any() else None


def unconfirmed(links: Links) -> Mask | None:
    """Of hypopneas tagged on airflow alone, those that do not count. None if there is nothing to go by."""
    hypopneas = links.events.among(HYPOPNEAS)
    known = hypopneas & (~np.isnan(links.events.desaturation) | (links.events.arousal == 1))
    # A few stray links say nothing of the other hypopneas.
    known |= hypopneas & (links.events.arousal == 0) & (EventKind.AROUSAL in links.sources)
    if 2 * np.count_nonzero(known) <= np.count_nonzero(hypopneas):
        return None
    return hypopneas & ~links.meets_rule
