"""What a sealed record holds. Stored records are never rewritten, so format 1 must always open.

A record is JSON. Large inputs are named by their SHA-256, which seals them just as well and lets
each be stored once.
"""

import hashlib
from datetime import datetime
from typing import Literal, TypeAlias

import msgspec
from msgspec import Raw, Struct


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


class StudyIdentity(Struct, frozen=True):
    """Whose study it is, and how it is found."""

    patient: str
    identifier_system: str | None
    identifier_value: str | None
    start: datetime | None
    end: datetime | None


class AnalysisEntry(Struct, frozen=True, kw_only=True, tag="analysis", tag_field="kind"):
    """One revision of a study: all that went in, and all that came out."""

    id: str
    """The id of the job, and of the result's DiagnosticReport."""
    caller: str
    received_at: datetime
    recorded_at: datetime
    media_type: str
    submission: str
    """The digest of the bytes received."""
    fetched: str | None
    """The digest of the facts fetched from the EHR."""
    options: Raw
    basis: dict[str, str]
    """The digest of each part, by name."""
    study_id: str
    study: StudyIdentity
    study_digest: str
    issued: datetime | None
    revision: int
    replaces: str | None
    bundle: Raw
    """The result Bundle, byte for byte as it is served."""
    result: Raw
    """The unrounded result."""


Entry: TypeAlias = AnalysisEntry
"""The kinds of thing that are sealed, told apart by `kind`."""


class Record(Struct, frozen=True, kw_only=True):
    format: Literal[1] = 1
    number: int
    previous: str
    """The digest of the record before."""
    key_id: str
    sealed_at: datetime
    entry: Entry


_DECODER = msgspec.json.Decoder(Record)


def decode_record(body: bytes) -> Record:
    return _DECODER.decode(body)
