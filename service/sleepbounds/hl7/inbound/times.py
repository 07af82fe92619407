"""HL7 timestamps. One with no offset becomes an instant only if the site's time zone makes it unambiguous."""

import re
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from typing import NamedTuple

from sleepbounds.hl7.parsing import Segment
from sleepbounds.study import DateRange, Draft

_TIME = re.compile(
    r"(\d{4})(?:(\d\d)(?:(\d\d)(?:(\d\d)(?:(\d\d)(?:(\d\d)(?:\.\d{1,9})?)?)?)?)?)?(?:([+-]\d\d)([0-5]\d))?",
    re.ASCII,
)
# Some senders write ISO 8601, which is as clear.
_ISO_8601 = re.compile(r"(\d{4})-(\d\d)-(\d\d)(?:[T ](\d\d:\d\d.*))?", re.ASCII)
_YEARS = range(1850, 2200)


class When(NamedTuple):
    days: DateRange | None
    """None for a time that is not given, or cannot be read."""
    instant: datetime | None = None
    doubt: str | None = None
    """Why there is no `instant`, although more than a date was given."""

    @property
    def day(self) -> date | None:
        """The first day that it can mean."""
        return self.days.first if self.days else None

    @property
    def exact_day(self) -> date | None:
        """None for a bare month or year."""
        return self.day if self.days and self.days.first == self.days.last else None


_NOT_GIVEN = When(None)


def read_time(segment: Segment, field: int, zone: tzinfo | None) -> When:
    if not (text := segment.field(field).part()):
        return _NOT_GIVEN
    if iso := _ISO_8601.fullmatch(text):
        text = "".join(iso.groups("")).replace(":", "").replace("Z", "+0000")
    try:
        return _when(text, zone)
    except ValueError:
        return When(None, doubt="it is not a time such as 20260301 or 20260301223000-0500")


def read_date(segment: Segment, field: int, zone: tzinfo | None, what: str, draft: Draft) -> When:
    """A time of which the day is enough. One that cannot be read is unknown, and the ledger says so."""
    when = read_time(segment, field, zone)
    if when.doubt and when.days is None:
        draft.skip(f"{what} ({segment.name}-{field})", when.doubt)
    return when


def _when(text: str, zone: tzinfo | None) -> When:
    found = _TIME.fullmatch(text)
    if not found or int(found[1]) not in _YEARS:
        raise ValueError
    numbers = [int(part) for part in found.groups()[:6] if part]
    days = DateRange.of(*numbers[:3])
    if len(numbers) <= 3:
        return When(days)
    hour, minute, second = (*numbers[3:], 0, 0)[:3]
    local = datetime.combine(days.first, time(hour, minute, second))
    if found[7]:
        offsets = {timedelta(hours=int(found[7]), minutes=int(found[7][0] + found[8]))}
    elif zone is None:
        return When(days, doubt="it has no offset, and the site's `time_zone` is not set")
    else:
        offsets = {zone.utcoffset(local.replace(fold=fold)) or timedelta() for fold in (0, 1)}
    if len(offsets) > 1:
        return When(days, doubt="it has no offset, and lies in an hour that a clock change repeats or skips")
    return When(days, local.replace(tzinfo=timezone(offsets.pop())))
