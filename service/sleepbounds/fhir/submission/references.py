"""References in a submission: whom they name, and the one patient that a Bundle may be about."""

import re
from collections.abc import Collection, Iterable
from urllib.parse import unquote

from sleepbounds.errors import UnsoundError, quoted
from sleepbounds.fhir import structs
from sleepbounds.fhir.decoding import entry_path
from sleepbounds.study import Identifier, Link, Patient, PatientKey
from sleepbounds.study.patient_key import can_join, is_record_type
from sleepbounds.study.values import Aliases, contradict

_RESTFUL = re.compile(r"(?P<base>https?://.+/)?(?P<key>[A-Z][A-Za-z]+/[^/?#]+)(/_history/[^/]+)?")
_CONDITIONAL = re.compile(r"[A-Za-z]+\?identifier=(?:(?P<system>[^|&]*)\|)?(?P<value>[^&]+)")


def identifier_of(given: structs.Identifier | None) -> Identifier | None:
    return Identifier(given.system, given.value) if given and given.value else None


def identifiers_of(given: list[structs.Identifier] | tuple[structs.Identifier, ...]) -> list[Identifier]:
    """In the sender's order, but the official ones first and the old ones last."""
    ranked = sorted(given, key=lambda one: (one.use == "old", one.use not in ("official", "usual")))
    return [identifier for one in ranked if (identifier := identifier_of(one))]


def record_numbers(given: Iterable[structs.Identifier]) -> list[str]:
    """The identifiers in use, as keys. One whose type says that it is no record number is left out."""
    return [
        str(identifier)
        for one in given
        if (identifier := identifier_of(one))
        and one.use != "old"
        and is_record_type(*(coding.code for coding in (one.type.coding if one.type else ())))
    ]


def linked_keys(links: Iterable[structs.PatientLink], kind: str) -> list[str]:
    found = (Resolver(()).link(each.other) for each in links if each.type == kind)
    return [key for link in found if link and can_join(key := key_of(link))]


def aliases_of(patient: Patient, resources: list[structs.Patient]) -> Aliases:
    given = [each for resource in resources for each in resource.identifier]
    # A subject's identifier counts too, unless a Patient says that it is no record number.
    of_subjects = set(patient.identifiers) - set(identifiers_of(given))
    links = [each for resource in resources for each in resource.link]
    merges = [(str(patient.key), new) for new in linked_keys(links, "replaced-by")]
    merges += [(old, patient.key) for old in linked_keys(links, "replaces")]
    return Aliases(tuple(sorted({*record_numbers(given), *map(str, of_subjects)})), tuple(merges))


class Resolver:
    """A `urn:` reference means nothing outside its Bundle, so it is replaced by what it points to."""

    def __init__(self, entries: Iterable[structs.Entry]) -> None:
        self._by_url = {
            entry.full_url: entry.resource
            for entry in entries
            if isinstance(entry.resource, structs.Identified) and entry.full_url
        }

    def target(self, reference: structs.Reference) -> structs.Identified | None:
        return self._by_url.get(reference.reference or "")

    def link(self, reference: structs.Reference | None) -> Link | None:
        if reference is None:
            return None
        text, identifier = reference.reference, identifier_of(reference.identifier)
        if text and text.startswith("urn:") and (target := self.target(reference)):
            return link_to(target, identifier) or Link(text)
        if text and (found := _CONDITIONAL.fullmatch(unquote(text))):
            return Link(None, Identifier(found["system"] or "", found["value"]))
        return Link(text or None, identifier) if text or identifier else None

    def name(self, reference: structs.Reference) -> str | None:
        """The name by which performers are told apart."""
        link = self.link(reference)
        return key_of(link) if link else reference.display


def link_to(resource: structs.Identified, identifier: Identifier | None = None) -> Link | None:
    if resource.id:
        return Link(f"{type(resource).__name__}/{resource.id}", identifier)
    identifier = identifier or next(iter(identifiers_of(resource.identifier)), None)
    return Link(None, identifier) if identifier else None


