"""Whether a study sent now would be stored and analysed."""

from datetime import timedelta

from sleepbounds.app.service import Service
from sleepbounds.store import SCHEMA_REVISION, UnavailableError, jobs, records

OK = "ok"
STALLED_AFTER = timedelta(seconds=60)


def readiness(service: Service) -> tuple[bool, dict[str, str]]:
    """Whether all is well, and the state of each part."""
    try:
        parts = _stored_state(service)
    except UnavailableError:
        parts = {"database": "unavailable"}
    parts["broker"] = "unavailable" if service.queue.depth() is None else OK
    return all(state == OK for state in parts.values()), parts


def _stored_state(service: Service) -> dict[str, str]:
    if service.database.schema_revision() != SCHEMA_REVISION:
        return {"database": "needs migration"}
    with service.database.reading() as connection:
        backlog = jobs.backlog(connection)
        last_result_at = records.last_recorded_at(connection)
    idle_since = backlog.oldest_received_at
    if idle_since and last_result_at:
        idle_since = max(idle_since, last_result_at)
    return {
        "database": OK,
        "backlog": "full" if backlog.size >= service.settings.max_backlog else OK,
        "workers": "stalled" if idle_since and service.now() - idle_since > STALLED_AFTER else OK,
    }
