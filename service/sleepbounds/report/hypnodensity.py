"""A hypnodensity: the five stages' shares stacked over the night, under the hypnograms behind it."""

from collections.abc import Iterator, Mapping
from datetime import datetime

import numpy as np
from markupsafe import Markup

from sleepbounds.report import svg
from sleepbounds.report.hypnogram import time_labels
from sleepbounds.scorers.epochs import EPOCH_MS, N1, N2, N3, NO_VOTE, REM, STAGE_NAMES, WAKE, Codes
from sleepbounds.stats import Floats

_LEFT, _RIGHT = 120, svg.FULL_WIDTH - 14
_HEAD, _ROW, _STAGE_STEP, _DENSITY, _FOOT = 30, 56, 10, 120, 44
_LONGEST_NAME, _LONGEST_TITLE = 16, 80

# From the bottom of the stack, and from the bottom of a hypnogram.
_ORDER = (N3, N2, N1, REM, WAKE)
_FILLS = {N3: svg.INK, N2: "#7d8b98", N1: "#c8d0d8", REM: "url(#hypnodensity-rem)", WAKE: svg.PAPER}
_UNSCORED_FILL = "url(#hypnodensity-unscored)"


def hypnodensity_svg(
    density: Floats,
    title: str,
    hypnograms: Mapping[str, Codes],
    epoch_ms: int = EPOCH_MS,
    of: str = "Share of scorers",
    start: datetime | None = None,
) -> Markup:
    """`density` has a row for each epoch, all zeros where nobody voted. `hypnograms` may be empty."""
    edges_x = np.linspace(_LEFT, _RIGHT, len(density) + 1)
    top = _HEAD + _ROW * len(hypnograms)
    height = top + _DENSITY + _FOOT
    caption = f"Hypnodensity of {svg.shortened(title, _LONGEST_TITLE)}"
    parts = [
        _pattern("rem", 4, svg.stroke("M-1 1l2-2M0 4l4-4M3 5l2-2")),
        _pattern("unscored", 6, svg.box(2, 2, 3, 3, svg.INK)),
        svg.box(0, 0, svg.FULL_WIDTH, height, svg.PAPER),
        svg.text(_LEFT, 16, caption, fill=svg.INK, size=11, bold=True),
    ]
    for row, (name, codes) in enumerate(hypnograms.items()):
        parts += _hypnogram(name, codes, edges_x, _HEAD + _ROW * row)
    parts += _stack(density, edges_x, top, of)
    end_ms, bottom = len(density) * epoch_ms, top + _DENSITY
    parts.append(svg.line((_LEFT, bottom), (_RIGHT, bottom), svg.MUTED, 0.7))
    parts += svg.x_axis(svg.Scale(0, end_ms, _LEFT, _RIGHT), bottom, time_labels(start, end_ms))
    parts += _legend(not density.any(axis=1).all(), height - 18)
    return svg.figure(svg.FULL_WIDTH, height, caption, parts)


def _pattern(name: str, size: int, mark: Markup) -> Markup:
    tile = svg.box(0, 0, size, size, svg.PAPER) + mark
    return svg.element(
        "pattern", tile, id=f"hypnodensity-{name}", width=size, height=size, patternUnits="userSpaceOnUse"
    )


def _hypnogram(name: str, codes: Codes, edges_x: Floats, top: int) -> Iterator[Markup]:
    """A step line, broken where the scorer gave none of the five stages."""
    level = {stage: top + _STAGE_STEP * place for place, stage in enumerate(reversed(_ORDER))}
    yield svg.text(2, level[N1] + 3, svg.shortened(name, _LONGEST_NAME), fill=svg.INK)
    for stage, y in level.items():
        yield svg.text(_LEFT - 5, y + 3, STAGE_NAMES[stage], "end", size=8)
        yield svg.line((_LEFT, y), (_RIGHT, y), svg.RULE, 0.5)
    first = np.flatnonzero(np.diff(codes, prepend=-1))
    steps, before = [], NO_VOTE
    for code, start, end in zip(codes[first].tolist(), first, [*first[1:], len(codes)], strict=True):
        if code in level:
            move = f"V{level[code]}" if before in level else f"M{edges_x[start]:.1f} {level[code]}"
            steps.append(f"{move}H{edges_x[end]:.1f}")
        before = code
    yield svg.stroke("".join(steps), svg.INK, 0.8)


def _stack(density: Floats, edges_x: Floats, top: int, of: str) -> Iterator[Markup]:
    bottom = top + _DENSITY
    yield svg.box(_LEFT, top, _RIGHT, bottom, _UNSCORED_FILL)
    # Each area reaches down to the axis and is painted over by the next, which leaves no seams.
    heights = np.rint(bottom - _DENSITY * density[:, _ORDER].cumsum(axis=1)).astype(int)
    for stage, y in reversed(list(zip(_ORDER, heights.T, strict=True))):
        steps = "".join(f"H{edges_x[at]:.1f}V{y[at]}" for at in np.flatnonzero(np.diff(y, prepend=bottom)))
        outline = f"M{_LEFT} {bottom}{steps}H{_RIGHT}V{bottom}z"
        yield svg.element("path", d=outline, fill=_FILLS[stage], shape_rendering="crispEdges")
    yield svg.stroke(f"M{_LEFT} {bottom}V{top}H{_RIGHT}V{bottom}", svg.MUTED, 0.7)
    yield svg.text(2, top + _DENSITY / 2 + 3, of, fill=svg.INK)
    for share in (0, 0.5, 1):
        yield svg.text(_LEFT - 5, bottom - _DENSITY * share + 3, f"{share:.0%}", "end", size=8)


def _legend(any_unscored: bool, y: int) -> Iterator[Markup]:
    keys = {STAGE_NAMES[stage]: _FILLS[stage] for stage in reversed(_ORDER)}
    if any_unscored:
        keys["unscored"] = _UNSCORED_FILL
    for place, (name, fill) in enumerate(keys.items()):
        x = _LEFT + 56 * place
        yield svg.element(
            "rect", x=x, y=y, width=20, height=12, fill=fill, stroke=svg.MUTED, stroke_width=0.7
        )
        yield svg.text(x + 24, y + 9.5, name)
