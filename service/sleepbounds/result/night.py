"""The parts of a result that describe the night beyond its indices. Like the rest, they are sealed."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Any, Self

from msgspec import Struct
from msgspec.structs import replace

from sleepbounds.result.rates import as_interval
from sleepbounds.stats import Interval
from sleepbounds.study import Index, SleepFigure

FACTOR = 2
"""The usual definitions ask for an AHI at least this many times that of the rest of sleep."""

_FIELDS = {figure: figure.name.lower() for figure in SleepFigure}


class TimedFrom(StrEnum):
    LIGHTS_OFF = "lights-off"
    RECORDING_START = "recording-start"
    PAP_START = "pap-start"


class Sleep(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A field for each `SleepFigure`, under its name. What is not known is absent."""

    efficiency: float | None = None
    latency_minutes: float | None = None
    rem_latency_minutes: float | None = None
    wake_after_onset_minutes: float | None = None
    n1_share: float | None = None
    n2_share: float | None = None
    n3_share: float | None = None
    rem_share: float | None = None
    longest_event_seconds: float | None = None
    lowest_spo2: float | None = None
    timed_from: TimedFrom | None = None
    notes: tuple[str, ...] = ()

    @property
    def figures(self) -> dict[SleepFigure, float]:
        return {of: value for of, name in _FIELDS.items() if (value := getattr(self, name)) is not None}

    def having(self, figures: Mapping[SleepFigure, Any]) -> Self:
        return replace(self, **{_FIELDS[of]: value for of, value in figures.items()})


class Pattern(StrEnum):
    POSITIONAL = "positional-apnea"
    REM_RELATED = "rem-related-apnea"


SIDES = {
    Pattern.POSITIONAL: (Index.AHI_SUPINE, Index.AHI_NONSUPINE),
    Pattern.REM_RELATED: (Index.AHI_REM, Index.AHI_NREM),
}


class Outcome(StrEnum):
    PRESENT = "present"
    ABSENT = "absent"
    INCONCLUSIVE = "inconclusive"
    TOO_LITTLE_TIME = "too-little-time"


class Dependence(Struct, frozen=True):
    """The AHI in supine or REM sleep, divided by the AHI in the rest of sleep."""

    outcome: Outcome
    minutes: float
    other_minutes: float
    ratio: float | None = None
    """None where a side has no index, or the rest of sleep no events."""
    lower: float | None = None
    upper: float | None = None

    @property
    def interval(self) -> Interval | None:
        return None if self.lower is None else as_interval((self.lower, self.upper))
