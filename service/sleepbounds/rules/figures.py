"""Formatting numbers and measures for the reasons of a decision."""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from sleepbounds.rules.evidence import Evidence, Reading
from sleepbounds.rules.limits import TOLERANCE
from sleepbounds.stats.values import envelope
from sleepbounds.study import Index, Measure, RuleRate, StudyType
from sleepbounds.study.measures import MEASURES, YES_OR_NO, has_interval

_MOST_DECIMALS = 10
_FORMATS = [f".{decimals}f" for decimals in range(_MOST_DECIMALS + 1)]
_HOME_TEST_NAMES: dict[Measure, str] = {
    Index.AHI: "REI",
    Index.AHI_3A: "REI 3%",
    Index.AHI_4: "CMS RDI",
    Index.OAHI: "obstructive REI",
    Index.CAHI: "central REI",
    RuleRate.OBSTRUCTIVE_RDI: "obstructive REI",
    RuleRate.OAHI_4: "obstructive REI 4%",
    RuleRate.CAHI_4: "central REI 4%",
}


def show_number(value: float, thresholds: Collection[float], decimals: int = 1) -> str:
    """The value, with more decimals where fewer would put it on a threshold or across one.

    >>> show_number(14.96, [5]), show_number(14.96, [15]), show_number(14.996, [15])
    ('15.0', '14.96', '14.996')
    """
    text = format(value, _FORMATS[decimals])
    for threshold in thresholds:
        if abs(value - threshold) <= 0.5 and _side(float(text), threshold) != _side(value, threshold):
            return show_number(value, thresholds, decimals + 1) if decimals < _MOST_DECIMALS else text
    return text


def _side(value: float, threshold: float) -> int:
    return int(value > threshold + TOLERANCE) - int(value < threshold - TOLERANCE)


def measure_name(measure: Measure, study_type: StudyType) -> str:
    """A home test's rates are per hour of monitoring, and have their own names: its AHI is the REI."""
    if study_type is StudyType.HOME_TEST and measure in _HOME_TEST_NAMES:
        return _HOME_TEST_NAMES[measure]
    return MEASURES[measure].name


def clock_name(study_type: StudyType) -> str:
    return "monitoring" if study_type is StudyType.HOME_TEST else "sleep"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def listed(words: Sequence[str]) -> str:
    return f"{', '.join(words[:-1])} and {words[-1]}" if len(words) > 1 else words[0]


def show_measure(measure: Measure, evidence: Evidence, thresholds: Collection[float]) -> str:
    """For example `AHI 14.5/h (interval 11.6 to 17.9)`. If doubtful events change it, both are shown."""
    name = measure_name(measure, evidence.study_type)
    measured = evidence.measures.get(measure)
    if measured is None:
        return f"{name} {MEASURES[measure].absent}"
    least = _show_reading(measure, measured.least, thresholds)
    if measured.most is None:
        return f"{name} at least {least}"
    if measured.most.value == measured.least.value:
        return f"{name} {least}"
    both = replace(measured.most, interval=envelope(measured.least.interval, measured.most.interval))
    lowest = show_scaled(measure, measured.least.value, thresholds)
    return f"{name} between {lowest} and {_show_reading(measure, both, thresholds)}"


def _show_reading(measure: Measure, reading: Reading, thresholds: Collection[float]) -> str:
    value = show_value(measure, reading.value, thresholds)
    if not has_interval(measure):
        return value
    lower, upper = (show_scaled(measure, bound, thresholds) for bound in reading.interval)
    return f"{value} (interval {lower} to {upper})"


def show_value(measure: Measure, value: float, thresholds: Collection[float]) -> str:
    """With its unit, as in `14.5/h`, `85.0%` or `12.5 min`."""
    unit = MEASURES[measure].unit
    if unit is YES_OR_NO:
        return "present" if value else "absent"
    return show_scaled(measure, value, thresholds) + unit.suffix


def show_scaled(measure: Measure, value: float, thresholds: Collection[float], decimals: int = 1) -> str:
    scale = MEASURES[measure].unit.scale
    scaled = thresholds if scale == 1 else [scale * threshold for threshold in thresholds]
    return show_number(scale * value, scaled, decimals)
