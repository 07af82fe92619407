"""Observations with codes that are not known: skipped and listed, unless they might be events or stages."""

from bisect import bisect_right
from itertools import accumulate

from sleepbounds.errors import UnsoundError, quoted
from sleepbounds.fhir import times
from sleepbounds.fhir.code_map import HOW_TO_MAP, describe, words_of
from sleepbounds.fhir.decoding import entry_path
from sleepbounds.fhir.marks import Entries
from sleepbounds.fhir.structs import Concept
from sleepbounds.study import Draft, names_breathing_or_stage

_LONGEST_EVENT_S = 300


class UnknownCodes:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._brief: list[tuple[Concept, int, float, float]] = []

    def skip(self, code: Concept, entries: Entries) -> None:
        if names_breathing_or_stage(words_of(code)):
            raise _refusal(code, "names a breathing event or a stage", entries[0][0])
        self._draft.skip(describe(code), "unknown code", len(entries))
        for at, observation in entries:
            period, place = observation.effective_period, f"{entry_path(at)}.effectivePeriod"
            if period and all(text and times.has_time_of_day(text) for text in (period.start, period.end)):
                start_s, end_s = (
                    times.instant(text, place).timestamp() for text in (period.start, period.end)
                )
                if end_s - start_s < _LONGEST_EVENT_S:
                    self._brief.append((code, at, start_s, end_s))

    def refuse_those_timed_like_events(self) -> None:
        """Call when the recordings and marks are in the draft."""
        if not self._brief:
            return
        recordings, marks = self._draft.recordings, self._draft.marks
        periods = sorted(
            (r.start_s, r.end_s) for r in recordings if r.start_s is not None and r.end_s is not None
        )
        if not periods and marks.start_s:
            periods = [(min(marks.start_s), max(marks.end_s))]
        starts_s = [start_s for start_s, _ in periods]
        reach_s = list(accumulate((end_s for _, end_s in periods), max))
        for code, at, start_s, end_s in self._brief:
            begun = bisect_right(starts_s, end_s)
            if begun and start_s < reach_s[begun - 1]:
                raise _refusal(code, "is timed like an event", at)


def _refusal(code: Concept, why: str, entry: int) -> UnsoundError:
    cause = (
        f"the code {quoted(describe(code), 120)} is unknown and {why}, so skipping it could change the "
        f"result: {HOW_TO_MAP}, to `ignored` if it must not count"
    )
    return UnsoundError(cause, f"{entry_path(entry)}.code")
