"""What a sealed record holds. Records are never rewritten, so a field here is never renamed or removed.

A record is JSON. Large inputs are named by their SHA-256, which seals them just as well and lets
each be stored once.
"""

import hashlib
from datetime import date, datetime
from typing import Generic, TypeAlias, TypeGuard, TypeVar

from msgspec import Raw, Struct

from sleepbounds.study import Identifier, PatientKey

FORMAT = 2
"""The format of new records."""


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


class StudyIdentity(Struct, frozen=True):
    """Whose study it is, and how it is found."""

    patient: PatientKey
    identifier_system: str | None
    identifier_value: str | None
    start: datetime | None
    end: datetime | None

    @property
    def identifier(self) -> Identifier | None:
        value = self.identifier_value
        return None if value is None else Identifier(self.identifier_system or "", value)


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
    """Decoded only when it is asked for, by `result_in`."""
    patient_keys: tuple[str, ...] = ()
    """The keys that this submission joined as one person's."""
    filed_under: str | None = None
    """The key that the study was first sent under, where this revision came under another."""

    @property
    def contents(self) -> dict[str, str]:
        """The digest of each input that is stored outside the record, by its name in messages."""
        named = {"submission": self.submission, **({"fetched facts": self.fetched} if self.fetched else {})}
        return named | {f"basis part {name}": digest for name, digest in self.basis.items()}


class WithdrawalEntry(Struct, frozen=True, kw_only=True, tag="withdrawal", tag_field="kind"):
    """A study was entered in error. No revision of it is sealed after this, unless it is reinstated."""

    id: str
    study_id: str
    patient: str
    caller: str
    reason: str
    withdrawn_at: datetime
    reports: tuple[str, ...]
    """The id of every revision."""


class Act(Struct, frozen=True, kw_only=True, tag_field="kind"):
    """A decision about a patient or a study. It is in force until a later act undoes it."""

    id: str
    patient: str
    other: str | None = None
    """The second key, where the act is about two."""
    study_id: str | None = None
    undoes: str | None = None
    """The id of an act, or of a withdrawal."""
    caller: str
    reason: str
    acted_at: datetime

    @classmethod
    def kind(cls) -> str:
        return str(cls.__struct_config__.tag)


class Merge(Act, frozen=True, tag="merge"):
    """The record `patient` was merged into `other`, which survives."""


class KeyLink(Act, frozen=True, tag="link"):
    """The EHR has `patient` and `other` as two keys of one record."""


class Unmerge(Act, frozen=True, tag="unmerge"):
    """Undoes a merge or a link."""


class Hold(Act, frozen=True, tag="hold"):
    """There is a doubt about who the study's patient is, so no chart may show it."""


class Release(Act, frozen=True, tag="release"):
    """Undoes a hold: a person has found that the study is this patient's."""


class Reinstatement(Act, frozen=True, tag="reinstatement"):
    """Undoes a withdrawal."""


class Review(Act, frozen=True, kw_only=True, tag="review"):
    """A physician has read one revision. A later one needs a review of its own."""

    report_id: str


class Attestation(Act, frozen=True, kw_only=True, tag="attestation"):
    """A physician vouches for one item of a rule's paperwork, whose words are the `reason`.

    It is about the patient's care and not about the scoring, so it stays with later revisions.
    """

    report_id: str
    """The revision that was in view."""
    rule: str


class Retraction(Act, frozen=True, tag="retraction"):
    """Undoes an attestation."""


ActEntry: TypeAlias = (
    Merge | KeyLink | Unmerge | Hold | Release | Reinstatement | Review | Attestation | Retraction
)


class AccessBatchEntry(Struct, frozen=True, kw_only=True, tag="access-batch", tag_field="kind"):
    """Every event of the access log that is numbered above `after`, up to the last one here."""

    id: str
    after: int
    events: dict[int, str]
    """The digest of each, by its number."""


class ErasedRecord(Struct, frozen=True):
    """What ties an erased record into the chain. Its signature stays in its row."""

    digest: str
    previous: str
    key_id: str
    report: str | None


class ErasureEntry(Struct, frozen=True, kw_only=True, tag="erasure", tag_field="kind"):
    """The content of some studies was removed. Nothing here says whose they were."""

    id: str
    caller: str
    reason: str
    before: date | None
    """None if one withdrawn study was named."""
    studies: int
    records: dict[int, ErasedRecord]


Entry: TypeAlias = AnalysisEntry | WithdrawalEntry | ActEntry | AccessBatchEntry | ErasureEntry
"""The kinds of thing that are sealed, told apart by `kind`."""

Kind = TypeVar("Kind", bound=Entry)
_Entry = TypeVar("_Entry", bound=Entry, covariant=True)


class Record(Struct, Generic[_Entry], frozen=True, kw_only=True):
    format: int = FORMAT
    number: int
    previous: str
    """The digest of the record before."""
    key_id: str
    sealed_at: datetime
    entry: _Entry


def is_analysis(record: Record[Entry]) -> TypeGuard[Record[AnalysisEntry]]:
    return isinstance(record.entry, AnalysisEntry)
