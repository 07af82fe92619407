"""Whether a study sent now would be stored, and whether it would be analysed.

Only the first decides if an instance should get requests. Without a broker or a worker a study is
still kept, and results can still be read: taking the instances out of service then would turn a
delay into an outage.
"""

import os
import socket
from datetime import timedelta
from enum import StrEnum

from sleepbounds.app.service import Service
from sleepbounds.store import SCHEMA_REVISION, Lock, UnavailableError, records
from sleepbounds.store.work import fact_requests, heartbeats, jobs

OK = "ok"
STALLED_AFTER = timedelta(seconds=60)


class Readiness(StrEnum):
    READY = OK
    DEGRADED = "degraded"
    NOT_READY = "not ready"


def readiness(service: Service) -> tuple[Readiness, dict[str, str]]:
    """The verdict, and the state of each part."""
    try:
        parts = _stored_state(service)
    except UnavailableError:
        parts = {"database": "unavailable"}
    parts["broker"] = "unavailable" if service.queue.depth() is None else OK
    if parts["database"] != OK:
        return Readiness.NOT_READY, parts
    return Readiness.READY if set(parts.values()) == {OK} else Readiness.DEGRADED, parts


def _stored_state(service: Service) -> dict[str, str]:
    database = service.database
    if database.schema_revision() != SCHEMA_REVISION:
        return {"database": "needs migration"}
    with database.reading() as connection:
        backlog = jobs.backlog(connection)
        last_result_at = records.last_recorded_at(connection)
        waiting = fact_requests.waiting(connection).results
    idle_since = backlog.oldest_received_at
    if idle_since and last_result_at and last_result_at <= service.now():
        idle_since = max(idle_since, last_result_at)
    is_stalled = idle_since and service.now() - idle_since > STALLED_AFTER
    facts = {"facts": "waiting" if waiting else OK} if waiting or service.settings.ehr_fetch else {}
    return {
        "database": "disk full" if database.is_full() else "read-only" if database.is_read_only() else OK,
        "backlog": "full" if backlog.size >= service.settings.max_backlog else OK,
        "workers": "none" if not living_workers(service) else "stalled" if is_stalled else OK,
        **facts,
    }


REPORT_EVERY_S = 3.0


def report_alive(service: Service) -> None:
    now = service.now()
    with service.database.writing(Lock.SWEEP) as connection:
        heartbeats.forget_silent(connection, now)
        heartbeats.report(connection, socket.gethostname(), os.getpid(), now)


def report_stopped(service: Service) -> None:
    with service.database.writing(Lock.SWEEP) as connection:
        heartbeats.remove(connection, socket.gethostname(), os.getpid())


def living_workers(service: Service) -> list[str]:
    """The host of each worker with a recent heartbeat. They are in the database, so all machines see them."""
    with service.database.reading() as connection:
        return heartbeats.hosts_seen(connection, service.now())
