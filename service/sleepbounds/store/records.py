"""The chain of sealed records, their search rows, and the public keys that check them."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from itertools import islice
from typing import Any

from sqlalchemy import Connection, bindparam, insert, select

from sleepbounds.record import Kind, Record, is_analysis, project
from sleepbounds.record.checkpoint import NO_TRAIL, Checkpoint, extended, parse_checkpoints
from sleepbounds.record.seal import GENESIS, Head, Keyring, Sealed, Signer, seal
from sleepbounds.store.contents import DamagedError, deflate, inflate
from sleepbounds.store.engine.database import Database, UnavailableError
from sleepbounds.store.engine.inspection import pages
from sleepbounds.store.schema import analyses, findings, public_keys, records, retired_keys

ERASED = b""
"""What an erased record has in place of its body."""
STORED = tuple(records.c["number", "deflated", "digest", "signature"])

_HEAD = select(records.c.number, records.c.digest).order_by(records.c.number.desc()).limit(1)
_NUMBER = select(analyses.c.record_number).where(analyses.c.id == bindparam("id"))
_AT = select(*STORED).where(records.c.number == bindparam("number"))
_IS_RETIRED = select(retired_keys.c.id).where(retired_keys.c.id == bindparam("id"))
_LAST_RECORDED = select(analyses.c.recorded_at).order_by(analyses.c.record_number.desc()).limit(1)
_ADD_RECORD = insert(records)
_ADD_ANALYSIS = insert(analyses)
_ADD_FINDINGS = insert(findings)


class RetiredKeyError(UnavailableError):
    """Nothing can be sealed until this worker has the new key. That is no fault of the job's."""


def head(connection: Connection) -> Head:
    row = connection.execute(_HEAD).first()
    return Head(*row) if row else GENESIS


def append(connection: Connection, entry: Kind, signer: Signer, now: datetime) -> Record[Kind]:
    """Seal an entry as the next record, with its search rows. The caller holds `Lock.CHAIN`."""
    if is_retired(connection, signer.key_id):
        raise RetiredKeyError(f"the signing key {signer.key_id} is retired; give this worker the new one")
    record, sealed = seal(entry, head(connection), signer, now)
    row = {"number": sealed.number, "digest": sealed.digest, "signature": sealed.signature}
    connection.execute(_ADD_RECORD, row | {"deflated": deflate(sealed.body)})
    if is_analysis(record):
        analysis, found = project(record)
        connection.execute(_ADD_ANALYSIS, analysis._asdict())
        if found:
            connection.execute(_ADD_FINDINGS, [finding._asdict() for finding in found])
    return record


def number_of(connection: Connection, analysis_id: str) -> int | None:
    number: int | None = connection.scalar(_NUMBER, {"id": analysis_id})
    return number


def sealed_of(row: Sequence[Any]) -> Sealed:
    """From the columns `STORED`."""
    number, deflated, digest, signature = row
    body = ERASED if deflated == ERASED else inflate(deflated)
    return Sealed(number, body, digest, signature if isinstance(signature, bytes) else b"")


def sealed_at(connection: Connection, number: int) -> Sealed:
    row = connection.execute(_AT, {"number": number}).first()
    if row is None:
        raise DamagedError(f"record {number} is missing")
    return sealed_of(row)


def chain(connection: Connection) -> Iterator[Sealed]:
    """Every record in order, a page in memory at a time."""
    return (sealed_of(row) for page in pages(connection, STORED) for row in page)


def digest_at(connection: Connection, number: int) -> str:
    """Empty if there is no such record."""
    digest = connection.scalar(select(records.c.digest).where(records.c.number == number))
    return str(digest or "") if number else GENESIS.digest


def not_erased(connection: Connection, numbers: Collection[int]) -> list[int]:
    whole = select(records.c.number).where(records.c.number.in_(numbers), records.c.deflated != ERASED)
    return sorted(connection.scalars(whole))


def digests(connection: Connection, after: int = 0) -> Iterator[str]:
    for page in pages(connection, (records.c.number, records.c.digest), records.c.number > after):
        yield from (str(digest) for _, digest in page)


def checkpoint(connection: Connection, number: int) -> Checkpoint:
    """The chain as it was when it had this many records. Every digest up to there is read."""
    digest, trail = GENESIS.digest, NO_TRAIL
    for digest in islice(digests(connection), max(number, 0)):
        trail = extended(trail, digest)
    return Checkpoint(number, digest, trail)


def report_ids(database: Database) -> Iterator[str]:
    with database.reading() as connection:
        for page in pages(connection, (analyses.c.record_number, analyses.c.id)):
            yield from (str(report_id) for _, report_id in page)


def last_recorded_at(connection: Connection) -> datetime | None:
    recorded_at: datetime | None = connection.scalar(_LAST_RECORDED)
    return recorded_at


def known_keys(connection: Connection) -> dict[str, bytes]:
    rows = connection.execute(select(public_keys.c.id, public_keys.c.public_key))
    return {key_id: key for key_id, key in rows if isinstance(key, bytes)}


def add_key(connection: Connection, signer: Signer, now: datetime) -> None:
    """Record a signer's public key, if it is new. The caller holds `Lock.CHAIN`."""
    if signer.key_id not in known_keys(connection):
        connection.execute(
            insert(public_keys), {"id": signer.key_id, "public_key": signer.public_key, "added_at": now}
        )


def keyring(connection: Connection) -> Keyring:
    """The keys as the database lists them. They reveal damage but not forgery, since a forger can add one."""
    ends = connection.execute(select(retired_keys.c.id, retired_keys.c.checkpoint))
    return Keyring(known_keys(connection), {key_id: parse_checkpoints(end)[0] for key_id, end in ends})


def is_retired(connection: Connection, key_id: str) -> bool:
    return connection.scalar(_IS_RETIRED, {"id": key_id}) is not None


def retire_key(connection: Connection, key_id: str, end: Checkpoint) -> None:
    """The caller holds `Lock.CHAIN`."""
    connection.execute(insert(retired_keys), {"id": key_id, "checkpoint": str(end)})
