"""Which figures are of a recording. A chart also holds other nights', a wearable's and a PAP machine's."""

import math
from datetime import UTC, date, datetime, time
from typing import NamedTuple

import numpy as np

from sleepbounds.errors import UnsoundError
from sleepbounds.study.assembly.draft import Draft, RecordingDraft, ReportedFigure
from sleepbounds.study.assembly.marks import MarkTable
from sleepbounds.study.assembly.plausibility import is_stand_in
from sleepbounds.study.limits import MAX_RECORDING_HOURS
from sleepbounds.study.terms import Term
from sleepbounds.study.vocabulary import (
    BREATHING,
    BREATHING_INDICES,
    MARKS,
    TOTAL_INDICES,
    Index,
    Stage,
    StudyType,
)

_HALF_DAY_S, _DAY_S = 12 * 3600, 24 * 3600
# A chart may hold a second study within weeks. So where the night's own breathing is there to go by, a figure
# is left out well before `MAX_DAYS_TO_REPORT`, at which a study that has no other is refused.
_DAYS_TO_A_LATER_STUDY = 7
_OF_SLEEP = (Term.SLEEP_STAGE, Term.TOTAL_SLEEP_TIME)
_STAGES = tuple(Stage)
_OF_BREATHING = {*BREATHING, *BREATHING_INDICES}
_OF_ALL_BREATHING = {*BREATHING, *TOTAL_INDICES, Index.RDI}


class _Night(NamedTuple):
    """When the recording was, as far as that is known."""

    periods: list[tuple[float, float]]
    is_exact: bool

    def excludes(self, figure: ReportedFigure) -> bool:
        if period := _period(figure):
            start_s, end_s = period
            overlaps = any(start_s < last_s and first_s < end_s for first_s, last_s in self.periods)
            return not overlaps or end_s - start_s > MAX_RECORDING_HOURS * 3600
        # A lab may date a figure by the day of its report, which cannot come before the night.
        return self.follows(figure)

    def follows(self, figure: ReportedFigure) -> bool:
        margin_s = _HALF_DAY_S if self.is_exact else 0
        return _latest_s(figure) < min(first_s for first_s, _ in self.periods) - margin_s

    def is_long_before(self, figure: ReportedFigure) -> bool:
        ended_s = max(last_s for _, last_s in self.periods)
        return ended_s + _DAYS_TO_A_LATER_STUDY * _DAY_S < _latest_s(figure) < math.inf


class Sourced(NamedTuple):
    """Observations of one meaning from one device."""

    meaning: str
    device: str | None
    size: int = 1
    has_scorer: bool = False


def of_other_devices(groups: list[Sourced], draft: Draft) -> set[int]:
    """The groups to leave out, by position. Where it is unclear which is the study's, there is a caution."""
    # With a scorer it is that person's work, whatever tool they used.
    unsigned = {n: group for n, group in enumerate(groups) if not group.has_scorer}
    stated = {group.device for group in groups if group.meaning is Term.STUDY} - {None}
    breathing = {n: group.device for n, group in unsigned.items() if group.meaning in _OF_BREATHING}
    foreign: set[int] = set()
    if len(devices := set(breathing.values())) > 1:
        own = devices & (stated or {group.device for group in groups if group.meaning in _OF_SLEEP})
        foreign = {n for n, device in breathing.items() if own and device not in (None, *own)}
        draft.cautions.add(
            "apneas and hypopneas from a second device were left out"
            if foreign
            else "the apneas and hypopneas come from more than one device, and all were used"
        )
    of_study = (Term.STUDY, Term.RESIDUAL_AHI, *_OF_BREATHING)
    own = {
        None,
        *(each.device for n, each in enumerate(groups) if each.meaning in of_study and n not in foreign),
    }
    sleep = {n: group.meaning for n, group in enumerate(groups) if group.meaning in _OF_SLEEP}
    foreign_sleep = {n for n in sleep if n in unsigned and groups[n].device not in own}
    kept = {meaning for n, meaning in sleep.items() if n not in foreign_sleep}
    if foreign_sleep and not kept:
        draft.cautions.add("the sleep was measured by another device than the breathing")
    else:
        if Term.SLEEP_STAGE in {sleep[n] for n in foreign_sleep} - kept:
            draft.cautions.add("the stages are of another device than the breathing, so they were not used")
        foreign |= foreign_sleep
    for n in foreign:
        draft.skip(groups[n].meaning, "of another device", groups[n].size)
    return foreign


def own_figures(
    figures: list[ReportedFigure], stated: RecordingDraft, marks: MarkTable, draft: Draft
) -> list[ReportedFigure]:
    """Leave out the figures of another period. One that the study needs may only have a wrong date."""
    if not figures:
        return figures
    figures = _with_residual_ahi(figures, stated, marks, draft)
    night = _night_of(figures, stated, marks) if draft.zone_at else _night_by_day(stated, draft)
    if night is None:
        return figures
    own = [figure for figure in figures if not night.excludes(figure)]
    known = _known(own, marks)
    for figure in filter(night.excludes, figures):
        if not _is_needed(figure, known):
            draft.skip(figure.of, "of an earlier study" if night.follows(figure) else "of another period")
        elif night.is_exact:
            cause = f"{figure.of} is dated {figure.day}, outside the recording; send one study at a time"
            raise UnsoundError(cause, draft.locate(figure.place))
        else:
            draft.cautions.add(f"the {figure.of.replace('-', ' ')} may be of another night than the events")
            own.append(figure)
    return _without_later(own, night, marks, draft)


