"""Walks of the URL map, so that a route added later is held to the same promises."""

import re

import pytest
from sqlalchemy import select

from sleepbounds.auth import Scope
from sleepbounds.store.schema import accesses
from sleepbounds.web import create_app
from tests.support.bundles import FHIR_JSON, encoded
from tests.support.jwts import NOW, base64url, bearer, claims, key_file, signed, trust_hospital
from tests.support.service import counted_study, headers_for, send

pytestmark = pytest.mark.parametrize("setup", ["embedded"])

PATIENT = "walked"
OPEN = {
    "/",
    "/.well-known/jwks.json",
    "/app/sign-in",
    "/app/sign-in/callback",
    "/app/sign-in/link",
    "/app/sign-in/provider",
    "/app/sign-out",
    "/fhir/.well-known/smart-configuration",
    "/fhir/metadata",
    "/healthz",
    "/metrics",
    "/openapi.json",
    "/pages.css",
    "/readyz",
}
PUBLISHED = ("CodeSystem", "OperationDefinition", "StructureDefinition", "ValueSet")

STUDY = counted_study(patient=PATIENT)
ORDERS = {"entry": [{"resource": {"resourceType": "ServiceRequest", "code": {"text": "CPAP"}}}]}
REASON = {"resourceType": "Parameters", "parameter": [{"name": "reason", "valueString": "a test"}]}
# What a route needs before it gives anything, by the end of its path.
INPUTS = {
    "$analyze": {"data": encoded(STUDY), "content_type": FHIR_JSON},
    "$withdraw": {"json": REASON},
    "borderline-sleep-study": {"json": {"hook": "patient-view", "context": {"patientId": PATIENT}}},
    "pap-coverage": {
        "json": {"hook": "order-sign", "context": {"patientId": PATIENT, "draftOrders": ORDERS}}
    },
    "evidence": {"query_string": {"patient": f"Patient/{PATIENT}"}},
}


@pytest.fixture
def job_id(service, runner):
    job = send(service, STUDY)
    runner.run(job.id)
    return job.id


@pytest.fixture
def calls(service, job_id, monkeypatch, tmp_path):
    """A way to make each call that the application has, with ids that exist, by its method and path."""
    trust_hospital(monkeypatch, key_file(tmp_path))
    app = create_app(service)
    found = {}
    # A withdrawal comes last, since it hides the study from searches.
    for rule in sorted(app.url_map.iter_rules(), key=lambda rule: "withdraw" in rule.rule):
        choice = re.search(r"<any\((.*?)\):\w+>", rule.rule)
        for name in choice[1].split(", ") if choice else [""]:
            own_id = (
                "1" if "AuditEvent" in rule.rule else f"{job_id}-ahi" if name == "Observation" else job_id
            )
            path = re.sub("<.*?>", own_id, rule.rule.replace(choice[0], name) if choice else rule.rule)
            for method in sorted(rule.methods):
                sent = {"path": path, "method": method} | INPUTS.get(path.rpartition("/")[2], {})
                found[method, path] = lambda headers, sent=sent: app.test_client().open(
                    headers=headers, buffered=True, **sent
                )
    return found


def is_open(path):
    return path in OPEN or path.startswith(tuple(f"/fhir/{name}" for name in PUBLISHED))


def logged_patients(service):
    with service.database.reading() as connection:
        return list(connection.scalars(select(accesses.c.patient).order_by(accesses.c.number)))


def test_every_route_refuses_a_missing_or_bad_token_or_else_gives_no_patient_data(service, calls, job_id):
    refused = [
        ({}, 401),
        (bearer(signed(claims("system/*.*", exp=NOW - 1))), 401),
        (bearer(signed(claims("system/*.*", aud="https://other.example"))), 401),
        (bearer(f"{base64url({'alg': 'none'})}.{base64url(claims('system/*.*'))}."), 401),
        (bearer(signed(claims("system/Patient.* patient/*.* user/*.*"))), 403),
    ]
    everything = headers_for(service, scopes=Scope)
    for (method, path), call in calls.items():
        if is_open(path):
            for text in (call({}).text, call(everything).text):
                assert PATIENT not in text, path
                assert job_id not in text, path
        else:
            assert [call(headers).status_code for headers, _ in refused] == [s for _, s in refused], (
                method,
                path,
            )


def test_every_closed_route_is_logged_and_names_the_patient_whose_data_it_gives(service, calls, job_id):
    everything, giving = headers_for(service, scopes=Scope), set()
    for (method, path), call in calls.items():
        if is_open(path):
            continue
        for headers in ({}, everything):
            service.now.advance(60)
            before = len(logged_patients(service))
            answer = call(headers)
            added = logged_patients(service)[before:]
            assert added, (method, path)
        shown = (PATIENT.encode(), job_id.encode(), b"%PDF")
        if answer.status_code < 300 and any(mark in answer.data for mark in shown):
            assert f"Patient/{PATIENT}" in added, (method, path)
            giving.add(path)
    assert {"/fhir/Task", "/audit/evidence", "/app/cohort", "/cds-services/pap-coverage"} <= giving
