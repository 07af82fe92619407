"""`sleepbounds import`."""

from datetime import datetime
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import click

from sleepbounds.analysis import Basis
from sleepbounds.app.intake.bulk_import import Importer, ImportOutcome
from sleepbounds.cli import complain
from sleepbounds.cli.folder_inputs import filings_of
from sleepbounds.cli.inputs import Inputs, files_argument, unknown_labels_warning
from sleepbounds.cli.options import (
    analysis_options,
    details_from,
    details_options,
    options_from,
    pattern_option,
)
from sleepbounds.cli.render.progress import Progress, Waiting
from sleepbounds.cli.wiring import local_caller, opened
from sleepbounds.errors import InputError
from sleepbounds.ingest.filing import Filing
from sleepbounds.ingest.payload import UNIDENTIFIED_SYSTEM
from sleepbounds.ingest.reading import NO_DETAILS
from sleepbounds.ingest.sources import media_type_of
from sleepbounds.store.work.jobs import Job, JobState
from sleepbounds.study import Study


@click.command("import")
@files_argument
@analysis_options
@details_options
@pattern_option
def import_(files: tuple[Path, ...], **given: Any) -> None:
    """Store and seal the past studies in FILES, or in folders.

    Nothing is sent to an EHR, and a second run adds nothing.
    A night or a lab's file that names no patient is filed under a stand-in of its own.
    """
    details, inputs, unidentified = details_from(given), Inputs([]), 0
    filings = partial(filings_of, files, details, given["name_pattern"])
    is_bulk = details != NO_DETAILS and len(list(islice(filings(lambda _error: None), 2))) > 1
    if is_bulk and (details.study_id or isinstance(details.start, datetime)):
        raise click.UsageError("--study-id and a dated --start belong to one study, and there are several")
    with opened(create=True) as service, Progress("studies") as progress:

        def ended(place: str, job: Job) -> None:
            progress.advance()
            if job.state is JobState.FAILED:
                progress.clear()
                complain(f"{place}: job {job.id} failed ({job.failure})")

        options = options_from(given, service.basis)
        importer = Importer(service, local_caller(), options, ended, Waiting(progress))
        for filing in filings(inputs.refuse):
            try:
                study = _read(filing, service.basis, progress, is_bulk)
                filing.send(
                    study, service.basis, partial(importer.add, filing.source.place), unidentified=True
                )
                unidentified += study.patient is None
            except InputError as error:
                progress.clear()
                inputs.refuse(error)
        importer.finish()
    _sum_up(importer, inputs, unidentified)


def _read(filing: Filing, basis: Basis, progress: Progress, is_bulk: bool) -> Study:
    source, study = filing.source, filing.read(basis)
    if is_bulk and filing.details.patient and media_type_of(source):
        raise InputError("it should name its own patient; give --patient with it alone", source.place)
    if warning := unknown_labels_warning(study, source):
        progress.clear()
        complain(warning)
    return study


def _sum_up(importer: Importer, inputs: Inputs, unidentified: int) -> None:
    outcomes = ", ".join(f"{importer.outcomes[fate]:,} {fate}" for fate in ImportOutcome)
    click.echo(f"{outcomes}, {inputs.failures:,} refused")
    if unidentified:
        complain(f"{unidentified:,} named no patient, so each is filed under {UNIDENTIFIED_SYSTEM}")
    inputs.finish()
    if importer.outcomes[ImportOutcome.FAILED]:
        raise click.exceptions.Exit(1)
