"""`sleepbounds demo`."""

import logging
import os
import socket
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import date
from pathlib import Path

import click
import httpx

from sleepbounds.api import example_bundle
from sleepbounds.app import Service, ServiceSettings
from sleepbounds.app.access.sessions import sign_in_link
from sleepbounds.app.access.tokens import create_token
from sleepbounds.auth import DEFAULT_SCOPES, Caller, Scope
from sleepbounds.cli.demo.month import PHYSICIAN, live_month
from sleepbounds.cli.demo.samples import write_samples
from sleepbounds.cli.render.result_table import result_text
from sleepbounds.cli.wiring import listen, opened, running_embedded, stop_signal, url_of, wait_for_stop
from sleepbounds.errors import InputError
from sleepbounds.fhir.elements import FHIR_JSON
from sleepbounds.record import result_in
from sleepbounds.record.seal import GENESIS, unseal
from sleepbounds.result import Result
from sleepbounds.settings import PREFIX
from sleepbounds.store import records

MEANING = """\
What this means
  An index such as the AHI (apneas and hypopneas per hour of sleep) comes from a few hours of
  counting, so it is partly chance. The interval shows by how much. This night's spans the
  threshold of 15, so the data cannot tell on which side the patient is, and the policy decides:
    standard   uses the number alone, and is the default
    inclusive  gives an uncertain case the benefit of the doubt
    exclusive  asks for the whole interval to clear the threshold

Next
  sleepbounds demo --serve         the pages, with a synthetic lab's month
  sleepbounds analyze FILE         the same analysis of your own study, with no server
  sleepbounds token create NAME    a token for your EHR, and then
  sleepbounds serve                the service, at http://127.0.0.1:8000/fhir"""


SERVING = """\
A synthetic lab's month is ready. Open this link, which signs you in:

  {link}

Files to try the uploads with:
  {night}  on the Upload page
  {decisions}  on the Audit page

The link works in one browser. In another, sign in with this token:
  {token}
Press Ctrl-C to stop. All of it is then deleted, so enter nothing that you want to keep."""

DEFAULT_PORT = 8000
_LOOPBACK = "127.0.0.1"


@click.command()
@click.option("--serve", is_flag=True, help="Instead, serve the pages of a synthetic lab until Ctrl-C.")
@click.option(
    "--port", type=click.IntRange(0, 65535), help=f"For --serve. By default {DEFAULT_PORT}, or a free one."
)
def demo(serve: bool, port: int | None) -> None:
    """Send a synthetic night through a temporary service, and explain the result."""
    if port is not None and not serve:
        raise click.UsageError("--port goes with --serve")
    for name in [name for name in os.environ if name.startswith((PREFIX, "PROMETHEUS_"))]:
        del os.environ[name]  # nothing of a site's may be touched: no database, broker, EHR or metrics
    if serve:
        _serve_month(port)
    else:
        _explain_night()


def _serve_month(port: int | None) -> None:
    stopping = stop_signal()  # first, so that a stop while the store is filled removes it too
    with _listener(port) as listener, _temporary_store() as (service, folder):
        today = date.today()
        live_month(service, today)
        night, decisions = write_samples(folder, today)
        token = create_token(service, PHYSICIAN, Scope)
        link = url_of(listener) + sign_in_link(service, Caller(PHYSICIAN, frozenset(Scope)))
        with running_embedded(service, listener, stopping):
            click.echo(SERVING.format(link=link, token=token, night=night, decisions=decisions))
            wait_for_stop(stopping)
    _say("Stopped, and deleted the store.")


def _listener(port: int | None) -> socket.socket:
    if port is None:
        with suppress(InputError):
            return listen(_LOOPBACK, DEFAULT_PORT)
    return listen(_LOOPBACK, port or 0)


def _explain_night() -> None:
    with (
        _temporary_store() as (service, _),
        listen(_LOOPBACK, 0) as listener,
        running_embedded(service, listener, threading.Event()),
    ):
        url = url_of(listener)
        _say(f"1. Started a temporary service at {url} (Flask, a Celery worker and SQLite).")
        _post_example(url, create_token(service, "demo", DEFAULT_SCOPES))
        result = _sealed_result(service)
    _say("4. Stopped the service and deleted its data. This is what the FHIR Bundle that came back says:\n")
    click.echo(result_text(result))
    click.echo(MEANING)


def _say(text: str) -> None:
    click.echo(text, err=True)


@contextmanager
def _temporary_store() -> Iterator[tuple[Service, Path]]:
    with (
        tempfile.TemporaryDirectory(prefix="sleepbounds-demo-") as directory,
        opened(ServiceSettings(data_dir=Path(directory)), logging.ERROR, create=True) as service,
    ):
        yield service, Path(directory)


def _post_example(url: str, token: str) -> None:
    body = example_bundle()
    headers = {"Authorization": f"Bearer {token}", "Content-Type": FHIR_JSON}
    with httpx.Client(trust_env=False, timeout=60) as client:
        began = time.perf_counter()
        response = client.post(f"{url}/fhir/$analyze", content=body, headers=headers)
    if response.status_code != httpx.codes.OK:
        raise click.ClickException(f"the service answered {response.status_code}: {response.text}")
    _say(
        f"2. Posted a synthetic night of scored sleep ({len(body) // 1000} kB of FHIR) to /fhir/$analyze: "
        f"200 OK in {(time.perf_counter() - began) * 1000:.0f} ms."
    )


def _sealed_result(service: Service) -> Result:
    with service.database.reading() as connection:
        record = unseal(next(records.chain(connection)), GENESIS, records.keyring(connection))
    _say(f"3. The study and its result were sealed as audit record {record.number}; its signature holds.")
    return result_in(record)
