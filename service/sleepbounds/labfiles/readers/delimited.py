"""Tables of one event or stage a row: plain CSV and TSV, BIDS events and Noxturnal's export."""

import re
from contextlib import suppress
from datetime import date, datetime, time

from sleepbounds.errors import MalformedError, UnsoundError, quoted
from sleepbounds.labfiles.details import Details
from sleepbounds.labfiles.export import Export, Span, When, line
from sleepbounds.study import names_breathing_or_stage
from sleepbounds.tabular.header import MOST_ROWS_ABOVE_HEADER
from sleepbounds.tabular.row import Row
from sleepbounds.tabular.spelling import DateOrder, parse_moment
from sleepbounds.tabular.table import Table
from sleepbounds.tabular.text import fold

_SECONDS_IN = dict.fromkeys(["", "s", "sec", "secs", "seconds"], 1.0)
_SECONDS_IN |= dict.fromkeys(["hhmmss", "hmmss", "hhmmssxxx", "hhmmssms", "hhmmsssss"], 1.0)
_SECONDS_IN |= {"ms": 0.001, "msec": 0.001, "milliseconds": 0.001, "min": 60.0, "mins": 60.0, "minutes": 60.0}
_NOXTURNAL_FRENCH_START = "Heure de début"
# Where a table has several of these names, the first is taken.
_TIME_NAMES = {
    "onset": ["onset", "onset time", "start", "start time", _NOXTURNAL_FRENCH_START, "début", "begin", "time",
              "clock time", "timestamp", "heure"],
    "duration": ["duration", "durée", "dur", "length"],
    "end": ["end", "end time", "Heure de fin", "fin", "stop", "stop time"],
}  # fmt: skip
_SCALE_OF_HEADING = {
    fold(name + unit): seconds
    for names in _TIME_NAMES.values()
    for name in names
    for unit, seconds in _SECONDS_IN.items()
}
_COLUMNS = {
    column: [name + unit for name in names for unit in _SECONDS_IN] for column, names in _TIME_NAMES.items()
} | {
    "label": ["trial_type", "event", "événement", "event name", "annotation", "kind", "event type", "type",
              "description", "name"],
    "desaturation": ["desat", "desat_pct", "desaturation_pct", "SpO2 drop", "SpO2 fall"],
    "lowest_spo2": ["SpO2 nadir", "nadir", "min SpO2", "SpO2 min"],
    "arousal": [],
    "position": [],
    "patient": ["patient id", "subject", "subject id", "participant_id"],
    "study": ["study id", "night", "session"],
}  # fmt: skip
_DOTTED_CLOCK = re.compile(r"(^|.* )(\d\d?)\.(\d\d)\.(\d\d(?:[.,]\d+)?(?: ?[ap]m)?)", re.IGNORECASE)
_DATE_FORMAT = re.compile("[dmy]{6,8}(?=h)")
_SENTENCE = re.compile(r"[^\W\d]{2,}\W+[^\W\d]{2,}")
_FEWEST_WORDS_OF_REMARK = 3
_ELAPSED = re.compile(r"(\d{1,2}):([0-5]\d):([0-5]\d(?:[.,]\d+)?)", re.ASCII)
_NOT_A_NUMBER = re.compile(r":|\d[-/.]\w+[-/.]\d")
_BIDS_NAME = re.compile(r"sub-([a-z0-9]+)((?:_[a-z]+-[a-z0-9]+)*)_events", re.IGNORECASE)
# In the PhysioNet challenge's files the session names a part of the data set, not a visit.
_NO_VISIT = re.compile(r"_(task-[a-z0-9]+|ses-training|ses-test)(?![a-z0-9])", re.IGNORECASE)


def event_table(data: bytes, details: Details, most_above: int = MOST_ROWS_ABOVE_HEADER) -> Table:
    return Table(data, _COLUMNS, ["onset", "label"], details.date_order, ranked=True, most_above=most_above)


def read_events(table: Table, stem: str, details: Details) -> Export:
    if "duration" not in table and "end" not in table:
        raise MalformedError(
            f"the header has no column duration or end; it has {quoted(', '.join(table.headings), 200)}"
        )
    bids = _BIDS_NAME.fullmatch(stem)
    export = Export(study_id=bids[1] + _NO_VISIT.sub("", bids[2]) if bids else stem)
    scales = {column: _scale(table, column) for column in _TIME_NAMES}
    order = _date_order(table, details)
    whose: dict[str, str] = {}
    for row in table:
        if _is_remark(row):
            export.skipped["line of text", "it has no time, and is no event"] += 1
            continue
        _refuse_second_study(row, whose)
        export.add(_span(row, scales, order, export))
    if len({isinstance(span.onset, float) for span in export.spans}) > 1:
        odd = next(s for s in export.spans if type(s.onset) is not type(export.spans[0].onset))
        raise MalformedError("seconds and clock times are mixed in one column", line(odd.place))
    _refuse_days(export)
    return export


