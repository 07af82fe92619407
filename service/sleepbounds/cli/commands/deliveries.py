"""`sleepbounds deliveries`."""

import json

import click

from sleepbounds.app.delivery.outbox import cancel_deliveries, list_deliveries, resend_deliveries
from sleepbounds.cli import ListingGroup
from sleepbounds.cli.options import format_option
from sleepbounds.cli.wiring import opened
from sleepbounds.ehr.client_keys import published_keys
from sleepbounds.ehr.settings import EhrSettings
from sleepbounds.errors import SettingsError
from sleepbounds.settings import load, variable
from sleepbounds.store.work.deliveries import Delivery

_ID = click.IntRange(1, 2**31 - 1)


@click.group(cls=ListingGroup)
def deliveries() -> None:
    """List, resend and cancel what goes to the EHR. Alone, it lists."""


@deliveries.command("list")
@click.option("--last", type=_ID, metavar="N", help="The last N, including those that were sent.")
@format_option("table", "json")
def list_all(last: int | None, output_format: str) -> None:
    """Show the pending and the parked, and why. No patient is named."""
    with opened() as service:
        rows = list_deliveries(service, last)
    for row, behind in rows:
        shown = _shown(row, behind)
        click.echo(json.dumps(shown) if output_format == "json" else _line(shown))
    if not rows:
        click.echo("Nothing is pending or parked.", err=True)


@deliveries.command()
@click.argument("ids", nargs=-1, type=_ID)
@click.option("--all", "everything", is_flag=True, help="Every pending and parked one.")
def resend(ids: tuple[int, ...], everything: bool) -> None:
    """Try again now, once the cause has been put right."""
    if bool(ids) == everything:
        raise click.UsageError("give ids, or --all")
    with opened() as service:
        click.echo(f"Queued {resend_deliveries(service, ids)} for the workers.", err=True)


@deliveries.command()
@click.argument("ids", nargs=-1, required=True, type=_ID)
def cancel(ids: tuple[int, ...]) -> None:
    """Give up on a delivery, which lets the study's later ones go."""
    with opened() as service:
        click.echo(f"Cancelled {cancel_deliveries(service, ids)}.", err=True)


@deliveries.command()
def jwks() -> None:
    """Print the JWK Set to register with the EHR."""
    if not (keys := published_keys(load(EhrSettings))):
        raise SettingsError("must name the private key", variable("ehr_key_file"))
    click.echo(json.dumps({"keys": keys}, indent=2))


def _shown(row: Delivery, behind: int | None) -> dict[str, object]:
    return {
        "id": row.id,
        "state": row.state,
        "route": row.route,
        "kind": "withdrawal" if row.is_withdrawal else "result",
        "report": row.report_id,
        "created": f"{row.created_at:%Y-%m-%dT%H:%M:%SZ}",
        "attempts": row.attempts,
        "next_attempt": f"{row.due_at:%Y-%m-%dT%H:%M:%SZ}" if row.due_at and not behind else None,
        "reason": f"waits for {behind}" if behind else row.reason,
    }


def _line(shown: dict[str, object]) -> str:
    line = "{id:>6}  {state:9}  {route:8}  {kind:10}  {report}  {created}  tried {attempts}".format_map(shown)
    return f"{line}  {shown['reason']}" if shown["reason"] else line
