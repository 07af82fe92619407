"""A hypnodensity in a file of its own: a table as YASA writes it, or JSON."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime, time
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta, Struct

from sleepbounds.errors import MalformedError, UnsoundError, cause_and_path, quoted
from sleepbounds.study import Draft, Stage
from sleepbounds.study.assembly.draft import HypnodensityDraft
from sleepbounds.study.assembly.hypnodensity import probabilities
from sleepbounds.study.expansion import check_json
from sleepbounds.study.limits import LONGEST_EPOCH_S, MAX_RECORDING_HOURS
from sleepbounds.study.vocabulary import MARKS
from sleepbounds.tabular.row import Row
from sleepbounds.tabular.table import Table
from sleepbounds.tabular.text import BEFORE_TEXT, decode, fold

# YASA up to 0.6 writes N1, N2, N3, R, W, and later WAKE, N1, N2, N3, REM.
_NAMES = {"W": ["wake"], "N1": [], "N2": [], "N3": [], "R": ["rem"]}
_STAGE_NAMED = {fold(name): stage for stage, names in _NAMES.items() for name in (stage, *names)}
# The first of these that a table has places its rows. pandas gives its index no heading.
_TIMING = {"onset_s": ["onset", "start_s"], "time": ["timestamp", "datetime"], "epoch": [], "": []}
_DAY_S = 86_400
_ELAPSED = "0 days "  # how pandas begins a time since the start
_FILE_NAME = re.compile(r"(.+)\.hypnodensity\.(?:csv|tsv|json|xlsx)", re.IGNORECASE)

Rows = list[list[float | None] | dict[str, float | None] | None]


class _File(Struct):
    hypnodensity: Rows
    columns: list[str] | None = None
    stages: list[str] = []
    """Five are taken for the names of the columns, and any other number for a hypnogram."""
    start_s: Annotated[float, Meta(ge=0, le=MAX_RECORDING_HOURS * 3600)] = 0
    epoch_s: Annotated[float, Meta(ge=1, le=LONGEST_EPOCH_S)] | None = None


def belongs_to(name: str) -> str | None:
    """The name or stem of the export that this file goes with. None if it is not named as a hypnodensity."""
    found = _FILE_NAME.fullmatch(name)
    return found[1] if found else None


def parse_hypnodensity(data: bytes, name: str) -> HypnodensityDraft:
    """Its start counts from the recording's. The caller puts `name` before the place in an error."""
    if not data.lstrip(BEFORE_TEXT).startswith((b"{", b"[")):
        return _of_table(Table(data, _NAMES | _TIMING, required=_NAMES), name)
    check_json(text := decode(data))
    try:
        # Python writes NaN, which is no JSON.
        file = msgspec.json.decode(re.sub(r"\bNaN\b", "null", text), type=_File, strict=False)
    except (msgspec.DecodeError, RecursionError) as error:
        cause, path = cause_and_path(error)
        cause = f'not of the form {{"hypnodensity": [[W, N1, N2, N3, R], ...]}}: {cause[:200]}'
        raise MalformedError(cause, path.lstrip(".") or None) from None
    names = file.columns or (file.stages if len(file.stages) == len(_NAMES) != len(file.hypnodensity) else ())
    return of_rows(file.hypnodensity, name, file.start_s, file.epoch_s, names)


def add_hypnodensity(draft: Draft, given: HypnodensityDraft, epoch_s: float | None) -> None:
    """In place of any that the study has. Epochs of no stated length are as long as the night's own."""
    marks = draft.marks
    starts = {each.start_s: each.place for each in draft.recordings if each.start_s is not None}
    rows = zip(marks.number, marks.start_s, marks.place, strict=True)
    if not starts and (staged := [(at_s, place) for n, at_s, place in rows if isinstance(MARKS[n], Stage)]):
        starts = dict([min(staged)])
    if len(starts) != 1:
        cause = "it needs a study of one recording with a known start; send it within the Bundle instead"
        raise UnsoundError(cause, given.source)
    [(start_s, place)] = starts.items()
    # By the time of day, since a stager takes its date and zone from a header that is often blanked.
    started = next((each.started for each in draft.recordings if each.started), None)
    if started and given.clock and 30 < (given.clock - started.replace(tzinfo=None)).seconds < _DAY_S - 30:
        cause = f"it begins at {given.clock:%X}, but the recording at {started:%X}"
        raise UnsoundError(f"{cause}; if that is right, give the column onset_s instead", given.source)
    epoch_s = given.epoch_s or epoch_s or draft.epoch_s
    draft.hypnodensities = [replace(given, start_s=start_s + given.start_s, epoch_s=epoch_s, place=place)]


