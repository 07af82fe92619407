"""What the commands that change a study or a patient share."""

from collections.abc import Iterator
from contextlib import contextmanager

import click

from sleepbounds.app import Service
from sleepbounds.app.access.access_log import Access
from sleepbounds.app.jobs.runner import Runner
from sleepbounds.app.results.withdrawal import StudyName
from sleepbounds.cli.options import stacked
from sleepbounds.cli.wiring import logged_locally, opened
from sleepbounds.record.access import Interaction

study_options = stacked(
    click.argument("report", required=False),
    click.option("--patient", help="Patient/ID, SYSTEM|VALUE, or a bare id or record number."),
    click.option("--study-id", help="SYSTEM|VALUE, or an accession number."),
)


@contextmanager
def acting(command: str) -> Iterator[tuple[Service, Access]]:
    """Log the command, and seal what it did where no worker may be running."""
    with opened() as service:
        with logged_locally(service, command, Interaction.UPDATE) as access:
            yield service, access
        if not service.settings.is_cluster:
            Runner(service).seal_acts()


def study_named(report: str | None, patient: str | None, study_id: str | None) -> str | StudyName:
    study = report or (StudyName(patient, study_id) if patient and study_id else None)
    if study is None or (report and (patient or study_id)):
        raise click.UsageError("give either a report's id, or both --patient and --study-id")
    return study
