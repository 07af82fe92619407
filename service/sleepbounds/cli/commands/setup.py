"""`sleepbounds setup`."""

import re
from pathlib import Path

import click

from sleepbounds.app.operations.secret_files import make_secrets, roles_for

_folder = click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default="secrets")


def _address(_context: click.Context, _option: click.Parameter, given: str) -> str:
    found = re.fullmatch(r"(?:[\w.-]+|\[[\da-fA-F:.]+\])(?::(\d{1,5}))?", given)
    if not found or not 0 < int(found[1] or 1) < 2**16:
        raise click.BadParameter("give HOST or HOST:PORT")
    return given


@click.group()
def setup() -> None:
    """Prepare a cluster: first its secrets, then its database and roles."""


@setup.command()
@_folder
@click.option(
    "--postgres", default="127.0.0.1:5432", show_default=True, callback=_address, metavar="HOST:PORT"
)
@click.option("--redis", default="127.0.0.1:6379", show_default=True, callback=_address, metavar="HOST:PORT")
def secrets(folder: Path, postgres: str, redis: str) -> None:
    """Write passwords, the servers' addresses and a signing key into FOLDER, by default `secrets`.

    A file that exists is kept. To use a password of your own, write its file first, such as redis_password.
    """
    if written := make_secrets(folder, postgres, redis):
        click.echo(f"Wrote into {folder}: {', '.join(written)}.", err=True)
    if "database_url" not in written:
        click.echo("The files that were there are kept. To change an address, edit its file.", err=True)


@setup.command()
@_folder
def roles(folder: Path) -> None:
    """Print the SQL that makes the database and its two roles, for the secrets in FOLDER.

    Give it to a superuser's psql, once. It holds no password, only their SCRAM verifiers.
    """
    click.echo(roles_for(folder), nl=False)
