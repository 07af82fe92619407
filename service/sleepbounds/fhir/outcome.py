"""OperationOutcomes. Their text may quote a submission, so it goes to the sender and nowhere else."""

from fhir.resources.R4B.operationoutcome import OperationOutcome
from sleepbounds.errors import InputError


def outcome(code: str, text: str, expression: str | None = None, severity: str = "error") -> bytes:
    """One issue, with a `code` from FHIR's IssueType. Clients differ in which text they show."""
    issue: dict[str, object] = {
        "severity": severity,
        "code": code,
        "details": {"text": text},
        "diagnostics": text,
    }
    if expression:
        issue["expression"] = [expression]
    return OperationOutcome.model_validate({"issue": [issue]}).model_dump_json().encode()


def refusal(code: str, error: InputError) -> bytes:
    is_path = error.place is not None and error.place.startswith("Bundle")
    return outcome(code, str(error), error.place if is_path else None)
