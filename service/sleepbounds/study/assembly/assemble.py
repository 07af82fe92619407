"""From a reader's draft to a Study."""

from datetime import date, timedelta

import numpy as np
from msgspec.structs import replace

from sleepbounds.errors import UnsoundError
from sleepbounds.study.assembly.draft import Draft
from sleepbounds.study.assembly.facts import facts_as_of
from sleepbounds.study.assembly.figures import ALL_BREATHING, figures_of
from sleepbounds.study.assembly.frames import Frame, frame_recordings
from sleepbounds.study.assembly.hypnodensity import add_likeliest_stages, with_hypnodensity
from sleepbounds.study.assembly.lab_figures import with_lab_figures
from sleepbounds.study.assembly.marks import Contradiction, MarkTable, tabulate, to_timeline
from sleepbounds.study.assembly.misplaced import (
    check_events_outside,
    check_sleep_outside,
    doubt_clocks,
)
from sleepbounds.study.assembly.performers import ScorerWork, split_by_scorer
from sleepbounds.study.assembly.plausibility import doubt_units, is_stand_in, with_plausible_falls
from sleepbounds.study.assembly.repeats import check_repeats, distinct_events
from sleepbounds.study.assembly.soundness import check_recording, check_study
from sleepbounds.study.terms import Term
from sleepbounds.study.values import DateRange, Recording, Scoring, Skipped, Study, Timeline
from sleepbounds.study.vocabulary import (
    FAMILY_OF,
    TOTAL_INDICES,
    EventKind,
    Index,
    Position,
    Stage,
    StudyType,
)

_EVENTS, _STAGES, _POSITIONS = tuple(EventKind), tuple(Stage), tuple(Position)
_INDICES = tuple(Index)
_DAY = timedelta(days=1)


def assemble(draft: Draft) -> Study:
    """Check a draft and put it in order. Raises UnsoundError where any number would be wrong."""
    add_likeliest_stages(draft)
    marks = with_plausible_falls(tabulate(draft.marks, draft.locate), draft)
    frames = frame_recordings(draft, marks)
    _forget_stand_in_date(frames, draft)
    recordings = tuple(_recording(frame, draft) for frame in frames)
    recordings = with_lab_figures(recordings, frames, draft)
    check_sleep_outside(frames, marks, draft)
    check_study(recordings, draft.locate(frames[0].stated.place))
    study = Study(
        recordings,
        day=recordings[0].start.date() if recordings[0].start else draft.day,
        patient=draft.patient,
        aliases=draft.aliases,
        identifier=draft.identifier,
        preliminary=draft.preliminary,
        issued=draft.issued,
        orders=tuple(sorted(draft.orders, key=repr)),
        encounter=draft.encounter,
        lab_report=draft.lab_report,
    )
    facts = facts_as_of(draft, _days(study, frames[-1]))
    skipped = tuple(sorted(Skipped(*key, count) for key, count in draft.skipped.items()))
    cautions, notes = tuple(sorted(draft.cautions)), tuple(sorted(draft.notes))
    study = replace(study, facts=facts, skipped=skipped, cautions=cautions, notes=notes)
    return _awaiting_facts(study, draft.unfetched) if draft.unfetched else study


def _awaiting_facts(study: Study, reason: str) -> Study:
    why = f"the patient's facts could not be fetched from the EHR ({reason}), so this result is not final"
    # The second clause also keeps the digests apart, so that making the scoring final is not lost.
    own = ("the scoring is preliminary too",) if study.preliminary else ()
    return replace(study, preliminary=True, awaits_facts=True, cautions=(why, *own, *study.cautions))


def _forget_stand_in_date(frames: list[Frame], draft: Draft) -> None:
    """A stand-in date would give a wrong age, and put every score outside its window."""
    day = draft.day_of(frames[0].started)
    if day and is_stand_in(day, draft.received):
        draft.notes.add(f"The date {day} cannot be that of the study, so the study is taken as undated.")
        draft.day = None
        for frame in frames:
            frame.started = None


def _days(study: Study, last: Frame) -> DateRange | None:
    if study.start is None:
        return DateRange(study.day, min(study.day, date.max - _DAY) + _DAY) if study.day else None
    if study.end:
        return DateRange(study.start.date(), study.end.date())
    # With no stated end, the night lasts at least to its last mark, and at least as long as its sleep.
    recording = study.recordings[-1]
    marked_ms = last.marks.end_ms.max(initial=last.origin_ms) - last.origin_ms
    lasted_ms = max(float(marked_ms), recording.clock_ms(recording.scorings[0]))
    return DateRange(study.start.date(), (study.start + timedelta(milliseconds=lasted_ms)).date())


