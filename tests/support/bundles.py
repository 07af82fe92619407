"""Builders of synthetic submission Bundles, written by hand so that they owe nothing to the product.

Times are seconds from `START`. Every builder gives one resource, or a list of them; `bundle` takes both.
"""

import json
from datetime import UTC, datetime, timedelta, timezone

from sleepbounds import api

SYSTEM = "https://sleepbounds.dev/fhir/CodeSystem/sleep"
START = datetime(2026, 3, 1, 22, 0, tzinfo=timezone(timedelta(hours=-5)))
HOUR = 3600
DAY = 24 * HOUR
FHIR_JSON = "application/fhir+json"


def at(seconds):
    return (START.astimezone(UTC) + timedelta(seconds=seconds)).astimezone(START.tzinfo).isoformat()


def period(start_s, end_s):
    return {"start": at(start_s), "end": at(end_s)}


def concept(code, system=SYSTEM):
    return {"coding": [{"system": system, "code": code}]}


def quantity(value, unit):
    return {"value": value, "unit": unit, "system": "http://unitsofmeasure.org", "code": unit}


def observation(code, by=None, **elements):
    performer = {"performer": [{"reference": f"Practitioner/{by}"}]} if by else {}
    code = concept(code) if isinstance(code, str) else code
    return {"resourceType": "Observation", "status": "final", "code": code, **performer, **elements}


def study(
    hours=8, start_s=0, identifier="S1", kind=None, rule=None, scored=(), pap_s=None, complete=None, **more
):
    coded = [("study-type", kind), ("hypopnea-rule", rule), *(("scored", each) for each in scored)]
    components = [
        {"code": concept(code), "valueCodeableConcept": concept(value)} for code, value in coded if value
    ]
    if pap_s is not None:
        components.append({"code": concept("pap-start"), "valueDateTime": at(pap_s)})
    if complete is not None:
        components.append({"code": concept("problem-list-complete"), "valueBoolean": complete})
    if components:
        more["component"] = components
    if identifier:
        more["identifier"] = [{"system": "urn:example:accession", "value": identifier}]
    return observation("study", effectivePeriod=period(start_s, start_s + hours * HOUR), **more)


def stage(value, start_s, end_s, **more):
    span = period(start_s, end_s)
    return observation("sleep-stage", effectivePeriod=span, valueCodeableConcept=concept(value), **more)


def sleep(hours, start_s=0, **more):
    return stage("n2", start_s, start_s + hours * HOUR, **more)


def position(value, start_s, end_s):
    span = period(start_s, end_s)
    return observation("body-position", effectivePeriod=span, valueCodeableConcept=concept(value))


def event(kind, onset_s, duration_s=15, desaturation=None, arousal=None, **more):
    components = []
    if desaturation is not None:
        components.append({"code": concept("desaturation"), "valueQuantity": quantity(desaturation, "%")})
    if arousal is not None:
        components.append({"code": concept("arousal"), "valueBoolean": arousal})
    if components:
        more["component"] = components
    return observation(kind, effectivePeriod=period(onset_s, onset_s + duration_s), **more)


def events(kind, number, hours, start_s=0, **more):
    """So many events, evenly spread over the hours."""
    return [event(kind, start_s + round((n + 0.3) * hours * HOUR / number), **more) for n in range(number)]


def count(kind, number, **more):
    return observation(kind, valueInteger=number, **more)


def sleep_time(hours, **more):
    return observation("total-sleep-time", valueQuantity=quantity(hours, "h"), **more)


def reported(index, rate, **more):
    return observation(index, valueQuantity=quantity(rate, "/h"), **more)


def epworth(score, **more):
    return observation("epworth-score", valueInteger=score, **more)


def bmi(value, **more):
    return observation("body-mass-index", valueQuantity=quantity(value, "kg/m2"), **more)


def person(birth_date="1970-06-01", id="p1", **more):
    return {"resourceType": "Patient", "id": id, "birthDate": birth_date, **more}


def condition(
    code, system="http://hl7.org/fhir/sid/icd-10-cm", clinical="active", verification="confirmed", **more
):
    terminology = "http://terminology.hl7.org/CodeSystem/condition-"
    return {
        "resourceType": "Condition",
        "code": concept(code, system),
        "clinicalStatus": concept(clinical, terminology + "clinical"),
        "verificationStatus": concept(verification, terminology + "ver-status"),
        **more,
    }


def bundle(*resources, patient="Patient/p1", **more):
    """Each Observation and Condition that has no subject gets `patient`."""
    flat = [one for each in resources for one in (each if isinstance(each, list) else [each])]
    subject = {"subject": {"reference": patient}} if patient else {}
    entries = [
        {"resource": subject | one if one["resourceType"] in ("Observation", "Condition") else one}
        for one in flat
    ]
    return {"resourceType": "Bundle", "type": "collection", "entry": entries, **more}


def night(hypopneas=84, hours=6, *extra, patient="Patient/p1", **header):
    """A plain, valid submission."""
    return bundle(
        study(**header), sleep(hours), events("hypopnea", hypopneas, hours), *extra, patient=patient
    )


def encoded(submission):
    return submission if isinstance(submission, bytes) else json.dumps(submission).encode()


BASIS = api.load_basis({})


def read(submission, basis=BASIS):
    return api.read_submission(encoded(submission), FHIR_JSON, basis)


def analysis_of(*resources, basis=BASIS, **options):
    """The Analysis of one whole Bundle, or of the resources to put in one."""
    whole = (
        len(resources) == 1 and isinstance(resources[0], dict) and resources[0]["resourceType"] == "Bundle"
    )
    return api.analyze(read(resources[0] if whole else bundle(*resources), basis), basis=basis, **options)


def analyzed(*resources, **options):
    """The same as `--format json` gives it."""
    return api.as_json(analysis_of(*resources, **options))
