"""`sleepbounds cohort`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from sleepbounds.analysis.cohort import Cohort, Criteria, LeftOut, Placings, Population, cohort_from
from sleepbounds.cli import complain
from sleepbounds.cli.cohort_counting import BatchCounter, batches_of
from sleepbounds.cli.inputs import Inputs, files_argument
from sleepbounds.cli.options import (
    choice,
    confidence_option,
    details_from,
    details_options,
    format_option,
    method_option,
    output_option,
)
from sleepbounds.cli.parallel import on_all_cores
from sleepbounds.cli.render.output import counted, json_line, paragraph, write_all
from sleepbounds.cli.render.population_table import CSV_COLUMNS, population_rows, population_text
from sleepbounds.cli.render.progress import Progress
from sleepbounds.ingest.basis import load_basis
from sleepbounds.report.csv import Cell, csv_lines
from sleepbounds.result.wording import percent
from sleepbounds.stats import Method
from sleepbounds.study import MEASURES, Index


@click.command()
@files_argument
@click.option("--index", type=choice(Index), default=Index.AHI.value, show_default=True, metavar="CODE")
@click.option("--threshold", type=float, default=15, show_default=True, help="For the whole population.")
@click.option(
    "--symptomatic-threshold", type=float, default=5, show_default=True, help="For Epworth over 10."
)
@format_option("table", "json", "csv")
@output_option
@method_option
@confidence_option
@details_options
def cohort(files: tuple[Path, ...], output_format: str, output: Path | None, **given: Any) -> None:
    """Count the studies that are eligible, and those that cannot be told from the threshold.

    FILES are any that `analyze` reads, or CSV with one row a study: events or AHI, sleep time with its
    unit in the heading, and Epworth score.
    """
    method, index = Method(given["method"]), Index(given["index"])
    criteria = Criteria(
        given["threshold"], given["symptomatic_threshold"], method, given["confidence"], index
    )
    details, inputs, placings = details_from(given), Inputs(files), Placings()
    count = BatchCounter(criteria, details, load_basis())
    with Progress("studies") as progress:
        for batch in on_all_cores(count, batches_of(inputs.sources(), details, index)):
            if batch.warnings or batch.refusals:
                progress.clear()
            for warning in batch.warnings:
                complain(warning)
            for refusal in batch.refusals:
                inputs.refuse(refusal)
            placings += batch.placings
            progress.advance(batch.placings.total())
    if placings:
        write = {"table": _text, "json": _json, "csv": _csv}[output_format]
        write_all([write(cohort_from(placings, criteria), inputs.failures)], output, files)
    inputs.finish()


def _json(result: Cohort, refused: int) -> bytes:
    return json_line(result.as_json() | {"refused": refused})


def _csv(result: Cohort, refused: int) -> bytes:
    rows: list[tuple[Cell, ...]] = [
        (name, population.threshold, method, *row)
        for name, population in (("whole", result.whole), ("symptomatic", result.symptomatic))
        for method, table in population.tables.items()
        for row in population_rows(table)
    ]
    apart = [("without_epworth", result.without_epworth), *result.left_out.items(), ("refused", refused)]
    rows += [(None, None, None, name, count, None, None, None, None) for name, count in apart]
    return b"".join(csv_lines(("population", "threshold", "method", *CSV_COLUMNS), rows))


def _text(result: Cohort, refused: int) -> bytes:
    sections = [
        _population_text("Whole population", result.whole),
        _population_text("Symptomatic (Epworth over 10)", result.symptomatic),
        "\n".join(map(paragraph, _notes(result, refused))),
    ]
    return "\n\n".join(sections).encode() + b"\n"


def _population_text(title: str, population: Population) -> str:
    if not (studies := population.table.studies.count):
        return f"{title}: no studies"
    tables = population_text({method.value: table for method, table in population.tables.items()})
    return f"{title}: {_studies(studies)}, threshold {population.threshold:g}/h\n\n{tables}"


def _notes(result: Cohort, refused: int) -> Iterator[str]:
    chosen, level = result.criteria.method, percent(result.criteria.confidence)
    name = MEASURES[result.criteria.index].name
    if result.criteria.index is not Index.AHI:
        yield f"The index is the {name}."
    yield f"Uncertain: inclusive and exclusive differ, at {level} confidence. In brackets: Clopper-Pearson."
    for method, count in result.methods_used.items():
        if method is not chosen:
            yield f"For {_studies(count)} with too little data for {chosen}, {method} stands in."
    if result.without_epworth:
        yield f"No Epworth score, so not known to be symptomatic or not: {_studies(result.without_epworth)}."
    words = {LeftOut.NO_AHI: f"with no {name}", LeftOut.ON_THERAPY: "on therapy"}
    apart = [f"{_studies(count)} {words[why]}" for why, count in result.left_out.items() if count]
    if refused:
        apart.append(f"{refused:,} refused as bad input")
    if apart:
        yield f"Not counted: {'; '.join(apart)}."


def _studies(count: int) -> str:
    return counted(count, "study", "studies")
