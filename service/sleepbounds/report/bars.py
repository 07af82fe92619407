"""Rates as bars with their intervals, against the bands of severity."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import repeat
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from sleepbounds.indices.severity import GRADES
from sleepbounds.report import svg
from sleepbounds.result.rates import RateRange
from sleepbounds.result.wording import bounds

_LEFT, _RIGHT, _TOP = 122, svg.HALF_WIDTH - 12, 17
_LEAST_HEIGHT, _ROW = 112, 19
_LONGEST_NAME = 14
_SMALL_WIDTH, _SMALL_HEIGHT = 160, 14


class Bar(NamedTuple):
    name: str
    span: RateRange
    shown: str
    """The value as the text beside the figure gives it."""


def bars_figure(bars: Sequence[Bar], thresholds: Sequence[float], is_graded: bool = True) -> Markup:
    """The first bar is the main one. Bands are equally wide, so that each has room at any rate."""
    furthest = max(
        end for bar in bars for end in (bar.span.least.value, bar.span.interval.upper) if math.isfinite(end)
    )
    edges = (0, *thresholds, svg.round_up(max(2 * thresholds[-1], 1.05 * furthest)))
    edges_x = np.linspace(_LEFT, _RIGHT, len(edges))
    bottom = _TOP + max(_LEAST_HEIGHT if len(bars) > 2 else 56, _ROW * len(bars))

    def place(rate: float) -> float:
        return float(np.interp(rate, edges, edges_x))

    parts = []
    for grade, fill, left, right in zip(GRADES, svg.BANDS, edges_x, edges_x[1:], strict=False):
        parts.append(svg.box(left, _TOP, right, bottom, fill if is_graded else svg.BANDS[0]))
        parts += [svg.text((left + right) / 2, 11, grade, "middle")] * is_graded
    parts += [svg.line((x, _TOP), (x, bottom), svg.MUTED, 0.6, "2 2") for x in edges_x[1:-1]]
    for row, bar in enumerate(bars):
        parts += _bar(bar, place, _TOP + (bottom - _TOP) * (row + 0.5) / len(bars), row == 0)
    parts += svg.x_axis(place, bottom, {edge: f"{edge:g}" for edge in edges})
    parts.append(svg.text((_LEFT + _RIGHT) / 2, bottom + 28, "events per hour", "middle"))
    said = "; ".join(
        f"{bar.name} {bar.shown} an hour, interval {bounds(bar.span.interval, thresholds)}" for bar in bars
    )
    return svg.figure(svg.HALF_WIDTH, bottom + 32, said, parts)


def small_bar(span: RateRange, thresholds: Sequence[float], is_graded: bool = True) -> Markup:
    """For a row of a list, whose text gives the figures. Its scale is fixed, so that rows can be compared."""
    edges, y = (0, *thresholds, 4 * thresholds[-1]), _SMALL_HEIGHT / 2
    edges_x, bands = _small_bands(len(edges), is_graded)
    rates = [*span.interval, *{rate.value for rate in (span.least, span.most) if rate}]
    lower, upper, *measured = np.interp(rates, edges, edges_x).clip(4, _SMALL_WIDTH - 4).tolist()
    parts = [bands, svg.line((lower, y), (upper, y), svg.ACCENT, 6), *(svg.dot(x, y) for x in measured)]
    return svg.figure(_SMALL_WIDTH, _SMALL_HEIGHT, "The interval, drawn as a bar", parts)


@cache
def _small_bands(edges: int, is_graded: bool) -> tuple[list[float], Markup]:
    edges_x = np.linspace(0, _SMALL_WIDTH, edges).tolist()
    bands = zip(svg.BANDS if is_graded else repeat(svg.BANDS[1]), edges_x, edges_x[1:], strict=False)
    return edges_x, Markup().join(svg.box(left, 0, right, _SMALL_HEIGHT, fill) for fill, left, right in bands)


def _bar(bar: Bar, place: Callable[[float], float], y: float, is_main: bool) -> Iterator[Markup]:
    interval = bar.span.interval
    label = bar.shown.replace(" to ", "\N{EN DASH}").replace(" or more", "+")
    yield svg.text(0, y + 3.5, svg.shortened(bar.name, _LONGEST_NAME), fill=svg.INK, bold=is_main)
    yield svg.text(_LEFT - 8, y + 3.5, label, "end", svg.INK, bold=is_main)
    yield svg.line((place(interval.lower), y), (place(interval.upper), y), svg.ACCENT, 10 if is_main else 6)
    if math.isinf(interval.upper):
        yield svg.area(((_RIGHT, y - 6), (_RIGHT + 7, y), (_RIGHT, y + 6)), svg.INK)
    for value in sorted({rate.value for rate in (bar.span.least, bar.span.most) if rate}):
        yield svg.dot(place(value), y)
