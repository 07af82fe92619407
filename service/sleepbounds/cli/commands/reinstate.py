"""`sleepbounds reinstate`."""

import click

from sleepbounds.app.results.withdrawal import reinstate as reinstate_study
from sleepbounds.cli.acting import acting, study_named, study_options
from sleepbounds.cli.wiring import local_caller


@click.command()
@study_options
@click.option("--reason", required=True, help="It is sealed with the reinstatement.")
def reinstate(report: str | None, patient: str | None, study_id: str | None, reason: str) -> None:
    """Undo a study's withdrawal, deliver its result again, and print the reinstatement's id.

    Name the study by the id of any REPORT of it, or by --patient and --study-id.
    """
    study = study_named(report, patient, study_id)
    with acting("reinstate") as (service, access):
        made = reinstate_study(service, study, reason, local_caller())
        access.note_patient(made.patient)
    click.echo(made.id)
