"""The terms under which the worklist finds a record, like the index of a book. Nothing is shown from them.

Stored terms are checked against `listing_of`. So a change here needs a migration that marks the records
as `UNLISTED`, which has the workers list them afresh.
"""

from collections.abc import Iterable, Iterator
from datetime import date
from typing import NamedTuple

from sleepbounds.record.entries import AnalysisEntry, Entry, KeyLink, Merge
from sleepbounds.result import Result, Verdicts
from sleepbounds.rules import Verdict
from sleepbounds.study.folding import folded_number, name_words
from sleepbounds.study.patient_key import bare_value

UNDATED = date.min
"""Stands for the day of a study that has none, which puts it last."""

ALL, UNREVIEWED, UNLISTED = "all", "unreviewed", "unlisted"
# The prefixes of terms. The first three are followed by a rule's id, or by nothing for the headline.
APPLIES, UNCERTAIN, NEEDS_INFORMATION = "rule:", "uncertain:", "needs-information:"
NAME, ACCESSION, KEY = "name:", "accession:", "key:"

_LONGEST_KEY_BYTES = 1024


class Listing(NamedTuple):
    day: date
    of_patient: frozenset[str]
    """The terms of the patient's keys. They stay, since a key holds even if a later revision omits it."""
    of_revision: frozenset[str] = frozenset()
    """The terms that are removed when another revision replaces this one."""

    def terms(self, is_latest: bool, is_unreviewed: bool) -> frozenset[str]:
        own = self.of_revision if is_latest else frozenset()
        return self.of_patient | own | ({UNREVIEWED} if is_unreviewed else set())


def listing_of(entry: Entry, result: Result | None = None) -> Listing:
    """An analysis is listed only if its `result` is given."""
    if isinstance(entry, Merge | KeyLink):
        return Listing(UNDATED, _key_terms([entry.patient, entry.other]))
    if not isinstance(entry, AnalysisEntry) or result is None:
        return Listing(UNDATED, frozenset())
    keys = [entry.study.patient, entry.filed_under, *entry.patient_keys]
    terms = {ALL, *_state_terms("", result.decisions[result.headline])}
    for rule in result.applied:
        terms |= {APPLIES + rule, *_state_terms(rule, result.decisions[rule])}
    if entry.study.identifier_value:
        terms.add(ACCESSION + folded_number(entry.study.identifier_value))
    if patient := result.heading.patient:
        keys += [str(each) for each in (patient.link.identifier, *patient.identifiers) if each]
        names = filter(None, (patient.family_name, patient.given_name))
        terms |= {NAME + word for name in names for word in name_words(name)}
    return Listing(result.date or UNDATED, _key_terms(keys), frozenset(terms))


def keys_start(number: str) -> str:
    """The prefix of the term of every key with this bare id or number. The key itself follows it."""
    return f"{KEY}{folded_number(number)}\t"


def _key_terms(keys: Iterable[str | None]) -> frozenset[str]:
    fit = (key for key in keys if key and "\0" not in key and len(key.encode()) <= _LONGEST_KEY_BYTES)
    return frozenset(keys_start(bare_value(key)) + key for key in fit)


def _state_terms(rule: str, verdicts: Verdicts) -> Iterator[str]:
    if verdicts.uncertain:
        yield UNCERTAIN + rule
    if verdicts.verdict is Verdict.NEEDS_INFORMATION:
        yield NEEDS_INFORMATION + rule
