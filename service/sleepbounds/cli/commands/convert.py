"""`sleepbounds convert`."""

from pathlib import Path
from typing import Any

import click

from sleepbounds.analysis import Basis
from sleepbounds.cli import complain
from sleepbounds.cli.inputs import Inputs, files_argument
from sleepbounds.cli.options import details_from, details_options, output_option, pool_option
from sleepbounds.cli.render.output import json_line, write_all
from sleepbounds.errors import quoted
from sleepbounds.fhir import submission_bundle
from sleepbounds.ingest.basis import load_basis
from sleepbounds.ingest.payload import uniquely_identified
from sleepbounds.ingest.reading import read_source
from sleepbounds.ingest.sources import Source
from sleepbounds.labfiles import UNKNOWN_LABEL, Details
from sleepbounds.study import Study


@click.command()
@files_argument
@output_option
@pool_option
@details_options
def convert(files: tuple[Path, ...], output: Path | None, **given: Any) -> None:
    """Write the studies in FILES as submission Bundles, one a line."""
    inputs = Inputs(files, given["pool"], _read_for_filing)
    write_all(inputs.each(_bundle, details_from(given), load_basis()), output, files)
    inputs.finish()


def _read_for_filing(source: Source, details: Details, basis: Basis) -> Study:
    return uniquely_identified(read_source(source, details, basis), source, details)


def _bundle(study: Study) -> bytes:
    if study.patient is None:
        complain(f"{quoted(study.name)} names no patient, which the service requires; give --patient")
    for skipped in study.skipped:
        if skipped.reason != UNKNOWN_LABEL:  # `Inputs` has already warned of unknown labels
            complain(
                f"{quoted(study.name)}: left out {skipped.count} {quoted(skipped.what)} ({skipped.reason})"
            )
    return json_line(submission_bundle(study))
