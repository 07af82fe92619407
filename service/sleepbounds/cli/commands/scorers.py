"""`sleepbounds scorers`."""

import math
from collections.abc import Iterable, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import click

from sleepbounds.cli.hypnograms import StagedNight, panels_of, read_nights
from sleepbounds.cli.inputs import Inputs, files_argument
from sleepbounds.cli.options import (
    FILE,
    choice,
    details_from,
    format_option,
    plot_option,
    reading_options,
    stacked,
)
from sleepbounds.cli.render.output import print_json, write_all
from sleepbounds.cli.render.scorer_tables import Prediction, agreement_text, predictions_text, validation_text
from sleepbounds.errors import UnsoundError, quoted
from sleepbounds.ingest.basis import load_basis
from sleepbounds.labfiles import Details
from sleepbounds.report.hypnodensity import hypnodensity_svg
from sleepbounds.scorers import StagingModel, epoch_edges_ms, hypnodensity, staging_spread, training
from sleepbounds.scorers.agreement import agreement_tables
from sleepbounds.scorers.consensus import soft_consensus
from sleepbounds.scorers.epochs import epoch_codes, one_hot
from sleepbounds.scorers.model import encode_model
from sleepbounds.scorers.spread import totals_of
from sleepbounds.scorers.training import USUAL_TARGETS, Target, TargetKind
from sleepbounds.scorers.validation import Fold, split, validate_density, validate_spread
from sleepbounds.study import Timeline

_Item = TypeVar("_Item")


class _Hypnogram(NamedTuple):
    night: StagedNight
    scorer: str
    stages: Timeline

    @property
    def name(self) -> str:
        return f"{self.night.id}, {self.scorer}" if self.scorer else self.night.id


@click.group()
def scorers() -> None:
    """Agreement between scorers, and what another scorer would find."""


@scorers.command(short_help="The inter-scorer table of a panel.")
@files_argument
@format_option("table", "json")
@click.option("--night", "night_id", metavar="ID", help="Only this night of a panel file.")
@plot_option("Draw the hypnograms and their hypnodensity.")
@reading_options
def agree(
    files: tuple[Path, ...], output_format: str, night_id: str | None, plot: Path | None, **given: Any
) -> None:
    """Judge each scorer against the others.

    FILES are panel files, Bundles with several scorers, or one export of the same night from each scorer.
    """
    inputs = Inputs(files)
    panels = panels_of(read_nights(inputs, details_from(given), load_basis()), inputs)
    if panels and night_id is not None and not (panels := [one for one in panels if one.id == night_id]):
        raise UnsoundError(f"no night has the id {quoted(night_id)}", "--night")
    if plot and panels:
        panel = _only(panels, "nights; choose one with --night")
        hypnograms = dict(zip(panel.scorers, panel.codes, strict=True))
        svg = hypnodensity_svg(soft_consensus(panel.codes), panel.id, hypnograms, panel.epoch_ms)
        write_all([svg.encode()], plot, files)
    for number, agreement in enumerate(agreement_tables(panels)):
        if output_format == "json":
            print_json(agreement)
        else:
            click.echo("\n" * (number > 0) + agreement_text(agreement))
    inputs.finish()


@scorers.command(short_help="What other scorers would make of one hypnogram.")
@files_argument
@format_option("table", "json")
@plot_option("Draw the hypnogram and its hypnodensity.")
@reading_options
def predict(files: tuple[Path, ...], output_format: str, plot: Path | None, **given: Any) -> None:
    """Predict the sleep time and REM time that another scorer would find, and a panel's hypnodensity.

    FILES are night JSON, Bundles or a lab's own exports. Only their stages are used.
    """
    basis, inputs = load_basis(), Inputs(files)
    model, nights = basis.staging_model, read_nights(inputs, details_from(given), basis)
    hypnograms: Iterable[_Hypnogram] = (_Hypnogram(n, *one) for n in nights for one in n.timelines.items())
    if plot and (hypnograms := list(hypnograms)):
        write_all([_prediction_svg(model, _only(hypnograms, "hypnograms")).encode()], plot, files)
    if output_format == "json":
        for hypnogram in hypnograms:
            print_json(_prediction_json(model, hypnogram))
    elif rows := [_prediction(model, hypnogram) for hypnogram in hypnograms]:
        click.echo(predictions_text(rows))
    inputs.finish()


