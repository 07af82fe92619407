"""The studies for which the EHR is to be asked again. A withdrawn study's row is passed over."""

from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, delete, func, insert, select, update

from sleepbounds.store.schema import fact_requests, studies


class FactRequest(NamedTuple):
    study_id: str
    job_id: str
    """The revision that lacks the facts."""
    since: datetime
    due_at: datetime
    until: datetime | None
    """None where the result waits for the facts, so that asking ends only with an answer."""


class Waiting(NamedTuple):
    results: int
    since: datetime | None


_LIVE = fact_requests.join(
    studies, (studies.c.id == fact_requests.c.study_id) & studies.c.retired_at.is_(None)
)
IS_WAITING = fact_requests.c.until.is_(None)


def add(connection: Connection, request: FactRequest) -> None:
    connection.execute(insert(fact_requests), request._asdict() | {"postponed_at": request.since})


def remove(connection: Connection, study_id: str) -> None:
    connection.execute(delete(fact_requests).where(fact_requests.c.study_id == study_id))


def next_due(connection: Connection, now: datetime) -> FactRequest | None:
    """Results that wait go first."""
    due = (
        select(*fact_requests.c[FactRequest._fields]).select_from(_LIVE).where(fact_requests.c.due_at <= now)
    )
    row = connection.execute(due.order_by(IS_WAITING.desc(), fact_requests.c.due_at).limit(1)).first()
    return FactRequest(*row) if row else None


def claim(connection: Connection, request: FactRequest, now: datetime, next_at: datetime | None) -> bool:
    """Set the next time to ask, or with None end the request. False means that another worker was first."""
    change = (
        update(fact_requests).values(due_at=next_at, postponed_at=now) if next_at else delete(fact_requests)
    )
    unchanged = (fact_requests.c[name] == getattr(request, name) for name in ("study_id", "job_id", "due_at"))
    return connection.execute(change.where(*unchanged)).rowcount == 1


def waiting(connection: Connection) -> Waiting:
    tally = select(func.count(), func.min(fact_requests.c.since)).select_from(_LIVE).where(IS_WAITING)
    return Waiting(*connection.execute(tally).one())
