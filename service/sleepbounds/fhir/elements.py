"""The datatypes that results and submissions are written with."""

import math
from datetime import date, datetime
from functools import lru_cache
from typing import Any

import msgspec

from sleepbounds.stats import Interval
from sleepbounds.study import MEASURES, Identifier, Link, Measure
from sleepbounds.study.measures import YES_OR_NO
from sleepbounds.study.terms import EQUIVALENTS, OWN_SYSTEM, StandardCode

Json = dict[str, Any]

FHIR_JSON = "application/fhir+json"
FHIR_XML = "application/fhir+xml"
TERMINOLOGY = "http://terminology.hl7.org/CodeSystem/"
UCUM = "http://unitsofmeasure.org"
_NAMES: dict[str, str] = {measure: each.full_name for measure, each in MEASURES.items()}


def canonical(resource_type: str, resource_id: str) -> str:
    """The URL that names one of our conformance resources. Nothing fetches it."""
    return f"https://sleepbounds.dev/fhir/{resource_type}/{resource_id}"


def constant(element: object) -> msgspec.Raw:
    """Encoded once, and copied into every result."""
    return msgspec.Raw(msgspec.json.encode(element))


def present(element: Json) -> Json:
    """The element without its empty children, which FHIR forbids."""
    return {key: value for key, value in element.items() if value}


def coding(standard: StandardCode) -> Json:
    return present(standard._asdict())


@lru_cache(maxsize=1024)
def concept(code: str, text: str | None = None) -> msgspec.Raw:
    """Our code, with the standard one beside it where there is one."""
    codings = [{"system": OWN_SYSTEM, "code": code}]
    if code in EQUIVALENTS:
        codings.append(coding(EQUIVALENTS[code]))
    return constant(
        {"coding": codings, "text": text or _NAMES.get(code) or code.replace("-", " ").capitalize()}
    )


def valued(code: str, kind: str, value: object) -> Json:
    """The code and value of a component or an Observation."""
    return {"code": concept(code), kind: value}


@lru_cache(maxsize=1024)
def coded(code: str, value: str | bool) -> msgspec.Raw:
    """A component whose value is one of our codes, or a flag."""
    if isinstance(value, bool):
        return constant(valued(code, "valueBoolean", value))
    return constant(valued(code, "valueCodeableConcept", concept(value)))


def quantity(value: float, code: str) -> Json:
    return {"value": value, "unit": code, "system": UCUM, "code": code}


def figure(measure: Measure, value: float) -> Json:
    """The code and value of a plain figure, in the unit of its description."""
    unit = MEASURES[measure].unit
    if unit is YES_OR_NO:
        return valued(measure, "valueBoolean", bool(value))
    return valued(measure, "valueQuantity", quantity(value, unit.ucum))


def per_hour(rate: float) -> Json:
    return {"value": round(rate, 2), "unit": "events/h", "system": UCUM, "code": "/h"}


def fraction(value: float) -> Json:
    return quantity(round(value, 3), "1")


def rate_range(interval: Interval) -> Json:
    lower, upper = interval
    return (
        {"low": per_hour(lower)} if math.isinf(upper) else {"low": per_hour(lower), "high": per_hour(upper)}
    )


def identifier(given: Identifier) -> Json:
    return {"system": given.system, "value": given.value} if given.system else {"value": given.value}


def reference(link: Link) -> Json:
    return present(
        {"reference": link.reference, "identifier": link.identifier and identifier(link.identifier)}
    )


def date_time(moment: datetime) -> str:
    """FHIR has no time of day without a zone, so a lab's local time goes out as its date alone."""
    if moment.tzinfo is None:
        return moment.date().isoformat()
    return moment.isoformat(timespec="milliseconds" if moment.microsecond else "seconds")


def effective(start: datetime | None, end: datetime | None, day: date | None) -> Json:
    if start and end:
        return {"effectivePeriod": {"start": date_time(start), "end": date_time(end)}}
    if start:
        return {"effectiveDateTime": date_time(start)}
    return {"effectiveDateTime": day.isoformat()} if day else {}
