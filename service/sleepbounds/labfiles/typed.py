"""Details as a person types them, on the command line or in a form. A ValueError says how to write one."""

from contextlib import suppress
from datetime import datetime, time
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from sleepbounds.labfiles.spelling import parse_moment


def parse_start(text: str) -> datetime | time:
    with suppress(ValueError):
        if isinstance(start := parse_moment(text), datetime | time):
            return start
    raise ValueError("write it as 2026-03-01T22:30:00-05:00, or as 22:30:00")


def parse_zone(text: str) -> ZoneInfo:
    try:
        return ZoneInfo(text)
    except (ZoneInfoNotFoundError, OSError, ValueError):
        raise ValueError("name a zone such as America/New_York") from None
