"""A FHIR Condition as an entry of the problem list."""

from datetime import date

from sleepbounds.errors import MalformedError, quoted
from sleepbounds.fhir import structs, times
from sleepbounds.fhir.elements import TERMINOLOGY
from sleepbounds.fhir.submission.code_map import CodeMap
from sleepbounds.study import Condition, Diagnosis, NeverCounted, Problem
from sleepbounds.study.conditions import from_icd_10, from_snomed
from sleepbounds.study.terms import SNOMED

_ICD_10 = ("http://hl7.org/fhir/sid/icd-10", "urn:oid:2.16.840.1.113883.6.90")
CLINICAL_STATUS = f"{TERMINOLOGY}condition-clinical"
VERIFICATION_STATUS = f"{TERMINOLOGY}condition-ver-status"
WHY_VOID = "refuted or entered in error"
"""The ledger's reason for skipping a void Condition."""

_ONGOING = {"active", "recurrence", "relapse"}
_OVER = {"inactive", "remission", "resolved"}
_SUSPECTED = {"unconfirmed", "provisional", "differential"}
_VOID = {"refuted", "entered-in-error"}


def is_void(condition: structs.Condition, place: str) -> bool:
    return _verification(condition, place) in _VOID


def named_by(condition: structs.Condition, codes: CodeMap, place: str) -> frozenset[Condition]:
    diagnosis = _diagnosis(condition.code, codes, place)
    return diagnosis.certain if diagnosis else frozenset()


def read_problem(condition: structs.Condition, codes: CodeMap, place: str) -> Problem:
    diagnosis = _diagnosis(condition.code, codes, place)
    if diagnosis and _verification(condition, place) in _SUSPECTED:
        diagnosis = Diagnosis.union([diagnosis], confirmed=False)
    status = _status(condition.clinical_status, CLINICAL_STATUS, _ONGOING | _OVER, f"{place}.clinicalStatus")
    onset = condition.onset_date_time or (condition.onset_period and condition.onset_period.start)
    began = _first_day(onset or condition.recorded_date, place)
    ended = None if status in _ONGOING else _first_day(condition.abatement_date_time, place)
    return Problem(diagnosis, resolved=status in _OVER, day=began, resolved_on=ended)


def _first_day(text: str | None, place: str) -> date | None:
    return times.days(text, place).first if text else None


def _verification(condition: structs.Condition, place: str) -> str | None:
    allowed = {"confirmed"} | _SUSPECTED | _VOID
    return _status(condition.verification_status, VERIFICATION_STATUS, allowed, f"{place}.verificationStatus")


def _status(concept: structs.Concept | None, system: str, allowed: set[str], place: str) -> str | None:
    """FHIR fixes a status's codes. An unknown one is refused, because it might have meant "refuted"."""
    if concept is None:
        return None
    codes = [coding.code for coding in sorted(concept.coding, key=lambda coding: coding.system != system)]
    status = codes[0] if codes else concept.text.casefold()
    if status not in allowed:
        raise MalformedError(
            f"not valid FHIR: {quoted(status)} is none of {', '.join(sorted(allowed))}", place
        )
    return status


def _diagnosis(concept: structs.Concept | None, codes: CodeMap, place: str) -> Diagnosis | None:
    if concept is None:
        return None
    meaning = codes.meaning(concept, f"{place}.code")
    if isinstance(meaning, Condition):
        return Diagnosis(frozenset({meaning}))
    read = [from_icd_10(one.code) for one in concept.coding if one.system.startswith(_ICD_10)]
    read += (from_snomed(one.code) for one in concept.coding if one.system == SNOMED)
    found = list(filter(None, read))
    if not found:
        return Diagnosis() if meaning is NeverCounted.IGNORED else None
    return Diagnosis.union(found)
