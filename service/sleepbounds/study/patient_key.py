"""The key that a patient is filed under: `Patient/<id>`, or else `<system>|<value>`."""

import re
from collections.abc import Collection

from sleepbounds.study.values import Identifier, Link, Patient, PatientKey, contradict

_BY_ID = "Patient/"
_PLACEHOLDER = re.compile(r"[0\W]+|9{5,}|x{3,}|unk(nown)?|none|null|n/?a|temp|tbd|pending", re.IGNORECASE)
# Social security, Medicare, driving licence and passport numbers, which are often mistyped or shared.
_NOT_OF_RECORDS = re.compile(
    r"http://hl7\.org/fhir/sid/(us-ssn|us-mbi|us-medicare|passport-.*)"
    r"|urn:oid:2\.16\.840\.1\.113883\.4\.(1|3\.\d+|330\.\d+|572|927)"
)


def is_record_type(*codes: str) -> bool:
    """Whether an identifier with these types, from HL7's table 0203, can be a record number."""
    given = {code.upper() for code in codes if code}
    return not given or not given.isdisjoint({"MR", "MRN", "MRT", "PI", "PT", "EPI"})


def is_placeholder(key: str) -> bool:
    """Whether a record number only stands for "not known", as 000000 does."""
    return "|" in key and _PLACEHOLDER.fullmatch(bare_value(key)) is not None


def can_join(key: str) -> bool:
    """Whether a key names one person well enough for other keys to be joined through it."""
    system = identifier_named(key).system
    is_number = bool(system) and not _NOT_OF_RECORDS.fullmatch(system) and not is_placeholder(key)
    return is_number or key.startswith(_BY_ID)


def keys_agree(one: str, other: str) -> bool:
    """The same value, unless the two name different systems."""
    systems = {identifier_named(each).system for each in (one, other)} - {""}
    return bare_value(one) == bare_value(other) and len(systems) < 2


def keys_contradict(ours: Collection[str], theirs: Collection[str]) -> bool:
    """Whether both have ids, or numbers of one system, and none of those in common."""

    def numbered(keys: Collection[str]) -> list[Identifier]:
        return [Identifier(_BY_ID, key) if key.startswith(_BY_ID) else identifier_named(key) for key in keys]

    return contradict(numbered(ours), numbered(theirs))


def is_bare(name: str) -> bool:
    """Whether a name is only an id or a record number, which does not say whose numbering it is in."""
    return not name.startswith(_BY_ID) and "|" not in name


def bare_value(key: str) -> str:
    return key.removeprefix(_BY_ID).rpartition("|")[2]


def link_of(key: str) -> Link:
    system, is_identifier, value = key.partition("|")
    return Link(identifier=Identifier(system, value)) if is_identifier else Link(reference=key)


def patient_named(name: str) -> Patient:
    """For filing a new study. A bare number is a record number: as a FHIR id, it could name someone else."""
    if name.startswith(_BY_ID):
        return Patient(PatientKey(name), Link(reference=name))
    return patient_numbered(identifier_named(name))


def patient_numbered(identifier: Identifier, family: str | None = None, given: str | None = None) -> Patient:
    return Patient(PatientKey(str(identifier)), Link(identifier=identifier), (identifier,), family, given)


def identifier_named(text: str) -> Identifier:
    system, _, value = text.rpartition("|")
    return Identifier(system, value)
