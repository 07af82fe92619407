"""Table 2 of Thomas et al. 2020 as bars: how the share that is eligible moves with the policy."""

from markupsafe import Markup

from sleepbounds.analysis.population import ROW_TITLES, PopulationTable
from sleepbounds.report import svg

_LEFT, _RIGHT, _ROW = 8, svg.HALF_WIDTH - 16, 38
_FILLS = {
    "eligible_exclusive": svg.TINT,
    "eligible": svg.TINT,
    "eligible_inclusive": svg.TINT,
    "uncertain": svg.BANDS[-1],
}


def population_figure(table: PopulationTable) -> Markup:
    x, rows = svg.Scale(0, 1, _LEFT, _RIGHT), dict(table.rows())
    parts, said = [], []
    for place, (name, fill) in enumerate(_FILLS.items()):
        row, y = rows[name], _ROW * place + 24
        if row.share is None or row.lower is None or row.upper is None:
            continue
        said.append(f"{ROW_TITLES[name]}: {row.share:.1%}")
        parts += [
            svg.text(_LEFT, y - 12, said[-1], fill=svg.INK),
            svg.box(_LEFT, y - 7, _RIGHT, y + 7, svg.BANDS[0]),
            svg.box(_LEFT, y - 7, x(row.share), y + 7, fill),
            svg.line((x(row.lower), y), (x(row.upper), y)),
            svg.dot(x(row.share), y),
        ]
    bottom = _ROW * len(_FILLS)
    parts += svg.x_axis(x, bottom, {share: f"{share:.0%}" for share in x.ticks(5)})
    return svg.figure(svg.HALF_WIDTH, bottom + 18, "; ".join(said), parts)
