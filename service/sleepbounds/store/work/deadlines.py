"""Correcting stored deadlines after the clock steps back, or each would be late by the size of the step.

No deadline may lie further ahead than the wait that it was set for. A new column of deadlines belongs here,
and needs an index.
"""

from datetime import datetime, timedelta

from sqlalchemy import Connection, func, select, update

from sleepbounds.store.schema import deliveries, fact_requests, identity_checks, jobs

JOB_LEASE = timedelta(seconds=6)
DELIVERY_LEASE = timedelta(seconds=10)

_FIXED_WAITS = ((jobs.c.due_at, JOB_LEASE), (deliveries.c.leased_until, DELIVERY_LEASE))
# A back-off has no fixed length, so its row says when it began. With no beginning, the row was due at once.
_BACK_OFFS = (deliveries, fact_requests, identity_checks)


def pull_in(connection: Connection, now: datetime) -> None:
    """Start again from now each wait that seems to have begun in the future."""
    for deadline, longest in _FIXED_WAITS:
        late = update(deadline.table).where(deadline > now + longest)
        connection.execute(late.values({deadline: now + longest}))
    for table in _BACK_OFFS:
        deadline, beginning = table.c.due_at, table.c.postponed_at
        (key,), began = table.primary_key, func.coalesce(beginning, deadline)
        waits = select(key, deadline, began).where(deadline > now, began > now)
        for row_id, due_at, began_at in connection.execute(waits).all():
            unchanged = update(table).where(key == row_id, deadline == due_at)
            connection.execute(unchanged.values({deadline: now + (due_at - began_at), beginning: now}))