def key_of(link: Link) -> str:
    """The same for the relative, the absolute and the versioned form of one reference."""
    if link.reference is None:
        return str(link.identifier)
    found = _RESTFUL.fullmatch(link.reference)
    return found["key"] if found else link.reference


def sole_patient(
    subjects: dict[Link, int], resources: list[tuple[structs.Patient, str | None, int]]
) -> Patient | None:
    """`subjects` are the distinct subjects, and `resources` the Patients with their fullUrl, by entry."""
    claims = [(_aliases(link), link, entry) for link, entry in subjects.items()]
    identifiers: list[Identifier] = []
    for resource, full_url, entry in resources:
        link = link_to(resource) or Link(full_url or "Patient")
        identifiers += identifiers_of(resource.identifier)
        aliases = {key_of(link), *map(str, identifiers_of(resource.identifier))}
        claims.append((aliases | ({key_of(Link(full_url))} if full_url else set()), link, entry))
    if not claims:
        return None
    _refuse_second_patient(claims)
    links = list(subjects) or [link for _, link, _ in claims]
    link = min(links, key=lambda one: (one.reference is None, one.identifier is None, repr(one)))
    known_by = min((one for _, one, _ in claims), key=lambda one: (not _is_literal(one), key_of(one)))
    if known_by.reference == "Patient":
        return None
    identifiers += sorted({one.identifier for one in subjects if one.identifier})
    names = [name for resource, _, _ in resources for name in resource.name]
    name = min(names, key=lambda one: one.use != "official", default=structs.HumanName())
    given = " ".join(filter(None, name.given)) or None
    return Patient(PatientKey(key_of(known_by)), link, tuple(dict.fromkeys(identifiers)), name.family, given)


def are_different_people(one: Patient, other: Patient, person: Collection[str] = ()) -> bool:
    """Whether two patients of one key are told apart by their servers or their record numbers.

    `person` are keys that are known to be one person's, as the old and the new number are after a merge.
    """
    found = (_RESTFUL.fullmatch(each.link.reference or "") for each in (one, other))
    servers = {each["base"] for each in found if each and each["base"]}
    ours, theirs = (
        [_as_one(each) if str(each) in person else each for each in patient.identifiers]
        for patient in (one, other)
    )
    return len(servers) > 1 or contradict(ours, theirs)


def _as_one(number: Identifier) -> Identifier:
    return Identifier(number.system, "any of this person's")


def _is_literal(link: Link) -> bool:
    return bool(link.reference and _RESTFUL.fullmatch(link.reference))


def _aliases(link: Link) -> set[str]:
    return {key_of(link), *([str(link.identifier)] if link.identifier else [])}


def _refuse_second_patient(claims: list[tuple[set[str], Link, int]]) -> None:
    """Claims are of one patient when their aliases connect them, and no two ids or servers differ."""
    claims = sorted(claims, key=lambda claim: (-len(claim[0]), claim[2]))
    known, first = set(claims[0][0]), claims[0][1]
    seen: dict[str, str] = {}
    for aliases, link, entry in claims:
        found = _RESTFUL.fullmatch(link.reference or "")
        parts = {part: text for part, text in (found.groupdict() if found else {}).items() if text}
        if not known & aliases or any(seen.setdefault(part, text) != text for part, text in parts.items()):
            names = " and ".join(quoted(one.reference or key_of(one)) for one in (first, link))
            raise UnsoundError(
                f"a Bundle is about one patient, and this names two: {names}", entry_path(entry)
            )
        if (link.reference or "").startswith("#"):
            raise UnsoundError(
                "a contained patient has no identity; put the Patient in the Bundle", entry_path(entry)
            )
        if found and not found["key"].startswith("Patient/"):
            raise UnsoundError(f"the subject {quoted(found['key'])} is not a Patient", entry_path(entry))
        known |= aliases