def of_rows(
    rows: Rows, source: str, start_s: float, epoch_s: float | None, names: Sequence[str] = ()
) -> HypnodensityDraft:
    def locate(row: int) -> str:
        return f"hypnodensity[{row}]" if row >= 0 else "hypnodensity"

    order, shares = _order(names or tuple(_NAMES), "columns"), np.full((len(rows), len(_NAMES)), np.nan)
    for at, row in enumerate(rows):
        if isinstance(row, dict):
            shares[at, _order(tuple(row), locate(at))] = np.array(list(row.values()), float)
        elif row is not None:
            if len(row) != len(_NAMES):
                cause = f"there are {len(row)} probabilities, and one is needed for each of W, N1, N2, N3, R"
                raise MalformedError(cause, locate(at))
            shares[at, order] = np.array(row, float)
    return HypnodensityDraft(probabilities(shares, locate), source, start_s, epoch_s)


def _order(names: Sequence[str], place: str) -> list[int]:
    stages = [_STAGE_NAMED.get(fold(name), "") for name in names]
    if sorted(stages) != sorted(_NAMES):
        raise MalformedError(f"{quoted(', '.join(names))} are not the stages W, N1, N2, N3 and R", place)
    return [list(_NAMES).index(stage) for stage in stages]


def _of_table(table: Table, source: str) -> HypnodensityDraft:
    rows = list(table)
    cells = np.array([[row.optional_number(stage, "%") for stage in _NAMES] for row in rows], float)
    shares = probabilities(cells.reshape(-1, 5), lambda at: f"line {rows[at].line}" if at >= 0 else "")
    column = next((each for each in _TIMING if each in table), None)
    if column is None:
        _even_step([row.line for row in rows], rows)  # pandas writes an epoch of NaN as an empty row
        return HypnodensityDraft(shares, source)
    if ":" in (cell := rows[0].text(column)):
        clocks = [_clock(row, column) for row in rows]
        step_s = _even_step([(clock - clocks[0]).total_seconds() % _DAY_S for clock in clocks], rows)
        if cell.startswith(_ELAPSED) or not cell.strip("0:."):
            return HypnodensityDraft(shares, source, (clocks[0] - datetime.min).seconds, step_s)
        return HypnodensityDraft(shares, source, epoch_s=step_s, clock=clocks[0].replace(tzinfo=None))
    first, *_ = numbers = [row.number(column) for row in rows]
    step = _even_step(numbers, rows)
    if column in ("onset_s", "time"):
        return HypnodensityDraft(shares, source, first, step)
    if step not in (1, None):
        raise rows[1].fault(column, "is not the next number; for seconds, name the column onset_s")
    if first not in (0, 1):
        raise rows[0].fault(column, "is not the recording's first epoch; give the column onset_s instead")
    return HypnodensityDraft(shares, source)


def _clock(row: Row, column: str) -> datetime:
    moment = row.moment(column, respelled=row.text(column).removeprefix(_ELAPSED))
    if isinstance(moment, time):
        return datetime.combine(date.min, moment)
    if not isinstance(moment, datetime):
        raise row.fault(column, "has no time of day")
    return moment


def _even_step(positions: Sequence[float], rows: Sequence[Row]) -> float | None:
    """A missing row would move every later epoch."""
    if not len(steps := np.diff(positions).round(3)):
        return None
    usual = float(np.sort(steps)[(len(steps) - 1) // 2])
    if (is_odd := (steps != usual) | (steps <= 0)).any():
        cause = "this row does not follow the one before; an epoch is missing, repeated or out of order"
        raise MalformedError(cause, f"line {rows[is_odd.argmax() + 1].line}")
    return usual
