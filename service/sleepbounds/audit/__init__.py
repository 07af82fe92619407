"""Sealed records: what they hold, how they are chained and signed, and the search rows they imply."""

from sleepbounds.audit.projection import AnalysisRow, FindingRow, project
from sleepbounds.audit.record import AnalysisEntry, Entry, Record, StudyIdentity, decode_record, digest_of
from sleepbounds.audit.revisions import Revision, current_of, is_outdated, succession
from sleepbounds.audit.seal import GENESIS, BrokenSealError, Head, Sealed, Signer, key_id_of, seal, unseal

__all__ = [
    "GENESIS",
    "AnalysisEntry",
    "AnalysisRow",
    "BrokenSealError",
    "Entry",
    "FindingRow",
    "Head",
    "Record",
    "Revision",
    "Sealed",
    "Signer",
    "StudyIdentity",
    "current_of",
    "decode_record",
    "digest_of",
    "is_outdated",
    "key_id_of",
    "project",
    "seal",
    "succession",
    "unseal",
]
