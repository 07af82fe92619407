"""`sleepbounds serve`."""

import gc
import logging
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

import click
import structlog

from sleepbounds.cli.options import address_options
from sleepbounds.cli.wiring import listen, opened, running_embedded, stop_signal, url_of, wait_for_stop

log = structlog.get_logger()


@click.command()
@address_options(default_port=8000)
def serve(host: str, port: int) -> None:
    """Run the HTTP service.

    It is embedded (SQLite, and a worker in the same process) unless SLEEPBOUNDS_BROKER_URL is set.
    """
    with opened(log_level=logging.INFO, create=True) as service, listen(host, port) as listener:
        # Reading the basis here makes a bad rule or code map stop the start, and not the first post.
        details = {"url": url_of(listener), "basis": service.basis.digest}
        if service.settings.is_cluster:
            with _sharing_counters():
                from sleepbounds.web.servers.cluster import serve_forever  # gunicorn exists on Unix only

                log.info("serving", setup="cluster", **details)
                serve_forever(service, listener)
        else:
            stopping = stop_signal()
            with running_embedded(service, listener, stopping):
                gc.freeze()  # or each full collection would walk through Flask and Celery
                log.info("serving", setup="embedded", **details)
                wait_for_stop(stopping)
                log.info("stopping")


@contextmanager
def _sharing_counters() -> Iterator[None]:
    """Give gunicorn's processes a folder for their counts, before the Prometheus client is imported."""
    # In memory where possible: the files are mapped, and a mapped file on a full disk kills its writer.
    parent = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    folder = os.environ["PROMETHEUS_MULTIPROC_DIR"] = tempfile.mkdtemp(prefix="sleepbounds-", dir=parent)
    master = os.getpid()
    try:
        yield
    finally:
        if os.getpid() == master:  # each forked process leaves through here too
            shutil.rmtree(folder, ignore_errors=True)
