"""`sleepbounds stager`. The extra `eeg` is imported only once a command runs, so that `--help` needs none."""

import math
import os
from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click
import numpy as np

from sleepbounds.cli import complain
from sleepbounds.cli.commands.scorers import target_from, training_options
from sleepbounds.cli.inputs import files_argument
from sleepbounds.cli.options import (
    FILE,
    details_from,
    file_options,
    format_option,
    pattern_option,
    plot_option,
)
from sleepbounds.cli.render.output import counted, json_line, print_json, table, write_all
from sleepbounds.cli.render.progress import Progress
from sleepbounds.errors import MalformedError, UnsoundError, quoted
from sleepbounds.report.hypnodensity import hypnodensity_svg
from sleepbounds.scorers.epochs import NO_VOTE
from sleepbounds.scorers.training import USUAL_TARGETS, TargetKind
from sleepbounds.scorers.validation import split
from sleepbounds.tabular.text import fold


def _channels(text: str) -> list[str]:
    if not any(names := [name.strip() for name in text.split(",")]):
        raise ValueError("name at least one channel")
    return names


class _AnySpelling(click.Choice[str]):
    """Takes a name as its paper spells it too, such as DeepSleepNet-Lite."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        spelled = {fold(each): each for each in self.choices}
        return super().convert(spelled.get(fold(value), value), param, ctx)


_channels_option = partial(click.option, "--channels", type=_channels, metavar="LIST")
_unit_option = click.option(
    "--unit",
    type=click.Choice(["uV", "mV", "V"], case_sensitive=False),
    help="Of all these channels, where the header's is blank or wrong.",
)


def _need_extra() -> None:
    if not (find_spec("torch") and find_spec("edfio")):
        raise click.UsageError('this needs PyTorch and edfio: pip install ".[eeg]" in a clone')


@click.group()
def stager() -> None:
    """Train and run a sleep stager on EDF signals, for research."""


@stager.command(short_help="The hypnodensity of a recording.")
@click.argument("file", type=FILE)
@click.option("--model", type=FILE, required=True, help="From `stager train` or `stager convert`.")
@_channels_option(help="The inputs in order. By default those that the model was trained on.")
@_unit_option
@format_option("csv", "json")
@click.option("--output", "-o", type=FILE, help="Write here instead.")
@plot_option("Also draw the hypnodensity.")
def predict(
    file: Path,
    model: Path,
    channels: Sequence[str] | None,
    unit: str | None,
    output_format: str,
    output: Path | None,
    plot: Path | None,
) -> None:
    """Give the five stages' probabilities for each 30 s epoch of an EDF file."""
    _need_extra()
    from sleepbounds.stager.model_files import load_model
    from sleepbounds.stager.signals import are_out_of_place, read_signals

    network = load_model(model)
    trained = network.channel_names
    if not (channels := channels or trained):
        raise click.UsageError("this model file does not name its channels, so give --channels")
    if network.channels != len(channels):
        cause = f"the model takes {counted(network.channels, 'channel')}, and this names {len(channels)}"
        raise UnsoundError(cause, "--channels")
    if trained and are_out_of_place(channels, trained):
        raise UnsoundError(
            f"the model takes these in the order {quoted(','.join(trained), 999)}", "--channels"
        )
    microvolts, flat = read_signals(file, channels, unit)
    for name, count in zip(channels, flat.sum(axis=0), strict=True):
        if name and count:
            complain(f"{file}: {quoted(name)} is flat in {count} of {len(flat)} epochs")
    density = network.hypnodensity(microvolts).round(6)
    density[flat.all(axis=1)] = 0
    if plot:
        stages = {"Most likely": np.where(density.any(axis=1), density.argmax(axis=1), NO_VOTE)}
        svg = hypnodensity_svg(density, file.stem, stages, of="Probability")
        write_all([svg.encode()], plot, [file, model])
    if output_format == "json":
        text = json_line({"hypnodensity": density.tolist()})
    else:
        rows = (f"{epoch},{','.join(f'{p:.6f}' for p in row)}\n" for epoch, row in enumerate(density))
        text = "".join(["Epoch,WAKE,N1,N2,N3,REM\n", *rows]).encode()
    write_all([text], output, [file, model])


