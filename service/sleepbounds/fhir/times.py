"""FHIR dates and times. A time of day means nothing without its zone offset."""

import operator
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from itertools import repeat
from typing import Annotated

import msgspec

from sleepbounds.errors import MalformedError, UnsoundError, quoted
from sleepbounds.fhir.structs import Observation
from sleepbounds.study import DateRange
from sleepbounds.study.limits import EARLIEST_S, LATEST_S

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DATE = re.compile(r"([0-9]{4})(?:-([0-9]{2})(?:-([0-9]{2}))?)?")
_NO_ZONE = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d(:\d\d(\.\d+)?)?")


class _Instants(msgspec.Struct):
    """A wrapper for speed: msgspec analyses a Struct's type once, but a bare list's at every call."""

    moments: list[Annotated[datetime, msgspec.Meta(tz=True)]]


def _parse(texts: Sequence[str | None]) -> list[datetime]:
    return msgspec.convert({"moments": texts}, _Instants).moments


def instant(text: str | None, place: str) -> datetime:
    if text is None:
        raise UnsoundError("a start and an end are needed", place)
    try:
        moment = _parse([text])[0]
    except msgspec.ValidationError:
        if _NO_ZONE.fullmatch(text):
            raise UnsoundError(f"{quoted(text)} has no zone offset, such as -05:00 or Z", place) from None
        if _DATE.fullmatch(text):
            raise UnsoundError(f"{quoted(text)} needs a time of day and a zone offset", place) from None
        raise MalformedError(f"not valid FHIR: {quoted(text)} is not a dateTime", place) from None
    if not EARLIEST_S <= moment.timestamp() <= LATEST_S:
        raise UnsoundError(f"{quoted(text)} is not between the years 1900 and 3000", place)
    return moment


def unix_times(texts: list[str | None], place_of: Callable[[int], str]) -> list[float]:
    """Parse many instants in one call. If that fails, parse them one by one to find the bad one."""
    with suppress(msgspec.ValidationError, IndexError):
        moments = _parse(texts)
        # Subtracting within one zone takes a third of the time of `timestamp`.
        since_epoch = map(operator.sub, moments, repeat(_EPOCH.astimezone(moments[0].tzinfo)))
        return list(map(timedelta.total_seconds, since_epoch))
    return [instant(text, place_of(row)).timestamp() for row, text in enumerate(texts)]


def has_time_of_day(text: str) -> bool:
    return len(text) > len("2026-03-01")


def days(text: str, place: str) -> DateRange:
    """The days that a date or dateTime can mean, as it was written."""
    if has_time_of_day(text):
        day = instant(text, place).date()
        return DateRange(day, day)
    if found := _DATE.fullmatch(text):
        with suppress(ValueError):
            return DateRange.of(*(int(part) for part in found.groups() if part))
    raise MalformedError(f"not valid FHIR: {quoted(text)} is not a date", place)


def effective(observation: Observation, place: str) -> tuple[date | None, datetime | None]:
    """The day on which an Observation begins, and the moment, as far as it says."""
    period, place = observation.effective_period, f"{place}.effective"
    text = period.start if period else observation.effective_date_time or observation.effective_instant
    if not text:
        return None, None
    return days(text, place).first, instant(text, place) if has_time_of_day(text) else None


def span(observation: Observation, place: str) -> tuple[float | None, float | None]:
    """Its start and end in Unix time, each only if it has a time of day."""
    _, start = effective(observation, place)
    text = observation.effective_period.end if observation.effective_period else None
    end = instant(text, f"{place}.effective") if text and has_time_of_day(text) else None
    return start.timestamp() if start else None, end.timestamp() if end else None
