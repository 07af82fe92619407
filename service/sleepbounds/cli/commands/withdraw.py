"""`sleepbounds withdraw`."""

import click

from sleepbounds.app.results.withdrawal import withdraw as withdraw_study
from sleepbounds.cli.acting import acting, study_named, study_options
from sleepbounds.cli.render.output import minute, printable
from sleepbounds.cli.wiring import local_caller


@click.command()
@study_options
@click.option("--reason", required=True, help="It is sealed with the withdrawal.")
def withdraw(report: str | None, patient: str | None, study_id: str | None, reason: str) -> None:
    """Mark every revision of a study as entered in error, free its identifier, and print the withdrawal's id.

    Name the study by the id of any REPORT of it, or by --patient and --study-id. `reinstate` undoes it.
    """
    study = study_named(report, patient, study_id)
    with acting("withdraw") as (service, access):
        withdrawal = withdraw_study(service, study, reason, local_caller())
        access.note_patient(withdrawal.patient)
    click.echo(withdrawal.id)
    told = f"Withdrawn from {withdrawal.patient} on {minute(withdrawal.withdrawn_at)} by {withdrawal.caller}."
    click.echo(printable(told), err=True)
