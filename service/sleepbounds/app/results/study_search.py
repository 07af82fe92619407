"""What the text of a search can mean: a name, a record number or an accession number."""

from collections.abc import Iterable
from itertools import product
from typing import NamedTuple

from msgspec import Struct
from sqlalchemy import Connection

from sleepbounds.record.listing import ACCESSION, NAME
from sleepbounds.store import patients, worklist
from sleepbounds.store.search.listed import NOT_HELD, Term, Way, filed_under, of_patients, sent_with
from sleepbounds.store.work.failed_jobs import Unanalysed
from sleepbounds.study.folding import folded_number, typed_words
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
            return is_theirs or is_numbered
        return (is_theirs or not patient) and (is_numbered or not accession)


def sought(connection: Connection, wanted: Wanted) -> Sought:
    text, patient, accession = wanted
    if not (text := text or patient):
        return Sought(wanted, by_accession=_by_accession(accession or ""))
    number = bare_value(text) if "|" in text else _without_type(text)
    keys = {key for key in worklist.keys_numbered(connection, number) if _means(text, key)}
    numbered = [of_patients(patients.person(connection, *keys)), sent_with(keys, number)] if keys else []
    people = _people(connection, {key for each in numbered for key in filed_under(connection, each)})
    ways: list[Way] = [(each,) for each in numbered]
    if (words := typed_words(text)) and (wanted.text or not keys):
        ways.append(tuple(Term(NAME + word, is_prefix=True) for word in words))
    if wanted.text:
        return Sought(wanted, ways, _by_accession(text), people)
    if accession:
        ways = [(*way, *also) for way, also in product(ways, _by_accession(accession))]
    return Sought(wanted, ways, [], people)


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
