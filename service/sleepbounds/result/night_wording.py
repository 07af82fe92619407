"""The night's sleep, the lab's own figures, and the dependence on position and REM sleep, in words."""

import math
from collections.abc import Iterator, Mapping
from typing import TypeVar

from sleepbounds.result.night import FACTOR, SIDES, Dependence, Outcome, Pattern, Sleep
from sleepbounds.result.values import Result, Staging, StagingSource
from sleepbounds.result.wording import CLOCKS, bounds
from sleepbounds.rules.figures import show_number, show_value
from sleepbounds.stats import Interval
from sleepbounds.study import MEASURES, Index, LabFigure, SleepFigure

_Figure = TypeVar("_Figure", SleepFigure, LabFigure)
# Where the other side has hardly any events, the upper bound runs to thousands and says nothing.
_BOUNDLESS = 100
_ADJECTIVES = {Pattern.POSITIONAL: "positional", Pattern.REM_RELATED: "REM-related"}
_WHERE = {Pattern.POSITIONAL: ("supine", "non-supine"), Pattern.REM_RELATED: ("in REM", "in NREM")}


def shown(figure: SleepFigure | LabFigure, value: float, result: Result) -> str:
    """A value with its unit, never rounded onto a limit of a rule."""
    limits = [limit for ruling in result.decisions.values() for limit in ruling.thresholds.get(figure, ())]
    return show_value(figure, value, limits)


def sleep_sentence(sleep: Sleep, result: Result) -> str:
    return " ".join((f"The night: {_listed(sleep.figures, result)}.", *sleep.notes))


def reported_title(result: Result) -> str:
    return "As the lab reported" + " for the whole night, PAP included" * result.heading.is_split_night


def reported_sentence(result: Result) -> str:
    return f"{reported_title(result)}: {_listed(result.reported, result)}."


def _listed(figures: Mapping[_Figure, float], result: Result) -> str:
    return ", ".join(f"{MEASURES[of].name} {shown(of, value, result)}" for of, value in figures.items())


def pattern_name(pattern: Pattern) -> str:
    return f"{_ADJECTIVES[pattern][0].upper()}{_ADJECTIVES[pattern][1:]} apnea"


def pattern_sentence(pattern: Pattern, found: Dependence, result: Result) -> str:
    adjective = _ADJECTIVES[pattern]
    if found.outcome is Outcome.TOO_LITTLE_TIME or found.interval is None:
        minutes, side = min(zip((found.minutes, found.other_minutes), SIDES[pattern], strict=True))
        time = f"{minutes:.1f} min of" if minutes >= 1 else "under a minute of" if minutes else "no"
        return f"There was too little time to tell whether the apnea is {adjective} ({time} {CLOCKS[side]})."
    own, other = (
        f"{show_number(result.indices[side].value, result.thresholds_of(side))}/h {where}"
        for side, where in zip(SIDES[pattern], _WHERE[pattern], strict=True)
    )
    lower, upper = found.interval
    span = bounds(Interval(lower, upper if upper < _BOUNDLESS else math.inf), (FACTOR,))
    ratio = span if found.ratio is None else f"{show_number(found.ratio, (FACTOR,))}, interval {span}"
    evidence = f"AHI {own} against {other} (ratio {ratio})"
    if found.outcome is Outcome.INCONCLUSIVE:
        return f"The apnea may or may not be {adjective}: {evidence}; it takes a ratio of {FACTOR}."
    return f"The apnea is {'not ' * (found.outcome is Outcome.ABSENT)}{adjective}: {evidence}."


def staging_sentence(staging: Staging, result: Result) -> str:
    is_guess = staging.source is StagingSource.HYPNOGRAM
    ending = " That could change the verdict." if staging.could_change_verdict and not is_guess else ""
    return (
        f"{'With the same events' if is_guess else 'By the hypnodensity'}, another scorer's staging could "
        f"give {bounds(staging.sleep_hours)} h of sleep, {bounds(staging.rem_hours)} h of REM and an AHI of "
        f"{bounds(staging.ahi, result.thresholds_of(Index.AHI))}.{ending}"
    )


def night_sentences(result: Result) -> Iterator[str]:
    """All that the conclusion does not say."""
    for pattern, found in result.patterns.items():
        if found.outcome is not Outcome.PRESENT:
            yield pattern_sentence(pattern, found, result)
    if result.sleep:
        yield sleep_sentence(result.sleep, result)
    if result.staging and result.staging.source is StagingSource.HYPNODENSITY:
        yield staging_sentence(result.staging, result)
    if result.reported:
        yield reported_sentence(result)
