"""The words of sleep scoring. Their values are the codes of the project's code system."""

from enum import StrEnum
from typing import TypeVar

_Name = TypeVar("_Name", bound=str)


class Stage(StrEnum):
    WAKE = "wake"
    N1 = "n1"
    N2 = "n2"
    N3 = "n3"
    REM = "rem"
    UNSCORED = "unscored"
    # From senders that do not tell the stages apart.
    NREM = "nrem"
    ASLEEP = "asleep"


class Position(StrEnum):
    SUPINE = "supine"
    LEFT = "left"
    RIGHT = "right"
    PRONE = "prone"
    UPRIGHT = "upright"
    LATERAL = "lateral"


class EventKind(StrEnum):
    OBSTRUCTIVE_APNEA = "obstructive-apnea"
    CENTRAL_APNEA = "central-apnea"
    MIXED_APNEA = "mixed-apnea"
    APNEA = "apnea"
    HYPOPNEA = "hypopnea"
    OBSTRUCTIVE_HYPOPNEA = "obstructive-hypopnea"
    CENTRAL_HYPOPNEA = "central-hypopnea"
    RERA = "rera"
    LEG_MOVEMENT = "leg-movement"
    LEG_MOVEMENT_LEFT = "leg-movement-left"
    LEG_MOVEMENT_RIGHT = "leg-movement-right"
    AROUSAL = "arousal"
    DESATURATION = "desaturation"


class NeverCounted(StrEnum):
    SNORE = "snore"
    ARTIFACT = "artifact"
    IGNORED = "ignored"


class Family(StrEnum):
    """Event kinds that are scored together. Finding one of them shows that all were looked for."""

    BREATHING = "breathing"
    RERAS = "reras"
    LEG_MOVEMENTS = "leg-movements"
    AROUSALS = "arousals"
    DESATURATIONS = "desaturations"


class StudyType(StrEnum):
    PSG = "psg"
    HOME_TEST = "home-test"
    ON_THERAPY = "on-therapy"

    @property
    def main_index(self) -> "Index":
        return Index.REI if self is StudyType.HOME_TEST else Index.AHI

    def counted_as(self, measure: _Name) -> "_Name | Index":
        """The name under which a measure is counted and judged. A home test's REI is counted as its AHI."""
        return Index.AHI if measure == self.main_index else measure


class HypopneaRule(StrEnum):
    THREE_PERCENT_OR_AROUSAL = "3-percent-or-arousal"
    FOUR_PERCENT = "4-percent"
    AIRFLOW_ONLY = "airflow-only"


class Index(StrEnum):
    """The rates that a result reports, in the order in which it lists them."""

    AHI = "ahi"
    REI = "rei"
    AHI_3A = "ahi-3a"
    AHI_4 = "ahi-4"
    RDI = "rdi"
    OAHI = "oahi"
    CAI = "cai"
    CAHI = "cahi"
    AHI_REM = "ahi-rem"
    AHI_NREM = "ahi-nrem"
    AHI_SUPINE = "ahi-supine"
    AHI_NONSUPINE = "ahi-nonsupine"
    ODI = "odi"
    ODI_4 = "odi-4"
    AROUSAL_INDEX = "arousal-index"
    PLMI = "plmi"


class RuleRate(StrEnum):
    """Rates that only rules ask for."""

    OBSTRUCTIVE_RDI = "obstructive-rdi"
    OAHI_4 = "oahi-4"
    CAHI_4 = "cahi-4"


class Share(StrEnum):
    """Parts of all apneas and hypopneas, from 0 to 1."""

    CENTRAL = "central-share"
    CENTRAL_4 = "central-share-4"
    CENTRAL_OR_MIXED_4 = "central-or-mixed-share-4"


class SleepFigure(StrEnum):
    """Worked out from the hypnogram and the events. The names are the keys of a result's `sleep`."""

    EFFICIENCY = "sleep-efficiency"
    LATENCY_MINUTES = "sleep-latency"
    REM_LATENCY_MINUTES = "rem-latency"
    WAKE_AFTER_ONSET_MINUTES = "wake-after-onset"
    N1_SHARE = "n1-share"
    N2_SHARE = "n2-share"
    N3_SHARE = "n3-share"
    REM_SHARE = "rem-share"
    LONGEST_EVENT_SECONDS = "longest-event"
    LOWEST_SPO2 = "lowest-scored-spo2"


