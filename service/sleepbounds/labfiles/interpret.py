"""The step that all formats share: from labelled spans to a draft of a study."""

from bisect import bisect_left, bisect_right
from datetime import datetime
from functools import cache
from typing import NamedTuple

from msgspec.structs import replace

from sleepbounds.errors import IncompleteError, Option, Phrase, UnsoundError, quoted
from sleepbounds.indices.linking import LATEST_MS, LEAST_DESATURATION
from sleepbounds.labfiles.clock import HOUR_S, Timed, on_one_axis
from sleepbounds.labfiles.details import Details, StampedAt, apply_details
from sleepbounds.labfiles.export import USUAL_EPOCH_S, Export, Listed
from sleepbounds.labfiles.identity import Identity
from sleepbounds.labfiles.labels import Labels
from sleepbounds.labfiles.placeholders import drop_placeholder_dates
from sleepbounds.labfiles.runs import Marked, add_runs, add_stages
from sleepbounds.labfiles.unknown_labels import doubt_therapy, skip_unknown
from sleepbounds.study import (
    DateRange,
    Draft,
    EventKind,
    Identifier,
    LabFigure,
    LabValue,
    NeverCounted,
    Position,
    RecordingDraft,
    ReportedFigure,
    Stage,
    StudyType,
)
from sleepbounds.study.limits import MAX_RECORDING_HOURS
from sleepbounds.study.terms import Term
from sleepbounds.study.vocabulary import HYPOPNEAS
from sleepbounds.tabular.text import fold

_LONGEST_LEG_MOVEMENT_S = 10
_FEWEST_TO_DOUBT = 10
_HOURS = Option("recording-hours")


class _SpansByMeaning(NamedTuple):
    events: list[Marked]
    stages: list[Marked]
    positions: list[Marked]
    unknown: list[Timed]


def interpret(export: Export, details: Details, labels: Labels) -> Draft:
    drop_placeholder_dates(export)
    Identity(details.must_agree).check_name(export.name, details.patient_name)
    details = replace(
        details,
        study_type=details.study_type or export.study_type,
        hypopnea_rule=details.hypopnea_rule or export.hypopnea_rule,
        stamped_at=StampedAt.END if export.stamped_at_end else details.stamped_at,
    )
    spans, start = on_one_axis(export, details)
    started = start if isinstance(start, datetime) else None
    recording = RecordingDraft(place=-1, start_s=0, started=started, scored=set(export.scored))
    draft = Draft(
        export.locate, [recording], patient=export.patient, skipped=export.skipped, epoch_s=export.epoch_s
    )
    if export.study_id and not details.study_id:
        # This id comes from the file's name, which need not be valid UTF-8.
        draft.identifier = Identifier("", export.study_id.encode(errors="replace").decode())
    draft.birth = DateRange(export.birth_date, export.birth_date) if export.birth_date else None

    events, stages, positions, unknown = _by_meaning(spans, labels, draft)
    skip_unknown(unknown, stages, events, details.study_type is StudyType.HOME_TEST, draft)
    if details.study_type is not StudyType.ON_THERAPY:
        doubt_therapy(unknown, draft)
    if export.used_by_nsrr and not details.hypopnea_rule:
        _doubt_hypopneas(events, draft)
    staged = bool(stages or details.hypnodensity)
    if details.hypnodensity and not stages and start and not (details.start or export.started):
        raise UnsoundError(
            (
                "the events have clock times, so give ",
                Option("start"),
                " to line the hypnodensity up with them",
            )
        )
    recording.end_s = _stated_end_s(export, details, staged=staged)
    _require_time(recording, details, staged=staged)
    if details.study_type is StudyType.ON_THERAPY and recording.end_s and not staged:
        draft.summaries.append(ReportedFigure(Term.TOTAL_SLEEP_TIME, recording.end_s, -1))
        draft.notes.add("With no sleep stages, the hours of use stand for the hours of sleep.")
    add_stages(stages, details.epoch_s or export.epoch_s, recording.end_s, draft)
    if not (events or recording.scored or details.scored):
        raise UnsoundError(_no_events(unknown))
    if any(event.mark is EventKind.RERA for event in events):
        # A RERA is by definition no apnea or hypopnea, so whoever scored one was looking for those.
        recording.scored.add(EventKind.APNEA)
    _add_events(events, details.stamped_at, draft)
    # Positions are cut to the recording later.
    last_s = MAX_RECORDING_HOURS * HOUR_S if details.hypnodensity else max(draft.marks.end_s, default=0)
    add_runs(positions, recording.end_s or last_s, draft)
    apply_details(draft, replace(details, start=None if started else start))
    return draft


