"""A study as every reader delivers it: checked, sorted, and free of the order and spelling it came in."""

from calendar import monthrange
from collections.abc import Collection
from datetime import date, datetime, timedelta
from functools import cache
from typing import NamedTuple, NewType

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from sleepbounds.study.conditions import Condition
from sleepbounds.study.vocabulary import (
    MARKS,
    SLEEP,
    EventKind,
    Family,
    HypopneaRule,
    Index,
    LabFigure,
    Mark,
    StudyType,
    same_events,
)

Milliseconds = NDArray[np.int64]
Mask = NDArray[np.bool_]

ADULT_AGE = 18
AROUSAL_NOT_STATED = -1


@cache
def membership(marks: tuple[Mark, ...]) -> Mask:
    """A table that says, by mark number, whether a mark is one of these."""
    return np.array([mark in marks for mark in MARKS])


class Timeline(Struct, frozen=True, eq=False):
    """Stages or positions: sorted runs that never overlap. Time between runs is not known."""

    mark: NDArray[np.intp]
    start_ms: Milliseconds
    end_ms: Milliseconds

    def __len__(self) -> int:
        return len(self.mark)

    def among(self, marks: tuple[Mark, ...]) -> Mask:
        return membership(marks)[self.mark]

    def has(self, marks: tuple[Mark, ...]) -> bool:
        return bool(np.count_nonzero(self.among(marks)))

    def total_ms(self, marks: tuple[Mark, ...]) -> int:
        return int((self.end_ms - self.start_ms)[self.among(marks)].sum())


class Events(Struct, frozen=True, eq=False):
    """Timed events, sorted by onset, each once."""

    mark: NDArray[np.intp]
    start_ms: Milliseconds
    end_ms: Milliseconds
    desaturation: NDArray[np.float64]
    """The fall in points of %, NaN where not stated."""
    arousal: NDArray[np.int8]
    """1, 0 or `AROUSAL_NOT_STATED`."""

    def __len__(self) -> int:
        return len(self.mark)

    def among(self, kinds: tuple[EventKind, ...]) -> Mask:
        return membership(kinds)[self.mark]


class Scoring(Struct, frozen=True, eq=False):
    """One scorer's reading of a recording. Times count from the recording's start."""

    scorer: str | None
    stages: Timeline
    positions: Timeline
    events: Events
    scored: frozenset[Family]
    """What was looked for. An index of any other family is absent, never 0."""
    counts: dict[EventKind, int]
    reported: dict[Index, float]
    total_sleep_ms: float | None
    """As stated by the lab. Stages, where there are any, take precedence."""
    duplicates: dict[EventKind, int]
    declared: frozenset[EventKind] = frozenset()
    """The kinds that the sender says were looked for."""

    def has(self, kinds: tuple[EventKind, ...]) -> bool:
        """Whether any of these was sent, timed or as a count."""
        return bool(self.events.among(kinds).any()) or not self.counts.keys().isdisjoint(kinds)

    @property
    def sleep_ms(self) -> float:
        """By the stages, or else as stated. 0 if neither is known."""
        return self.stages.total_ms(SLEEP) if len(self.stages) else self.total_sleep_ms or 0

    @property
    def standing_counts(self) -> dict[EventKind, int]:
        """The counts for which no times were sent. All others are only compared with the timed events."""
        return {kind: n for kind, n in self.counts.items() if not self.events.among(same_events(kind)).any()}


class Hypnodensity(Struct, frozen=True, eq=False):
    """A stager's or a panel's probabilities for each epoch."""

    start_ms: int
    epoch_ms: int
    shares: NDArray[np.float64]
    """A row for each epoch and a column for each of `FIVE_STAGES`. All zeros where there is no stage."""
    stands_in: bool = False
    """Nobody scored stages, so those of the recording's scorings are its most likely ones."""

    @property
    def normalised(self) -> NDArray[np.float64]:
        """`shares` are as sent, so a row may miss 1 by its rounding."""
        sums = self.shares.sum(axis=1, keepdims=True)
        return self.shares / np.where(sums > 0, sums, 1)

    @property
    def end_ms(self) -> int:
        return self.start_ms + len(self.shares) * self.epoch_ms

    @property
    def edges_ms(self) -> Milliseconds:
        return np.arange(self.start_ms, self.end_ms + 1, self.epoch_ms)


class Recording(Struct, frozen=True, eq=False):
    start: datetime | None
    """In the lab's zone; naive where a lab's file gives local time and no zone."""
    duration_ms: int | None
    study_type: StudyType
    hypopnea_rule: HypopneaRule | None
    pap_start_ms: int | None
    scorings: tuple[Scoring, ...]
    """Sorted by scorer; more than one only where the same thing was scored over the same time."""
    artifacts: tuple[tuple[int, int], ...] = ()
    """The start and end of each stretch of bad signal in a home test: sorted, and apart from each other."""
    lights_off_ms: int | None = None
    lights_on_ms: int | None = None
    lab_figures: dict[LabFigure, float] = {}
    nadirs: dict[int, float] = {}
    """The lowest SpO2 of each event that states one, by the event's onset."""
    hypnodensity: Hypnodensity | None = None

    @property
    def clinical_rule(self) -> HypopneaRule | None:
        """The rule that the lab says each hypopnea meets. A tag on airflow alone promises none."""
        return None if self.hypopnea_rule is HypopneaRule.AIRFLOW_ONLY else self.hypopnea_rule

    def clock_ms(self, scoring: Scoring) -> float:
        """The time that events are divided by: sleep, or for a home test the recording less artifact."""
        if self.study_type is StudyType.HOME_TEST:
            return (self.duration_ms or 0) - sum(end_ms - start_ms for start_ms, end_ms in self.artifacts)
        return scoring.sleep_ms

    def outside(self, events: Events) -> Mask:
        if self.duration_ms is None:
            return np.zeros(len(events), np.bool_)
        return (events.start_ms >= self.duration_ms) | ((events.start_ms < 0) & (events.end_ms <= 0))


