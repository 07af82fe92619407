"""Timed Observations: events, stages and positions. A night has thousands, so speed matters here."""

import math
from collections import defaultdict
from collections.abc import Sequence

from sleepbounds.errors import UnsoundError
from sleepbounds.fhir import times
from sleepbounds.fhir.decoding import entry_path
from sleepbounds.fhir.structs import Observation, Period
from sleepbounds.fhir.submission import values
from sleepbounds.fhir.submission.code_map import CodeMap, describe, remember
from sleepbounds.study import Draft, EventKind, LabFigure, Mark, NeverCounted, Position, Stage
from sleepbounds.study.terms import Term
from sleepbounds.study.units import Dimension
from sleepbounds.study.values import AROUSAL_NOT_STATED
from sleepbounds.study.vocabulary import NUMBER_OF

Entries = dict[int, Observation]
"""Observations, keyed by their position in the Bundle and in that order."""
_NO_DETAILS = (math.nan, AROUSAL_NOT_STATED, None)
_NO_PERIOD = Period()


def first_of(entries: Entries) -> tuple[int, Observation]:
    return next(iter(entries.items()))


class MarkReader:
    """Collects marks group by group; `finish` then reads all their times at once."""

    def __init__(self, draft: Draft, codes: CodeMap) -> None:
        self._draft, self._codes = draft, codes
        self._periods: list[Period] = []
        self._nadirs: list[tuple[int, float]] = []
        self._details = codes.event_details.copy()
        self.unknown_stages: dict[str, str] = {}
        """Each value that is no stage or position, with its first place."""

    def add_events(self, kind: EventKind, entries: Entries, scorer: str | None) -> None:
        known = self._details
        details = [
            (known.get(bytes(one.component)) or self._read_details(one, at)) if one.component else _NO_DETAILS
            for at, one in entries.items()
        ]
        if kind is EventKind.DESATURATION:
            for row, (at, event) in enumerate(entries.items()):
                if is_percentage(event) and not is_duration(event) and values.has_value(event):
                    depth = values.number(event, Dimension.PERCENT, entry_path(at))
                    details[row] = (depth, *details[row][1:])
        depths, arousals, nadirs = zip(*details, strict=True) if details else ((), (), ())
        if nadirs.count(None) < len(nadirs):
            self._nadirs += [each for each in enumerate(nadirs, len(self._periods)) if each[1] is not None]
        self._add(kind, entries, depths, arousals, scorer)

    def add_runs(
        self, vocabulary: type[Stage] | type[Position], entries: Entries, scorer: str | None
    ) -> None:
        by_value: defaultdict[object, Entries] = defaultdict(dict)
        for at, one in entries.items():
            by_value[bytes(one.value_codeable_concept) or one.value_string][at] = one
        for alike in by_value.values():
            at, first = first_of(alike)
            place = entry_path(at)
            value = values.concept(first, place)
            meaning = self._codes.meaning_of_value(value, place)
            if not values.has_value(first):
                name = Term.SLEEP_STAGE if vocabulary is Stage else Term.BODY_POSITION
                self._draft.skip(name, "it has no value", len(alike))
            elif isinstance(meaning, NeverCounted) or (vocabulary is Position and meaning is None):
                # An unknown position is safe to skip: its time is lost only to the indices by position.
                self._draft.skip(describe(value), f"not a known {vocabulary.__name__.lower()}", len(alike))
            elif isinstance(meaning, vocabulary):
                self._add(meaning, alike, [math.nan] * len(alike), [AROUSAL_NOT_STATED] * len(alike), scorer)
            else:
                self.unknown_stages.setdefault(describe(value), place)

    def finish(self) -> None:
        columns, periods = self._draft.marks, self._periods

        def place_of(row: int) -> str:
            return f"{entry_path(columns.place[row])}.effectivePeriod"

        columns.start_s = times.unix_times([period.start for period in periods], place_of)
        columns.end_s = times.unix_times([period.end for period in periods], place_of)
        self._draft.nadirs += [(columns.start_s[row], nadir) for row, nadir in self._nadirs]

    def _add(
        self,
        mark: Mark,
        entries: Entries,
        depths: Sequence[float],
        arousals: Sequence[int],
        scorer: str | None,
    ) -> None:
        columns = self._draft.marks
        columns.number += [NUMBER_OF[mark]] * len(entries)
        columns.place += entries
        columns.desaturation += depths
        columns.arousal += arousals
        columns.scorer += [scorer] * len(entries)
        self._periods += [observation.effective_period or _NO_PERIOD for observation in entries.values()]

    def _read_details(self, event: Observation, entry: int) -> tuple[float, int, float | None]:
        raw = bytes(event.component)
        depths, arousal, nadir = [], AROUSAL_NOT_STATED, None
        for meaning, component, place in values.components(raw, self._codes, entry_path(entry)):
            if meaning is EventKind.DESATURATION:
                depths.append(values.number(component, Dimension.PERCENT, place))
            elif meaning is EventKind.AROUSAL:
                arousal = max(arousal, values.flag(component, place))
            elif meaning is LabFigure.NADIR_SPO2:
                try:
                    nadir = values.number(component, Dimension.PERCENT, place)
                except UnsoundError:
                    nadir = math.nan  # the ledger then lists it as unknown
        if len(set(depths)) > 1:
            raise UnsoundError("the event has two desaturations that differ", entry_path(entry))
        self._details[raw] = (depths[0] if depths else math.nan, int(arousal), nadir)
        remember(self._codes.event_details, raw, self._details[raw])
        return self._details[raw]


def is_percentage(event: Observation) -> bool:
    """Whether the value is in %, or is a fraction, which no count can be."""
    quantity = event.value_quantity
    return quantity is not None and ("%" in quantity.code + quantity.unit or 0 < (quantity.value or 0) < 1)


def is_duration(event: Observation) -> bool:
    """Some senders give one event its length as a value. Any other number makes the Observation a count."""
    quantity = event.value_quantity
    return quantity is not None and (quantity.code or quantity.unit) in ("s", "ms", "sec", "seconds")
