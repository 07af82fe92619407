"""Bytes kept once each, under their SHA-256: submissions, fetched facts and the parts of a basis."""

from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple, Self

import msgspec
from isal import isal_zlib
from sqlalchemy import Connection, LargeBinary, bindparam, exists, insert, select

from sleepbounds.record import digest_of
from sleepbounds.store.schema import contents

_MOST_BYTES = 2**28
_DIGEST = bindparam("digest", type_=contents.c.digest.type)
_READ = select(contents.c.deflated).where(contents.c.digest == _DIGEST)
_ADD = insert(contents).from_select(
    ["digest", "deflated"],
    select(_DIGEST, bindparam("deflated", type_=LargeBinary)).where(
        ~exists().where(contents.c.digest == _DIGEST)
    ),
)


class DamagedError(Exception):
    """Stored bytes are not those that were written. The text holds no patient data."""


def deflate(content: bytes) -> bytes:
    """ISA-L writes zlib's format in a sixth of the time, and shrinks FHIR about tenfold."""
    return isal_zlib.compress(content)


def inflate(deflated: object) -> bytes:
    """Takes any object, since SQLite lets a damaged column hold any type."""
    stream = isal_zlib.decompressobj()
    if isinstance(deflated, bytes):
        with suppress(isal_zlib.error):  # type: ignore[arg-type]
            content = stream.decompress(deflated, _MOST_BYTES)
            if stream.eof and not stream.unused_data:
                return content
    raise DamagedError("its bytes are damaged")


class Content(NamedTuple):
    """Bytes made ready to store, which is work to do before a lock is taken."""

    digest: str
    deflated: bytes

    @classmethod
    def of(cls, content: bytes) -> Self:
        return cls(digest_of(content), deflate(content))


class PackedBasis(NamedTuple):
    manifest: Content
    """JSON that gives the digest of each part by name. Its own digest stands for the whole."""
    parts: list[Content]

    @classmethod
    def of(cls, parts: Mapping[str, bytes]) -> Self:
        packed = {name: Content.of(part) for name, part in parts.items()}
        manifest = msgspec.json.encode({name: part.digest for name, part in packed.items()})
        return cls(Content.of(manifest), list(packed.values()))


def add(connection: Connection, content: Content) -> bool:
    """Store it, and say whether it was new. The caller holds `Lock.INTAKE`."""
    added = connection.execute(_ADD, content._asdict(), execution_options={"preserve_rowcount": True})
    return added.rowcount == 1


def add_basis(connection: Connection, basis: PackedBasis) -> None:
    if add(connection, basis.manifest):
        for part in basis.parts:
            add(connection, part)


def read(connection: Connection, digest: str) -> bytes:
    """Raises DamagedError unless the stored bytes still have this digest."""
    with suppress(DamagedError):
        content = inflate(connection.scalar(_READ, {"digest": digest}))
        if digest_of(content) == digest:
            return content
    raise DamagedError(f"the stored content {digest} is missing or changed")


def read_manifest(connection: Connection, digest: str) -> dict[str, str]:
    return msgspec.json.decode(read(connection, digest), type=dict[str, str])
