"""What every figure is drawn with.

Looks are set by attributes, never by CSS, so a figure is the same in a browser, under a strict
Content-Security-Policy and in the PDF. Marks differ in lightness or shape, never in hue alone.
"""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from markupsafe import Markup, escape

INK, MUTED, RULE, PAPER = "#1b2733", "#566370", "#d5dbe1", "#ffffff"
ACCENT, TINT = "#124f70", "#b4cfdf"
BANDS = ("#f8fafb", "#edf1f4", "#e0e6eb", "#d1d9e0")
FONT = "Inter, Segoe UI, Helvetica Neue, Arial, Liberation Sans, sans-serif"
HALF_WIDTH, FULL_WIDTH = 350, 720

_NOT_IN_XML = re.compile(r"[\x00-\x1f\ud800-\udfff\ufffe\uffff]")

Point = tuple[float, float]


@dataclass(frozen=True)
class Scale:
    """From values to a position. What lies beyond an end is put on it."""

    low: float
    high: float
    start: float
    end: float

    def __call__(self, value: float) -> float:
        part = (min(max(value, self.low), self.high) - self.low) / (self.high - self.low)
        return self.start + part * (self.end - self.start)

    def ticks(self, most: int = 7) -> list[float]:
        step = round_step((self.high - self.low) / most)
        return [n * step for n in range(math.ceil(self.low / step), math.floor(self.high / step + 1e-9) + 1)]


def round_step(least: float) -> float:
    """The first of 1, 2, 5, 10, 20... at any power of ten that reaches `least`."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)


def round_up(value: float) -> float:
    """A round end for an axis, a little past `value`."""
    step = round_step(value / 8)
    return step * math.ceil(value / step)


def element(name: str, content: str = "", **attributes: str | float) -> Markup:
    """Text is escaped, as content and as a value. `stroke_width` is written `stroke-width`."""
    pairs = "".join(
        f' {key.replace("_", "-")}="{escape(value) if isinstance(value, str) else round(float(value), 2)}"'
        for key, value in attributes.items()
    )
    return Markup(f"<{name}{pairs}>{escape(content)}</{name}>")


def figure(width: float, height: float, description: str, parts: Iterable[Markup]) -> Markup:
    """`description` is what a screen reader says in place of the picture."""
    return element(
        "svg",
        Markup().join(parts),
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"0 0 {width:g} {height:g}",
        role="img",
        aria_label=description,
        font_family=FONT,
    )


def text(
    x: float,
    y: float,
    words: str,
    anchor: str = "start",
    fill: str = MUTED,
    size: float = 10,
    bold: bool = False,
) -> Markup:
    weight = "bold" if bold else "normal"
    return element("text", words, x=x, y=y, text_anchor=anchor, fill=fill, font_size=size, font_weight=weight)


def shortened(words: str, longest: int) -> str:
    """Cut in the middle, since names often differ only at one end."""
    half = longest // 2
    return _NOT_IN_XML.sub("?", words if len(words) <= longest else f"{words[: half - 1]}…{words[-half:]}")


def box(x0: float, y0: float, x1: float, y1: float, fill: str) -> Markup:
    return element("rect", x=x0, y=y0, width=x1 - x0, height=y1 - y0, fill=fill)


def stroke(path: str, colour: str = INK, width: float = 1, dashes: str = "none") -> Markup:
    return element("path", d=path, fill="none", stroke=colour, stroke_width=width, stroke_dasharray=dashes)


def through(points: Iterable[Point]) -> str:
    return "M" + "L".join(f"{x:.1f} {y:.1f}" for x, y in points)


def line(start: Point, end: Point, colour: str = INK, width: float = 1, dashes: str = "none") -> Markup:
    return stroke(through((start, end)), colour, width, dashes)


def area(points: Iterable[Point], fill: str) -> Markup:
    return element("path", d=through(points) + "z", fill=fill)


def dot(x: float, y: float) -> Markup:
    """The mark of a measured value, in every figure."""
    return element("circle", cx=x, cy=y, r=3.3, fill=PAPER, stroke=INK, stroke_width=1.4)


def x_axis(place: Callable[[float], float], y: float, labels: dict[float, str]) -> Iterator[Markup]:
    for value, label in labels.items():
        yield line((place(value), y), (place(value), y + 3), MUTED, 0.7)
        yield text(place(value), y + 14, label, "middle")


def number_axis(scale: Scale, y: float, title: str) -> Iterator[Markup]:
    yield line((scale.start, y), (scale.end, y), MUTED, 0.7)
    yield from x_axis(scale, y, {tick: f"{tick:,.10g}" for tick in scale.ticks()})
    yield text((scale.start + scale.end) / 2, y + 28, title, "middle")


def y_axis(scale: Scale, across: Scale, title: str) -> Iterator[Markup]:
    yield text(2, scale.end - 10, title)
    for tick in scale.ticks(6):
        yield line((across.start - 3, scale(tick)), (across.start, scale(tick)), MUTED, 0.7)
        yield text(across.start - 6, scale(tick) + 3.5, f"{tick:,.10g}", "end")
    yield line((across.start, scale.start), (across.start, scale.end), MUTED, 0.7)
