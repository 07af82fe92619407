"""`sleepbounds patients`."""

import json

import click

from sleepbounds.app.patients import merges
from sleepbounds.app.patients.overview import overview
from sleepbounds.cli.acting import acting
from sleepbounds.cli.options import format_option
from sleepbounds.cli.render.output import minute, printable
from sleepbounds.cli.wiring import local_caller, logged_locally, opened
from sleepbounds.record.access import Interaction

_reason = click.option("--reason", default="no reason was given", help="It is sealed with the act.")


@click.group()
def patients() -> None:
    """Show a patient's keys, merge two records, or undo a merge. A key is Patient/ID or SYSTEM|VALUE."""


@patients.command()
@click.argument("old")
@click.argument("new")
@_reason
def merge(old: str, new: str, reason: str) -> None:
    """Say that OLD and NEW are one person, whose results go to NEW from now on. Prints the merge's id."""
    with acting("patients merge") as (service, access):
        access.note_patient(old)
        access.note_patient(new)
        (made,) = merges.merge(service, [(old, new)], reason, local_caller())
    click.echo(made.id)


@patients.command()
@click.argument("old")
@click.argument("new", required=False)
@_reason
def unmerge(old: str, new: str | None, reason: str) -> None:
    """Undo the merge of OLD, or the EHR's link between OLD and NEW. Prints the id of the undoing."""
    with acting("patients unmerge") as (service, access):
        access.note_patient(old)
        made = merges.unmerge(service, old, new, reason, local_caller())
        access.note_patient(made.other)
    click.echo(made.id)


@patients.command()
@click.argument("key")
@format_option("table", "json")
def show(key: str, output_format: str) -> None:
    """List a patient's keys and studies, and every merge, hold, reinstatement and review."""
    with (
        opened() as service,
        logged_locally(service, "patients show", Interaction.READ) as access,
    ):
        found = overview(service, key)
        access.note_patient(found.survivor)
    studies = [
        {"report": report, "state": state, "patient": study.patient, "study": study.identifier_value}
        for study, report, state in found.studies
    ]
    acts = [
        {"when": minute(act.acted_at), "kind": act.kind(), "patient": act.patient, "other": act.other}
        | {"caller": act.caller, "reason": act.reason}
        for act in found.acts
    ]
    if output_format == "json":
        click.echo(
            json.dumps({"keys": found.keys, "survivor": found.survivor, "studies": studies, "acts": acts})
        )
        return
    lines = ["Keys", *(f"  {each}" for each in found.keys), f"Results go to {found.survivor}"]
    for title, rows in (("Studies", studies), ("Acts", acts)):
        lines += [title, *("  " + "  ".join(filter(None, row.values())) for row in rows)] if rows else []
    click.echo("\n".join(map(printable, lines)))
