"""What the commands that use the database share."""

import getpass
import logging
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext

import click

from sleepbounds.app import Service, ServiceSettings
from sleepbounds.app.access.access_log import Access, log_counted_refusals, logged
from sleepbounds.app.operations.logs import configure_logs, log_crashes
from sleepbounds.app.service import NO_STORE_ADVICE
from sleepbounds.errors import InputError, SettingsError
from sleepbounds.record import LaterFormatError, UnreadableRecordError
from sleepbounds.record.access import Interaction
from sleepbounds.settings import load, variable
from sleepbounds.store import SCHEMA_REVISION, UnavailableError
from sleepbounds.store.contents import DamagedError
from sleepbounds.store.engine import restores
from sleepbounds.store.engine.dumps import DumpError


@contextmanager
def connected(
    settings: ServiceSettings | None = None,
    log_level: int = logging.WARNING,
    *,
    create: bool = False,
    restoring: bool = False,
) -> Iterator[Service]:
    """The service, whatever the revision of its schema. Without `create`, there must be a store already."""
    configure_logs(log_level)
    if log_level <= logging.INFO:  # a server, whose output is collected
        log_crashes()
    try:
        with closing(Service.open(settings or load(ServiceSettings), create=create)) as service:
            if not restoring and restores.is_unfinished(service.database):
                raise InputError("a restore into this store did not finish; run `sleepbounds restore` again")
            if not create and service.database.schema_revision() is None:
                raise InputError(f"the database is empty; {NO_STORE_ADVICE}")
            yield service
    except UnavailableError as error:
        raise click.ClickException(f"the database is unavailable: {error}") from None
    except LaterFormatError as error:
        raise click.ClickException(f"a record cannot be read: {error}") from None
    except (DamagedError, UnreadableRecordError) as error:
        raise click.ClickException(f"{error}; run `sleepbounds audit verify`") from None
    except DumpError as error:
        raise click.ClickException(f"cannot copy the database: {error}") from None


@contextmanager
def opened(
    settings: ServiceSettings | None = None, log_level: int = logging.WARNING, *, create: bool = False
) -> Iterator[Service]:
    """The service on the current schema. A cluster is never migrated as a side effect."""
    with connected(settings, log_level, create=create) as service:
        found = service.database.schema_revision()
        if found != SCHEMA_REVISION:
            if service.settings.is_cluster:
                raise SettingsError(
                    f"the schema is at revision {found or 'none'} and this release needs {SCHEMA_REVISION}; "
                    "run `sleepbounds migrate`",
                    variable("database_url"),
                )
            from sleepbounds.migrations import upgrade  # Alembic is slow to import

            upgrade(service.database)
        try:
            yield service
        finally:  # each of gunicorn's processes leaves through here too
            log_counted_refusals(service)


@contextmanager
def running_embedded(service: Service, listener: socket.socket, stopping: threading.Event) -> Iterator[None]:
    """The worker and the web server, in threads. The server stops first, so its last posts get results."""
    from sleepbounds.web.servers.embedded import serving

    with _worker(service, stopping), serving(service, listener):
        yield


def own_worker(service: Service, stopping: threading.Event) -> AbstractContextManager[object]:
    """A door of the embedded set-up works its own jobs."""
    return nullcontext() if service.settings.is_cluster else _worker(service, stopping)


def _worker(service: Service, stopping: threading.Event) -> AbstractContextManager[object]:
    # Imported here, since Celery is slow to import and most commands run no job.
    from sleepbounds.app.jobs.runner import Runner
    from sleepbounds.worker import working

    return working(Runner(service), stopping)


def local_caller() -> str:
    """Who a command acts as. No token's name has a colon, so none can pass for this."""
    try:
        return f"cli:{getpass.getuser()}"
    except (KeyError, OSError):  # a container's user may have no name
        return "cli:"


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        raise InputError(f"cannot listen on {host} port {port}: {error.strerror}") from None
    # gunicorn sets this too late for a client that connects while it starts: each answer would wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def wait_for_stop(stopping: threading.Event) -> None:
    """Polls, since a signal may land on a starting thread, and its handler runs only when this one wakes."""
    while not stopping.wait(0.2):
        pass


def stop_signal() -> threading.Event:
    """An event that SIGTERM or Ctrl-C sets."""
    stopping = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda _number, _frame: stopping.set())
    return stopping


def logged_locally(service: Service, call: str, interaction: Interaction) -> AbstractContextManager[Access]:
    return logged(service, Access(local_caller(), call, interaction))
