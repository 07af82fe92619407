"""No request, however damaged, gets a 5xx. Those that are accepted end in a result."""

import json
from io import BytesIO
from urllib.parse import parse_qsl

import pytest

from sleepbounds.auth import Scope
from sleepbounds.fhir.xml import from_json
from sleepbounds.store.work import jobs
from sleepbounds.web.application import create_app
from tests.support import lab_files
from tests.support.bundles import FHIR_JSON, condition, encoded, epworth, event, night, person
from tests.support.mutations import mutations
from tests.support.service import ANALYZE, ASYNC, counted_study, headers_for, send

STUDY = night(
    2, 6, event("central-apnea", 900, desaturation=4, arousal=True), person(), epworth(12), condition("I10")
)
OPTIONS = [{"name": "policy", "valueCode": "exclusive"}, {"name": "confidence", "valueDecimal": 0.9}]
ORDER = {"resourceType": "DeviceRequest", "status": "draft", "codeCodeableConcept": {"text": "CPAP"}}
PATIENT = person(identifier=[{"system": "urn:mrn", "value": "7"}])


def parameters(*given):
    return encoded({"resourceType": "Parameters", "parameter": list(given)})


def hook(name):
    context = {"patientId": "p1", "draftOrders": {"entry": [{"resource": ORDER}]}}
    return json.dumps({"hook": name, "context": context, "prefetch": {"patient": PATIENT}}).encode()


QUERIES = {
    "/fhir/Observation": [
        b"patient=Patient/p1&code=http://loinc.org|69990-0,ahi&date=ge2026-03-01T10:00:00Z&_sort=-date",
        b"identifier=urn:example:accession|s1&status=final&method=osa-adult&_count=2&_total=accurate",
        b"patient:identifier=urn:mrn|7&_lastUpdated=lt2027-01&date=ne2026&_format=xml&_summary=count",
    ],
    "/fhir/Provenance": [b"target=DiagnosticReport/a1&recorded=sa2026-03-01&_id=a1,b2&_count=1"],
    "/fhir/Task": [b"status=completed&authored-on=le2026-04-01T12:00:00-05:00&patient=p1&_count=1"],
    "/fhir/AuditEvent": [
        b"patient=p1&date=gt2026-03-01&outcome=0&agent=test&entity=Task/a1&_sort=date&_cursor=1"
    ],
    "/audit/report": [b"rule=osa-adult&from=2026-01-01&to=2026-12-31&format=csv"],
    "/audit/evidence": [b"patient=Patient/p1&with-withdrawn=true"],
    "/": [b"events=81&hours=5.5&confidence=0.95&patient=child", b"events=3&hours=5:47"],
    "/app/cohort": [b"rule=osa-adult&from=2026-01-01&to=2026-12-31"],
    "/app/analyses": [b"patient=Patient/p1&study=urn:example:accession|s1"],
}
BODIES = {
    "parameters": (ANALYZE, FHIR_JSON, parameters({"name": "bundle", "resource": STUDY}, *OPTIONS)),
    "xml": (ANALYZE, "application/fhir+xml", from_json(encoded(STUDY))),
    "validate": ("/fhir/$validate", FHIR_JSON, encoded(STUDY)),
    "search": (
        "/fhir/Observation/_search",
        "application/x-www-form-urlencoded",
        QUERIES["/fhir/Observation"][0],
    ),
    "chart": ("/cds-services/borderline-sleep-study", "application/json", hook("patient-view")),
    "order": ("/cds-services/pap-coverage", "application/json", hook("order-sign")),
    "decisions": (
        "/audit/report",
        "text/csv",
        b"study,patient,date,rule,decision\ns1,,2026-04-14,osa-adult,approved\n,p1,2026-05-23,hgns,denied\n",
    ),
    "withdraw": (
        "/fhir/DiagnosticReport/$withdraw",
        FHIR_JSON,
        parameters(
            {"name": "patient", "valueReference": {"reference": "Patient/p1"}},
            {"name": "identifier", "valueIdentifier": {"system": "urn:example:accession", "value": "s1"}},
            {"name": "reason", "valueString": "Wrong patient"},
        ),
    ),
}
UPLOAD_FORM = (
    b"patient=Patient/p1&study-id=s9&birth-date=1970-06-01&epworth=12&bmi=31.5&study-type=psg"
    b"&start=2026-03-14T23:30&time-zone=Europe/Paris&epoch-seconds=30&recording-hours=1.25"
)

pytestmark = pytest.mark.parametrize("setup", ["embedded"])


@pytest.fixture
def client(service, runner):
    runner.run(send(service, counted_study(start="2026-03-01T22:30:00-05:00")).id)
    client = create_app(service).test_client()
    client.environ_base["HTTP_AUTHORIZATION"] = headers_for(service, scopes=Scope)["Authorization"]
    return client


def assert_survives(ask, *good):
    for each in good:
        assert (answer := ask(each)).status_code in (200, 202), answer.text
    for damaged in mutations(*good):
        assert ask(damaged).status_code < 500, damaged


@pytest.mark.parametrize("path", QUERIES)
def test_a_damaged_query_is_answered_or_refused(client, path):
    def ask(query):
        return client.get(path, environ_overrides={"QUERY_STRING": query.decode("latin-1")})

    assert_survives(ask, *QUERIES[path])


@pytest.mark.parametrize("name", BODIES)
def test_a_damaged_body_is_answered_or_refused(client, service, runner, name):
    path, media_type, good = BODIES[name]
    assert_survives(lambda body: client.post(path, data=body, content_type=media_type, headers=ASYNC), good)
    with service.database.reading() as connection:
        while job_id := jobs.longest_queued(connection):
            runner.run(job_id)
        assert jobs.count_unfinished(connection) == 0


def test_a_damaged_upload_form_is_answered_or_refused(client):
    def ask(form):
        file = (BytesIO(lab_files.plain().encode()), "night.csv")
        fields = dict(parse_qsl(form.decode("latin-1")), files=file)
        return client.post("/app/upload", data=fields, follow_redirects=True)

    assert_survives(ask, UPLOAD_FORM)
