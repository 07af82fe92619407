"""Uploads that wait to be saved. They are in the database, since any process may get the next request."""

from collections.abc import Collection, Mapping
from datetime import datetime, timedelta
from itertools import accumulate
from typing import NamedTuple, TypeAlias

import msgspec
from sqlalchemy import Connection, delete, insert, select, update

from sleepbounds.store.schema import upload_files, uploads

IDLE_LIMIT = timedelta(hours=2)
MOST_UPLOADS, MOST_BYTES = 20, 128 * 2**20
"""Limits for each owner. The least recently used uploads are dropped to make room."""

Entries: TypeAlias = dict[str, list[str]]
"""What was typed and ticked, by the name of the detail."""


class Upload(NamedTuple):
    id: str
    files: dict[str, bytes]
    versions: dict[int, Entries]
    """Oldest first. A page that is still open names the one that it shows."""
    report_id: str | None


def add(connection: Connection, upload: Upload, owner: str, now: datetime) -> None:
    packed = msgspec.msgpack.encode(upload.files)
    own = (
        select(uploads.c.id, uploads.c.size)
        .where(uploads.c.owner == owner)
        .order_by(uploads.c.used_at.desc())
    )
    kept = connection.execute(own).all()
    for place, (row, size) in enumerate(zip(kept, accumulate(each.size for each in kept), strict=True), 1):
        if place >= MOST_UPLOADS or size + len(packed) > MOST_BYTES:
            remove(connection, row.id)
    row_values = {"id": upload.id, "owner": owner, "used_at": now, "size": len(packed)}
    connection.execute(insert(uploads).values(**row_values, entries=_json(upload.versions)))
    connection.execute(insert(upload_files).values(upload_id=upload.id, packed=packed))


def find(connection: Connection, upload_id: str, owner: str, now: datetime) -> Upload | None:
    rows = select(upload_files.c.packed, *uploads.c["entries", "report_id"]).select_from(
        uploads.outerjoin(upload_files)
    )
    this = (uploads.c.id == upload_id, uploads.c.owner == owner, uploads.c.used_at > now - IDLE_LIMIT)
    if (row := connection.execute(rows.where(*this)).first()) is None:
        return None
    files = msgspec.msgpack.decode(row.packed) if row.packed else {}
    return Upload(upload_id, files, msgspec.json.decode(row.entries, type=dict[int, Entries]), row.report_id)


def set_versions(connection: Connection, upload_id: str, versions: Mapping[int, Entries]) -> None:
    _change(connection, upload_id, entries=_json(versions), patients=None)


def touch(connection: Connection, upload_id: str, patients: Collection[str], now: datetime) -> None:
    _change(connection, upload_id, used_at=now, patients=_json(sorted(patients)) if patients else None)


def mark_saved(connection: Connection, upload_id: str, report_id: str) -> None:
    """Only the report's id is left, so that Back and a second click lead to the study."""
    _change(connection, upload_id, report_id=report_id, entries="{}", patients=None, size=0)
    connection.execute(delete(upload_files).where(upload_files.c.upload_id == upload_id))


def remove(connection: Connection, upload_id: str) -> None:
    connection.execute(delete(uploads).where(uploads.c.id == upload_id))


def remove_idle(connection: Connection, now: datetime) -> None:
    connection.execute(delete(uploads).where(uploads.c.used_at <= now - IDLE_LIMIT))


def remove_possibly_of(connection: Connection, patients: set[str]) -> None:
    """`patients` are ids and record numbers without their system. An upload that names nobody goes too."""
    for upload_id, named in connection.execute(select(uploads.c.id, uploads.c.patients)).all():
        if named is None or patients.intersection(msgspec.json.decode(named)):
            remove(connection, upload_id)


def _change(connection: Connection, upload_id: str, **values: object) -> None:
    unsaved = (uploads.c.id == upload_id) & uploads.c.report_id.is_(None)
    connection.execute(update(uploads).where(unsaved).values(**values))


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
