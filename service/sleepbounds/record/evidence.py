"""One patient's records with all that they name, as a file that a public key alone can check."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Literal, NamedTuple, TypeVar

import msgspec
from msgspec import Struct

from sleepbounds.errors import MalformedError, quoted
from sleepbounds.record.checkpoint import Checkpoint, extended
from sleepbounds.record.entries import (
    AccessBatchEntry,
    Act,
    AnalysisEntry,
    Attestation,
    Entry,
    ErasureEntry,
    KeyLink,
    Merge,
    Record,
    Review,
    WithdrawalEntry,
    digest_of,
    is_analysis,
)
from sleepbounds.record.formats import project
from sleepbounds.record.seal import BrokenSealError, Fault, Keyring, Sealed, open_sealed

_Shape = TypeVar("_Shape")


class ExportedRecord(Struct, frozen=True, forbid_unknown_fields=True):
    number: int
    body: str
    """The sealed JSON as text, so that no program that saves the file again changes a byte of it."""
    digest: str
    signature: bytes


class Trail(Struct, frozen=True, forbid_unknown_fields=True):
    """Enough to work out any checkpoint from the patient's first record to the end of the chain."""

    after: int
    start: str
    """The trail at record `after`."""
    digests: list[str]
    """The digest of every later record, including those of other patients."""


