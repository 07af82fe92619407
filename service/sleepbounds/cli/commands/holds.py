"""`sleepbounds holds`."""

import json

import click

from sleepbounds.app.patients.holds import find_hold, list_holds
from sleepbounds.app.patients.holds import release as release_hold
from sleepbounds.app.results.withdrawal import withdraw as withdraw_study
from sleepbounds.cli import ListingGroup
from sleepbounds.cli.acting import acting
from sleepbounds.cli.options import format_option
from sleepbounds.cli.render.output import minute, printable
from sleepbounds.cli.wiring import local_caller, logged_locally, opened
from sleepbounds.record.access import Interaction

_reason = click.option("--reason", required=True, help="What you found. It is sealed.")


@click.group(cls=ListingGroup)
def holds() -> None:
    """List and settle the studies whose patient is in doubt. Alone, it lists."""


@holds.command("list")
@format_option("table", "json")
def list_all(output_format: str) -> None:
    """Show each hold, with its patient, its accession number and the doubt."""
    with opened() as service, logged_locally(service, "holds", Interaction.SEARCH) as access:
        held = list_holds(service)
        for each in held:
            access.note_patient(each.study.patient)
    for hold, study, report in held:
        shown = {"id": hold.id, "since": minute(hold.acted_at), "patient": study.patient}
        row = {**shown, "study": study.identifier_value, "report": report, "reason": hold.reason}
        click.echo(
            json.dumps(row) if output_format == "json" else printable("  ".join(filter(None, row.values())))
        )
    if not held:
        click.echo("Nothing is held.", err=True)


@holds.command()
@click.argument("hold")
@_reason
def release(hold: str, reason: str) -> None:
    """The study is this patient's: show it and deliver it. HOLD is the id of the hold or the report."""
    with acting("holds release") as (service, access):
        access.note_patient(release_hold(service, hold, reason, local_caller()).study.patient)
    click.echo("Released.", err=True)


@holds.command()
@click.argument("hold")
@_reason
def withdraw(hold: str, reason: str) -> None:
    """The study is someone else's: withdraw it, so that the lab can send it under the right patient."""
    with acting("holds withdraw") as (service, access):
        withdrawal = withdraw_study(service, find_hold(service, hold).report_id, reason, local_caller())
        access.note_patient(withdrawal.patient)
    click.echo(withdrawal.id)
