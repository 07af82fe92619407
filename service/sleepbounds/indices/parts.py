"""The stretches of a study that are counted apart: each night, and each side of a split night."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from sleepbounds.indices.clock import Clock, ClockOverlap
from sleepbounds.indices.linking import LEAST_DESATURATION, Links, link, unconfirmed
from sleepbounds.indices.plm import periodic_movements
from sleepbounds.stats import MS_PER_HOUR
from sleepbounds.study import (
    EventKind,
    Family,
    HypopneaRule,
    Index,
    Position,
    Recording,
    Scoring,
    Stage,
    StudyType,
)
from sleepbounds.study.values import Mask
from sleepbounds.study.vocabulary import BREATHING, LEG_MOVEMENTS, NON_SUPINE, NREM, RESPIRATORY, SLEEP

BY_STAGE = {Index.AHI_REM: (Stage.REM,), Index.AHI_NREM: NREM}
BY_POSITION = {Index.AHI_SUPINE: (Position.SUPINE,), Index.AHI_NONSUPINE: NON_SUPINE}
# A breathing event often ends in an arousal. In the public nights, those scored for arousals have over one
# for every five events, and those with strays at most one for every thirteen.
_FEWEST_AROUSALS, _EVENTS_FOR_EACH_AROUSAL = 10, 10
# Even sound sleep has more arousals than this.
_FEWEST_AROUSALS_AN_HOUR = 3


@dataclass(frozen=True)
class Part:
    """One scoring of one recording, or of the time before or after the start of PAP."""

    recording: Recording
    scoring: Scoring
    after_pap: bool = False

    @property
    def study_type(self) -> StudyType:
        return StudyType.ON_THERAPY if self.after_pap else self.recording.study_type

    @property
    def is_staged(self) -> bool:
        return self.study_type is not StudyType.HOME_TEST and len(self.scoring.stages) > 0

    @cached_property
    def clock(self) -> Clock | None:
        """None where there is a sleep time but no stages, so that events cannot be placed in sleep."""
        if self.study_type is StudyType.HOME_TEST:
            edges_ms = np.array([0, *chain(*self.recording.artifacts), self.recording.duration_ms])
            runs = edges_ms[::2] < edges_ms[1::2]
            return Clock(edges_ms[::2][runs], edges_ms[1::2][runs])
        if not self.is_staged:
            return None
        sleep, pap_ms = Clock.during(self.scoring.stages, SLEEP), self.recording.pap_start_ms
        if pap_ms is None:
            return sleep
        return sleep.within(Clock.between(pap_ms, None) if self.after_pap else Clock.between(0, pap_ms))

    @cached_property
    def clock_ms(self) -> float:
        return self.recording.clock_ms(self.scoring) if self.clock is None else self.clock.total_ms

    @cached_property
    def placing(self) -> ClockOverlap | None:
        events = self.scoring.events
        return None if self.clock is None else self.clock.place(events.start_ms, events.end_ms)

    @cached_property
    def on_this_side(self) -> Mask:
        """The events on this part's side of the start of PAP. Onset decides, so that each counts once."""
        start_ms, pap_ms = self.scoring.events.start_ms, self.recording.pap_start_ms
        return np.ones(len(start_ms), np.bool_) if pap_ms is None else (start_ms >= pap_ms) == self.after_pap

    @cached_property
    def in_sleep(self) -> Mask:
        if self.placing is None:
            return ~self.outside
        return self.placing.overlaps & self.on_this_side

    @cached_property
    def in_wake(self) -> Mask:
        """The events that begin in a wake stage. One of those is also `in_sleep` if it reaches into sleep."""
        return Clock.during(self.scoring.stages, (Stage.WAKE,)).runs_at(self.scoring.events.start_ms)

    @cached_property
    def outside(self) -> Mask:
        return self.recording.outside(self.scoring.events)

    @property
    def has_breathing(self) -> bool:
        """Whether breathing was scored, or may have been reported as an index."""
        return Family.BREATHING in self.scoring.scored or bool(self.scoring.reported)

    @cached_property
    def links(self) -> Links:
        return link(self.recording, self.scoring)

    @cached_property
    def unconfirmed(self) -> Mask | None:
        """Hypopneas tagged on airflow alone that have no fall or arousal. None if all count as scored."""
        return unconfirmed(self.links) if self.recording.hypopnea_rule is HypopneaRule.AIRFLOW_ONLY else None

    @cached_property
    def undecided(self) -> int:
        """How many of the unconfirmed hypopneas in sleep may have had what was not scored."""
        if self.unconfirmed is None:
            return 0
        return int(np.count_nonzero(self.unconfirmed & self.in_sleep & ~self.links.fails_rule))

    @cached_property
    def why_no_arousal_index(self) -> str | None:
        """The ledger's reason for arousals that enter no index."""
        scoring, arousal = self.scoring, EventKind.AROUSAL
        if self.study_type is StudyType.HOME_TEST:
            return "a home test has no arousal index"
        if arousal in scoring.standing_counts:
            return None if self.recording.pap_start_ms is None else "a count without times"
        timed = np.count_nonzero(scoring.events.among((arousal,)))
        events = np.count_nonzero(scoring.events.among(RESPIRATORY))
        by_time = _FEWEST_AROUSALS_AN_HOUR * scoring.sleep_ms / MS_PER_HOUR
        fewest = max(_FEWEST_AROUSALS, by_time, events / _EVENTS_FOR_EACH_AROUSAL)
        is_whole = arousal in scoring.declared or timed >= fewest
        return None if is_whole else "too few to be a full scoring, so no arousal index"

    @cached_property
    def counted(self) -> Mask:
        """The timed events that enter an index."""
        events = self.scoring.events
        shallow = events.among((EventKind.DESATURATION,)) & (events.desaturation < LEAST_DESATURATION)
        legs = events.among(LEG_MOVEMENTS)
        counted = self.in_sleep & ~(shallow | legs)
        if Family.AROUSALS in self.scoring.scored and self.why_no_arousal_index:
            counted &= ~events.among((EventKind.AROUSAL,))
        if self.unconfirmed is not None:
            counted &= ~self.unconfirmed
        return counted | periodic_movements(events, self.in_sleep) if np.count_nonzero(legs) else counted

    @cached_property
    def counted_breathing(self) -> Mask:
        return self.counted & self.scoring.events.among(BREATHING)


class Parts(NamedTuple):
    main: list[Part]
    """The diagnostic parts. If the whole study is on therapy, the parts on therapy."""
    treated: list[Part]
    """The parts on therapy that can be compared with `main`."""


def divide(scored: Iterable[tuple[Recording, Scoring]]) -> Parts:
    parts = []
    for recording, scoring in scored:
        parts.append(Part(recording, scoring))
        if recording.pap_start_ms is not None:
            parts.append(Part(recording, scoring, after_pap=True))
    diagnostic = [part for part in parts if part.study_type is not StudyType.ON_THERAPY]
    treated = [part for part in parts if part.study_type is StudyType.ON_THERAPY]
    return Parts(diagnostic, treated) if diagnostic else Parts(treated, [])
