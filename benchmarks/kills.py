"""Kill each part again and again while studies stream in, and count what was lost or repeated.

Usage: python -m benchmarks.kills [--kills 50] [--studies 5000] [--setup cluster|embedded]

It starts its own PostgreSQL and Redis, and needs Linux and the `test` extra.
"""

import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import click

from tests.support.faults import Reckoning, Stream, reckon, site

PARTS = {"cluster": ("worker", "redis", "web", "postgres", "web_child"), "embedded": ("embedded",)}


def plan(setup, kills):
    """Each part equally often, in an order that is the same in every run."""
    parts = [PARTS[setup][number % len(PARTS[setup])] for number in range(kills)]
    random.Random(0).shuffle(parts)
    return parts


@click.command()
@click.option("--kills", default=50, type=click.IntRange(1))
@click.option("--studies", default=5000, type=click.IntRange(1), help="At least this many.")
@click.option("--setup", default="cluster", type=click.Choice(list(PARTS)))
def main(kills, studies, setup):
    began, parts = time.monotonic(), plan(setup, kills)
    between = -(-studies // (kills + 1))
    with tempfile.TemporaryDirectory() as folder, site(setup, Path(folder)) as running:
        with Stream(running.deployment) as stream:
            for number, part in enumerate(parts, 1):
                stream.flow(between)
                getattr(running, f"kill_{part}")()
                click.echo(f"kill {number}: {part}, after {len(stream.accepted)} studies", err=True)
            stream.flow(between)
        found = reckon(running.deployment, stream)
    figures = {
        "kills": dict(Counter(parts)),
        "jobs killed while running": running.stranded,
        "studies accepted": len(stream.accepted),
        "answers": dict(stream.answers),
        **found._asdict(),
        "seconds": round(time.monotonic() - began),
    }
    for name, value in figures.items():
        click.echo(f"{name.replace('_', ' '):28}{value}")
    sys.exit(found != Reckoning())


if __name__ == "__main__":
    main()
