"""The figures that operators watch. They come from the database, so every process gives the same.

Each query reads only unfinished, failed or recent rows, however many are stored.
"""

from datetime import datetime, timedelta
from typing import NamedTuple

from sleepbounds.app.operations.health import living_workers
from sleepbounds.app.service import Service
from sleepbounds.ehr.settings import Route
from sleepbounds.store import acts, records, verification
from sleepbounds.store.access import access_batches
from sleepbounds.store.work import deliveries, fact_requests, failed_jobs, identity_checks, jobs

RECENT = timedelta(minutes=5)
MAX_RECENT_JOBS = 1000


class RouteMetrics(NamedTuple):
    route: str
    pending: int = 0
    parked: int = 0
    oldest_s: float = 0.0


class Metrics(NamedTuple):
    backlog: int
    oldest_job_s: float
    failing_jobs: int
    parked_jobs: int
    held_studies: int
    unchecked_studies: int
    deliveries: list[RouteMetrics]
    awaiting_facts: int
    oldest_awaiting_facts_s: float
    workers: int
    records: int
    recent_durations_s: list[float]
    verification: verification.State
    unsealed_events: int


def current_metrics(service: Service) -> Metrics:
    now = service.now()
    workers = len(living_workers(service))
    with service.database.reading() as connection:
        backlog, waiting = jobs.backlog(connection), deliveries.counts(connection)
        unfetched = fact_requests.waiting(connection)
        return Metrics(
            backlog=backlog.size,
            oldest_job_s=_age_s(backlog.oldest_received_at or now, now),
            failing_jobs=jobs.count_failing(connection),
            parked_jobs=failed_jobs.count(connection),
            held_studies=len({each.study_id for each in acts.holds(connection)}),
            unchecked_studies=identity_checks.count_waiting(connection),
            deliveries=[_of_route(route, waiting.get(route), now) for route in Route],
            awaiting_facts=unfetched.results,
            oldest_awaiting_facts_s=_age_s(unfetched.since or now, now),
            workers=workers,
            records=records.head(connection).number,
            recent_durations_s=jobs.durations_s(connection, now - RECENT, MAX_RECENT_JOBS),
            verification=verification.state(connection),
            unsealed_events=access_batches.count_unsealed(connection),
        )


def _age_s(since: datetime, now: datetime) -> float:
    """Never negative, though the clock may have stepped back."""
    return max((now - since).total_seconds(), 0.0)


def _of_route(route: Route, counts: deliveries.Counts | None, now: datetime) -> RouteMetrics:
    if counts is None:
        return RouteMetrics(route)
    oldest_s = _age_s(counts.oldest_created_at, now)
    return RouteMetrics(route, counts.pending, counts.parked, oldest_s)
