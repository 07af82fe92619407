"""`sleepbounds rejected`."""

import re

import click

from sleepbounds.app.intake.rejected_messages import (
    discard_rejected,
    list_rejected,
    read_rejected,
    retry_rejected,
)
from sleepbounds.cli import BAD_INPUT, ListingGroup, complain
from sleepbounds.cli.options import format_option
from sleepbounds.cli.render.output import minute, print_json, table
from sleepbounds.cli.wiring import local_caller, opened
from sleepbounds.store.rejected import Rejected

_CONTROL = re.compile(rb"[\x00-\x08\x0b-\x1f\x7f]")


@click.group(cls=ListingGroup)
def rejected() -> None:
    """HL7 messages that `listen` answered with an error, kept to be retried once settings are fixed."""


@rejected.command("list")
@format_option("table", "json")
def list_all(output_format: str) -> None:
    """Show each message's id, sender and reason, oldest first. This is the default."""
    with opened() as service:
        rows = list_rejected(service, local_caller())
    if output_format == "json":
        for row in rows:
            print_json({name: value for name, value in row._asdict().items() if name != "about"})
    elif rows:
        click.echo(table(("Id", "Received", "From", "MSH-10", "Reason"), map(_cells, rows)))
    else:
        click.echo("No rejected message is kept.", err=True)


@rejected.command()
@click.argument("message_id", metavar="ID")
def show(message_id: str) -> None:
    """Print a message with a line for each segment, as `analyze` reads it."""
    with opened() as service:
        data = read_rejected(service, message_id, local_caller())
    click.echo(_CONTROL.sub(b"?", b"\n".join(data.splitlines())))


@rejected.command()
@click.argument("ids", nargs=-1, metavar="[ID]...")
@click.option("--all", "every", is_flag=True, help="All, in the order in which they came.")
def retry(ids: tuple[str, ...], every: bool) -> None:
    """Submit messages again under the current settings. A running `listen`, `serve` or worker analyses them.

    A message is left alone if a later one about its study has been taken.
    """
    if bool(ids) == every:
        raise click.UsageError("give ids or --all")
    failed = False
    with opened() as service:
        ids = ids or tuple(row.id for row in list_rejected(service, local_caller()) if not row.superseded)
        for message_id in ids:
            answer = retry_rejected(service, message_id, local_caller())
            failed |= answer.code != "AA"
            (click.echo if answer.code == "AA" else complain)(f"{message_id}: {answer}")
    if failed:
        raise click.exceptions.Exit(BAD_INPUT)


@rejected.command()
@click.argument("ids", nargs=-1, required=True, metavar="ID...")
def discard(ids: tuple[str, ...]) -> None:
    """Delete messages for good."""
    with opened() as service:
        for message_id in ids:
            discard_rejected(service, message_id, local_caller())
            click.echo(f"Discarded {message_id}.", err=True)


def _cells(row: Rejected) -> tuple[str, ...]:
    reason = f"(superseded) {row.reason}" if row.superseded else row.reason
    return row.id, minute(row.received_at), row.caller, row.control_id, reason
