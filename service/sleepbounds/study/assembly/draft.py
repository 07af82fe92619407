"""What a reader collects, in any order. `assemble` checks it and makes the Study."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date, datetime, tzinfo
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sleepbounds.study.conditions import Condition, Diagnosis
from sleepbounds.study.terms import Term
from sleepbounds.study.values import AROUSAL_NOT_STATED, Aliases, DateRange, Identifier, Link, Patient
from sleepbounds.study.vocabulary import NUMBER_OF, EventKind, HypopneaRule, Index, LabFigure, Mark, StudyType

Figure = EventKind | Index | Literal[Term.TOTAL_SLEEP_TIME]


@dataclass(slots=True)
class RecordingDraft:
    """What the sender says of a recording. A missing start or end is taken from the marks."""

    place: int = 0
    start_s: float | None = None
    end_s: float | None = None
    started: datetime | None = None
    """The date and time of `start_s`, in the lab's zone."""
    study_type: StudyType | None = None
    hypopnea_rule: HypopneaRule | None = None
    pap_start_s: float | None = None
    scored: set[EventKind] = field(default_factory=set)
    scorer: str | None = None


@dataclass(frozen=True, eq=False)
class HypnodensityDraft:
    shares: NDArray[np.float64]
    """As `hypnodensity.probabilities` gives them."""
    source: str
    """Its file or its place, for errors."""
    start_s: float = 0
    epoch_s: float | None = None
    """None where the file does not say."""
    place: int = -1
    clock: datetime | None = None
    """When the first epoch begins, if the file has clock times. Only the time of day counts."""

    @property
    def seconds(self) -> float:
        return 30 if self.epoch_s is None else round(self.epoch_s, 3)


class ReportedFigure(NamedTuple):
    """A figure for a whole recording: a count, an index per hour, or the sleep time in seconds."""

    of: Figure
    value: float
    place: int
    at_s: float | None = None
    """A moment within the recording. If the study has several recordings, it says which one is meant."""
    scorer: str | None = None
    until_s: float | None = None
    day: date | None = None
    is_total: bool = False
    """A count of an untyped kind that includes the events that are also counted by type.

    Under `ahi`, it is the count of all apneas and hypopneas.
    """
    on_therapy: bool = False
    """An AHI that a PAP machine reported."""


class LabValue(NamedTuple):
    """One of the lab's own figures, in the unit of its description. Its times say which night it is of."""

    of: LabFigure
    value: float
    at_s: float | None = None
    until_s: float | None = None
    day: date | None = None


class Score(NamedTuple):
    """An Epworth score or a body mass index."""

    value: float
    place: int
    day: date | None = None
    at_s: float = 0.0
    """Orders scores of one day."""
    added_later: bool = False
    """Added to the study on purpose, so it goes before other scores and counts however late it was taken."""


class ScoreWindow(NamedTuple):
    """How long before and after a study an Epworth score or a body mass index may have been taken."""

    months_before: int = 12
    days_after: int = 30


class Problem(NamedTuple):
    """An entry of the problem list."""

    diagnosis: Diagnosis | None
    """None where its code is not recognised."""
    resolved: bool = False
    day: date | None = None
    resolved_on: date | None = None


@dataclass(slots=True)
class MarkColumns:
    """Timed marks as parallel lists, which turn into arrays far faster than rows do."""

    number: list[int] = field(default_factory=list)
    start_s: list[float] = field(default_factory=list)
    end_s: list[float] = field(default_factory=list)
    desaturation: list[float] = field(default_factory=list)
    arousal: list[int] = field(default_factory=list)
    scorer: list[str | None] = field(default_factory=list)
    place: list[int] = field(default_factory=list)


@dataclass(slots=True)
class Draft:
    """A study as it was read. Times are seconds on one axis, such as Unix time or time since the start.

    A `place` is a number of the reader's choosing (a line, an entry) that `locate` puts into words;
    -1 is the input as a whole.
    """

    locate: Callable[[int], str]
    recordings: list[RecordingDraft] = field(default_factory=list)
    marks: MarkColumns = field(default_factory=MarkColumns)
    hypnodensities: list[HypnodensityDraft] = field(default_factory=list)
    epoch_s: float | None = None
    """The length of the file's own epochs, if it states one."""
    likeliest: list[tuple[HypnodensityDraft, range]] = field(default_factory=list)
    """The rows of `marks` that hold each one's most likely stages. `assemble` adds those."""
    summaries: list[ReportedFigure] = field(default_factory=list)
    artifacts: list[tuple[float, float]] = field(default_factory=list)
    """The start and end of each stretch of bad signal, which a home test leaves out of its time."""
    lab_values: list[LabValue] = field(default_factory=list)
    lights: list[tuple[Term, float]] = field(default_factory=list)
    """Each lights-off and lights-on, with its time."""
    nadirs: list[tuple[float, float]] = field(default_factory=list)
    """The onset and the lowest SpO2 of each event that states one."""
    zone_at: Callable[[int], tzinfo] | None = None
    """Set where the axis is Unix time: gives the zone in which the time at a place was written."""

    day: date | None = None
    """The study's date, for when no time of day is known."""

    birth: DateRange | None = None
    epworth: list[Score] = field(default_factory=list)
    body_mass_index: list[Score] = field(default_factory=list)
    score_window: ScoreWindow = field(default_factory=ScoreWindow)
    problems: list[Problem] = field(default_factory=list)
    refuted: set[Condition] = field(default_factory=set)
    """Conditions that the sender marked as refuted. Facts fetched from the EHR must not add them back."""
    problem_list_complete: bool | None = None
    received: date = field(default_factory=date.today)
    """Stands in for the date of a study that has none, so that a child is not taken for an adult."""

    patient: Patient | None = None
    aliases: Aliases = field(default_factory=Aliases)
    identifier: Identifier | None = None
    preliminary: bool = False
    unfetched: str | None = None
    """Why facts that were asked of the EHR are missing. The result then waits for them."""
    issued: datetime | None = None
    orders: set[Link] = field(default_factory=set)
    encounter: Link | None = None
    lab_report: Link | None = None
    skipped: Counter[tuple[str, str]] = field(default_factory=Counter)
    cautions: set[str] = field(default_factory=set)
    notes: set[str] = field(default_factory=set)

    def state_problem_list(self, *, complete: bool) -> None:
        """Where a sender says it more than once, any "no" stands."""
        self.problem_list_complete = complete and self.problem_list_complete is not False

    def mark(
        self,
        mark: Mark,
        start_s: float,
        end_s: float,
        place: int,
        *,
        desaturation: float | None = None,
        arousal: bool | None = None,
        scorer: str | None = None,
    ) -> None:
        """Add an event, a stage or a position."""
        columns = self.marks
        columns.number.append(NUMBER_OF[mark])
        columns.start_s.append(start_s)
        columns.end_s.append(end_s)
        columns.desaturation.append(math.nan if desaturation is None else desaturation)
        columns.arousal.append(AROUSAL_NOT_STATED if arousal is None else arousal)
        columns.scorer.append(scorer)
        columns.place.append(place)

    def day_of(self, started: datetime | None) -> date | None:
        """The day of a recording with this start, or else the study's own."""
        return started.date() if started else self.day

    def dated(self, day: date | None) -> None:
        """Note a day on which something of the study began. The earliest is the study's."""
        self.day = min(filter(None, (self.day, day)), default=None)

    def skip(self, what: str, reason: str, count: int = 1) -> None:
        """Note for the ledger something that is no part of the study."""
        self.skipped[what, reason] += count
