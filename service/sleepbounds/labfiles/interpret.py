"""The step that all formats share: from labelled spans to a draft of a study."""

import re
from collections import Counter
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from msgspec.structs import replace

from sleepbounds.errors import UnsoundError, quoted
from sleepbounds.labfiles.clock import CLOCK_CHANGE, HOUR_S, ROUNDING_S, Timed, on_one_axis
from sleepbounds.labfiles.details import Details, Stamp, apply_details
from sleepbounds.labfiles.export import USUAL_EPOCH_S, Export, Listed
from sleepbounds.labfiles.labels import UNKNOWN_LABEL, Labels
from sleepbounds.labfiles.text import fold
from sleepbounds.study import (
    DateRange,
    Draft,
    EventKind,
    Identifier,
    Mark,
    NeverCounted,
    Position,
    RecordingDraft,
    Stage,
    StudyType,
    names_breathing_or_stage,
)

# In a scorer's list these stand for breathing events and stages, though in a patient's chart they need not.
_SHORTHAND = re.compile(
    r"[ocmu]?[ah]|[ocm]sa|[ocm]hy?|s?-?\d{1,2}|(sleep|stage|stade|stadium)[a-z]?\d?|wach|eveil"
    r"|.*(obstr|central|zentral|mixed|mixte|clearairway|sommeil|schlaf|(quiet|active)sleep).*|resp.*"
)
_LONGEST_LABEL = 200
_LONGEST_LEG_MOVEMENT_S = 10
_MOST_LABELS_LISTED = 50


class _Marked(NamedTuple):
    mark: Mark | None
    """None for a position that is not known, which still ends the one before it."""
    timed: Timed


class _Sorted(NamedTuple):
    events: list[_Marked]
    stages: list[_Marked]
    positions: list[_Marked]
    unknown: list[Timed]


def interpret(export: Export, details: Details, labels: Labels) -> Draft:
    spans, started = on_one_axis(export, details)
    recording = RecordingDraft(place=-1, start_s=0, started=started, scored=set(export.scored))
    draft = Draft(export.locate, [recording], patient=export.patient, skipped=export.skipped)
    draft.identifier = Identifier("", export.study_id) if export.study_id else None
    draft.birth = DateRange(export.birth_date, export.birth_date) if export.birth_date else None

    events, stages, positions, unknown = _by_meaning(spans, labels, draft)
    _list_unknown(unknown, stages, draft)
    recording.end_s = _stated_end_s(export, details, staged=bool(stages))
    _require_time(recording, details, staged=bool(stages))
    _refuse_repeated_hour(stages, draft)
    _add_stages(stages, details.epoch_s or export.epoch_s, recording.end_s, draft)
    if any(event.mark is EventKind.RERA for event in events):
        # A RERA is by definition no apnea or hypopnea, so whoever scored one was looking for those.
        recording.scored.add(EventKind.APNEA)
    _add_events(events, details.stamped_at, draft)
    _add_runs(positions, recording.end_s or max(draft.marks.end_s, default=0), draft)
    apply_details(draft, replace(details, start=None))
    return draft


def _by_meaning(spans: list[Timed], labels: Labels, draft: Draft) -> _Sorted:
    found = _Sorted([], [], [], [])
    meaning_of = cache(labels.meaning)
    for timed in spans:
        label, listed = timed.span.label[:_LONGEST_LABEL], timed.span.listed
        meaning = meaning_of(label)
        if isinstance(meaning, Stage):
            found.stages.append(_Marked(meaning, timed))
        elif isinstance(meaning, Position):
            found.positions.append(_Marked(meaning, timed))
        elif isinstance(meaning, EventKind) and not _is_series(meaning, timed):
            found.events.append(_Marked(meaning, timed))
        else:
            if meaning is None:
                found.unknown.append(timed)
            else:
                draft.skip(label, "never counted")
            if listed is Listed.POSITIONS:
                found.positions.append(_Marked(None, timed))
            elif listed is Listed.STAGES and isinstance(meaning, NeverCounted):
                found.stages.append(_Marked(Stage.UNSCORED, timed))
    return found


def _is_series(kind: EventKind, timed: Timed) -> bool:
    """`PLM` is one movement in some systems, and in others spans a series whose movements are listed too."""
    too_long = (timed.duration_s or 0) > _LONGEST_LEG_MOVEMENT_S
    return (
        kind is EventKind.LEG_MOVEMENT and too_long and fold(timed.span.label).startswith(("plm", "periodic"))
    )