class Identifier(Struct, frozen=True, order=True):
    system: str
    """Empty where the sender named none."""
    value: str

    def __str__(self) -> str:
        return f"{self.system}|{self.value}"


def contradict(ours: Collection[Identifier], theirs: Collection[Identifier]) -> bool:
    """Whether some system numbers both, and gives them no number in common."""
    shared = {each.system for each in ours} & {each.system for each in theirs}
    return bool(shared - {""} - {each.system for each in set(ours) & set(theirs)})


class Link(Struct, frozen=True):
    """A pointer into the sender's own records, kept as it was sent."""

    reference: str | None = None
    identifier: Identifier | None = None


PatientKey = NewType("PatientKey", str)
"""See `patient_key`."""


class Patient(Struct, frozen=True):
    key: PatientKey
    link: Link
    identifiers: tuple[Identifier, ...] = ()
    family_name: str | None = None
    given_name: str | None = None


class Aliases(Struct, frozen=True):
    """What else a sender says that the patient is known by. It has no bearing on the result."""

    numbers: tuple[str, ...] = ()
    """Record numbers, as keys."""
    merges: tuple[tuple[str, str], ...] = ()
    """Pairs of keys: the record that was merged away, and the one that survives."""


class DateRange(NamedTuple):
    """The days that a date can mean: a year or a month alone means all of its days."""

    first: date
    last: date

    @classmethod
    def of(cls, year: int, month: int | None = None, day: int | None = None) -> "DateRange":
        """Raises ValueError if there is no such date."""
        if month is None:
            return cls(date(year, 1, 1), date(year, 12, 31))
        if day is None:
            return cls(date(year, month, 1), date(year, month, monthrange(year, month)[1]))
        return cls(date(year, month, day), date(year, month, day))

    def overlaps(self, other: "DateRange") -> bool:
        return self.first <= other.last and other.first <= self.last

    def __str__(self) -> str:
        """As precise as it is: 1970, 1970-06 or 1970-06-01."""
        length = 10 if self.first == self.last else 7 if self.first.month == self.last.month else 4
        return self.first.isoformat()[:length]


class Facts(Struct, frozen=True):
    """What is known of the patient as of the study. None means not submitted."""

    age: tuple[int, int] | None = None
    """Completed years, youngest and oldest: the two differ only for a birth date with no day."""
    epworth: int | None = None
    body_mass_index: float | None = None
    conditions: frozenset[Condition] = frozenset()
    resolved_conditions: frozenset[Condition] = frozenset()
    doubtful_conditions: frozenset[Condition] = frozenset()
    """Only suspected, or under a code that also stands for something else."""
    unrecognised_conditions: int = 0
    """Entries on the problem list that could be any condition, so that none is known to be absent."""
    problem_list_complete: bool = False
    birth: DateRange | None = None
    epworth_day: date | None = None
    body_mass_index_day: date | None = None

    @property
    def is_child(self) -> bool:
        return self.age is not None and self.age[1] < ADULT_AGE

    @property
    def may_be_child_or_adult(self) -> bool:
        """A birth date without its day may fall on either side of the 18th birthday."""
        return self.age is not None and self.age[0] < ADULT_AGE <= self.age[1]


class Skipped(Struct, frozen=True, order=True):
    """Something that was submitted and is no part of the study."""

    what: str
    reason: str
    count: int


class Study(Struct, frozen=True, eq=False):
    """One test of one patient."""

    recordings: tuple[Recording, ...]
    """In order of time."""
    day: date | None = None
    """The day on which the study began, in the lab's zone. Some studies have a day and no `start`."""
    facts: Facts = Facts()
    patient: Patient | None = None
    identifier: Identifier | None = None
    preliminary: bool = False
    issued: datetime | None = None
    orders: tuple[Link, ...] = ()
    encounter: Link | None = None
    lab_report: Link | None = None
    skipped: tuple[Skipped, ...] = ()
    cautions: tuple[str, ...] = ()
    """Doubts about the input that could move an index, as clauses. With any, no verdict is robust."""
    notes: tuple[str, ...] = ()
    """Sentences for the ledger on how the input was read."""
    awaits_facts: bool = False
    """The EHR could not give the patient's facts. The study is then preliminary, with a caution."""
    aliases: Aliases = Aliases()

    @property
    def start(self) -> datetime | None:
        return self.recordings[0].start

    @property
    def end(self) -> datetime | None:
        last = self.recordings[-1]
        if last.start is None or last.duration_ms is None:
            return None
        return last.start + timedelta(milliseconds=last.duration_ms)

    @property
    def name(self) -> str:
        """What people call the study: its accession number, or else its patient."""
        if self.identifier:
            return self.identifier.value
        return self.patient.key if self.patient else "study"
