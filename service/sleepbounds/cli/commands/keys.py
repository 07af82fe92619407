"""`sleepbounds keys`."""

from pathlib import Path

import click

from sleepbounds.app import ServiceSettings
from sleepbounds.app.operations.keys import (
    PUBLIC_KEYS,
    create_key,
    load_signer,
    publish_retirements,
    replace_lost_key,
    retire_other_keys,
    rotate_key,
)
from sleepbounds.cli.options import FILE
from sleepbounds.cli.wiring import opened
from sleepbounds.settings import load


@click.group()
def keys() -> None:
    """Manage the keys that seal records."""


@keys.command()
@click.argument("path", required=False, type=FILE)
def create(path: Path | None) -> None:
    """Write a new private key, and print its id.

    PATH defaults to where a worker looks: SLEEPBOUNDS_SIGNING_KEY_FILE, or else signing-key.pem in
    the data directory. An existing file is never replaced.
    """
    path = path or load(ServiceSettings).key_path
    click.echo(create_key(path).key_id)
    public = path.with_name(PUBLIC_KEYS)
    click.echo(f"Wrote {path}. Give it to the workers only, and {public} to the auditors.", err=True)


@keys.command()
def rotate() -> None:
    """Replace the signing key with a new one, and print its id.

    The old private key is destroyed. Its public key stays in public-keys.pem, for the records up to now.
    """
    settings = load(ServiceSettings)
    if settings.database_url or settings.sqlite_path.exists():
        with opened(settings) as service:
            signer = rotate_key(settings)
            publish_retirements(settings, retire_other_keys(service, signer))
    else:
        signer = rotate_key(settings)
        click.echo("No database is set here, so run `sleepbounds keys retire` on a worker next.", err=True)
    click.echo(signer.key_id)
    public = settings.key_path.with_name(PUBLIC_KEYS)
    click.echo(f"Restart the workers, or the embedded service, and give {public} to the auditors.", err=True)


@keys.command()
@click.option("--public-key", "key_files", type=FILE, multiple=True, help=f"A copy of {PUBLIC_KEYS}.")
@click.option("--trust-database", is_flag=True, help="Believe the database about the keys that sealed it.")
def replace(key_files: tuple[Path, ...], trust_database: bool) -> None:
    """Go on after losing the signing key: write a new one, and print its id.

    Old records are checked with the old public keys, which must be in public-keys.pem or in a copy of it.
    """
    with opened() as service:
        signer = replace_lost_key(service, key_files, trust_database)
        publish_retirements(service.settings, retire_other_keys(service, signer))
        click.echo(signer.key_id)
        public = service.settings.key_path.with_name(PUBLIC_KEYS)
    click.echo(
        f"Run `sleepbounds audit verify`, start the workers, and give {public} to the auditors.", err=True
    )


@keys.command()
def retire() -> None:
    """Let no key but this machine's seal any more, and print the lines to add to public-keys.pem.

    `rotate` and `replace` do this themselves where they reach the database.
    """
    with opened() as service:
        click.echo("".join(retire_other_keys(service, load_signer(service))), nl=False)
