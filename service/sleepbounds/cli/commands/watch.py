"""`sleepbounds watch`."""

import logging
from functools import partial
from pathlib import Path
from typing import Any

import click
import structlog

from sleepbounds.app import Service
from sleepbounds.app.intake.drop_folder import DropFolder
from sleepbounds.app.intake.watching import Watcher, WatchOptions
from sleepbounds.app.jobs.status import count_unfinished
from sleepbounds.cli import wiring
from sleepbounds.cli.options import (
    analysis_options,
    details_from,
    file_options,
    options_from,
    pattern_option,
    scoring_options,
)

log = structlog.get_logger()


_seconds = partial(click.option, type=click.FloatRange(0, 10**6), show_default=True, metavar="SECONDS")


@click.command()
@click.argument(
    "folder", metavar="DIR", type=click.Path(exists=True, file_okay=False, writable=True, path_type=Path)
)
@pattern_option
@click.option("--needs-details", is_flag=True, help="Take no export without a file of details beside it.")
@_seconds("--settle", default=10, help="How long a file must stay unchanged.")
@_seconds("--wait", default=600, help="How long then to wait for a missing partner.")
@click.option("--until-empty", is_flag=True, help="Stop when nothing is left in DIR.")
@analysis_options
@scoring_options
@file_options
def watch(folder: Path, settle: float, wait: float, until_empty: bool, **given: Any) -> None:
    """Take each export that is dropped in DIR, and move it to DIR/done, or to DIR/rejected with the reason.

    In the embedded set-up it works its own jobs, with or without `serve` on the same data directory.
    """
    with wiring.opened(log_level=logging.INFO, create=True) as service:
        analysis, details = options_from(given, service.basis), details_from(given)
        options = WatchOptions(analysis, details, given["name_pattern"], settle, wait, given["needs_details"])
        watcher = Watcher(service, DropFolder(folder), wiring.local_caller(), options)
        stopping = wiring.stop_signal()
        with wiring.own_worker(service, stopping):
            log.info("watching", basis=service.basis.digest)
            while not stopping.is_set() and not (
                watcher.poll(stopping) and until_empty and _is_idle(service)
            ):
                stopping.wait(min(max(settle / 5, 0.1), 2.0))
            stopping.set()
            log.info("stopping")
    if until_empty and watcher.unmoved:
        raise SystemExit(1)


def _is_idle(service: Service) -> bool:
    """In the embedded set-up this process may be the only worker, so it stays until the jobs are done."""
    return service.settings.is_cluster or count_unfinished(service) == 0