@stager.command(short_help="Make a model file of the makers' checkpoint.")
@click.argument("checkpoint", type=FILE)
@click.option("--output", "-o", type=FILE, required=True, metavar="FILE.npz")
def convert(checkpoint: Path, output: Path) -> None:
    """Turn SimpleSleepNet's published best_model.gz into a model file, running none of its code."""
    _need_extra()
    from sleepbounds.stager.model_files import encode_model, read_checkpoint

    network = read_checkpoint(checkpoint)
    write_all([encode_model(network)], output, [checkpoint])
    click.echo(f"Wrote a model of {counted(network.channels, 'channel')} to {output}.", err=True)


@stager.command(short_help="Fit a network to scored recordings.")
@files_argument
@click.option(
    "--network",
    type=_AnySpelling(["simple-sleep-net", "deep-sleep-net-lite"]),
    default="simple-sleep-net",
    show_default=True,
)
@_channels_option(required=True, help="The inputs in order, as in C3,C4,F3-F4. An empty place is zeros.")
@_unit_option
@training_options
@click.option("--passes", type=click.IntRange(min=1), default=100, show_default=True, help="At most.")
@click.option("--batch-size", type=click.IntRange(min=1), help="By default as published.")
@click.option("--learning-rate", type=click.FloatRange(0, 1, min_open=True), help="By default as published.")
@pattern_option
@file_options
def train(files: tuple[Path, ...], output: Path | None, compare: bool, **given: Any) -> None:
    """Compare hard, LS-U and LS-SC targets by cross-validation over people, and write a model.

    FILES are EDF recordings and their hypnograms: panel files whose ids are the recordings' names, or exports
    whose names start with a recording's. A recording with neither must hold stages as annotations.
    """
    _need_extra()
    from sleepbounds.cli.scored_signals import read_scored
    from sleepbounds.stager.model_files import encode_model
    from sleepbounds.stager.networks import NETWORKS
    from sleepbounds.stager.training import Trainer, best_device

    # Training may take days, so what could go wrong later is tried first.
    target, network = target_from(TargetKind(given["kind"]), given["smoothing"]), NETWORKS[given["network"]]
    network(len(given["channels"]))
    if not (compare or output):
        raise click.UsageError("--no-compare needs --output")
    if math.isnan(given["learning_rate"] or 0):
        raise click.UsageError("--learning-rate must be a number")
    if output and not os.access(output if output.exists() else output.parent, os.W_OK):
        raise MalformedError("cannot be written", str(output))
    write_all([], output, files)
    panels, signals = read_scored(
        files, given["channels"], given["unit"], details_from(given), given["name_pattern"]
    )
    people = len({panel.person for panel in panels})
    nights = f"{counted(len(panels), 'night')} of {counted(people, 'person', 'people')}"
    click.echo(f"Training on {nights}, on the device {best_device()}.", err=True)
    folds = split(panels, given["folds"]) if compare else []
    settings = {name: given[name] for name in ("passes", "seed", "batch_size", "learning_rate")}
    if output:
        with Progress("batches") as progress:
            fitted = Trainer(network, signals, advance=progress.advance, **settings).fit(panels, target)
        fitted.channel_names = given["channels"]
        write_all([encode_model(fitted)], output, files)
        click.echo(f"Wrote the model ({target}) to {output}.", err=True)
    if not compare:
        return
    scores = {}
    for each in (USUAL_TARGETS | {target.kind: target}).values():
        click.echo(f"Cross-validating {each} in {len(folds)} folds.", err=True)
        with Progress("batches") as progress:
            trainer = Trainer(network, signals, advance=progress.advance, **settings)
            scores[str(each)] = trainer.cross_validate(folds, each)
    if given["output_format"] == "json":
        targets = {name: score._asdict() for name, score in scores.items()}
        print_json({"nights": len(panels), "people": people, "folds": len(folds), "targets": targets})
    else:
        rows = ([name, *("-" if x is None else f"{x:.3f}" for x in score)] for name, score in scores.items())
        click.echo(table(["Target", "ACS", "ECE", "F1", "Kappa"], rows, "<>>>>"))
