"""The calculator's form: an index or a count, and a sleep time, as a lab's summary gives them.

Each figure has a field of its own. One that looks like another's is refused, and sent to that field.
"""

import re
from contextlib import suppress
from decimal import Decimal
from typing import NamedTuple

from sleepbounds.api.studies import LONGEST_HOURS
from sleepbounds.indices.reported import night_at_rate
from sleepbounds.stats import MS_PER_HOUR
from sleepbounds.study.limits import MAX_EVENTS_IN_INDEX, MAX_RECORDING_HOURS
from sleepbounds.web.pages.forms import Form, number, whole

FIELDS = ("ahi", "events", "minutes", "hours")

_HIGHEST_AHI = 300
# A summary may round its sleep time to a tenth of an hour.
_ROUNDING_HOURS = 0.05
_CLOCK = re.compile("([0-9]{1,3}):([0-5][0-9])(?::([0-5][0-9]))?")
# A figure that is pasted from a summary brings its unit along.
_HOURS = r" ?(?:h|hrs?|hours?)\.?"
_MINUTES = r" ?(?:m|mins?|minutes?)\.?"
_PER_HOUR = rf" ?(?:events ?)?(?:/|per){_HOURS}"
_SPELLED_CLOCK = re.compile(rf"([0-9]{{1,3}}){_HOURS},? ?([0-5]?[0-9])(?:{_MINUTES})?", re.IGNORECASE)


class Summary(NamedTuple):
    events: int
    hours: float
    ahi: Decimal | None
    """With the decimals that were typed."""
    is_counted: bool
    """False if the count was worked out from the index."""


def read_summary(form: Form) -> Summary | None:
    """None if the form has a problem."""
    ahi, events = form.get("ahi", _ahi), form.get("events", _events)
    if ahi is None and events is None and not form.problems:
        form.refuse("ahi", "Enter the AHI here, or the number of events under “Events”.")
    hours = _sleep_hours(form)
    if hours is None or form.problems:
        return None
    if events is None:
        assert ahi is not None
        return Summary(night_at_rate(float(ahi), hours * MS_PER_HOUR).events, hours, ahi, False)
    if ahi is not None and not _agree(ahi, events, hours):
        counted = f"{events} events in {time_words(hours)} are an AHI of {events / hours:.1f}, not {ahi}"
        form.refuse("events", f"{counted}. Check all three figures, or clear “AHI” or “Events”.")
        return None
    return Summary(events, hours, ahi, True)


def time_words(hours: float) -> str:
    """In hours and minutes, so that a reader who took 5.47 for 5:47 sees it."""
    return "{} h {} min".format(*divmod(round(hours * 60), 60))


def pooled_hours(form: Form) -> str | None:
    """What stands under “Hours”, if it is more than a night holds."""
    text = form.values.get("hours", "").strip()
    with suppress(ValueError):
        return text if _hours(text) > MAX_RECORDING_HOURS else None
    return None


def _agree(ahi: Decimal, events: int, hours: float) -> bool:
    """Whether the rounding of the index and of the time explains the difference."""
    rounding = 0.5 * 10.0 ** int(ahi.as_tuple().exponent)
    return abs(events / hours - float(ahi)) <= rounding + float(ahi) * _ROUNDING_HOURS / hours


def _sleep_hours(form: Form) -> float | None:
    minutes, hours = form.get("minutes", _minutes), form.get("hours", _hours)
    # The tick holds the figure that it was given for, so that it does not carry over to the next patient.
    if (pooled := pooled_hours(form)) and form.values.get("nights") != pooled:
        form.refuse("hours", f"No night has {pooled} hours. If these are minutes, move them to “Minutes”.")
    elif "minutes" in form.problems or "hours" in form.problems:
        pass
    elif minutes is None:
        if hours is None:
            form.refuse("minutes", "Enter the sleep time here, or under “Hours”.")
        return hours
    elif hours is None:
        if minutes > MAX_RECORDING_HOURS:
            return minutes / 60
        form.refuse("minutes", "Too few for a night. If these are hours, move them to “Hours”.")
    elif hours.is_integer() and minutes < 60:
        return hours + minutes / 60
    elif abs(minutes / 60 - hours) <= _ROUNDING_HOURS + 1e-9:
        return minutes / 60
    else:
        form.refuse("minutes", f"“Hours” says {time_words(hours)}. Clear the one that is wrong.")
    return None


def _without(unit: str, text: str) -> str:
    return re.sub(f"{unit}$", "", text, flags=re.IGNORECASE)


def _clock_hours(text: str) -> float | None:
    """Of 5:47, 05:47:30 or 5 h 47 min."""
    clock = _CLOCK.fullmatch(_without(_HOURS, text)) or _SPELLED_CLOCK.fullmatch(text)
    return sum(int(part) / 60**place for place, part in enumerate(clock.groups("0"))) if clock else None


def _ahi(text: str) -> Decimal:
    text = _without(_PER_HOUR, text)
    number(0, _HIGHEST_AHI)(text)
    return Decimal(text.replace(",", "."))


def _events(text: str) -> int:
    if re.fullmatch(r"[0-9]*[.,][0-9]{1,2}", text) or text != _without(_PER_HOUR, text):
        raise ValueError("A count has no decimals or unit. If this is events per hour, move it to “AHI”.")
    return whole(MAX_EVENTS_IN_INDEX)(text)


def _minutes(text: str) -> float:
    if _clock_hours(text) is not None or text != _without(_HOURS, text):
        raise ValueError(
            "Enter minutes alone, such as 347. Hours and minutes, such as 5:47, go under “Hours”."
        )
    return number(0, MAX_RECORDING_HOURS * 60)(_without(_MINUTES, text))


def _hours(text: str) -> float:
    with suppress(ValueError):
        hours = _clock_hours(text) or number(0, LONGEST_HOURS)(_without(_HOURS, text))
        if 1 / 60 <= hours <= LONGEST_HOURS:
            return hours
    raise ValueError("Enter hours such as 5.78 or 5:47. Minutes alone go under “Minutes”.")
