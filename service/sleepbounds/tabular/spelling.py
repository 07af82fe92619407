"""Numbers, dates and times as they are spelled in different countries.

Each parser raises ValueError with words that follow the value: "'x' is not a number".
"""

import math
import re
from collections.abc import Iterable
from datetime import date, datetime, time
from enum import StrEnum


class DateOrder(StrEnum):
    DAY_FIRST = "day-first"
    MONTH_FIRST = "month-first"


class Ambiguous(ValueError):
    """The value has two readings, and the rest of the file may tell which is meant."""


_SPACES = re.compile(r"(?<=\d)[ \u00a0\u202f\u2009'\u2019](?=\d{3}(?!\d))")
_PLAIN = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)
_ONE_GROUP = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}", re.ASCII)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?", re.ASCII)
_OTHER_MARK = {".": ",", ",": "."}


def parse_number(text: str, decimal_mark: str | None = None) -> float:
    """`decimal_mark` is needed only for an ambiguous number, such as 1,234 or 1.234."""
    text = _SPACES.sub("", text).replace("\u2212", "-")
    if one_group := _ONE_GROUP.fullmatch(text):
        if decimal_mark is None:
            raise Ambiguous(
                f"could be {text.replace(',', '.')} or {text.replace(one_group[1], '')}; write it without a "
                "thousands separator, or with one more decimal"
            )
        text = text.replace(_OTHER_MARK[decimal_mark], "")
    elif not _PLAIN.fullmatch(text):
        if not (grouped := _GROUPED.fullmatch(text)):
            raise ValueError("is not a number")
        text = text.replace(grouped[1], "")
    if not math.isfinite(number := float(text.replace(",", "."))):
        raise ValueError("is too large a number")
    return number


def decimal_marks(texts: Iterable[str]) -> set[str]:
    """The decimal marks that these cells show beyond doubt."""
    marks: set[str] = set()
    for text in texts:
        text = _SPACES.sub("", text)
        if _ONE_GROUP.fullmatch(text):
            continue
        if _PLAIN.fullmatch(text):
            marks.update(mark for mark in ".," if mark in text)
        elif grouped := _GROUPED.fullmatch(text):
            marks.add(_OTHER_MARK[grouped[1]])
    return marks


_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_CLOCK = r"(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)? ?(?:([ap])\.?m\.?)?"
_PART = r"(\d{1,4}|[a-z]{3,9})"
_MOMENT = re.compile(
    rf"(?:{_PART}[-/., ]{{1,2}}{_PART}[-/., ]{{1,2}}(\d{{1,4}})(?:,? {{1,2}}|t|$))?"
    rf"(?:{_CLOCK} ?(z|utc|[+-]\d\d(?::?\d\d)?)?)?",
    re.ASCII,
)
_NO_MOMENT = "is not a date or a time; write it like 2026-03-14 23:05:00"


def parse_moment(text: str, order: DateOrder | None = None) -> datetime | date | time:
    """A date, a clock time or both. `order` is needed only for an ambiguous date, such as 01/02/2026."""
    found = _match_moment(text)
    if not found:
        raise ValueError(_NO_MOMENT)
    try:
        day = _day(found[1], found[2], found[3], order) if found[1] else None
        clock = _clock(found) if found[4] else None
    except Ambiguous:
        raise
    except ValueError:
        raise ValueError(_NO_MOMENT) from None
    if day and clock:
        return datetime.combine(day, clock)
    if moment := day or clock:
        return moment
    raise ValueError(_NO_MOMENT)


def date_orders(texts: Iterable[str]) -> set[DateOrder]:
    """The orders of day and month that these cells show beyond doubt."""
    orders = set()
    for found in filter(None, map(_match_moment, texts)):
        if found[1] and len(found[1]) <= 2 and (found[1] + found[2]).isdigit():
            if int(found[1]) > 12:
                orders.add(DateOrder.DAY_FIRST)
            elif int(found[2]) > 12:
                orders.add(DateOrder.MONTH_FIRST)
    return orders


def _match_moment(text: str) -> re.Match[str] | None:
    return _MOMENT.fullmatch(" ".join(text.lower().split()))


def _day(first: str, second: str, last: str, order: DateOrder | None) -> date:
    if first.isalpha():
        year, month, day = last, first, second
    elif len(first) == 4:
        year, month, day = first, second, last
    elif second.isalpha() or int(first) > 12 or int(first) == int(second):
        year, month, day = last, second, first
    elif int(second) > 12 or order is DateOrder.MONTH_FIRST:
        year, month, day = last, first, second
    elif order is DateOrder.DAY_FIRST:
        year, month, day = last, second, first
    else:
        raise Ambiguous("could have its day or its month first; write it as year-month-day")
    # strptime's own rule for two digits: 69 to 99 are 19xx.
    full_year = datetime.strptime(year, "%y").year if len(year) == 2 else int(year)
    if not 1800 < full_year < 3000:
        raise ValueError(year)
    return date(full_year, _MONTHS.index(month[:3]) + 1 if month.isalpha() else int(month), int(day))


def _clock(found: re.Match[str]) -> time:
    hour, minute, second, fraction, half, zone = found.groups()[3:]
    if half and int(hour) > 12:
        raise ValueError(hour)
    hours = int(hour) % 12 + 12 * (half == "p") if half else int(hour)
    offset = "Z" if zone in ("z", "utc") else zone or ""
    return time.fromisoformat(f"{hours:02}:{minute}:{second or '00'}.{fraction or 0}{offset}")
