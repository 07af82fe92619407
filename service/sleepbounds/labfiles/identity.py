"""Whose study it is, where both the file and the user say.

A command's options are how a lab's own numbers are replaced. On a page, a difference is most likely the
wrong file, so there the two must agree.
"""

import re
from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

from msgspec.structs import replace

from sleepbounds.errors import Option, UnsoundError, quoted
from sleepbounds.study import DateRange, Draft, Identifier, Patient
from sleepbounds.study.limits import MAX_AGE
from sleepbounds.study.patient_key import (
    identifier_named,
    is_placeholder,
    keys_agree,
    patient_named,
)
from sleepbounds.tabular.text import fold

_NO_NAMES = ("x", "xx", "xxx", "anon", "anonymous", "anonymized", "anonymised", "noname", "unknown")
_REMEDY = ". Check that it is the right file. To go by the file, leave the field empty"


class Identity(NamedTuple):
    """Each method takes what the file says and what was given, and returns what stands."""

    must_agree: bool

    def patient(self, own: Patient | None, given: str | None) -> Patient | None:
        if not given:
            return own
        patient = patient_named(given)
        if own is None:
            return patient
        known = [each for each in keys_of(own) if not is_placeholder(each)]
        if known and not any(keys_agree(each, patient.key) for each in known):
            numbers = [each for each in known if "|" in each and "|" in patient.key]
            self._differs("patient", given, (numbers or known)[0].lstrip("|"))
        elif known and patient.key.startswith("|") and self.must_agree:
            return own  # the file's key also names the number's system
        return replace(patient, family_name=own.family_name, given_name=own.given_name)

    def named(self, patient: Patient | None, given: str | None) -> Patient | None:
        """Of two forms of one name, such as `Doe, J` and `Doe, Jane Ann`, the fuller stands."""
        if not given:
            return patient
        if patient is None:
            raise UnsoundError(("a name alone does not identify a patient; give ", Option("patient"), " too"))
        own = ", ".join(filter(None, (patient.family_name, patient.given_name)))
        if _is_short_for(given, own) and self.must_agree:
            return patient
        self.check_name(own, given)
        family, _, first = map(str.strip, given.partition(","))
        return replace(patient, family_name=family or None, given_name=first or None)

    def check_name(self, own: str, given: str | None) -> None:
        if (
            given
            and fold(own) not in _NO_NAMES
            and not (_is_short_for(own, given) or _is_short_for(given, own))
        ):
            self._differs("patient-name", given, own)

    def accession(self, own: Identifier | None, given: str | None) -> Identifier | None:
        if not given:
            return own
        identifier = identifier_named(given)
        if own and not keys_agree(str(own), str(identifier)):
            self._differs("study-id", given, str(own).lstrip("|"))
        elif own and not identifier.system and self.must_agree:
            return own
        return identifier

    def birth(self, draft: Draft, given: date | None) -> DateRange | None:
        own = draft.birth
        if not given:
            return own
        day = next((each.started.date() for each in draft.recordings if each.started), draft.received)
        # A form that was not filled in gives the day of the study, or one of long ago.
        is_real = own and own.first < day and day.year - own.last.year <= MAX_AGE
        if own and is_real and not own.first <= given <= own.last:
            self._differs("birth-date", str(given), str(own))
        return DateRange(given, given)

    def _differs(self, detail: str, given: str, own: str) -> None:
        if self.must_agree:
            raise UnsoundError(
                (Option(detail), f" is {quoted(given)}, but the file has {quoted(own)}", _REMEDY)
            )


def keys_of(patient: Patient) -> Iterator[str]:
    yield patient.key
    yield from map(str, filter(None, (patient.link.identifier, *patient.identifiers)))


def _is_short_for(short: str, full: str) -> bool:
    """Whether each word of one name is a word of the other, or its initial. Order, case and accents aside."""
    words, others = (list(filter(None, map(fold, re.split(r"[\s,.^-]+", each)))) for each in (short, full))
    return all(
        word in others or (len(word) == 1 and any(o.startswith(word) for o in others)) for word in words
    )