def _only(items: Sequence[_Item], what: str) -> _Item:
    if len(items) > 1:
        raise UnsoundError(f"a plot shows one night, and the files hold {len(items)} {what}", "--plot")
    return items[0]


def _prediction(model: StagingModel, hypnogram: _Hypnogram) -> Prediction:
    return Prediction(hypnogram.name, totals_of(hypnogram.stages), staging_spread(model, hypnogram.stages))


def _prediction_json(model: StagingModel, hypnogram: _Hypnogram) -> dict[str, object]:
    night, scorer, stages = hypnogram
    return {
        "id": night.id,
        "scorer": scorer or None,
        "model": model.version,
        **staging_spread(model, stages)._asdict(),
        "start_s": int(epoch_edges_ms(stages, night.epoch_ms)[0]) / 1000,
        "epoch_s": night.epoch_ms / 1000,
        "hypnodensity": hypnodensity(model, stages, night.epoch_ms).tolist(),
    }


def _prediction_svg(model: StagingModel, hypnogram: _Hypnogram) -> str:
    stages = hypnogram.stages
    scored = {hypnogram.scorer or "As scored": epoch_codes(stages, epoch_edges_ms(stages))}
    return hypnodensity_svg(hypnodensity(model, stages), f"{hypnogram.name}, predicted", scored)


training_options = stacked(
    format_option("table", "json"),
    click.option("--output", "-o", type=FILE, help="Write a model, trained on all the nights, here."),
    click.option(
        "--target", "kind", type=choice(TargetKind), default=TargetKind.LS_SC.value, show_default=True
    ),
    click.option("--smoothing", type=click.FloatRange(0, 1), help="By default 0.1 for ls-u and 1 for ls-sc."),
    click.option("--compare/--no-compare", default=True, help="Cross-validate the three kinds of target."),
    click.option("--folds", type=click.IntRange(min=2), default=5, show_default=True),
    click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True),
)


@scorers.command(short_help="Fit the staging model to a site's panels.")
@files_argument
@training_options
@click.option("--credit", default="", help="Whose data and scoring these are; kept in the model.")
def train(
    files: tuple[Path, ...],
    output_format: str,
    output: Path | None,
    kind: str,
    smoothing: float | None,
    compare: bool,
    folds: int,
    seed: int,
    credit: str,
) -> None:
    """Compare hard, LS-U and LS-SC targets by cross-validation over people, and write a model.

    FILES are panel files, or Bundles with several scorers. SLEEPBOUNDS_STAGING_MODEL puts the model to use.
    """
    if not find_spec("sklearn"):
        raise click.UsageError("training needs scikit-learn: pip install 'sleepbounds[train]'")
    if not (compare or output):
        raise click.UsageError("--no-compare needs --output")
    target, inputs = target_from(TargetKind(kind), smoothing), Inputs(files)
    panels = panels_of(read_nights(inputs, Details(), load_basis()), inputs)
    inputs.finish()
    training.check_enough(panels)
    parts = split(panels, folds) if compare else []
    if output:
        model = training.train(panels, target, seed, credit)
        write_all([encode_model(model)], output, files)
        click.echo(f"Wrote model {model.version} ({target}, {len(panels)} nights) to {output}.", err=True)
    if compare:
        _print_comparison(parts, (USUAL_TARGETS | {target.kind: target}).values(), seed, output_format)


def target_from(kind: TargetKind, smoothing: float | None) -> Target:
    if smoothing is None:
        return USUAL_TARGETS[kind]
    if kind is TargetKind.HARD or math.isnan(smoothing):
        raise click.UsageError("--smoothing is a number from 0 to 1, for the targets ls-u and ls-sc")
    return Target(kind, smoothing)


def _print_comparison(
    folds: Sequence[Fold], targets: Iterable[Target], seed: int, output_format: str
) -> None:
    densities = {"no model": validate_density(folds, lambda _: one_hot)}
    for target in targets:
        click.echo(f"Cross-validating {target} in {len(folds)} folds.", err=True)
        fit = partial(training.predictor, target=target, seed=seed)
        densities[str(target)] = validate_density(folds, fit)
    spreads = validate_spread(folds)
    if output_format == "json":
        print_json({"folds": len(folds), "hypnodensity": densities, "intervals": spreads})
    else:
        click.echo(validation_text(densities, spreads))
