"""Details that a user supplies because a lab's file lacks them, and adding them to a draft."""

from datetime import date, datetime, time, timezone, tzinfo
from enum import StrEnum

from msgspec import Struct

from sleepbounds.errors import InputError, Option, UnsoundError, quoted
from sleepbounds.labfiles.identity import Identity
from sleepbounds.labfiles.readers.hypnodensity import add_hypnodensity
from sleepbounds.study import (
    Condition,
    Diagnosis,
    Draft,
    EventKind,
    HypopneaRule,
    Problem,
    RecordingDraft,
    Score,
    StudyType,
)
from sleepbounds.study.assembly.draft import HypnodensityDraft
from sleepbounds.study.limits import LONGEST_EPOCH_S, MAX_RECORDING_HOURS
from sleepbounds.tabular.spelling import DateOrder

_DAY_S = 24 * 3600
_PAP_START = Option("pap-start")


class StampedAt(StrEnum):
    """The moment of an event that a file's one time stands for."""

    START = "start"
    END = "end"


class Details(Struct, frozen=True, kw_only=True):
    """What is given here overrides what the file says."""

    patient: str | None = None
    """`Patient/<id>`, `<system>|<value>`, or a record number alone."""
    patient_name: str | None = None
    """As `Family, Given`."""
    study_id: str | None = None
    """`<system>|<value>`, or an accession number alone."""
    start: datetime | time | None = None
    """When the recording began. A time with no date anchors the file's clock times, and gives no date."""
    birth_date: date | None = None
    must_agree: bool = False
    """Refuse a file that has another patient, name, birth date or accession number than those given."""
    epworth: int | None = None
    body_mass_index: float | None = None
    conditions: frozenset[Condition] = frozenset()
    problem_list_complete: bool | None = None
    hypopnea_rule: HypopneaRule | None = None
    study_type: StudyType | None = None
    scored: frozenset[EventKind] = frozenset()
    recording_hours: float | None = None
    """The length of the recording, which a home test needs."""
    pap_start: float | time | datetime | None = None
    """For a split night: seconds since the recording began, or a time on the recording's own clock."""
    hypnodensity: HypnodensityDraft | None = None
    """From `read_hypnodensity`."""

    # How to read a file that could be read in two ways.
    time_zone: tzinfo | None = None
    date_order: DateOrder | None = None
    stamped_at: StampedAt = StampedAt.START
    epoch_s: float | None = None
    """The length of an epoch, for stages that are listed without one."""

    def __post_init__(self) -> None:
        if self.recording_hours is not None and not 0 < self.recording_hours <= MAX_RECORDING_HOURS:
            raise InputError(f"a recording lasts over 0 and at most {MAX_RECORDING_HOURS} hours")
        if self.epoch_s is not None and not 1 <= self.epoch_s <= LONGEST_EPOCH_S:
            raise InputError(f"an epoch lasts from 1 to {LONGEST_EPOCH_S} seconds")
        if isinstance(self.pap_start, int | float) and not 0 < self.pap_start < MAX_RECORDING_HOURS * 3600:
            raise InputError(
                (_PAP_START, f" must be over 0 and under {MAX_RECORDING_HOURS * 3600:,} seconds")
            )
        for name in filter(None, (self.patient, self.study_id)):
            if name.strip().endswith(("|", "Patient/")) or not name.strip():
                raise InputError(f"{quoted(name)} has no id or value")


def apply_details(draft: Draft, details: Details) -> None:
    """Complete a draft of one recording whose times count from the recording's start."""
    identity = Identity(details.must_agree)
    draft.patient = identity.named(identity.patient(draft.patient, details.patient), details.patient_name)
    draft.identifier = identity.accession(draft.identifier, details.study_id)
    draft.birth = identity.birth(draft, details.birth_date)
    if details.epworth is not None:
        draft.epworth = [Score(details.epworth, -1)]
    if details.body_mass_index is not None:
        draft.body_mass_index = [Score(details.body_mass_index, -1)]
    if details.conditions:
        draft.problems.append(Problem(Diagnosis(frozenset(details.conditions))))
    if details.problem_list_complete is not None:
        draft.problem_list_complete = details.problem_list_complete
    for recording in draft.recordings:
        _describe(recording, details)
    if details.hypnodensity:
        add_hypnodensity(draft, details.hypnodensity, details.epoch_s)


def _describe(recording: RecordingDraft, details: Details) -> None:
    if isinstance(details.start, datetime):
        recording.started = details.start
    if recording.started and recording.started.tzinfo is None:
        recording.started = recording.started.replace(tzinfo=details.time_zone)
    if recording.started and (offset := recording.started.utcoffset()) is not None:
        # Fix the offset, so that adding seconds to the start gives elapsed time even across a clock change.
        recording.started = recording.started.replace(tzinfo=timezone(offset))
    if details.recording_hours is not None:
        recording.end_s = details.recording_hours * 3600
    recording.hypopnea_rule = details.hypopnea_rule or recording.hypopnea_rule
    recording.study_type = details.study_type or recording.study_type
    recording.scored |= details.scored
    if details.pap_start is not None:
        if recording.start_s is None:
            raise UnsoundError(
                (_PAP_START, " needs the start of the recording, which this file does not state")
            )
        recording.pap_start_s = recording.start_s + _seconds_to(
            details.pap_start, recording.started or details.start
        )


def _seconds_to(moment: float | time | datetime, start: datetime | time | None) -> float:
    """A clock time is the first such after the start."""
    if isinstance(moment, int | float):
        return moment
    if start is None or (isinstance(moment, datetime) and not isinstance(start, datetime)):
        raise UnsoundError(
            (
                "the file does not say when it began: give ",
                _PAP_START,
                " in seconds, or give ",
                Option("start"),
            )
        )
    began = start if isinstance(start, datetime) else datetime.combine(date(2000, 1, 1), start)
    at = moment if isinstance(moment, datetime) else datetime.combine(began.date(), moment)
    if at.tzinfo and not began.tzinfo:
        raise UnsoundError(
            (_PAP_START, " has a zone, and the file's times have none: give ", Option("time-zone"))
        )
    seconds = (at.replace(tzinfo=at.tzinfo or began.tzinfo) - began).total_seconds()
    return seconds if isinstance(moment, datetime) else seconds % _DAY_S
