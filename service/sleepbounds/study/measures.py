"""What each measure is: its names, its unit, and how it is estimated. Rules and every writer read this."""

import math
from enum import Enum, auto
from typing import NamedTuple, TypeGuard

from sleepbounds.study.vocabulary import Index, LabFigure, Measure, Rate, RuleRate, Share, SleepFigure


class Estimator(Enum):
    RATE = auto()
    """Events over time, with an interval and the odds of a retest."""
    SHARE = auto()
    """Some events among others, with a binomial interval."""
    PLAIN = auto()
    """A figure with no interval, which every policy therefore judges alike."""


class Unit(NamedTuple):
    ucum: str
    words: str
    suffix: str
    """What follows a printed value."""
    scale: float = 1
    """What a value is multiplied by in print."""
    highest: float = math.inf


PER_HOUR = Unit("/h", "a rate an hour", "/h")
FRACTION = Unit("1", "a share from 0 to 1", "%", 100, 1)
PERCENT = Unit("%", "a percentage from 0 to 100", "%", highest=100)
MINUTES = Unit("min", "a time in minutes", " min")
SECONDS = Unit("s", "a time in seconds", " s")
BURDEN = Unit("%.min/h", "in %min an hour", " %min/h")
YES_OR_NO = Unit("1", "yes (1) or no (0)", "", highest=1)


class Description(NamedTuple):
    name: str
    full_name: str
    unit: Unit = PER_HOUR
    estimator: Estimator = Estimator.RATE
    absent: str = "not scored"
    """What is said of a study that lacks it."""

    @property
    def label(self) -> str:
        """The name at the start of a line."""
        return self.name[0].upper() + self.name[1:]


def _share(name: str, full_name: str) -> Description:
    return Description(name, full_name, FRACTION, Estimator.SHARE)


def _derived(name: str, full_name: str, unit: Unit) -> Description:
    return Description(name, full_name, unit, Estimator.PLAIN, "not known")


def _reported(name: str, full_name: str, unit: Unit) -> Description:
    return Description(name, full_name, unit, Estimator.PLAIN, "not reported")


MEASURES: dict[Measure, Description] = {
    Index.AHI: Description("AHI", "Apnea-hypopnea index"),
    Index.REI: Description("REI", "Respiratory event index, per hour of monitoring"),
    Index.AHI_3A: Description(
        "AHI 3%", "Apnea-hypopnea index, hypopneas with a 3% desaturation or an arousal"
    ),
    Index.AHI_4: Description("AHI 4%", "Apnea-hypopnea index, hypopneas with a 4% desaturation"),
    Index.RDI: Description("RDI", "Respiratory disturbance index, with RERAs"),
    Index.OAHI: Description("OAHI", "Obstructive apnea-hypopnea index"),
    Index.CAI: Description("CAI", "Central apnea index"),
    Index.CAHI: Description("CAHI", "Central apnea-hypopnea index"),
    Index.AHI_REM: Description("REM AHI", "Apnea-hypopnea index in REM sleep"),
    Index.AHI_NREM: Description("NREM AHI", "Apnea-hypopnea index in NREM sleep"),
    Index.AHI_SUPINE: Description("Supine AHI", "Apnea-hypopnea index in supine sleep"),
    Index.AHI_NONSUPINE: Description("Non-supine AHI", "Apnea-hypopnea index in non-supine sleep"),
    Index.ODI: Description("ODI 3%", "Oxygen desaturation index, falls of 3 points or more"),
    Index.ODI_4: Description("ODI 4%", "Oxygen desaturation index, falls of 4 points or more"),
    Index.AROUSAL_INDEX: Description("Arousal index", "Arousal index"),
    Index.PLMI: Description("PLMI", "Periodic limb movement index"),
    RuleRate.OBSTRUCTIVE_RDI: Description(
        "obstructive RDI", "Obstructive apnea-hypopnea index with RERAs added"
    ),
    RuleRate.OAHI_4: Description(
        "OAHI 4%", "Obstructive apnea-hypopnea index, hypopneas with a 4% desaturation"
    ),
    RuleRate.CAHI_4: Description("CAHI 4%", "Central apnea-hypopnea index, hypopneas with a 4% desaturation"),
    Share.CENTRAL: _share("central share", "Central events among all apneas and hypopneas"),
    Share.CENTRAL_4: _share("central share", "Central events among apneas and 4% hypopneas"),
    Share.CENTRAL_OR_MIXED_4: _share(
        "central and mixed share", "Central and mixed apneas among apneas and 4% hypopneas"
    ),
    SleepFigure.EFFICIENCY: _derived("sleep efficiency", "Sleep in the time from lights-off to on", FRACTION),
    SleepFigure.LATENCY_MINUTES: _derived("sleep latency", "Time from lights-off to sleep", MINUTES),
    SleepFigure.REM_LATENCY_MINUTES: _derived("REM latency", "Time from sleep onset to REM sleep", MINUTES),
    SleepFigure.WAKE_AFTER_ONSET_MINUTES: _derived(
        "wake after sleep onset", "Wake between sleep onset and lights-on", MINUTES
    ),
    SleepFigure.N1_SHARE: _derived("N1 sleep", "Stage N1 as a part of all sleep", FRACTION),
    SleepFigure.N2_SHARE: _derived("N2 sleep", "Stage N2 as a part of all sleep", FRACTION),
    SleepFigure.N3_SHARE: _derived("N3 sleep", "Stage N3 as a part of all sleep", FRACTION),
    SleepFigure.REM_SHARE: _derived("REM sleep", "Stage R as a part of all sleep", FRACTION),
    SleepFigure.LONGEST_EVENT_SECONDS: _derived("longest event", "Longest apnea or hypopnea", SECONDS),
    SleepFigure.LOWEST_SPO2: _derived("lowest scored SpO2", "Lowest SpO2 of any scored event", PERCENT),
    LabFigure.MEAN_SPO2: _reported("mean SpO2", "Mean oxygen saturation", PERCENT),
    LabFigure.NADIR_SPO2: _reported("SpO2 nadir", "Lowest oxygen saturation", PERCENT),
    LabFigure.TIME_UNDER_90: _reported("time under 90%", "Time with an SpO2 under 90%", MINUTES),
    LabFigure.SHARE_UNDER_90: _reported(
        "share of time under 90%", "Share of time with an SpO2 under 90%", FRACTION
    ),
    LabFigure.HYPOXIC_BURDEN: _reported("hypoxic burden", "Area under the events' desaturations", BURDEN),
    LabFigure.CHEYNE_STOKES: _reported("Cheyne-Stokes breathing", "Cheyne-Stokes breathing", YES_OR_NO),
}


def is_rate(measure: Measure) -> TypeGuard[Rate]:
    return MEASURES[measure].estimator is Estimator.RATE


def has_interval(measure: Measure) -> bool:
    return MEASURES[measure].estimator is not Estimator.PLAIN