def _by_meaning(spans: list[Timed], labels: Labels, draft: Draft) -> _SpansByMeaning:
    found = _SpansByMeaning([], [], [], [])
    meaning_of = cache(labels.meaning)
    for timed in spans:
        label, listed = timed.span.label, timed.span.listed
        meaning = meaning_of(label)
        if isinstance(meaning, Stage):
            found.stages.append(Marked(meaning, timed))
        elif isinstance(meaning, Position):
            found.positions.append(Marked(meaning, timed))
        elif isinstance(meaning, EventKind) and not _is_series(meaning, timed):
            found.events.append(Marked(meaning, timed))
        else:
            if meaning is None:
                found.unknown.append(timed)
            elif isinstance(meaning, Term):
                draft.lights.append((meaning, timed.start_s))
            else:
                draft.skip(label, "never counted")
            if isinstance(meaning, LabFigure):
                draft.lab_values.append(LabValue(meaning, 1, timed.start_s))
            if meaning is NeverCounted.ARTIFACT and timed.duration_s:
                draft.artifacts.append((timed.start_s, timed.start_s + timed.duration_s))
            if listed is Listed.POSITIONS:
                found.positions.append(Marked(None, timed))
            elif listed is Listed.STAGES and isinstance(meaning, NeverCounted | Term | LabFigure):
                found.stages.append(Marked(Stage.UNSCORED, timed))
    return found


def _is_series(kind: EventKind, timed: Timed) -> bool:
    """`PLM` is one movement in some systems, and in others spans a series whose movements are listed too."""
    too_long = (timed.duration_s or 0) > _LONGEST_LEG_MOVEMENT_S
    is_long_movement = kind is EventKind.LEG_MOVEMENT and too_long
    return is_long_movement and fold(timed.span.label).startswith(("plm", "periodic"))


def _stated_end_s(export: Export, details: Details, staged: bool) -> float | None:
    """The recording's end. A staged PSG is rounded up, since its last partial epoch is scored whole."""
    if details.recording_hours is not None:
        return details.recording_hours * HOUR_S
    if export.length_s and staged and details.study_type is not StudyType.HOME_TEST:
        epoch_s = details.epoch_s or export.epoch_s or USUAL_EPOCH_S
        return export.length_s + -export.length_s % epoch_s
    return export.length_s or None


def _require_time(recording: RecordingDraft, details: Details, staged: bool) -> None:
    if details.study_type is StudyType.HOME_TEST:
        if recording.end_s is None:
            raise UnsoundError(("the file does not say how long the recording was; give ", _HOURS))
    elif details.study_type is StudyType.ON_THERAPY and not staged:
        if recording.end_s is None:
            raise UnsoundError(("the file does not say how long the machine was used; give ", _HOURS))
    elif not staged:
        cause = (
            "the file has no sleep stages by a scorer, so there is no sleep time to divide by. Export them "
            "with the events, give a hypnodensity, or for a home test give "
        )
        raise IncompleteError((cause, Option("study-type", "home-test")))


def _no_events(unknown: list[Timed]) -> Phrase:
    labels = ", ".join(map(quoted, sorted({timed.span.label for timed in unknown})[:10]))
    return (
        f"the file has no known event{f' (not known: {labels})' if labels else ''}. Silence is not an AHI "
        "of 0: if apneas and hypopneas were looked for and none was found, give ",
        Option("scored", "apnea"),
    )


def _add_events(events: list[Marked], stamped_at: StampedAt, draft: Draft) -> None:
    for kind, (span, at_s, duration_s) in events:
        length_s = duration_s or 0
        start_s = at_s - length_s if stamped_at is StampedAt.END and span.end is None else at_s
        if kind:
            end_s = start_s + length_s
            draft.mark(kind, start_s, end_s, span.place, desaturation=span.desaturation, arousal=span.arousal)
            if span.lowest_spo2 is not None:
                draft.nadirs.append((start_s, span.lowest_spo2))


def _doubt_hypopneas(events: list[Marked], draft: Draft) -> None:
    """Warn if many hypopneas lack a fall and an arousal. The file may be one of the NSRR's, renamed."""
    hypopneas = [timed for kind, timed in events if kind in HYPOPNEAS]
    if not hypopneas:
        return
    advice = (
        "if they were tagged on airflow alone, as in the NSRR's files, give the hypopnea rule airflow-only"
    )
    draft.notes.add(f"Every hypopnea counts as scored; {advice}.")
    has_falls = any(kind is EventKind.DESATURATION or t.span.desaturation is not None for kind, t in events)
    if not has_falls or len(hypopneas) < _FEWEST_TO_DOUBT:
        return
    onsets_s = {
        kind: sorted(timed.start_s for mark, timed in events if mark is kind and _may_confirm(timed))
        for kind in LATEST_MS
    }

    def is_confirmed(timed: Timed) -> bool:
        end_s = timed.start_s + (timed.duration_s or 0)
        return bool(timed.span.arousal or (timed.span.desaturation or 0) >= LEAST_DESATURATION) or any(
            bisect_left(each, timed.start_s) < bisect_right(each, end_s + LATEST_MS[kind] / 1000)
            for kind, each in onsets_s.items()
        )

    bare = sum(not is_confirmed(timed) for timed in hypopneas)
    if 4 * bare > len(hypopneas):
        found = f"{bare} of the {len(hypopneas)} hypopneas have no desaturation or arousal"
        draft.cautions.add(f"{found}, so the AHI may be far too high")


def _may_confirm(timed: Timed) -> bool:
    return timed.span.desaturation is None or timed.span.desaturation >= LEAST_DESATURATION
