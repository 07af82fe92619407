"""What an operator does with deliveries: list them, resend them and cancel them."""

from collections.abc import Callable, Collection
from datetime import datetime

from sqlalchemy import Connection

from sleepbounds.app.service import Service
from sleepbounds.errors import InputError
from sleepbounds.store.work import deliveries
from sleepbounds.store.work.deliveries import Delivery, DeliveryState


def list_deliveries(service: Service, last: int | None = None) -> list[tuple[Delivery, int | None]]:
    """The unfinished deliveries, or the `last` of all, each with the id of any that it waits for."""
    with service.database.reading() as connection:
        waiting = deliveries.unfinished(connection)
        rows = deliveries.latest(connection, last) if last else waiting
    first_in_lane = {each.lane: each.id for each in reversed(waiting)}
    ahead = (first_in_lane.get(row.lane) if row.state is DeliveryState.PENDING else None for row in rows)
    return [(row, None if first == row.id else first) for row, first in zip(rows, ahead, strict=True)]


def resend_deliveries(service: Service, ids: Collection[int]) -> int:
    """With no ids, resend every unfinished delivery."""
    return _change(service, ids, deliveries.resend)


def resend_parked(service: Service, study_id: str) -> None:
    """Try one study's parked deliveries again. A repeat changes nothing."""
    with service.database.writing() as connection:
        for each in deliveries.of_study(connection, study_id):
            if each.state is DeliveryState.PARKED:
                deliveries.resend(connection, each.id, service.now())


def cancel_deliveries(service: Service, ids: Collection[int]) -> int:
    return _change(service, ids, deliveries.cancel)


def _change(
    service: Service, ids: Collection[int], change: Callable[[Connection, int, datetime], bool]
) -> int:
    """Change all these deliveries, or none if an id is wrong."""
    with service.database.writing() as connection:
        wanted = sorted(set(ids)) or [each.id for each in deliveries.unfinished(connection)]
        for each in wanted:
            if not change(connection, each, service.now()) and ids:
                raise InputError("there is no such pending or parked delivery", f"id {each}")
    return len(wanted)
