"""`sleepbounds migrate`."""

import click

from sleepbounds.cli.wiring import connected
from sleepbounds.migrations import upgrade


@click.command()
def migrate() -> None:
    """Bring the database to the current schema."""
    with connected() as service:
        upgrade(service.database)
        click.echo(f"The schema is at revision {service.database.schema_revision()}.", err=True)
