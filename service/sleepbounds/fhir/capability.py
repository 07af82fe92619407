"""The CapabilityStatement: what this server does, and nothing that it does not."""

from datetime import datetime
from importlib.metadata import version

from fhir.resources.R4B.capabilitystatement import CapabilityStatement

READABLE_TYPES = ("DiagnosticReport", "Observation", "Provenance", "Device")
ANALYZE_DEFINITION = "https://sleepbounds.dev/fhir/OperationDefinition/analyze"


def capability_statement(base_url: str, now: datetime) -> bytes:
    statement = {
        "name": "Sleepbounds",
        "status": "active",
        "date": now,
        "kind": "instance",
        "software": {"name": "sleepbounds", "version": version("sleepbounds")},
        "implementation": {
            "description": "Confidence intervals and eligibility verdicts for sleep-study indices",
            "url": base_url,
        },
        "fhirVersion": "4.0.1",
        "format": ["json", "application/fhir+json"],
        "rest": [
            {
                "mode": "server",
                "security": {"description": "Every call but this one needs `Authorization: Bearer`."},
                "resource": [{"type": name, "interaction": [{"code": "read"}]} for name in READABLE_TYPES],
                "operation": [{"name": "analyze", "definition": ANALYZE_DEFINITION}],
            }
        ],
    }
    return CapabilityStatement.model_validate(statement).model_dump_json().encode()
