"""A hypnodensity as SVG: the five stages' shares stacked over the night, under the hypnograms behind it.

Stages differ in lightness or pattern, never in hue alone, so that the plot survives a fax.
"""

import re
from collections.abc import Iterator, Mapping
from html import escape

import numpy as np

from sleepbounds.scorers.epochs import EPOCH_MS, N1, N2, N3, NO_VOTE, REM, STAGE_NAMES, WAKE, Codes, Floats
from sleepbounds.stats import MS_PER_HOUR

_WIDTH, _LEFT, _RIGHT = 900, 130, 880
_HEAD, _ROW, _STAGE_STEP, _DENSITY, _FOOT = 34, 66, 12, 150, 72
_LONGEST_NAME, _LONGEST_TITLE = 15, 90
_FONT = 'font-family="sans-serif" font-size="12"'
_HOUR_STEPS = (0.05, 0.1, 0.25, 0.5, 1, 2)

# From the bottom of the stack, and from the bottom of a hypnogram.
_ORDER = (N3, N2, N1, REM, WAKE)
_FILLS = {N3: "#262626", N2: "#858585", N1: "#cccccc", REM: "url(#hypnodensity-rem)", WAKE: "#ffffff"}
_UNSCORED_FILL = "url(#hypnodensity-unscored)"
_PATTERNS = (
    '<defs><pattern id="hypnodensity-rem" width="4" height="4" patternUnits="userSpaceOnUse">'
    '<path d="M0 0h4v4h-4z" fill="#fff"/><path d="M-1 1l2-2M0 4l4-4M3 5l2-2" stroke="#000"/></pattern>'
    '<pattern id="hypnodensity-unscored" width="6" height="6" patternUnits="userSpaceOnUse">'
    '<path d="M0 0h6v6h-6z" fill="#fff"/><circle cx="3" cy="3" r="0.8"/></pattern></defs>'
)
_NOT_IN_XML = re.compile(r"[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


def hypnodensity_svg(
    density: Floats, title: str, hypnograms: Mapping[str, Codes], epoch_ms: int = EPOCH_MS
) -> str:
    """`density` has a row for each epoch, all zeros where nobody voted. `hypnograms` may be empty."""
    edges_x = np.linspace(_LEFT, _RIGHT, len(density) + 1)
    top = _HEAD + _ROW * len(hypnograms)
    height = top + _DENSITY + _FOOT
    caption = f"Hypnodensity of {title}"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {height}" role="img" {_FONT}>',
        f"<title>{_safe(caption, _LONGEST_TITLE)}</title>{_PATTERNS}",
        f'<rect width="{_WIDTH}" height="{height}" fill="#fff"/>',
        f'<text x="{_LEFT}" y="18" font-size="14" font-weight="bold">{_safe(caption, _LONGEST_TITLE)}</text>',
    ]
    for row, (name, codes) in enumerate(hypnograms.items()):
        parts += _hypnogram(name, codes, edges_x, _HEAD + _ROW * row)
    parts += _stack(density, edges_x, top)
    parts += _time_axis(len(density) * epoch_ms / MS_PER_HOUR, top + _DENSITY)
    parts += _legend(not density.any(axis=1).all(), height - 20)
    return "\n".join([*parts, "</svg>\n"])


def _hypnogram(name: str, codes: Codes, edges_x: Floats, top: int) -> Iterator[str]:
    """A step line, broken where the scorer gave none of the five stages."""
    level = {stage: top + _STAGE_STEP * place for place, stage in enumerate(reversed(_ORDER))}
    yield f'<text x="4" y="{level[N1] + 4}">{_safe(name, _LONGEST_NAME)}</text>'
    for stage, y in level.items():
        yield f'<text x="{_LEFT - 5}" y="{y + 3}" font-size="9" text-anchor="end">{STAGE_NAMES[stage]}</text>'
        yield f'<path d="M{_LEFT} {y}H{_RIGHT}" stroke="#ddd" stroke-width="0.5"/>'
    first = np.flatnonzero(np.diff(codes, prepend=-1))
    steps, before = [], NO_VOTE
    for code, start, end in zip(codes[first].tolist(), first, [*first[1:], len(codes)], strict=False):
        if code in level:
            move = f"V{level[code]}" if before in level else f"M{edges_x[start]:.1f} {level[code]}"
            steps.append(f"{move}H{edges_x[end]:.1f}")
        before = code
    yield f'<path d="{"".join(steps)}" fill="none" stroke="#000" stroke-width="0.9"/>'


def _stack(density: Floats, edges_x: Floats, top: int) -> Iterator[str]:
    bottom = top + _DENSITY
    frame = f'x="{_LEFT}" y="{top}" width="{_RIGHT - _LEFT}" height="{_DENSITY}"'
    yield f'<rect {frame} fill="{_UNSCORED_FILL}"/>'
    # Each area reaches down to the axis and is painted over by the next, which leaves no seams.
    heights = np.rint(bottom - _DENSITY * density[:, _ORDER].cumsum(axis=1)).astype(int)
    for stage, y in reversed(list(zip(_ORDER, heights.T, strict=True))):
        steps = "".join(f"H{edges_x[at]:.1f}V{y[at]}" for at in np.flatnonzero(np.diff(y, prepend=bottom)))
        outline = f"M{_LEFT} {bottom}{steps}H{_RIGHT}V{bottom}z"
        yield f'<path d="{outline}" fill="{_FILLS[stage]}" shape-rendering="crispEdges"/>'
    yield f'<rect {frame} fill="none" stroke="#000"/>'
    yield f'<text x="4" y="{top + _DENSITY // 2 - 4}">Share of<tspan x="4" dy="15">scorers</tspan></text>'
    for share in (0, 0.5, 1):
        y = bottom - _DENSITY * share + 4
        yield f'<text x="{_LEFT - 5}" y="{y:g}" text-anchor="end">{share:.0%}</text>'


def _time_axis(hours: float, y: int) -> Iterator[str]:
    step = next((step for step in _HOUR_STEPS if hours / step <= 12), _HOUR_STEPS[-1])
    for hour in np.arange(0, hours + 1e-9, step) if hours else ():
        x = _LEFT + (_RIGHT - _LEFT) * hour / hours
        yield f'<path d="M{x:.1f} {y}v4" stroke="#000"/>'
        yield f'<text x="{x:.1f}" y="{y + 17}" text-anchor="middle">{hour:g}</text>'
    yield f'<text x="{(_LEFT + _RIGHT) // 2}" y="{y + 34}" text-anchor="middle">Hours</text>'


def _legend(any_unscored: bool, y: int) -> Iterator[str]:
    keys = {STAGE_NAMES[stage]: _FILLS[stage] for stage in reversed(_ORDER)}
    for place, (name, fill) in enumerate(
        (keys | {"unscored": _UNSCORED_FILL} if any_unscored else keys).items()
    ):
        x = _LEFT + 70 * place
        yield f'<rect x="{x}" y="{y - 6}" width="24" height="14" fill="{fill}" stroke="#000"/>'
        yield f'<text x="{x + 29}" y="{y + 5}">{name}</text>'


def _safe(text: str, longest: int) -> str:
    """Long names are cut in the middle, since those of files often differ only at one end."""
    half = longest // 2
    return escape(_NOT_IN_XML.sub("?", text if len(text) <= longest else f"{text[:half]}…{text[-half:]}"))
