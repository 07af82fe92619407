"""The text files of the St. Vincent's / University College Dublin database: one of stages, one of events."""

import re
from collections.abc import Callable
from datetime import time

from sleepbounds.errors import IncompleteError, MalformedError, Option, quoted
from sleepbounds.labfiles.details import Details
from sleepbounds.labfiles.export import USUAL_EPOCH_S, Export, Listed, Span
from sleepbounds.study import EventKind, Stage
from sleepbounds.tabular.spelling import parse_moment, parse_number
from sleepbounds.tabular.table import Table
from sleepbounds.tabular.text import decode_lines, fold

_STAGE_CODES = frozenset("012345")
# The columns of the event list.
_TIME = slice(8)
_TYPE = slice(10, 20)
_DURATION = slice(26, 34)
_LOWEST = slice(36, 42)
_FALL = slice(42, 50)
_AROUSAL = slice(59, 60)
_CODE = re.compile(r"\d{1,3}", re.ASCII)
_END_OF_FILE = "\x1a"
# A place is a line of the event file, or this number plus a line of the stage file.
_STAGE_FILE = 10**9


def read_ucd(
    stem: str, names: tuple[str, str, str], details: Details, fetch: Callable[[str], bytes | None]
) -> Export:
    """`names` are those of the stage file, the event file and the table of start times."""
    stages, events = (_lines(name, fetch) for name in names[:2])

    def locate(place: int) -> str:
        return f"{names[place < _STAGE_FILE]}, line {place % _STAGE_FILE}" if place >= 0 else ""

    # The list is the lab's statement of what it found, even when it is empty.
    export = Export(locate, study_id=stem, scored={EventKind.APNEA})
    export.started = details.start or _listed_start(stem, names[2], fetch(names[2]))
    _read_stages(stages, details.epoch_s or USUAL_EPOCH_S, export)
    header = next((n for n, text in enumerate(events) if fold(text[:20]).startswith("timetype")), None)
    if header is None:
        raise MalformedError(
            "this is not a respiratory event list: no line starts with Time and Type", names[1]
        )
    for line, text in enumerate(events[header + 1 :], header + 2):
        if text.strip():
            export.add(_event(text, line, export))
    return export


def _lines(name: str, fetch: Callable[[str], bytes | None]) -> list[str]:
    data = fetch(name)
    if data is None:
        raise IncompleteError(f"the other half of the pair, {quoted(name, 200)}, is not beside it")
    return decode_lines(data).replace(_END_OF_FILE, "").rstrip().splitlines()


def _read_stages(lines: list[str], epoch_s: float, export: Export) -> None:
    codes = [(line, code) for line, text in enumerate(lines, _STAGE_FILE + 1) if (code := text.strip())]
    for epoch, (place, code) in enumerate(codes):
        if not _CODE.fullmatch(code):
            raise MalformedError(f"{quoted(code)} is not a stage code", export.locate(place))
        if code not in _STAGE_CODES:
            export.skipped[f"stage code {code}", "not documented, so the epoch is unscored"] += 1
        label = f"UCD stage {code}" if code in _STAGE_CODES else Stage.UNSCORED
        export.add(Span(label, epoch * epoch_s, epoch_s, place, listed=Listed.STAGES))


def _event(text: str, line: int, export: Export) -> Span:
    """Cells can be blank, so they are found by position."""
    arousal = {"+": True, "-": False}.get(text[_AROUSAL])
    try:
        onset = parse_moment(text[_TIME])
        duration_s = parse_number(text[_DURATION].strip())
        fall = _number_in(text[_FALL])
    except ValueError:
        onset = None
    if not isinstance(onset, time) or len(text) < _AROUSAL.stop:
        cause = f"{quoted(text)} is cut short, or its time, duration and fall are not in their columns"
        raise MalformedError(cause, export.locate(line))
    label = text[_TYPE].strip() or text[_TYPE.stop : _DURATION.start].strip()
    return Span(
        label,
        onset,
        duration_s,
        line,
        desaturation=fall,
        arousal=arousal,
        listed=Listed.BREATHING,
        lowest_spo2=export.optional("lowest SpO2 of an event", lambda: _number_in(text[_LOWEST])),
    )


def _number_in(cell: str) -> float | None:
    return parse_number(cell.strip()) if cell.strip() else None


def _listed_start(stem: str, name: str, subjects: bytes | None) -> time:
    columns = {"id": ["study number"], "start_time": ["start", "PSG start time"]}
    try:
        for row in Table(subjects, columns, required=list(columns)) if subjects else ():
            if fold(row.text("id")) == fold(stem):
                if isinstance(start := row.moment("start_time"), time):
                    return start
                raise row.fault("start_time", "is not a clock time")
    except MalformedError as error:
        raise error.within(name) from None
    raise IncompleteError(
        (
            "the events have clock times, and neither file says when the stages begin; give ",
            Option("start", "HH:MM:SS"),
            f", or put a {name} with the columns id and start_time beside them",
        )
    )