def _list_unknown(unknown: list[Timed], stages: list[_Marked], draft: Draft) -> None:
    """Skipping a breathing event or a stage would change the index, so those stop the run."""
    starts = {round(stage.timed.start_s) for stage in stages}
    ends = {round(stage.timed.start_s + stage.timed.duration_s) for stage in stages if stage.timed.duration_s}
    hole_starts, hole_ends = ends - starts, starts - ends
    looks_counted = cache(lambda label: names_breathing_or_stage(label) or _SHORTHAND.fullmatch(fold(label)))
    counts: Counter[str] = Counter()
    suspects: dict[str, int] = {}
    for span, start_s, duration_s in unknown:
        label = span.label[:_LONGEST_LABEL]
        counts[label] += 1
        whole_epochs = duration_s is not None and duration_s > 0 and duration_s % USUAL_EPOCH_S == 0
        fills_hole = whole_epochs and (
            round(start_s) in hole_starts or round(start_s + (duration_s or 0)) in hole_ends
        )
        if span.listed in (Listed.STAGES, Listed.BREATHING) or fills_hole or looks_counted(label):
            suspects.setdefault(label, span.place)
    if suspects:
        named = ", ".join(f"{quoted(label)} ({counts[label]})" for label in list(suspects)[:10])
        cause = (
            f"unknown labels that look like breathing events or stages: {named}. Skipping them could change "
            "the index, so map each in a CSV file with the columns `label,code` (to `ignored` if it is "
            "neither), and name that file in SLEEPBOUNDS_LABELS"
        )
        raise UnsoundError(cause, draft.locate(next(iter(suspects.values()))))
    for number, (label, count) in enumerate(sorted(counts.items(), key=lambda item: (-item[1], item[0]))):
        draft.skip(label if number < _MOST_LABELS_LISTED else "other labels", UNKNOWN_LABEL, count)


def _stated_end_s(export: Export, details: Details, staged: bool) -> float | None:
    """A last epoch that was begun is scored as a whole one."""
    if details.recording_hours is not None:
        return details.recording_hours * HOUR_S
    if export.length_s and staged and details.study_type is not StudyType.HOME_TEST:
        epoch_s = details.epoch_s or export.epoch_s or USUAL_EPOCH_S
        return export.length_s + -export.length_s % epoch_s
    return export.length_s or None


def _require_time(recording: RecordingDraft, details: Details, staged: bool) -> None:
    if details.study_type is StudyType.HOME_TEST:
        if recording.end_s is None:
            raise UnsoundError("the file does not say how long the recording was; give --recording-hours")
    elif not staged:
        raise UnsoundError(
            "the file has no sleep stages by a scorer, so there is no sleep time to divide by. Export them "
            "with the events, or for a home test give --study-type home-test"
        )


def _refuse_repeated_hour(stages: list[_Marked], draft: Draft) -> None:
    """Local times that run on in order but for one step back of an hour would lose that hour's sleep."""
    clocked = [stage.timed for stage in stages if not isinstance(stage.timed.span.onset, int | float)]
    steps = [(b.start_s - a.start_s - (a.duration_s or 0), b) for a, b in pairwise(clocked)]
    back = [(step_s, timed) for step_s, timed in steps if step_s < -ROUNDING_S]
    if len(back) == 1 and abs(back[0][0] + HOUR_S) <= USUAL_EPOCH_S:
        raise UnsoundError(
            f"the stages go back an hour here; {CLOCK_CHANGE}", draft.locate(back[0][1].span.place)
        )


def _add_events(events: list[_Marked], stamped_at: Stamp, draft: Draft) -> None:
    for kind, (span, at_s, duration_s) in events:
        length_s = duration_s or 0
        start_s = at_s - length_s if stamped_at is Stamp.END and span.end is None else at_s
        if kind:
            end_s = start_s + length_s
            draft.mark(kind, start_s, end_s, span.place, desaturation=span.desaturation, arousal=span.arousal)


def _add_stages(stages: list[_Marked], epoch_s: float | None, end_s: float | None, draft: Draft) -> None:
    """Stages with no length are epochs where most repeat the one before, and otherwise mark changes."""
    bare = sorted((stage for stage in stages if not stage.timed.duration_s), key=lambda s: s.timed.start_s)
    pairs = [(a, b) for a, b in pairwise(bare) if b.timed.start_s > a.timed.start_s]
    if 2 * sum(a.mark is b.mark for a, b in pairs) > len(pairs):
        steps = Counter(round(b.timed.start_s - a.timed.start_s, 3) for a, b in pairs)
        length_s = epoch_s or steps.most_common(1)[0][0]
        stages = [
            s._replace(timed=s.timed._replace(duration_s=s.timed.duration_s or length_s)) for s in stages
        ]
    elif bare and end_s is None:
        last = max(stages, key=lambda stage: stage.timed.start_s)
        if not last.timed.duration_s and last.mark not in (Stage.WAKE, Stage.UNSCORED):
            cause = "the last stage is sleep, and nothing says when it ends; give --recording-hours"
            raise UnsoundError(cause, draft.locate(last.timed.span.place))
        end_s = last.timed.start_s + (epoch_s or USUAL_EPOCH_S)
    _add_runs(stages, end_s or 0, draft)


def _add_runs(runs: list[_Marked], last_end_s: float, draft: Draft) -> None:
    """A stage or a position with no length lasts until the next."""
    starts = sorted({run.timed.start_s for run in runs})
    next_start = dict(pairwise([*starts, max([last_end_s, *starts[-1:]])]))
    for mark, (span, start_s, duration_s) in runs:
        if mark:
            draft.mark(mark, start_s, start_s + duration_s if duration_s else next_start[start_s], span.place)