def _recording(frame: Frame, draft: Draft) -> Recording:
    stated = frame.stated
    work = split_by_scorer(frame, draft)
    pap_start_ms = None if stated.pap_start_s is None else round(stated.pap_start_s * 1000) - frame.origin_ms
    recording = Recording(
        start=frame.started,
        duration_ms=frame.duration_ms,
        study_type=stated.study_type or StudyType.PSG,
        hypopnea_rule=stated.hypopnea_rule,
        pap_start_ms=pap_start_ms,
        scorings=(),
        artifacts=_artifacts(frame, draft),
    )
    recording = replace(recording, scorings=tuple(_scoring(part, recording, frame, draft) for part in work))
    recording = with_hypnodensity(recording, frame, draft)
    for part, scoring in zip(work, recording.scorings, strict=True):
        check_events_outside(recording, scoring, part.marks, frame.origin_ms, draft)
    place = draft.locate(stated.place)
    check_recording(recording, place)
    for scoring in recording.scorings:
        check_repeats(scoring.events, draft, place)
        doubt_clocks(recording, scoring, draft)
        doubt_units(scoring, draft)
    return recording


def _scoring(work: ScorerWork, recording: Recording, frame: Frame, draft: Draft) -> Scoring:
    marks = work.marks
    events, duplicates = distinct_events(marks.take(marks.among(_EVENTS)), frame.origin_ms)
    figures = figures_of(work.summaries, marks, draft.day_of(frame.started), draft)
    counts = {kind: int(figures[kind]) for kind in _EVENTS if kind in figures}
    timed = [kind for kind, n in zip(_EVENTS, np.bincount(events.mark).tolist(), strict=False) if n]
    sleep_s = figures.get(Term.TOTAL_SLEEP_TIME)
    scoring = Scoring(
        scorer=work.scorer,
        stages=_stages(marks.take(marks.among(_STAGES)), frame, draft),
        positions=_positions(marks.take(marks.among(_POSITIONS)), frame, draft),
        events=events,
        scored=frozenset(FAMILY_OF[kind] for kind in (*work.declared, *timed, *counts)),
        counts=counts,
        reported={index: figures[index] for index in _INDICES if index in figures},
        total_sleep_ms=None if sleep_s is None else round(sleep_s * 1000),
        duplicates=duplicates,
        declared=work.declared,
    )
    return _with_total(figures[ALL_BREATHING], scoring, recording) if ALL_BREATHING in figures else scoring


def _with_total(count: float, scoring: Scoring, recording: Recording) -> Scoring:
    """A count of apneas and hypopneas together names no kind, so it stands as the index that it makes."""
    clock_ms = recording.clock_ms(scoring)
    if not clock_ms or not scoring.reported.keys().isdisjoint(TOTAL_INDICES):
        return scoring
    index = recording.study_type.main_index
    return replace(scoring, reported={index: count * 3_600_000 / clock_ms, **scoring.reported})


def _stages(marks: MarkTable, frame: Frame, draft: Draft) -> Timeline:
    try:
        stages = to_timeline(marks, frame.origin_ms, frame.duration_ms)
    except Contradiction as clash:
        cause = f"stages contradict each other: {clash.second} here covers time that is also {clash.first}"
        raise UnsoundError(cause, draft.locate(draft.marks.place[clash.row])) from None
    if len(marks.row) and frame.duration_ms is not None:
        end_ms = frame.origin_ms + frame.duration_ms
        if marks.start_ms[0] < frame.origin_ms or marks.end_ms.max() > end_ms:
            draft.skip("stretch of the hypnogram", "outside the recording")
    return stages


def _positions(marks: MarkTable, frame: Frame, draft: Draft) -> Timeline:
    try:
        return to_timeline(marks, frame.origin_ms, frame.duration_ms)
    except Contradiction:
        # Only the indices by position need them, so the study is analysed without positions.
        draft.skip("body positions", "they contradict each other")
        return Timeline(marks.mark[:0], marks.start_ms[:0], marks.end_ms[:0])


def _artifacts(frame: Frame, draft: Draft) -> tuple[tuple[int, int], ...]:
    """The stretches of bad signal, merged and cut to the recording. Only a home test leaves them out."""
    if frame.stated.study_type is not StudyType.HOME_TEST or frame.duration_ms is None:
        return ()
    merged: list[tuple[int, int]] = []
    for span_s in sorted(draft.artifacts):
        start_ms, end_ms = (round(min(max(s * 1000 - frame.origin_ms, 0), frame.duration_ms)) for s in span_s)
        if merged and start_ms <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(merged[-1][1], end_ms))
        elif start_ms < end_ms:
            merged.append((start_ms, end_ms))
    return tuple(merged)
