"""OperationOutcomes. Their text may quote a submission, so it goes to the sender and nowhere else."""

from collections.abc import Iterable

import msgspec

from sleepbounds.errors import InputError, InUseError
from sleepbounds.fhir.elements import TERMINOLOGY, Json

IN_USE = {"system": f"{TERMINOLOGY}operation-outcome", "code": "MSG_DUPLICATE_ID"}
"""Tells a client an `InUseError` from other conflicts."""


def issue(code: str, text: str, expression: str | None = None, severity: str = "error") -> Json:
    """`code` is from FHIR's IssueType. The text is given twice, because clients differ in which they show."""
    where = {"expression": [expression]} if expression else {}
    return {"severity": severity, "code": code, "details": {"text": text}, "diagnostics": text, **where}


def issue_for(code: str, error: InputError) -> Json:
    is_path = error.place is not None and error.place.startswith(("Bundle", "Parameters"))
    made = issue(code, str(error), error.place if is_path else None)
    if isinstance(error, InUseError):
        made["details"] = {"coding": [IN_USE], "text": str(error)}
    return made


def outcome_of(issues: Iterable[Json]) -> bytes:
    return msgspec.json.encode({"resourceType": "OperationOutcome", "issue": list(issues)})


def outcome(code: str, text: str, severity: str = "error") -> bytes:
    return outcome_of([issue(code, text, severity=severity)])
