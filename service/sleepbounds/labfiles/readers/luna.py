"""Luna's `.annot` table: class, instance, channel, start, stop and meta, with or without a header."""

import re
from datetime import datetime, time
from functools import partial

from sleepbounds.labfiles.details import Details
from sleepbounds.labfiles.export import USUAL_EPOCH_S, Export, Span, When, fall_between
from sleepbounds.labfiles.readers.delimited import elapsed_s, when_in
from sleepbounds.tabular.row import Row
from sleepbounds.tabular.spelling import DateOrder, parse_moment, parse_number
from sleepbounds.tabular.table import Table
from sleepbounds.tabular.text import decode_lines, fold

_COLUMNS = ("class", "instance", "channel", "start", "stop", "meta")
_COLUMNS_BY_WIDTH = {3: ("class", "start", "stop"), 4: ("class", "instance", "start", "stop")}
_COMMENT = re.compile(r"^#[^\r\n]*", re.MULTILINE)
_HEADER = re.compile(r"\bclass\b.*\bstart\b|\bstart\b.*\bclass\b", re.IGNORECASE)
_EPOCH = re.compile(r"e:(\d{1,6})(?::(\d{1,3}))?", re.ASCII)
_EMPTY, _UNTIL_NEXT = ("", "."), "..."
# Luna may move the second half of `apnea:obstructive` into the instance.
_SUBCLASSES = {"obstructive", "central", "mixed", "supine", "left", "right", "prone", "upright"}
_ABOUT_THE_RECORDING = {"start_hms", "duration_hms", "duration_sec", "epoch_sec"}


def read_luna(content: bytes, stem: str, details: Details) -> Export:
    text = decode_lines(content)
    variables = dict(map(_declaration, _COMMENT.findall(text)))
    export = Export(study_id=stem, used_by_nsrr=True)
    for row in _table(_COMMENT.sub("", text)):
        name, instance = row.text("class"), row.text("instance")
        if name in _ABOUT_THE_RECORDING:
            if name == "start_hms":
                export.started = export.optional("start of the recording", partial(_start, instance))
            continue
        label = f"{name}:{instance}" if instance.lower() in _SUBCLASSES else name
        onset, duration_s, end = _times(row, details)
        fall, lowest = _fall(row.text("meta"), variables.get(name, []), export)
        export.add(Span(label, onset, duration_s, row.line, end=end, desaturation=fall, lowest_spo2=lowest))
    return export


def _table(text: str) -> Table:
    first = text.lstrip().partition("\n")[0]
    if not re.search("[\t,;]", text):
        text, first = re.sub(" +", "\t", text), "\t".join(first.split())
    has_header = _HEADER.search(text[:10_000])
    headings = None if has_header else _COLUMNS_BY_WIDTH.get(first.strip().count("\t") + 1, _COLUMNS)
    return Table(text, dict.fromkeys(_COLUMNS, ()), ["class", "start", "stop"], headings=headings)


def _declaration(comment: str) -> tuple[str, list[str]]:
    """`# desat | description | SpO2Baseline[num] SpO2Nadir[num]` names the values of a class's meta."""
    name, _, variables, *_ = [*comment[1:].split("|"), "", ""]
    return name.strip(), [each.partition("[")[0] for each in variables.split()]


def _start(text: str) -> datetime | time | None:
    start = parse_moment(text if ":" in text else text.replace(".", ":", 2))
    return start if isinstance(start, datetime | time) else None


def _times(row: Row, details: Details) -> tuple[When, float | None, When | None]:
    """The onset, and the duration or the end."""
    stop = row.text("stop")
    if first := _EPOCH.fullmatch(row.text("start")):
        last = first if stop in _EMPTY else _EPOCH.fullmatch(stop)
        if not last:
            raise row.fault("stop", "is no epoch, and the start is one")
        epoch_s = float(first[2] or details.epoch_s or USUAL_EPOCH_S)
        return (int(first[1]) - 1) * epoch_s, None, int(last[1]) * epoch_s
    onset = _when(row, "start", details)
    if stop in (*_EMPTY, _UNTIL_NEXT):
        return onset, None, None
    if stop.startswith("+"):
        return onset, row.number("stop"), None
    return onset, None, _when(row, "stop", details)


def _when(row: Row, column: str, details: Details) -> When:
    """`0+01:00:00` is an hour after the start. Luna's dates are day first."""
    text = row.text(column)
    if text.startswith("0+") and (seconds := elapsed_s(text[2:])) is not None:
        return seconds
    return when_in(row, column, 1, details.date_order or DateOrder.DAY_FIRST)


def _fall(meta: str, variables: list[str], export: Export) -> tuple[float | None, float | None]:
    """A desaturation's depth, and the lowest SpO2."""
    cells = re.split("[|;]", meta)
    pairs = (
        [cell.partition("=")[::2] for cell in cells] if "=" in meta else zip(variables, cells, strict=False)
    )
    values = {fold(key): value.strip() for key, value in pairs if value.strip() not in _EMPTY}

    def number(*keys: str) -> float | None:
        return next((parse_number(values[key], ".") for key in keys if key in values), None)

    try:
        fall = number("desaturation", "desat", "spo2drop", "drop")
        lowest = number("spo2nadir")
        return fall if fall is not None else fall_between(number("spo2baseline"), lowest), lowest
    except ValueError:
        export.unreadable("desaturation")
        return None, None
