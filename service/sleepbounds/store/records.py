"""The chain of sealed records, their search rows, and the public keys that check them."""

import zlib
from collections.abc import Iterator, Sequence
from datetime import datetime

from sqlalchemy import Connection, bindparam, insert, select

from sleepbounds.audit import (
    GENESIS,
    AnalysisEntry,
    Head,
    Kind,
    Record,
    Sealed,
    Signer,
    decode_analysis,
    project,
    seal,
)
from sleepbounds.store.contents import deflate
from sleepbounds.store.schema import analyses, findings, public_keys, records

PAGE = 200

_HEAD = select(records.c.number, records.c.digest).order_by(records.c.number.desc()).limit(1)
_PAGE = select(records).where(records.c.number > bindparam("after")).order_by(records.c.number).limit(PAGE)
_BY_ANALYSIS = select(records.c.deflated).join(analyses).where(analyses.c.id == bindparam("id"))
_LAST_RECORDED = select(analyses.c.recorded_at).order_by(analyses.c.record_number.desc()).limit(1)
_ADD_RECORD = insert(records)
_ADD_ANALYSIS = insert(analyses)
_ADD_FINDINGS = insert(findings)


def head(connection: Connection) -> Head:
    row = connection.execute(_HEAD).first()
    return Head(*row) if row else GENESIS


def append(connection: Connection, entry: Kind, signer: Signer, now: datetime) -> Record[Kind]:
    """Seal an entry as the next record, with its search rows. The caller holds `Lock.CHAIN`."""
    record, sealed = seal(entry, head(connection), signer, now)
    connection.execute(
        _ADD_RECORD,
        {
            "number": sealed.number,
            "digest": sealed.digest,
            "signature": sealed.signature,
            "deflated": deflate(sealed.body),
        },
    )
    if isinstance(entry, AnalysisEntry):
        analysis, found = project(record.number, entry)
        connection.execute(_ADD_ANALYSIS, analysis._asdict())
        if found:
            connection.execute(_ADD_FINDINGS, [finding._asdict() for finding in found])
    return record


def of_analysis(connection: Connection, analysis_id: str) -> Record[AnalysisEntry] | None:
    deflated = connection.scalar(_BY_ANALYSIS, {"id": analysis_id})
    return None if deflated is None else decode_analysis(zlib.decompress(deflated))


def analyses_among(connection: Connection, numbers: Sequence[int]) -> Iterator[Record[AnalysisEntry]]:
    """In order. Each is inflated only as it is asked for."""
    chosen = select(records.c.deflated).where(records.c.number.in_(numbers)).order_by(records.c.number)
    return (decode_analysis(zlib.decompress(each)) for each in connection.scalars(chosen).all())


def chain(connection: Connection) -> Iterator[Sealed]:
    """Every record in order, a page in memory at a time."""
    after = GENESIS.number
    while rows := connection.execute(_PAGE, {"after": after}).all():
        for row in rows:
            yield Sealed(row.number, zlib.decompress(row.deflated), row.digest, row.signature)
        after = rows[-1].number


def last_recorded_at(connection: Connection) -> datetime | None:
    recorded_at: datetime | None = connection.scalar(_LAST_RECORDED)
    return recorded_at


def known_keys(connection: Connection) -> dict[str, bytes]:
    return {row.id: row.public_key for row in connection.execute(select(public_keys))}


def add_key(connection: Connection, signer: Signer, now: datetime) -> None:
    """Record a signer's public key, if it is new. The caller holds `Lock.CHAIN`."""
    if signer.key_id not in known_keys(connection):
        connection.execute(
            insert(public_keys), {"id": signer.key_id, "public_key": signer.public_key, "added_at": now}
        )
