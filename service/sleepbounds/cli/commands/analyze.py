"""`sleepbounds analyze`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

from sleepbounds import analysis
from sleepbounds.analysis import Analysis
from sleepbounds.api import as_fhir, as_hl7, as_json, as_row
from sleepbounds.cli.inputs import Inputs, files_argument
from sleepbounds.cli.options import (
    analysis_options,
    details_from,
    details_options,
    format_option,
    options_from,
    output_option,
    pool_option,
)
from sleepbounds.cli.render import documents
from sleepbounds.cli.render.output import json_line, write_all
from sleepbounds.cli.render.result_table import result_text
from sleepbounds.ingest.basis import load_basis
from sleepbounds.report.csv import csv_of_rows
from sleepbounds.result.flat import Row
from sleepbounds.stats import exact_bootstrap, resampler
from sleepbounds.study import Study

_WRITERS: dict[str, Callable[[Analysis], bytes]] = {
    "table": lambda analysis: result_text(analysis.result).encode() + b"\n",
    "json": lambda analysis: json_line(as_json(analysis)),
    "fhir": lambda analysis: as_fhir(analysis) + b"\n",
    "hl7": as_hl7,
}


@click.command()
@files_argument
@format_option(*_WRITERS, "csv", *documents.FORMATS)
@output_option
@analysis_options
@click.option(
    "--resamples", type=int, help="Draw this many nights at random, in place of the exact bootstrap."
)
@click.option("--seed", type=int, default=0, help="For --resamples.")
@pool_option
@details_options
def analyze(files: tuple[Path, ...], output_format: str, output: Path | None, **given: Any) -> None:
    """Analyse studies from FILES: FHIR Bundles, HL7 v2 messages, night JSON or a lab's own exports.

    The options from --patient on supply what a file lacks, for every file given.
    For html or pdf reports of several studies, --output names a directory.
    """
    basis, inputs = load_basis(), Inputs(files, given["pool"])
    options, resamples = options_from(given, basis), given["resamples"]
    bootstrapper = exact_bootstrap if resamples is None else resampler(resamples, given["seed"])
    brief = output_format not in ("json", *documents.FORMATS)
    analyzed = partial(analysis.analyze, options=options, basis=basis, bootstrapper=bootstrapper, brief=brief)
    details = details_from(given)
    if output_format in _WRITERS:
        work = partial(_written, analyzed, output_format)
        write_all(inputs.each_on_all_cores(work, details, basis), output, files)
    elif output_format == "csv":
        write_all(
            csv_of_rows(inputs.each_on_all_cores(partial(_row, analyzed), details, basis)), output, files
        )
    else:
        documents.write_documents(inputs.each(analyzed, details, basis), output_format, output, files)
    inputs.finish()


def _written(analyzed: Callable[[Study], Analysis], output_format: str, study: Study) -> bytes:
    return _WRITERS[output_format](analyzed(study))


def _row(analyzed: Callable[[Study], Analysis], study: Study) -> Row:
    return as_row(analyzed(study))
