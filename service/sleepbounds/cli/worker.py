"""`sleepbounds worker`."""

import logging

import click
import structlog

from sleepbounds.app import Runner, load_signer
from sleepbounds.cli.wiring import opened, stop_signal
from sleepbounds.worker import working

log = structlog.get_logger()


@click.command()
def worker() -> None:
    """Run a Celery worker, with the sweeper.

    One worker keeps one core busy; start as many as you have cores for. Each needs the signing key.
    """
    with opened(log_level=logging.INFO) as service:
        signer = load_signer(service.settings)
        stopping = stop_signal()
        with working(Runner(service, signer), stopping):
            log.info("working", key_id=signer.key_id)
            stopping.wait()
            log.info("stopping")