class LabFigure(StrEnum):
    """What only the signals show, so that it passes through as the lab reported it."""

    MEAN_SPO2 = "mean-spo2"
    NADIR_SPO2 = "nadir-spo2"
    TIME_UNDER_90 = "time-under-90"
    SHARE_UNDER_90 = "share-under-90"
    HYPOXIC_BURDEN = "hypoxic-burden"
    CHEYNE_STOKES = "cheyne-stokes"


Rate = Index | RuleRate
Measure = Index | RuleRate | Share | SleepFigure | LabFigure

# The family that must have been scored for an index to exist. The RDI needs breathing events as well.
FAMILY_OF_INDEX = dict.fromkeys(Index, Family.BREATHING) | {
    Index.RDI: Family.RERAS,
    Index.ODI: Family.DESATURATIONS,
    Index.ODI_4: Family.DESATURATIONS,
    Index.AROUSAL_INDEX: Family.AROUSALS,
    Index.PLMI: Family.LEG_MOVEMENTS,
}
BREATHING_INDICES = (Index.RDI, *(index for index in Index if FAMILY_OF_INDEX[index] is Family.BREATHING))
BREATHING_RATES: tuple[Rate, ...] = (*BREATHING_INDICES, *RuleRate)
TOTAL_INDICES = (Index.REI, Index.AHI, Index.AHI_3A, Index.AHI_4)  # those of all apneas and hypopneas

NREM = (Stage.N1, Stage.N2, Stage.N3, Stage.NREM)
FIVE_STAGES = (Stage.WAKE, Stage.N1, Stage.N2, Stage.N3, Stage.REM)
"""The order of the columns of every hypnodensity."""
SLEEP = (*NREM, Stage.REM, Stage.ASLEEP)
NON_SUPINE = tuple(position for position in Position if position is not Position.SUPINE)
APNEAS = (EventKind.OBSTRUCTIVE_APNEA, EventKind.CENTRAL_APNEA, EventKind.MIXED_APNEA, EventKind.APNEA)
HYPOPNEAS = (EventKind.HYPOPNEA, EventKind.OBSTRUCTIVE_HYPOPNEA, EventKind.CENTRAL_HYPOPNEA)
BREATHING = APNEAS + HYPOPNEAS
RESPIRATORY = (*BREATHING, EventKind.RERA)
LEG_MOVEMENTS = (EventKind.LEG_MOVEMENT, EventKind.LEG_MOVEMENT_LEFT, EventKind.LEG_MOVEMENT_RIGHT)

KINDS_OF: dict[Family, tuple[EventKind, ...]] = {
    Family.BREATHING: BREATHING,
    Family.RERAS: (EventKind.RERA,),
    Family.LEG_MOVEMENTS: LEG_MOVEMENTS,
    Family.AROUSALS: (EventKind.AROUSAL,),
    Family.DESATURATIONS: (EventKind.DESATURATION,),
}
FAMILY_OF = {kind: family for family, kinds in KINDS_OF.items() for kind in kinds}


def same_events(kind: EventKind) -> tuple[EventKind, ...]:
    """The kinds under which the events of a count may also have been sent one by one."""
    legs = LEG_MOVEMENTS
    for untyped, kinds in ((EventKind.APNEA, APNEAS), (EventKind.HYPOPNEA, HYPOPNEAS), (legs[0], legs)):
        if kind in kinds:
            return kinds if kind is untyped else (kind, untyped)
    return (kind,)


# The thresholds of severity, which are also those whose probability is given.
ADULT_THRESHOLDS = (5.0, 15.0, 30.0)
CHILD_THRESHOLDS = (1.0, 5.0, 10.0)

Mark = EventKind | Stage | Position
"""Anything that a scorer marks over a stretch of time."""

MARKS: tuple[Mark, ...] = (*EventKind, *Stage, *Position)
NUMBER_OF = {mark: number for number, mark in enumerate(MARKS)}
"""Arrays store a mark as its position in `MARKS`."""
