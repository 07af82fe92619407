"""Observations with codes that are not known: skipped and listed, unless they might be events or stages."""

import math
import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate

from sleepbounds.errors import ForOperator, UnsoundError, quoted
from sleepbounds.fhir import times
from sleepbounds.fhir.decoding import entry_path
from sleepbounds.fhir.structs import Concept, Observation
from sleepbounds.fhir.submission.code_map import HOW_TO_MAP, describe, words_of
from sleepbounds.fhir.submission.marks import Entries, is_duration
from sleepbounds.study import Draft, Stage, names_breathing_or_stage
from sleepbounds.study.units import Dimension, is_unit_of
from sleepbounds.study.vocabulary import APNEAS, HYPOPNEAS, NUMBER_OF, TOTAL_INDICES

LONGEST_EVENT_S = 300
_HALF_DAY_S = 12 * 3600
_SHORTEST_NIGHT_S = 3 * 3600
_MOST_LISTED = 50
_NOTE = re.compile(r"\b(note|comment|remark)s?\b", re.IGNORECASE)


class UnknownCodes:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._brief: list[tuple[Concept, int, float, float]] = []
        self._named: list[tuple[Concept, int]] = []
        self._rates: list[tuple[Concept, int]] = []

    def skip(self, code: Concept, entries: Entries) -> None:
        words = words_of(code)
        self._draft.skip(describe(code), "unknown code", len(entries))
        if names_breathing_or_stage(words):
            if all(_is_in(Dimension.RATE, each) for each in entries.values()):
                self._rates.append((code, min(entries)))
            elif not all(map(_is_summary, entries, entries.values())):
                self._named.append((code, min(entries)))
        is_note = _NOTE.search(words)
        for at, observation in entries.items():
            if is_note and not names_breathing_or_stage(observation.value_string or ""):
                continue
            # One at a single instant is a measurement, not an event, unless its value is absent or a length.
            if observation.effective_period or is_duration(observation) or not _is_measured(observation):
                start_s, end_s = times.span(observation, entry_path(at))
                end_s = end_s if observation.effective_period else start_s
                if start_s is not None and end_s is not None and end_s - start_s < LONGEST_EVENT_S:
                    self._brief.append((code, at, start_s, end_s))

    def refuse_those_that_may_count(self, unknown_stages: dict[str, str]) -> None:
        """Call when all else is in the draft. All are named at once, so that a feed is mapped in one go."""
        named = self._named + ([] if self._rates and self._has_all_breathing() else self._rates)
        faults: dict[str, tuple[str, str]] = {}
        for why, found in (
            ("names a breathing event or a stage", named),
            ("is timed like an event", self._timed_like_events()),
        ):
            for code, at in found:
                faults.setdefault(describe(code), (why, f"{entry_path(at)}.code"))
        for name, place in unknown_stages.items():
            faults.setdefault(name, (f"is the value of a stage, and none of {', '.join(Stage)}", place))
        if faults:
            listed = [f"{quoted(name, 120)} {why}" for name, (why, _) in faults.items()]
            more = f"; and {len(listed) - _MOST_LISTED} more" if len(listed) > _MOST_LISTED else ""
            cause = (
                f"unknown codes: {'; '.join(listed[:_MOST_LISTED])}{more}. Skipping one could change the "
                "result: ",
                HOW_TO_MAP,
                ForOperator(", to `ignored` if it must not count"),
            )
            raise UnsoundError(cause, next(iter(faults.values()))[1])

    def _has_all_breathing(self) -> bool:
        """Whether the AHI is known, so that a further figure can only be a part of it or a restatement."""
        known = {each.of for each in self._draft.summaries}
        timed = not {NUMBER_OF[kind] for kind in HYPOPNEAS}.isdisjoint(self._draft.marks.number)
        counted = any(each.is_total for each in self._draft.summaries) and not known.isdisjoint(APNEAS)
        return timed or counted or not known.isdisjoint(TOTAL_INDICES)

    def _timed_like_events(self) -> Iterator[tuple[Concept, int]]:
        if not self._brief:
            return
        recordings, marks = self._draft.recordings, self._draft.marks
        periods = sorted(
            (r.start_s, r.end_s) for r in recordings if r.start_s is not None and r.end_s is not None
        )
        if not periods:
            # Nothing says where the recording ends, so all of the day around what is known may be in it.
            known_s = [*marks.start_s, *marks.end_s, *(s.at_s for s in self._draft.summaries if s.at_s)]
            periods = [
                (min(known_s, default=-math.inf) - _HALF_DAY_S, max(known_s, default=math.inf) + _HALF_DAY_S)
            ]
        starts_s = [start_s for start_s, _ in periods]
        reach_s = list(accumulate((end_s for _, end_s in periods), max))
        for code, at, start_s, end_s in self._brief:
            begun = bisect_right(starts_s, end_s)
            if begun and start_s < reach_s[begun - 1]:
                yield code, at


def _is_measured(observation: Observation) -> bool:
    values = (observation.value_quantity, observation.value_string, observation.value_codeable_concept)
    return any(values) or observation.value_integer is not None or bool(observation.component)


def _is_summary(entry: int, observation: Observation) -> bool:
    """A share or a time for the whole night, such as REM sleep in % or in minutes. No index needs one."""
    if _is_in(Dimension.PERCENT, observation) or _is_in(Dimension.TIME, observation):
        start_s, end_s = (
            times.span(observation, entry_path(entry)) if observation.effective_period else (None, None)
        )
        return start_s is None or end_s is None or end_s - start_s >= _SHORTEST_NIGHT_S
    return False


def _is_in(dimension: Dimension, observation: Observation) -> bool:
    """A plain number may be a count, so the unit must say what it is."""
    quantity = observation.value_quantity
    unit = (quantity.code or quantity.unit) if quantity else ""
    return is_unit_of(dimension, unit) and not is_unit_of(Dimension.COUNT, unit)
