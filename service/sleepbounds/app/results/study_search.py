"""What the text of a search can mean: a name, a record number or an accession number."""

from collections.abc import Iterable
from itertools import product
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import Connection

from sleepbounds.app.results.search_text import Parts, name_readings, parts_of
from sleepbounds.record.listing import ACCESSION, NAME
from sleepbounds.store import patients, worklist
from sleepbounds.store.search.listed import (
    NOT_HELD,
    Term,
    Way,
    filed_under,
    maybe_born_on,
    of_patients,
    sent_with,
)
from sleepbounds.store.work.failed_jobs import Unanalysed
from sleepbounds.study.folding import folded_number
from sleepbounds.study.patient_key import bare_value


class Wanted(NamedTuple):
    text: str | None = None
    """Any of the three. It sets the other two aside."""
    patient: str | None = None
    """A record number, or else a name."""
    accession: str | None = None


class Sought(Struct, frozen=True):
    wanted: Wanted = Wanted()
    by_patient: list[Way] = []
    by_accession: list[Way] = []
    people: list[list[str]] = []
    number: str | None = None
    """One that is only a part of the text."""

    @property
    def ways(self) -> list[Way]:
        """There is a doubt about who a held study's patient is, so only its accession number finds it."""
        return [*((*way, NOT_HELD) for way in self.by_patient), *self.by_accession]

    def covers(self, job: Unanalysed) -> bool:
        """A job has no record yet, so its patient's name is not known."""
        text, patient, accession = self.wanted
        is_theirs = _means(text or patient or "", job.patient) or any(job.patient in k for k in self.people)
        is_numbered = folded_number(job.accession or "") == folded_number(text or accession or "")
        if text:
            by_part = self.number and Sought(Wanted(self.number)).covers(job)
            return bool(is_theirs or is_numbered or by_part)
        return (is_theirs or not patient) and (is_numbered or not accession)


def sought(connection: Connection, wanted: Wanted) -> Sought:
    text, patient, accession = wanted
    if not (text := text or patient):
        return Sought(wanted, by_accession=_by_accession(accession or ""))
    numbered, people = _by_number(connection, text)
    ways = numbered + (_by_name(text) if wanted.text or not numbered else [])
    if not wanted.text:
        return Sought(wanted, _both(ways, _by_accession(accession)) if accession else ways, [], people)
    whole = Sought(wanted, ways, _by_accession(text), people)
    return whole if numbered else _with_parts(connection, whole, parts_of(text))


def _with_parts(connection: Connection, whole: Sought, parts: Parts) -> Sought:
    """Adds the studies that fit every part. The whole text still counts, since a name may hold digits."""
    named = _by_name(parts.name)
    born: list[Way] = [(maybe_born_on(parts.births),)] if parts.births else [()]
    if not parts.number:
        return replace(whole, by_patient=whole.by_patient + _both(named, born)) if parts.births else whole
    numbered, people = _by_number(connection, parts.number)
    rest = _both(named or [()], born)
    return Sought(
        whole.wanted,
        whole.by_patient + _both(numbered, rest),
        whole.by_accession + _both(_by_accession(parts.number), rest),
        [] if named or parts.births else people,
        parts.number,
    )


def _both(ways: list[Way], others: list[Way]) -> list[Way]:
    return [(*way, *other) for way, other in product(ways, others)]


def _by_number(connection: Connection, text: str) -> tuple[list[Way], list[list[str]]]:
    """Also gives the keys of each person who has the number."""
    number = bare_value(text) if "|" in text else _without_type(text)
    keys = {key for key in worklist.keys_numbered(connection, number) if _means(text, key)}
    numbered = [of_patients(patients.person(connection, *keys)), sent_with(keys, number)] if keys else []
    people = _people(connection, {key for each in numbered for key in filed_under(connection, each)})
    return [(each,) for each in numbered], people


def _by_name(text: str) -> list[Way]:
    return [tuple(Term(NAME + word, is_prefix=True) for word in words) for words in name_readings(text)]


def _by_accession(text: str) -> list[Way]:
    return [(Term(ACCESSION + folded_number(value)),) for value in {text, text.rpartition("|")[2]}]


def _without_type(text: str) -> str:
    kind, _, rest = text.partition("/")
    return rest if kind.casefold() == "patient" else text


def _means(text: str, key: str) -> bool:
    """Whether the text is this key, or its bare id or number."""
    whole, typed = folded_number(key), folded_number(text)
    return typed in (whole, folded_number(key.partition("|")[2] or bare_value(key)))


def _people(connection: Connection, keys: Iterable[str]) -> list[list[str]]:
    people: list[list[str]] = []
    for key in sorted(keys):
        if not any(key in each for each in people):
            people.append(sorted(patients.person(connection, key)))
    return people
