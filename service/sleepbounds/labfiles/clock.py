"""From clock times and dates to seconds since the recording began."""

from collections.abc import Iterator
from datetime import date, datetime, time, timedelta, tzinfo
from itertools import pairwise
from typing import NamedTuple

from sleepbounds.errors import MalformedError, Option, UnsoundError
from sleepbounds.labfiles.details import Details
from sleepbounds.labfiles.export import Export, Span, When

HOUR_S = 3600
CLOCK_CHANGE = (
    "if the clocks changed that night, give ",
    Option("time-zone"),
    ", and ",
    Option("start"),
    " where the file has no date",
)
# Exports round the start and the end to whole seconds, and not the duration.
ROUNDING_S = 2.0

_DAY_S = 24 * HOUR_S
_SHORTEST_DAYTIME_S = 4 * HOUR_S
_ANY_DAY = date(2000, 1, 1)


class Timed(NamedTuple):
    span: Span
    start_s: float
    duration_s: float | None


def on_one_axis(export: Export, details: Details) -> tuple[list[Timed], datetime | time | None]:
    """Time every span in seconds since the start. Also returns the start, as far as it is known."""
    start = details.start or export.started
    if isinstance(start, time) and isinstance(export.started, datetime):
        start = _nearest(start, export.started)
    clocked = [span for span in export.spans if not isinstance(span.onset, int | float)]
    onsets: Iterator[float] = iter(())
    if clocked:
        start, seconds = _since_start(clocked, start, export, details)
        onsets = iter(seconds)
    timed = [
        Timed(
            span,
            span.onset if isinstance(span.onset, int | float) else next(onsets),
            _duration_s(span, export, details),
        )
        for span in export.spans
    ]
    return timed, start


def _since_start(
    spans: list[Span], start: datetime | time | None, export: Export, details: Details
) -> tuple[datetime | time, list[float]]:
    """With no start given, the recording begins at the earliest time in the file."""
    for span in spans:
        if _form(span.onset) != _form(spans[0].onset):
            cause = f"this is {_form(span.onset)}, and the first row has {_form(spans[0].onset)}"
            raise MalformedError(cause, export.locate(span.place))
    moments = [span.onset for span in spans if isinstance(span.onset, datetime)]
    dated = bool(moments) or isinstance(start, datetime)
    if not moments:
        moments = _with_dates([span.onset for span in spans if isinstance(span.onset, time)], start)
    zone = (details.time_zone if dated else None) or moments[0].tzinfo or (start.tzinfo if start else None)
    moments = _in_zone(moments, zone)
    origin = min(moments, key=_seconds)
    if start:
        origin = _nearest(start, origin) if isinstance(start, time) else start
        origin = origin if origin.tzinfo else origin.replace(tzinfo=zone)
    origin_s = _seconds(origin)
    return origin if dated else origin.time(), [round(_seconds(moment) - origin_s, 6) for moment in moments]


def _form(when: When) -> str:
    if isinstance(when, int | float):
        return "a number of seconds"
    form = "a date and time" if isinstance(when, datetime) else "a clock time"
    return f"{form} with a zone" if when.tzinfo else form


def earliest(clocks: list[time]) -> time:
    """The clock time at which the night begins."""
    return min(_with_dates([clock.replace(tzinfo=None) for clock in clocks], None)).time()


def _with_dates(clocks: list[time], start: datetime | time | None) -> list[datetime]:
    """Give dates to clock times. The night is taken to begin after the longest gap between them."""
    start_clock = start.time() if isinstance(start, datetime) else start
    seconds = sorted(map(_second_of_day, [*clocks, start_clock] if start_clock else clocks))
    gap_s, first_s = max((b - a, b % _DAY_S) for a, b in pairwise([*seconds, seconds[0] + _DAY_S]))
    start_s = _second_of_day(start_clock) if start_clock else first_s
    if start_clock is None and gap_s < _SHORTEST_DAYTIME_S:
        raise UnsoundError(
            ("the clock times go round the whole day; say where they begin with ", Option("start"))
        )
    if gap_s < _SHORTEST_DAYTIME_S:
        first_s = start_s
    day = start.date() if isinstance(start, datetime) else _ANY_DAY
    day -= timedelta(days=start_s < first_s - 1e-6)
    return [
        datetime.combine(day + timedelta(days=_second_of_day(clock) < first_s - 1e-6), clock)
        for clock in clocks
    ]


def _in_zone(moments: list[datetime], zone: tzinfo | None) -> list[datetime]:
    """Attach the zone. When clocks go back, one hour occurs twice, and row order tells which is meant."""
    if zone is None or moments[0].tzinfo:
        return moments
    placed, latest, second_time = [], None, False
    for moment in moments:
        first, second = moment.replace(tzinfo=zone), moment.replace(tzinfo=zone, fold=1)
        if first.timestamp() < second.timestamp():
            if latest and moment < latest and second_time:
                raise UnsoundError(
                    "an hour came twice that night, and the rows are not in order of time, so the two "
                    "cannot be told apart; sort them, or write each time with its offset"
                )
            second_time = second_time or bool(latest and moment < latest)
            latest = moment
            first = second if second_time else first
        placed.append(first)
    return placed


def _duration_s(span: Span, export: Export, details: Details) -> float | None:
    """Prefer a stated duration, which is more exact. A stated end then checks its unit and the clock."""
    if span.end is None:
        return span.duration_s
    onset, end = span.onset, span.end
    if _form(onset) != _form(end):
        cause = f"the start is {_form(onset)}, and the end is {_form(end)}"
        raise MalformedError(cause, export.locate(span.place))
    readings = [_seconds(end) - _seconds(onset)]
    if isinstance(onset, time):
        # An end just before its start is a slip, not an event of a whole day.
        readings = [(readings[0] + HOUR_S) % _DAY_S - HOUR_S]
    elif isinstance(onset, datetime) and isinstance(end, datetime) and details.time_zone and not onset.tzinfo:
        zone = details.time_zone
        lengths = sorted(
            end.replace(tzinfo=zone, fold=b).timestamp() - onset.replace(tzinfo=zone, fold=a).timestamp()
            for a, b in ((0, 0), (0, 1), (1, 1))
        )
        readings = [length for length in lengths if length >= 0] or readings
    if span.duration_s is None:
        return round(readings[0], 6)
    if all(abs(reading - span.duration_s) > ROUNDING_S for reading in readings):
        cause = (
            f"the duration is {span.duration_s:g} s, but the end is {readings[0]:g} s after the start. "
            "Check the unit, and that the times have kept their seconds; "
        )
        raise UnsoundError((cause, *CLOCK_CHANGE), export.locate(span.place))
    return span.duration_s


def _nearest(clock: time, moment: datetime) -> datetime:
    """That clock time on the day which puts it within 12 hours of `moment`."""
    days = round((_second_of_day(moment.time()) - _second_of_day(clock)) / _DAY_S)
    return datetime.combine(moment.date() + timedelta(days=days), clock, clock.tzinfo or moment.tzinfo)


def _second_of_day(clock: time) -> float:
    return clock.hour * HOUR_S + clock.minute * 60 + clock.second + clock.microsecond / 1e6


def _seconds(when: When) -> float:
    """Seconds that can be compared between times of one form. This machine's time zone plays no part."""
    if isinstance(when, datetime):
        return when.timestamp() if when.tzinfo else (when - datetime(1970, 1, 1)).total_seconds()
    return _second_of_day(when) if isinstance(when, time) else when
