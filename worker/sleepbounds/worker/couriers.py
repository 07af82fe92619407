"""A thread for each route to the EHR, so that a slow receiver holds up no analysis and no other route."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import structlog

from sleepbounds.app import Courier, Service
from sleepbounds.store import UnavailableError

LOOK_EVERY_S = 0.25
REST_S = 1.0
STOP_WITHIN_S = 3
"""An attempt that is cut off is made again when its lease has run out."""

log = structlog.get_logger()


@contextmanager
def delivering(service: Service, stopping: threading.Event) -> Iterator[None]:
    """Deliver until the block ends. A bad key or certificate file stops the start."""
    couriers = {route: Courier(service, route) for route in service.settings.routes}
    threads = [
        threading.Thread(target=_keep_delivering, args=(courier, stopping), name=route, daemon=True)
        for route, courier in couriers.items()
    ]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stopping.set()
        for thread in threads:
            thread.join(STOP_WITHIN_S)


def _keep_delivering(courier: Courier, stopping: threading.Event) -> None:
    while not stopping.is_set():
        try:
            if not courier.deliver_next():
                stopping.wait(LOOK_EVERY_S)
        except UnavailableError:  # the sweeper logs that
            stopping.wait(REST_S)
        except Exception:
            log.exception("delivery failed")
            stopping.wait(REST_S)
