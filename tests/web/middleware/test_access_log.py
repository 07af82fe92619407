import base64
import json

import pytest

from sleepbounds.app.access.access_log import Access, logged
from sleepbounds.auth import Scope
from sleepbounds.errors import InputError
from sleepbounds.record.access import Interaction
from sleepbounds.store import UnavailableError
from sleepbounds.web import create_app
from tests.support.bundles import encoded
from tests.support.jwts import bearer, claims, signed
from tests.support.service import ANALYZE, ASYNC, counted_study, headers_for, issue_of, row_counts, send
from tests.support.validator import assert_valid_fhir

LOG = "/fhir/AuditEvent"
embedded = pytest.mark.parametrize("setup", ["embedded"])


@pytest.fixture
def client(service):
    return create_app(service).test_client()


@pytest.fixture
def ehr(service):
    return headers_for(service, "ehr")


@pytest.fixture
def auditor(service):
    return headers_for(service, "auditor", [Scope.AUDIT])


@pytest.fixture
def events(client, auditor):
    """The events that a search finds, the oldest first."""

    def find(query=""):
        answer = client.get(f"{LOG}?_sort=date&_count=200&{query}", headers=auditor)
        assert answer.status_code == 200, answer.text
        return [entry["resource"] for entry in answer.json.get("entry", [])]

    return find


def gist(event):
    """Who did what to whose data, and how it ended."""
    patients = [each["what"] for each in event["entity"] if each["type"]["code"] == "1"]
    patient = patients[0].get("reference") if patients else None
    return event["agent"][0]["who"]["display"], event["subtype"][0]["code"], patient, event["outcome"]


def analysed(service, runner, patient):
    job = send(service, counted_study(patient=patient, identifier=patient))
    runner.run(job.id)
    return job.id


def test_every_submission_read_search_and_refusal_is_a_valid_audit_event(
    service, client, runner, ehr, auditor, events, tmp_path
):
    other = analysed(service, runner, "p2")
    posted = client.post(ANALYZE, data=encoded(counted_study()), headers=ehr | ASYNC | {"X-Request-Id": "r1"})
    job_id = posted.headers["Content-Location"].rpartition("/")[2]
    runner.run(job_id)
    client.post(ANALYZE, data=encoded(counted_study()), headers=ehr)
    client.post(ANALYZE, data=b"{", headers=ehr)
    client.post(ANALYZE, data=encoded(counted_study(patient="p3")), headers=ehr)
    client.get(f"/fhir/Observation/{job_id}-ahi", headers=ehr)
    client.get("/fhir/Observation?code=ahi", headers=ehr)
    client.get("/fhir/Observation?patient=p9", headers=ehr)
    client.get(f"/fhir/DiagnosticReport/{other}", headers=auditor)
    client.get(f"/fhir/DiagnosticReport/{other}")
    client.get("/healthz")
    found = events()
    assert [gist(event) for event in found[:6] + found[8:]] == [
        ("test", "create", "Patient/p2", "0"),
        ("ehr", "create", "Patient/p1", "0"),
        ("ehr", "create", "Patient/p1", "0"),
        ("ehr", "create", None, "4"),
        ("ehr", "create", "Patient/p3", "4"),
        ("ehr", "read", "Patient/p1", "0"),
        ("ehr", "search-type", "Patient/p9", "0"),
        ("auditor", "read", "Patient/p2", "4"),
        ("Not identified", "read", None, "4"),
    ]
    assert {gist(event) for event in found[6:8]} == {
        ("ehr", "search-type", f"Patient/p{n}", "0") for n in "12"
    }
    assert [each["what"] for each in found[1]["entity"]] == [
        {"reference": f"Task/{job_id}"},
        {"reference": "Patient/p1"},
        {"identifier": {"value": "r1"}},
    ]
    assert base64.b64decode(found[6]["entity"][0]["query"]) == b"GET /fhir/Observation?code=ahi"
    assert [event["outcomeDesc"] for event in found[-2:]] == ["403 Forbidden", "401 Unauthorized"]
    # BALP: the client is the source of a create or a search, and the destination of a read.
    roles = [(found[n]["action"], found[n]["agent"][0]["type"]["coding"][0]["code"]) for n in (1, 5, 6)]
    assert roles == [("C", "110153"), ("R", "110152"), ("E", "110153")]
    if service.database.is_sqlite:
        client.get("/fhir/Observation?patient:identifier=urn:example:mrn|7", headers=ehr)
        assert_valid_fhir([client.get(LOG, headers=auditor).data], tmp_path)


def test_the_log_is_searched_by_patient_date_outcome_and_agent(service, client, runner, ehr, events):
    first = analysed(service, runner, "p1")
    service.now.advance(86_400)
    analysed(service, runner, "p2")
    client.get(f"/fhir/DiagnosticReport/{first}", headers=ehr)
    client.get("/fhir/Observation")
    expected = {
        "patient=p1": "13",
        "patient=Patient/p1,Patient/p2&subtype=create": "12",
        "patient:identifier=urn:example:mrn|1": "",
        "date=2026-04-01": "1",
        "date=ge2026-04-02&outcome=0": "23",
        "outcome=4,8": "4",
        "agent=ehr": "3",
        f"entity=DiagnosticReport/{first}": "3",
    }
    until = "date=le2026-04-02"
    service.now.advance(86_400)
    for query, numbers in expected.items():
        assert [event["id"] for event in events(f"{query}&{until}")] == list(numbers), query


