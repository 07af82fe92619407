"""A worker's threads: Celery, the heartbeat, the periodic chores, and one for each kind of call to the EHR.

They are the same in the embedded set-up and in a cluster. Celery runs one job at a time, since a job keeps
a core busy; to use more cores, start more processes. Each courier has its own thread, so that a slow
receiver holds up no analysis and no other route.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

import structlog
from celery.worker import state
from celery.worker.consumer import Consumer
from kombu import Connection

from sleepbounds.app import Service
from sleepbounds.app.access.batches import SEAL_EVERY_S
from sleepbounds.app.amending.asking_again import ask_next
from sleepbounds.app.auditing.background import VERIFY_EVERY_S, verify_some
from sleepbounds.app.delivery.courier import Courier
from sleepbounds.app.jobs.runner import Runner
from sleepbounds.app.jobs.sweeper import SWEEP_EVERY_S, sweep
from sleepbounds.app.operations.health import REPORT_EVERY_S, report_alive, report_stopped
from sleepbounds.app.patients.ehr_check import check_next
from sleepbounds.app.results.worklist_filling import FILL_EVERY_S, fill_worklist
from sleepbounds.queue import RUN_JOB
from sleepbounds.store import UnavailableError

LOOK_EVERY_S = 0.25
REST_S = 1.0
RETRY_S = 5.0
STOP_WITHIN_S = 30
COURIER_STOP_WITHIN_S = 3
"""A delivery that is cut off is tried again when its lease has run out."""

log = structlog.get_logger()


class _PromptConsumer(Consumer):
    def ensure_connected(self, conn: Connection) -> Connection:
        """Try the broker every second for ever. Celery would back off to 30 s, and then give up."""
        return conn.ensure_connection(
            lambda error, _wait_s: log.warning("broker unavailable", error=type(error).__name__),
            interval_start=1,
            interval_step=0,
            callback=state.maybe_shutdown,
        )


@contextmanager
def working(runner: Runner, stopping: threading.Event) -> Iterator[None]:
    """Run jobs until the block ends, and finish the current one. Sets `stopping` if Celery dies."""
    service, celery = runner.service, runner.service.queue.celery
    # These come first, so that a bad key or certificate file stops the start.
    couriers = {route: Courier(service, route) for route in service.settings.routes}

    @celery.task(name=RUN_JOB, shared=False, lazy=False)
    def run_job(job_id: str) -> None:
        runner.run(job_id)

    controller = celery.WorkController(
        pool_cls="solo", concurrency=1, consumer_cls=_PromptConsumer, without_heartbeat=True
    )

    def consume() -> None:
        celery.set_current()  # for this thread, where Celery looks tasks up
        try:
            controller.start()
        finally:
            stopping.set()

    heartbeat = _start("heartbeat", _keep_reporting, service, stopping)
    consumer = _start("celery", consume)
    chores = [
        _start("sweeper", _repeat, partial(_sweep, runner), SWEEP_EVERY_S, stopping),
        _start("access-log", _repeat, runner.seal_accesses, SEAL_EVERY_S, stopping),
        _start("verify", _repeat, partial(verify_some, service), VERIFY_EVERY_S, stopping),
        _start("worklist", _repeat, partial(fill_worklist, service, stopping), FILL_EVERY_S, stopping),
    ]
    calls: dict[str, Callable[[], bool]] = {route: each.deliver_next for route, each in couriers.items()}
    if service.settings.ehr_url:
        calls["identity"] = partial(check_next, service)
    if service.fetcher:
        calls["facts"] = partial(ask_next, service)
    calling = [_start(name, _keep_calling, name, call, stopping) for name, call in calls.items()]
    try:
        yield
        if not consumer.is_alive():
            raise SystemExit("the worker stopped by itself")
    finally:
        stopping.set()
        for thread in calling:
            thread.join(COURIER_STOP_WITHIN_S)
        # This is the exit status, which Celery's own signal handler would set.
        state.should_stop = 0  # type: ignore[assignment]
        if not service.settings.is_cluster:
            service.queue.send("")  # wake the consumer, which checks the flag only between messages
        for thread in (consumer, heartbeat, *chores):
            thread.join(STOP_WITHIN_S)
        state.should_stop = None
        _attempt(runner.seal_accesses)


def _start(name: str, target: Callable[..., None], *args: object) -> threading.Thread:
    thread = threading.Thread(target=target, args=args, name=name, daemon=True)
    thread.start()
    return thread


def _repeat(chore: Callable[[], None], every_s: float, stopping: threading.Event) -> None:
    while not stopping.is_set():
        stopping.wait(every_s if _attempt(chore) else min(every_s, RETRY_S))


def _sweep(runner: Runner) -> None:
    sweep(runner.service)
    runner.follow_rotation()
    runner.seal_acts()


def _attempt(chore: Callable[[], None]) -> bool:
    try:
        chore()
    except UnavailableError as error:
        log.warning("database unavailable", reason=str(error))
    except Exception:
        log.exception("chore failed", thread=threading.current_thread().name)
    else:
        return True
    return False


def _keep_calling(name: str, call_next: Callable[[], bool], stopping: threading.Event) -> None:
    while not stopping.is_set():
        try:
            if not call_next():
                stopping.wait(LOOK_EVERY_S)
        except UnavailableError:  # the sweeper logs that
            stopping.wait(REST_S)
        except Exception:
            log.exception("call to the EHR failed", thread=name)
            stopping.wait(REST_S)


def _keep_reporting(service: Service, stopping: threading.Event) -> None:
    while not stopping.is_set():
        with suppress(UnavailableError):  # the sweeper logs that
            report_alive(service)
        stopping.wait(REPORT_EVERY_S)
    with suppress(UnavailableError):
        report_stopped(service)
