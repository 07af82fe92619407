"""The CapabilityStatement: what this server does, and nothing that it does not."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import NamedTuple

import msgspec

from sleepbounds.fhir.elements import FHIR_JSON, FHIR_XML, Json, canonical, date_time, present
from sleepbounds.fhir.results.bundle import software_version
from sleepbounds.fhir.results.terms import Profile
from sleepbounds.fhir.search.query import Parameter

_STANDARD_OPERATIONS = {"validate": "http://hl7.org/fhir/OperationDefinition/Resource-validate"}


class Offer(NamedTuple):
    """One interaction such as `read`, or one operation such as `$analyze`."""

    resource_type: str | None
    name: str
    parameters: Mapping[str, Parameter] = {}


def capability_statement(offers: list[Offer], base_url: str, now: datetime) -> bytes:
    types = sorted({offer.resource_type for offer in offers if offer.resource_type})
    rest = {
        "mode": "server",
        "documentation": "Searches show current revisions only, and refuse an unknown parameter.",
        "security": {"description": "Every call with patient data needs `Authorization: Bearer`."},
        "resource": [
            _resource(name, [each for each in offers if each.resource_type == name]) for name in types
        ],
        "operation": _operations(offer for offer in offers if offer.resource_type is None),
    }
    statement = {
        "resourceType": "CapabilityStatement",
        "name": "Sleepbounds",
        "status": "active",
        "date": date_time(now),
        "kind": "instance",
        "software": {"name": "sleepbounds", "version": software_version()},
        "implementation": {
            "description": "Confidence intervals and eligibility verdicts for sleep-study indices",
            "url": base_url,
        },
        "fhirVersion": "4.0.1",
        "format": ["json", FHIR_JSON, "xml", FHIR_XML],
        "rest": [rest],
    }
    return msgspec.json.encode(statement)


def _resource(name: str, offers: list[Offer]) -> Json:
    interactions = sorted({offer.name for offer in offers if not offer.name.startswith("$")})
    parameters = {key: parameter for offer in offers for key, parameter in offer.parameters.items()}
    parts = {
        "type": name,
        "supportedProfile": [profile.url for profile in Profile if name == "Observation"],
        "interaction": [{"code": code} for code in interactions],
        "searchParam": [
            {"name": key, "type": parameter.kind.type, "documentation": parameter.documentation}
            for key, parameter in parameters.items()
            if ":" not in key
        ],
        "operation": _operations(offers),
    }
    return present(parts)


def _operations(offers: Iterable[Offer]) -> list[Json]:
    codes = sorted({offer.name[1:] for offer in offers if offer.name.startswith("$")})
    return [
        {"name": code, "definition": _STANDARD_OPERATIONS.get(code, canonical("OperationDefinition", code))}
        for code in codes
    ]