def _without_later(
    figures: list[ReportedFigure], night: _Night, marks: MarkTable, draft: Draft
) -> list[ReportedFigure]:
    """Leave out a later study's figures. If all the breathing is dated late, that is the report's date."""
    own = [figure for figure in figures if not night.is_long_before(figure)]
    known = _known(own, marks)
    if not _has_breathing(known):
        return figures
    for figure in filter(night.is_long_before, figures):
        is_needed, name = _is_needed(figure, known), figure.of.replace("-", " ")
        if is_needed and figure.of is Term.TOTAL_SLEEP_TIME:
            draft.cautions.add(f"the {name} may be of another night than the events")
            own.append(figure)
            continue
        draft.skip(figure.of, "of a later study")
        if is_needed and figure.of in BREATHING:
            draft.cautions.add(f"a count of {name} is dated over a week after the night, and was left out")
    return own


def _known(figures: list[ReportedFigure], marks: MarkTable) -> set[str]:
    """What the study has a figure or timed marks for. Stages give the sleep time."""
    timed = [MARKS[number] for number in np.flatnonzero(np.bincount(marks.mark))]
    known: set[str] = {Term.TOTAL_SLEEP_TIME if mark in _STAGES else mark for mark in timed}
    return known | {figure.of for figure in figures}


def _is_needed(figure: ReportedFigure, known: set[str]) -> bool:
    if isinstance(figure.of, Index):
        return figure.of in _OF_ALL_BREATHING and not _has_breathing(known)
    return figure.of not in known


def _has_breathing(known: set[str]) -> bool:
    return not known.isdisjoint(_OF_ALL_BREATHING)


def _night_of(figures: list[ReportedFigure], stated: RecordingDraft, marks: MarkTable) -> _Night | None:
    """The night as the study states it, or else that of the stages, or else that of the breathing."""
    if stated.start_s is not None:
        end_s = stated.start_s + _HALF_DAY_S if stated.end_s is None else stated.end_s
        return _Night([(stated.start_s, end_s)], True)
    if marks.among(_STAGES).any():
        return _Night([(marks.start_ms[0] / 1000, marks.end_ms.max() / 1000)], True)
    breathing = [figure for figure in figures if figure.of in _OF_BREATHING]
    if periods := list(filter(None, map(_period, breathing))):
        # Periods far apart are several nights, which the checks on repeated figures deal with.
        return _Night([(min(first for first, _ in periods), max(last for _, last in periods))], True)
    moments = [figure.at_s for figure in breathing if figure.at_s is not None]
    moments += (marks.start_ms[marks.among(BREATHING)] / 1000).tolist()
    return _Night([(min(moments) - _HALF_DAY_S, max(moments) + _HALF_DAY_S)], False) if moments else None


def _night_by_day(stated: RecordingDraft, draft: Draft) -> _Night | None:
    """For figures that have only a day, as in HL7 v2. Local times are compared as if they were UTC."""
    day = draft.day_of(stated.started)
    if day is None or is_stand_in(day, draft.received):
        return None
    start_s = stated.started.replace(tzinfo=UTC).timestamp() if stated.started else _midnight_s(day)
    return _Night([(start_s, start_s + _HALF_DAY_S)], True)


def _midnight_s(day: date) -> float:
    return datetime.combine(day, time(), UTC).timestamp()


def _period(figure: ReportedFigure) -> tuple[float, float] | None:
    start_s, end_s = figure.at_s, figure.until_s
    return (start_s, end_s) if start_s is not None and end_s is not None and start_s < end_s else None


def _latest_s(figure: ReportedFigure) -> float:
    if figure.at_s is not None:
        return figure.at_s
    return _midnight_s(figure.day) + _DAY_S if figure.day else math.inf


def _with_residual_ahi(
    figures: list[ReportedFigure], stated: RecordingDraft, marks: MarkTable, draft: Draft
) -> list[ReportedFigure]:
    """A PAP machine's AHI alone makes a night on therapy. Beside a lab's own scoring it is left out."""
    residual = [figure for figure in figures if figure.on_therapy]
    if not residual:
        return figures
    others = [figure for figure in figures if not figure.on_therapy]
    if not _has_breathing(_known(others, marks)):
        if stated.study_type not in (None, StudyType.ON_THERAPY):
            cause = f"this is a PAP machine's AHI, but the study type is `{stated.study_type}`"
            raise UnsoundError(cause, draft.locate(residual[0].place))
        stated.study_type = StudyType.ON_THERAPY
        return figures
    draft.skip("a PAP machine's AHI", "the study has a scoring of its own", len(residual))
    night = _night_of(others, stated, marks) if draft.zone_at else None
    elsewhere = night and all(night.excludes(each) or not _period(each) for each in residual)
    if stated.study_type is None and stated.pap_start_s is None and not elsewhere:
        draft.cautions.add("a PAP machine's AHI came with the study, so the night may have been on therapy")
    return others