def test_pages_come_newest_first_and_do_not_shift_as_reading_them_is_logged(service, client, auditor):
    for number in range(5):
        send(service, counted_study(identifier=str(number)))
    url, seen = f"{LOG}?_count=2&_total=accurate", []
    while url:
        page = client.get(url, headers=auditor).json
        assert seen or page["total"] == 5
        seen += [entry["resource"]["id"] for entry in page["entry"]]
        url = next((link["url"] for link in page["link"] if link["relation"] == "next"), None)
    assert seen == ["5", "4", "3", "2", "1"]
    assert gist(client.get(f"{LOG}/6", headers=auditor).json) == ("auditor", "search-type", "Patient/p1", "0")
    assert gist(client.get(f"{LOG}/9", headers=auditor).json) == ("auditor", "read", "Patient/p1", "0")
    for path, status in {
        "/0": 404,
        "/x": 404,
        "/" + "9" * 30: 404,
        "?_cursor=x": 400,
        "?colour=red": 400,
    }.items():
        issue_of(client.get(LOG + path, headers=auditor), status)


@embedded
def test_the_log_needs_the_audit_scope(service, client):
    others = headers_for(service, "others", set(Scope) - {Scope.AUDIT})
    answers = [client.get(LOG, headers=others), client.get(f"{LOG}/1", headers=others)]
    assert [each.status_code for each in (*answers, client.post(f"{LOG}/_search", headers=others))] == [
        403
    ] * 3


def test_no_token_reaches_the_log_wherever_it_is_put(client, ehr, events):
    token, jwt = ehr["Authorization"].split()[1], signed(claims())
    spelled = "".join(f"%{ord(letter):02x}" for letter in token)
    for query in (
        "access_token=opaque-one",
        f"x={token}",
        f"x={spelled}",
        f"patient={token}",
        f"patient={jwt}",
    ):
        client.get(f"/fhir/Observation?{query}", headers=ehr | {"X-Request-Id": token})
        client.get(f"/fhir/Observation?{query}")
    client.get(f"/fhir/Observation/{token}", headers=bearer(jwt))
    client.get("/fhir/jobs/1?receipt=opaque-two", headers=ehr)
    client.post("/fhir/Observation/_search", data={"identifier": token}, headers=bearer(token))
    client.post("/app/sign-in", data={"token": token + "x"})
    found = events()
    text = json.dumps(found)
    assert len(found) == 14
    assert "identifier=REDACTED" in text
    assert not [secret for secret in (token[4:20], jwt.split(".")[1][:20], "opaque") if secret in text]


def test_long_and_odd_text_is_cut_short_and_still_logged(client, ehr, events):
    odd = "%00%0a%ff" + "".join(chr(0x4E00 + number) for number in range(5000))
    client.get(f"/fhir/Observation?patient={odd}", headers=ehr)
    client.get(f"/fhir/Observation/{odd}")
    assert [len(event["entity"][0]["description"]) for event in events()] == [1024, 128]


@embedded
def test_a_flood_of_anonymous_refusals_is_counted_and_hides_no_other_event(service, client, ehr, events):
    for _ in range(120):
        assert client.get("/fhir/Observation").status_code == 401
    client.get(LOG, headers=ehr)
    for number in range(100):
        client.get("/fhir/Observation", environ_base={"REMOTE_ADDR": f"192.0.2.{number}"})
    assert row_counts(service)["accesses"] == 20 + 1 + 40
    service.now.advance(60)
    client.get("/fhir/Observation")
    *_, summary, afresh = events()
    assert summary["outcomeDesc"].startswith("160 more requests")
    assert afresh["outcomeDesc"] == "401 Unauthorized"


@embedded
def test_nothing_is_given_out_or_accepted_if_its_event_cannot_be_stored(
    service, client, runner, ehr, monkeypatch
):
    job_id = analysed(service, runner, "p1")

    def full(*_):
        raise UnavailableError("database or disk is full")

    monkeypatch.setattr("sleepbounds.store.access.access_log.add", full)
    for path in (f"/fhir/DiagnosticReport/{job_id}", "/fhir/Observation"):
        assert issue_of(client.get(path, headers=ehr), 503)["code"] == "transient"
    page = client.get(f"/app/analyses/{job_id}", headers=ehr)
    assert (page.status_code, page.mimetype, "AHI" in page.text) == (503, "text/html", False)
    issue_of(client.post(ANALYZE, data=encoded(counted_study(identifier="new")), headers=ehr), 503)
    assert row_counts(service)["jobs"] == 1


@embedded
def test_any_door_can_log_what_it_gave_and_what_it_refused_without_the_errors_text(service, events):
    with logged(service, Access("cli", "audit export", Interaction.READ)) as access:
        access.note_patient("Patient/p1")
    with pytest.raises(InputError), logged(service, Access("cli", "audit export", Interaction.READ)):
        raise InputError("Jane Doe is unknown")
    found = events()
    assert [gist(event) for event in found] == [
        ("cli", "read", "Patient/p1", "0"),
        ("cli", "read", None, "4"),
    ]
    assert "Jane" not in json.dumps(found)
