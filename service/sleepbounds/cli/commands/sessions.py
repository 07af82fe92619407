"""`sleepbounds sessions`."""

import click

from sleepbounds.app.access.sessions import end_sessions_of, list_sessions
from sleepbounds.cli import ListingGroup
from sleepbounds.cli.render.output import minute
from sleepbounds.cli.wiring import opened


@click.group(cls=ListingGroup)
def sessions() -> None:
    """List who is signed in to the pages, and sign people out."""


@sessions.command("list")
def list_all() -> None:
    """Show each session's name, scopes and times. This is the default."""
    with opened() as service:
        rows = list_sessions(service)
    width = max((len(row.name) for row in rows), default=0)
    for row in rows:
        times = f"since {minute(row.started_at)}  ends if idle {minute(row.ends_at)}"
        click.echo(f"{row.name:{width}}  {row.scopes:26}  {times}")
    if not rows:
        click.echo("Nobody is signed in.", err=True)


@sessions.command()
@click.argument("who", required=False)
@click.option("--all", "everyone", is_flag=True, help="Everyone's sessions.")
def end(who: str | None, everyone: bool) -> None:
    """Sign WHO out of every browser, at once. WHO is a listed name, or the id in its brackets."""
    if everyone == (who is not None):
        raise click.UsageError("give a name, or --all")
    with opened() as service:
        click.echo(f"Sessions ended: {end_sessions_of(service, who)}.", err=True)