def _is_remark(row: Row) -> bool:
    """Whether the row is words with no time, such as "Scored by JS" or a row of totals."""
    is_alone = not (row.text("duration") or row.text("end"))
    if label := row.text("label"):
        is_prose = len(label.split()) >= _FEWEST_WORDS_OF_REMARK and not names_breathing_or_stage(label)
        return is_alone and is_prose and not row.text("onset")
    return fold(row.text("onset")) in ("total", "sum") or (
        is_alone and bool(_SENTENCE.match(row.text("onset")))
    )


def _refuse_days(export: Export) -> None:
    """A spreadsheet that has lost a column's format shows times as days, so that a night spans under 1."""
    onsets = {span.onset for span in export.spans if isinstance(span.onset, float)}
    if len(onsets) > 2 and max(onsets) - min(onsets) < 1:
        raise MalformedError(
            "all onsets lie within 1 s; if they are a spreadsheet's days, format them as times"
        )


def _span(row: Row, scales: dict[str, float], order: DateOrder | None, export: Export) -> Span:
    if not row.text("label"):
        raise row.fault("label", "is empty")
    return Span(
        row.text("label"),
        when_in(row, "onset", scales["onset"], order),
        _duration_s(row, scales["duration"]),
        row.line,
        end=when_in(row, "end", scales["end"], order) if row.get("end") else None,
        desaturation=export.optional("desaturation", lambda: row.optional_number("desaturation", unit="%")),
        arousal=export.optional("arousal", lambda: row.flag("arousal")),
        lowest_spo2=export.optional("lowest SpO2", lambda: row.optional_number("lowest_spo2", unit="%")),
    )


def when_in(row: Row, column: str, scale: float, order: DateOrder | None) -> When:
    if not _NOT_A_NUMBER.search(row.text(column)):
        return row.number(column, unit="s" if scale == 1 else "") * scale
    # No onset is a date alone, so 22.18.17 is a clock time.
    dotted = _DOTTED_CLOCK.fullmatch(row.text(column))
    moment = row.moment(column, order, dotted.expand(r"\1\2:\3:\4") if dotted else None)
    # A spreadsheet may write midnight as the date alone.
    return moment if isinstance(moment, datetime | time) else datetime.combine(moment, time())


def elapsed_s(text: str) -> float | None:
    """The seconds in `0:01:30`. None for text of another form."""
    found = _ELAPSED.fullmatch(text)
    return int(found[1]) * 3600 + int(found[2]) * 60 + float(found[3].replace(",", ".")) if found else None


def _duration_s(row: Row, scale: float) -> float | None:
    if (seconds := elapsed_s(row.text("duration"))) is not None:
        return seconds
    duration = row.optional_number("duration", unit="s" if scale == 1 else "")
    if duration is not None and duration < 0:
        raise row.fault("duration", "is negative")
    return duration and duration * scale


def _scale(table: Table, column: str) -> float:
    """The seconds in the column's unit, which its heading or a row of units may name."""
    if not (unit := _DATE_FORMAT.sub("", table.unit(column))):
        return _SCALE_OF_HEADING[fold(table.heading(column))]
    if unit not in _SECONDS_IN:
        cause = f"{quoted(unit)} is no unit of time that is known here; use s, ms or min"
        raise MalformedError(cause, f"column {quoted(table.heading(column))}")
    return _SECONDS_IN[unit]


def _refuse_second_study(row: Row, whose: dict[str, str]) -> None:
    for column in ("patient", "study"):
        if (name := row.get(column)) and whose.setdefault(column, name) != name:
            raise UnsoundError(f"a second {column} begins here; give each night its own file", line(row.line))


def _date_order(table: Table, details: Details) -> DateOrder | None:
    """Settle dates like 01/02. French is day first. Otherwise take the order that gives a single night."""
    if fold(table.heading("onset")) == fold(_NOXTURNAL_FRENCH_START):
        return DateOrder.DAY_FIRST
    written = {cell.split()[0] for cell in table.cells("onset") if " " in cell}
    fitting = []
    for order in DateOrder:
        with suppress(ValueError):
            days = [day for text in written if type(day := parse_moment(text, order)) is date]
            days += [details.start.date()] if isinstance(details.start, datetime) else []
            if days and (max(days) - min(days)).days <= 1:
                fitting.append(order)
    return fitting[0] if len(fitting) == 1 else None