class EvidenceExport(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    format: Literal["sleepbounds-evidence-1", "sleepbounds-evidence-2"] = "sleepbounds-evidence-2"
    patient: str
    exported_at: datetime
    withheld: int
    """How many withdrawn studies were left out."""
    records: list[ExportedRecord]
    contents: dict[str, bytes]
    """Submissions, fetched facts and the parts of each basis, by SHA-256."""
    trail: Trail | None = None
    """Format 1 has none."""


class Checked(NamedTuple):
    records: list[Record[Entry]]
    """Those whose seals hold."""
    faults: list[Fault]
    tied_up_to: int
    """No holder of a key can have changed or added a record up to this number."""
    doubt: str | None
    """Why an export with no fault is still not proved, and what would settle it."""


def parse_evidence(data: bytes, place: str) -> EvidenceExport:
    return _parse(data, EvidenceExport, "an export of evidence", place)


def parse_trail(data: bytes, place: str) -> Trail:
    return _parse(data, Trail, "what `sleepbounds audit trail` writes", place)


def _parse(data: bytes, shape: type[_Shape], name: str, place: str) -> _Shape:
    try:
        return msgspec.json.decode(data, type=shape)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise MalformedError(f"not {name}: {quoted(str(error), 200)}", place) from None


def check_evidence(
    evidence: EvidenceExport, keyring: Keyring, checkpoints: Sequence[Checkpoint] = ()
) -> Checked:
    opened: list[Record[Entry]] = []
    faults = [] if evidence.records else [Fault(None, "it holds no record")]
    for number, body, digest, signature in map(msgspec.structs.astuple, evidence.records):
        try:
            opened.append(open_sealed(Sealed(number, body.encode(), digest, signature), keyring))
        except BrokenSealError as error:
            faults.append(Fault(number, str(error)))
    intact = {digest for digest, content in evidence.contents.items() if digest_of(content) == digest}
    analyses = {each.entry.id: each.entry for each in opened if isinstance(each.entry, AnalysisEntry)}
    keys = _joined(evidence.patient, opened)
    for record in opened:
        faults += (Fault(record.number, cause) for cause in _causes(record, keys, intact, analyses))
    named = {digest for entry in analyses.values() for digest in entry.contents.values()}
    if not faults and evidence.contents.keys() - named:
        faults.append(Fault(None, "it holds content that no record names"))
    held = {*checkpoints, *keyring.retired.values()}
    reached, untied = _reached(evidence, held)
    return Checked(opened, faults + untied, reached, _doubt(opened, reached, held, bool(checkpoints)))


def _doubt(opened: list[Record[Entry]], reached: int, held: set[Checkpoint], must_tie: bool) -> str | None:
    """Why the export is not proved. Only a longer trail tells an honest old export from a forged one."""
    last = max((each.number for each in held if each.trail), default=0)
    if any(reached < each.number <= last for each in opened):
        return (
            f"The export does not lead to record {last}, where a key was retired or a checkpoint taken. "
            "That is normal if it was made before then, but a holder of the key could have made it since.\n"
            "To tell which, have the operator run `sleepbounds audit trail -o trail.json`, "
            "and check again with `--trail trail.json`."
        )
    if must_tie and all(each.number > reached for each in opened):
        return (
            "No checkpoint covers any of its records: it came before them, or from release 0.1.0.\n"
            "Take a new checkpoint, then a trail with `sleepbounds audit trail -o trail.json`, "
            "and check again with `--checkpoint` and `--trail trail.json`."
        )
    return None


def _reached(evidence: EvidenceExport, checkpoints: set[Checkpoint]) -> tuple[int, list[Fault]]:
    """The number of the last checkpoint that the export's trail leads to, and where the trail fails."""
    if evidence.trail is None:
        return 0, []
    digests = dict(enumerate(evidence.trail.digests, evidence.trail.after + 1))
    end = evidence.trail.after + len(digests)
    faults = [
        Fault(each.number, "it is not the record that the trail has")
        for each in evidence.records
        if each.number <= end and digests.get(each.number) != each.digest
    ]
    trail, trails = evidence.trail.start, {}
    for number, digest in digests.items():
        trail = trails[number] = extended(trail, digest)
    reached = 0
    for number, digest, seen in sorted(each for each in checkpoints if each.number in digests):
        if digest != digests[number] or seen not in ("", trails[number]):
            faults.append(Fault(number, "it, or one before it, is not what the checkpoint saw"))
        elif seen:
            reached = number
    return reached, faults


def _keys_in(record: Record[Entry]) -> set[str]:
    entry = record.entry
    named: tuple[str | None, ...] = (entry.patient, entry.other) if isinstance(entry, Act) else ()
    if is_analysis(record):
        (row, _), sealed = project(record), record.entry
        named = (row.patient, row.patient_identifier, sealed.filed_under, *sealed.patient_keys)
    return set(filter(None, named))


def _joined(patient: str, opened: list[Record[Entry]]) -> set[str]:
    """The patient's key, and every key that the sealed records join to it."""
    undone = {each.entry.undoes for each in opened if isinstance(each.entry, Act)}
    groups = [
        _keys_in(each)
        for each in opened
        if isinstance(each.entry, AnalysisEntry | Merge | KeyLink) and each.entry.id not in undone
    ]
    keys = {patient}
    while more := [group for group in groups if group & keys and group - keys]:
        keys.update(*more)
    return keys


def _causes(
    record: Record[Entry], keys: set[str], intact: set[str], analyses: Mapping[str, AnalysisEntry]
) -> Iterator[str]:
    """What is wrong with a record whose seal holds: it does not belong here, or names what is missing."""
    reports: list[str] = []
    if is_analysis(record):
        entry = record.entry
        if keys.isdisjoint(_keys_in(record)):
            yield "it is another patient's"
        yield from (
            f"its {name} is missing or changed" for name, d in entry.contents.items() if d not in intact
        )
        reports = [entry.replaces] if entry.replaces else []
    elif isinstance(record.entry, WithdrawalEntry):
        # It may have been made under another key, so its reports show whose it is.
        reports = list(record.entry.reports)
        if not reports and record.entry.patient not in keys:
            yield "it is another patient's"
    elif isinstance(record.entry, AccessBatchEntry | ErasureEntry):
        yield "it is no patient's"
    elif keys.isdisjoint(_keys_in(record)):
        yield "it is another patient's"
    elif isinstance(record.entry, Review | Attestation):
        reports = [record.entry.report_id]
    yield from (
        f"it names report {report}, which is not here" for report in reports if report not in analyses
    )
