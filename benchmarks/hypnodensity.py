"""How often the staging interval from a hypnodensity holds the sleep time of a scorer who had no part in it.

Usage: python -m benchmarks.hypnodensity PANELS.jsonl... It prints a Markdown table. Every constant is fitted
in five folds that split people, or with --by-set on the other files' nights.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from sleepbounds.labfiles.readers.panel import parse_panel
from sleepbounds.scorers.consensus import soft_consensus
from sleepbounds.scorers.doubt import doubt_of, spread_with
from sleepbounds.scorers.epochs import NO_VOTE, Codes, as_timeline, one_hot
from sleepbounds.scorers.panel import Panel, by_source
from sleepbounds.scorers.spread import spread_of, totals_of
from sleepbounds.scorers.training import fit_margins
from sleepbounds.scorers.validation import Fold, IntervalScore, score_interval, split
from sleepbounds.stats import Floats
from sleepbounds.study.values import Hypnodensity

CONSENSUS = "The other scorers' soft consensus"


def inputs(others: Codes, programs: Codes) -> Iterator[tuple[str, Codes | None, Floats]]:
    """Each kind of input, with its scored stages if it has any, and its hypnodensity."""
    shares = soft_consensus(others)
    yield CONSENSUS, None, shares
    yield "The same, label-smoothed by 0.2", None, 0.8 * shares + 0.04
    yield "The same, overconfident (cubed)", None, shares**3 / (shares**3).sum(axis=1, keepdims=True)
    yield "The same, one-hot", None, one_hot(shares.argmax(axis=1))
    for number, scored in enumerate(others if len(others) > 1 else ()):
        yield (
            "One scorer's stages, the rest's consensus",
            scored,
            soft_consensus(np.delete(others, number, 0)),
        )
    if len(programs):
        yield "The programs' votes", None, soft_consensus(programs)
        yield from (("One program, one-hot", None, one_hot(codes)) for codes in programs)
        yield from (("One scorer's stages, the programs' votes", c, soft_consensus(programs)) for c in others)


def check(folds: Sequence[Fold]) -> dict[tuple[str, str], tuple[IntervalScore, IntervalScore]]:
    """By input and set: with the hypnodensity, and from the same hypnogram alone."""
    rows = defaultdict(list)
    for training, held_out in folds:
        margins = fit_margins(training)
        for panel in held_out:
            staged = (panel.codes != NO_VOTE).all(axis=0)
            codes = panel.codes[:, staged]
            programs = np.array([each[staged] for each in panel.stagers.values()])
            for number, own in enumerate(codes):
                found = totals_of(as_timeline(own, panel.epoch_ms)).sleep
                for kind, scored, shares in inputs(np.delete(codes, number, 0), programs):
                    stages = as_timeline(shares.argmax(axis=1) if scored is None else scored, panel.epoch_ms)
                    density = Hypnodensity(0, panel.epoch_ms, shares, stands_in=scored is None)
                    ours = spread_with(margins, doubt_of(stages, density))
                    alone = spread_of(margins, totals_of(stages))
                    rows[kind, panel.source].append((*ours.sleep_hours, found, *alone.sleep_hours, found))
    minutes = {key: 60 * np.array(hours).T for key, hours in rows.items()}
    return {key: (score_interval(*m[:3]), score_interval(*m[3:])) for key, m in minutes.items()}


def read_panels(paths: Sequence[str | Path]) -> list[Panel]:
    lines = (line for path in paths for line in Path(path).read_text().splitlines() if line.strip())
    return [parse_panel(line, f"night-{number}") for number, line in enumerate(lines)]


def main(arguments: list[str]) -> None:
    if not (panels := read_panels([each for each in arguments if each != "--by-set"])):
        sys.exit(__doc__)
    sets = by_source(panels)
    by_set = [Fold([p for p in panels if p.source != name], own) for name, own in sets.items()]
    scores = check(by_set if "--by-set" in arguments and len(sets) > 1 else split(panels, 5))
    print(f"Cells are {' / '.join(sets)}. Widths and scores are in minutes.\n")
    print("| Input | Coverage | Median width | Interval score | Hypnogram alone: coverage | Its score |")
    print("|---" * 6 + "|")
    for kind in dict.fromkeys(kind for kind, _ in scores):
        cells = [
            (
                f"{a.coverage:.1%}",
                f"{a.median_width_min:.0f}",
                f"{a.interval_score_min:.0f}",
                f"{b.coverage:.1%}",
                f"{b.interval_score_min:.0f}",
            )
            for (of, _), (a, b) in scores.items()
            if of == kind
        ]
        print(f"| {kind} | {' | '.join(map(' / '.join, zip(*cells, strict=True)))} |")


if __name__ == "__main__":
    main(sys.argv[1:])
