"""Spans whose label is unknown: refused if they could change an index, and otherwise listed in the ledger."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from functools import cache
from itertools import accumulate

from sleepbounds.errors import ForOperator, Phrase, UnsoundError, quoted
from sleepbounds.labfiles.clock import Timed
from sleepbounds.labfiles.export import USUAL_EPOCH_S, Listed
from sleepbounds.labfiles.labels import UNKNOWN_LABEL
from sleepbounds.labfiles.nsrr_cohorts import UNSURE_HINT, is_unsure
from sleepbounds.labfiles.runs import Marked
from sleepbounds.study import Draft, EventKind, Stage, names_breathing_or_stage
from sleepbounds.study.vocabulary import LEG_MOVEMENTS, RESPIRATORY
from sleepbounds.tabular.text import fold

# In a scorer's list these stand for breathing events and stages, though in a patient's chart they need not.
_SHORTHAND = re.compile(
    r"[ocmu]?[ah]|[ocm]sa|[ocm]hy?|s?-?\d{1,2}|(sleep|stage|stade|stadium)[a-z]?\d?|wach|eveil"
    r"|.*(obstr|central|zentral|mixed|mixte|clearairway|sommeil|schlaf|(quiet|active)sleep).*|resp.*"
)
_STAGE_WORD = re.compile(r"wake|sleep|stage|\b(n?rem|n[1-4])\b", re.IGNORECASE)
_THERAPY = re.compile(r"(?<![a-z])([cabie]|bi)?pap(?![a-z])|cm ?h2o|titrat", re.IGNORECASE)
_WORD = re.compile(r"[^\W\d_]{2,}")
_MOST_LABELS_LISTED = 50
# Scorers mark apneas that are somewhat under the rule's 10 s, and a child's need last only two breaths.
_SHORTEST_BREATHING_S, _LONGEST_BREATHING_S = 6, 180
_SHORTEST_MOVEMENT_S = 0.5
_FEWEST_IN_SERIES = 4
_FEWEST_WORDS_OF_NOTE, _MOST_REPEATS_OF_NOTE = 3, 2
_FEWEST_WORDS_OF_PROSE = 5
_WORDS_OF_NOTES = {"tech", "technician", "note", "comment", "patient", "pt", "sensor", "electrode", "cannula"}
_MOST_REPEATS_OF_MARKER = 9


def skip_unknown(
    unknown: list[Timed], stages: list[Marked], events: list[Marked], wake_counts: bool, draft: Draft
) -> None:
    """`wake_counts` is set for a home test, whose events count whatever the stage."""
    if not unknown:
        return
    night = _Night(unknown, stages, events, wake_counts)
    suspects: dict[str, int] = {}
    for timed in unknown:
        if timed.span.label not in suspects and night.could_count(timed):
            suspects[timed.span.label] = timed.span.place
    if suspects:
        raise UnsoundError(
            _refusal(list(suspects), night.counts), draft.locate(next(iter(suspects.values())))
        )
    by_count = sorted(night.counts.items(), key=lambda item: (-item[1], item[0]))
    for number, (label, count) in enumerate(by_count):
        draft.skip(label if number < _MOST_LABELS_LISTED else "other labels", UNKNOWN_LABEL, count)


def doubt_therapy(unknown: list[Timed], draft: Draft) -> None:
    """Pressure changes are logged as notes. Treated hours that pass for untreated ones lower the AHI."""
    if any(map(_THERAPY.search, {timed.span.label for timed in unknown})):
        draft.cautions.add("the file's notes mention PAP, so part of the night may have been on therapy")


def _refusal(labels: list[str], counts: Counter[str]) -> Phrase:
    named = ", ".join(f"{quoted(label)} ({counts[label]})" for label in labels[:_MOST_LABELS_LISTED])
    if len(labels) > _MOST_LABELS_LISTED:
        named += f" and {len(labels) - _MOST_LABELS_LISTED} more"
    return (
        f"unknown labels that by their name, length or place may be events or stages: {named}. "
        "Skipping them could change an index, so ",
        ForOperator(
            "map each in a CSV file with the columns `label,code` (to `ignored` if it is neither), and name "
            "that file in SLEEPBOUNDS_LABELS",
            "ask your administrator to add each to the lab's list of labels",
        ),
        "" if all(map(str.isascii, labels)) else ". If a label is garbled here, first save the file as UTF-8",
        f". {UNSURE_HINT}" if any(map(is_unsure, labels)) else "",
    )


class _Night:
    """What the known spans show of how this file writes its stages and events."""

    def __init__(
        self, unknown: list[Timed], stages: list[Marked], events: list[Marked], wake_counts: bool
    ) -> None:
        self.counts = Counter(timed.span.label for timed in unknown)
        self._words = cache(lambda label: tuple(_WORD.findall(" ".join(map(fold, label.split())))))
        self._repeats = Counter(self._words(timed.span.label) for timed in unknown)
        self._is_named = cache(
            lambda label: names_breathing_or_stage(label) or bool(_SHORTHAND.fullmatch(fold(label)))
        )
        self._wake_counts = wake_counts
        self._stages = sorted(stages, key=lambda stage: stage.timed.start_s)
        self._starts_s = [stage.timed.start_s for stage in self._stages]
        self._not_wake_before = [0, *accumulate(stage.mark is not Stage.WAKE for stage in self._stages)]
        self._bare_stages = any(not (timed.duration_s or timed.span.listed) for _, timed in stages)
        self._bare_events = any(kind in RESPIRATORY and not timed.duration_s for kind, timed in events)
        self._has_short_events = any(kind in (*LEG_MOVEMENTS, EventKind.AROUSAL) for kind, _ in events)

    def could_count(self, timed: Timed) -> bool:
        span, start_s, duration_s = timed
        if span.listed:
            return span.listed in (Listed.STAGES, Listed.BREATHING)
        words = self._words(span.label)
        is_rare = self._repeats[words] <= _MOST_REPEATS_OF_NOTE
        is_note = is_rare and len(words) >= _FEWEST_WORDS_OF_NOTE
        if not duration_s:
            return self._could_count_bare(span.label, start_s, is_note)
        if duration_s % USUAL_EPOCH_S == 0 and not self._is_staged(start_s + duration_s / 2):
            return True
        if self._is_named(span.label):
            if self._is_staged(start_s + duration_s / 2) and self._in_wake(start_s, duration_s):
                return False
            # A sentence that only mentions a stage, or that spans many minutes, is still a note.
            is_event = _SHORTEST_BREATHING_S <= duration_s <= _LONGEST_BREATHING_S
            return not is_note or is_event
        # With an event's length, three words may as well be an event's name in another language.
        is_prose = len(words) >= _FEWEST_WORDS_OF_PROSE or not _WORDS_OF_NOTES.isdisjoint(words)
        if (is_rare and is_prose) or not _SHORTEST_MOVEMENT_S <= duration_s <= _LONGEST_BREATHING_S:
            return False
        adds_to_short = self._has_short_events and self._repeats[words] >= _FEWEST_IN_SERIES
        is_long_enough = duration_s >= _SHORTEST_BREATHING_S or adds_to_short
        return is_long_enough and not self._in_wake(start_s, duration_s)

    def _could_count_bare(self, label: str, start_s: float, is_note: bool) -> bool:
        """A span with no length may count if the file's stages or events have none, or if it recurs."""
        on_epoch = self._bare_stages and round(start_s - self._starts_s[0]) % USUAL_EPOCH_S == 0
        if on_epoch or self._bare_events:
            return not is_note or (self._is_named(label) and len(self._words(label)) == _FEWEST_WORDS_OF_NOTE)
        # "Patient awake" is no stage where the stages have lengths.
        is_named = self._is_named(label) and not (self._stages and _STAGE_WORD.search(label))
        return not is_note and (is_named or self.counts[label] > _MOST_REPEATS_OF_MARKER)

    def _is_staged(self, at_s: float) -> bool:
        if not (before := bisect_right(self._starts_s, at_s)):
            return self._wake_counts and not self._stages
        _, start_s, duration_s = self._stages[before - 1].timed
        return not duration_s or at_s < start_s + duration_s

    def _in_wake(self, start_s: float, duration_s: float) -> bool:
        if self._wake_counts or not self._stages:
            return False
        first = max(bisect_right(self._starts_s, start_s) - 1, 0)
        end = bisect_left(self._starts_s, start_s + duration_s)
        return self._not_wake_before[end] <= self._not_wake_before[first]
