"""Figures 2 and 3 of Thomas et al. 2020: where a count cannot be told from a threshold, and for how long."""

from functools import lru_cache

import numpy as np
from markupsafe import Markup

from sleepbounds.report import svg
from sleepbounds.stats import Constants, Floats, Method
from sleepbounds.stats.clustered import TrueRate, scale_for
from sleepbounds.stats.resolution import resolvable_rates

_LEFT, _RIGHT, _TOP, _BOTTOM = 42, svg.HALF_WIDTH - 14, 22, 222
_HEIGHT = _BOTTOM + 32
_POINTS = 40
_DOTTED, _DASHED = "1.2 2", "4 3"
_LONGEST_WAIT_HOURS = 200


class Planner:
    """Draws the figures for one patient's count and hours of sleep."""

    def __init__(self, events: float, hours: float, confidence: float, constants: Constants) -> None:
        self._events, self._hours, self._rate = events, hours, events / hours
        self._confidence, self._constants = confidence, constants

    def _undecided(self, threshold: float, hours: Floats, method: Method) -> Floats:
        return _undecided_rates(threshold, hours[-1], self._confidence, self._constants, method)

    def regions_figure(self, threshold: float) -> Markup:
        """One threshold only: within a night, the regions round 5, 15 and 30 run into each other."""
        x = svg.Scale(0, svg.round_up(max(10, 1.15 * self._hours)), _LEFT, _RIGHT)
        y = svg.Scale(0, svg.round_up(max(2 * x.high * threshold, 1.15 * self._events)), _BOTTOM, _TOP)
        hours = _times(x.high)
        region, poisson = (
            self._undecided(threshold, hours, method) * hours for method in (Method.CLUSTERED, Method.POISSON)
        )
        fewest, most = (_placed(hours, counts, x, y) for counts in region)
        parts = [
            svg.area([*fewest, *reversed(most)], svg.TINT),
            *(_rising(hours, counts, x, y, _DOTTED) for counts in poisson),
            _rising(hours, threshold * hours, x, y, _DASHED),
            svg.text(_LEFT + 12, _TOP + 30, f"clearly above {threshold:g}", fill=svg.INK, bold=True),
            svg.text(_RIGHT - 4, _BOTTOM - 4, "clearly below", "end", svg.INK, bold=True),
            *_axes(x, "hours of sleep", y, "events"),
        ]
        said = (
            f"Regions of uncertainty, with this patient at {self._events:.0f} events in {self._hours:g} hours"
        )
        return _figure(said, [*parts, svg.dot(x(self._hours), y(self._events))])

    def narrowing_figure(self, threshold: float, needed_hours: float | None) -> Markup:
        shown = needed_hours if needed_hours and needed_hours <= _LONGEST_WAIT_HOURS else 0
        x = svg.Scale(0, svg.round_up(1.25 * max(19, self._hours, shown)), _LEFT, _RIGHT)
        y = svg.Scale(0, svg.round_up(1.8 * max(self._rate, threshold)), _BOTTOM, _TOP)
        hours, scale = _times(x.high), scale_for(self._constants.breathing)
        intervals = [TrueRate.of_count(self._rate * t, t, scale).interval(self._confidence) for t in hours]
        lower, upper = (_placed(hours, row, x, y) for row in np.transpose(intervals))
        label_y = y(threshold) + (12 if self._rate > threshold else -5)
        parts = [
            svg.area([*lower, *reversed(upper)], svg.TINT),
            svg.line((_LEFT, y(self._rate)), (_RIGHT, y(self._rate)), svg.ACCENT),
            svg.line((_LEFT, y(threshold)), (_RIGHT, y(threshold)), dashes=_DASHED),
            svg.text(_RIGHT, label_y, f"threshold {threshold:g}", "end"),
            *_axes(x, "hours of sleep in all", y, "events per hour"),
        ]
        if shown:
            parts.append(svg.line((x(shown), _TOP), (x(shown), _BOTTOM)))
            parts.append(svg.text(x(shown) + 5, _TOP + 9, f"{shown:.1f} h", fill=svg.INK, bold=True))
        said = f"The interval round {self._rate:.1f} an hour narrows with more sleep"
        return _figure(said, [*parts, svg.dot(x(self._hours), y(self._rate))])

    def testing_time_figure(self, threshold: float) -> Markup:
        x = svg.Scale(0, svg.round_up(max(2 * threshold, 1.1 * self._rate)), _LEFT, _RIGHT)
        y = svg.Scale(0, svg.round_up(max(40, 1.15 * self._hours)), _BOTTOM, _TOP)
        hours = _times(y.high)
        below, above = (
            _placed(rates, hours, x, y) for rates in self._undecided(threshold, hours, Method.CLUSTERED)
        )
        lines = [
            _rising(rates, hours, x, y, _DOTTED)
            for rates in self._undecided(threshold, hours, Method.POISSON)
        ]
        parts = [
            svg.area([(_LEFT, _BOTTOM), *below, *reversed(above), (_RIGHT, _BOTTOM)], svg.TINT),
            *lines,
            svg.line((x(threshold), _TOP), (x(threshold), _BOTTOM), dashes=_DASHED),
            *_axes(x, "events per hour", y, "hours of sleep needed"),
        ]
        said = f"The sleep needed to tell a rate from {threshold:g} grows without end as the rate nears it"
        return _figure(said, [*parts, svg.dot(x(self._rate), y(self._hours))])


@lru_cache(maxsize=256)
def _undecided_rates(
    threshold: float, longest: float, confidence: float, constants: Constants, method: Method
) -> Floats:
    """After each of `_times`, the lowest and the highest rate that cannot be told from the threshold."""
    rates = (resolvable_rates(threshold, hours, confidence, constants, method) for hours in _times(longest))
    return np.transpose([(below or 0, above) for below, above in rates])


def _times(longest: float) -> Floats:
    """Closer together near 0, where the curves bend."""
    return longest * np.linspace(0.02, 1, _POINTS) ** 2


def _figure(said: str, parts: list[Markup]) -> Markup:
    return svg.figure(svg.HALF_WIDTH, _HEIGHT, said, parts)


def _axes(x: svg.Scale, x_title: str, y: svg.Scale, y_title: str) -> list[Markup]:
    return [*svg.number_axis(x, _BOTTOM, x_title), *svg.y_axis(y, x, y_title)]


def _placed(xs: Floats, ys: Floats, x: svg.Scale, y: svg.Scale) -> list[svg.Point]:
    return [(x(across), y(up)) for across, up in zip(xs, ys, strict=True)]


def _rising(xs: Floats, ys: Floats, x: svg.Scale, y: svg.Scale, dashes: str) -> Markup:
    """A curve, without the stretches that would run along the frame."""
    inside = (xs < x.high) & (ys < y.high)
    kept = np.convolve(inside, (1, 1, 1), "same") > 0
    points = _placed(xs[kept], ys[kept], x, y)
    return svg.stroke(svg.through(points), svg.INK, 0.8, dashes) if points else Markup()
