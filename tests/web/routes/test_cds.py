import socket
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from sleepbounds.app import Service
from sleepbounds.app.results.withdrawal import withdraw
from sleepbounds.errors import SettingsError
from sleepbounds.store.access import access_log
from sleepbounds.web import create_app
from tests.support.bundles import bundle, count, epworth, person, sleep_time, study
from tests.support.jwts import NOW, bearer, key_file, signed
from tests.support.service import headers_for, issue_of, row_counts, send

CHART, ORDERS = "/cds-services/borderline-sleep-study", "/cds-services/pap-coverage"
BASE, EHR = "https://sleep.hospital.example/sleep", "https://ehr.hospital.example"
CPAP = {"resourceType": "DeviceRequest", "status": "draft", "codeCodeableConcept": {"text": "CPAP"}}
MRN = {"system": "urn:example:mrn", "value": "7"}

# Apneas in six hours, for an adult with no other finding: the threshold is 15/h, or 90.
FEW, BORDERLINE, MANY = 3, 88, 400

embedded = pytest.mark.parametrize("setup", ["embedded"])


@pytest.fixture
def client(service, monkeypatch, tmp_path):
    monkeypatch.setenv("SLEEPBOUNDS_BASE_URL", BASE)
    monkeypatch.setenv("SLEEPBOUNDS_CDS_ISSUER", EHR)
    monkeypatch.setenv("SLEEPBOUNDS_CDS_KEYS", key_file(tmp_path, "ehr", ["ES384", "RS384"]))
    return create_app(service).test_client()


@pytest.fixture
def store(service, runner):
    def analyse(apneas, day=0, *, known=True, patient="Patient/p1", options=None, more=(), **header):
        header = {"identifier": f"{patient}-{day}", "complete": known or None, "rule": "4-percent"} | header
        counts = [count("obstructive-apnea", apneas), count("hypopnea", 0), sleep_time(6)]
        facts = [epworth(4)] if known else []
        night = bundle(study(start_s=day * 86_400, **header), counts, facts, *more, patient=patient)
        job = send(service, night, **options or {})
        runner.run(job.id)
        return job.id

    return analyse


@pytest.fixture
def cards(service, client):
    headers = headers_for(service)

    def ask(path, patient="p1", order=CPAP, **more):
        answer = client.post(path, json=call(path, patient, order) | more, headers=headers)
        assert answer.status_code == 200, answer.text
        for card in answer.json["cards"]:
            assert len(card["summary"]) < 140
            assert all(card.values())
            assert card["source"] == {"label": "sleepbounds"}
        return answer.json["cards"]

    return ask


def call(path, patient="p1", order=CPAP):
    context = {"userId": "Practitioner/1", "patientId": patient}
    if path == ORDERS:
        context["draftOrders"] = {"resourceType": "Bundle", "entry": [{"resource": order}]}
    hook = "order-sign" if path == ORDERS else "patient-view"
    return {"hook": hook, "hookInstance": str(uuid.uuid4()), "context": context}


def ehr_jwt(path, algorithm="ES384", header=None, **changed):
    claims = {"iss": EHR, "aud": BASE + path, "exp": NOW + 300, "iat": NOW, "jti": uuid.uuid4().hex}
    return bearer(signed(claims | changed, algorithm, "ehr", **header or {}))


def report_in(card):
    return card["links"][0]["url"].removeprefix(f"{BASE}/app/analyses/")


@embedded
def test_discovery_lists_services_that_answer_their_hooks(client):
    services = client.get("/cds-services", headers=ehr_jwt("/cds-services")).json["services"]
    assert [each["hook"] for each in services] == ["patient-view", "order-sign"]
    for each in services:
        path = f"/cds-services/{each['id']}"
        assert each["description"]
        assert client.post(path, json=call(path), headers=ehr_jwt(path, "RS384")).status_code == 200


def test_the_chart_shows_a_card_only_while_the_latest_final_study_is_borderline(service, store, cards):
    assert cards(CHART) == []
    store(BORDERLINE, patient="Patient/p2")
    store(MANY, day=1)
    store(BORDERLINE, day=0)
    assert cards(CHART) == []
    latest = store(BORDERLINE, day=2)
    store(MANY, day=3, status="preliminary")
    (card,) = cards(CHART)
    assert (card["indicator"], report_in(card)) == ("info", latest)
    assert "AHI 14.7/h" in card["detail"]
    amended = store(BORDERLINE + 1, day=2)
    assert report_in(*cards(CHART)) == amended
    withdraw(service, amended, "another patient's", "test")
    assert cards(CHART) == []


@embedded
def test_a_pap_order_gets_a_card_unless_the_coverage_rule_is_met(store, cards):
    (card,) = cards(ORDERS)
    assert (card["indicator"], "no final sleep study" in card["summary"]) == ("info", True)
    store(FEW, day=0)
    (card,) = cards(ORDERS)
    assert (card["indicator"], "does not meet" in card["summary"]) == ("warning", True)
    assert "At least 5 apneas and 4% hypopneas an hour: not met" in card["detail"]
    assert cards(ORDERS, order=CPAP | {"codeCodeableConcept": {"text": "Wheelchair"}}) == []
    store(60, day=1, known=False)
    (card,) = cards(ORDERS)
    assert card["summary"] == "Medicare coverage of CPAP: needs an Epworth score; a complete problem list"
    store(MANY, day=2)
    assert cards(ORDERS) == []


@embedded
def test_coverage_rests_on_the_diagnostic_study_and_on_the_payers_own_policy(store, cards):
    diagnostic = store(BORDERLINE, options={"policy": "inclusive"})
    store(FEW, day=1, kind="on-therapy")
    (card,) = cards(ORDERS)
    assert (report_in(card), "does not meet" in card["summary"]) == (diagnostic, True)
    assert "not eligible under the rule's own policy, standard" in card["detail"].partition("\n")[0]


@embedded
def test_a_study_that_the_rule_did_not_judge_is_never_passed_in_silence(store, cards):
    store(MANY, options={"rule": "osa-adult"})
    assert "not checked" in cards(ORDERS)[0]["summary"]
    store(MANY, day=1, more=[person("2020-01-01")])
    assert "does not apply" in cards(ORDERS)[0]["summary"]


@embedded
def test_a_site_chooses_the_rule_and_its_own_order_codes(service, store, monkeypatch):
    store(FEW)
    monkeypatch.setenv("SLEEPBOUNDS_CDS_COVERAGE_RULE", "osa-adult")
    monkeypatch.setenv("SLEEPBOUNDS_CDS_PAP_CODES", "urn:example:orders|1, urn:example:orders|2")
    order = {
        "resourceType": "ServiceRequest",
        "code": {"coding": [{"system": "urn:example:orders", "code": "2"}]},
    }
    client = create_app(service).test_client()
    answer = client.post(ORDERS, json=call(ORDERS, order=order), headers=headers_for(service))
    assert "(osa-adult, version" in answer.json["cards"][0]["detail"]
    monkeypatch.setenv("SLEEPBOUNDS_CDS_COVERAGE_RULE", "medicare")
    with pytest.raises(SettingsError, match="SLEEPBOUNDS_CDS_COVERAGE_RULE: unknown rule"):
        create_app(service)


@embedded
def test_a_prefetch_that_is_null_or_an_operation_outcome_changes_nothing(store, cards):
    store(BORDERLINE)
    failed = {"resourceType": "OperationOutcome", "issue": [{"severity": "error", "code": "timeout"}]}
    for prefetch in (None, {}, {"patient": None}, {"patient": failed, "conditions": failed}, {"patient": []}):
        assert len(cards(CHART, prefetch=prefetch)) == 1


@embedded
def test_a_study_filed_under_a_record_number_is_found_only_through_that_patients_prefetch(
    service, store, cards
):
    store(BORDERLINE, patient="Patient?identifier=urn:example:mrn|7")
    assert cards(CHART) == []
    assert cards(CHART, prefetch={"patient": person(id="p2", identifier=[MRN])}) == []
    assert cards(CHART, prefetch={"patient": person(identifier=[MRN | {"use": "old"}])}) == []
    assert cards(CHART, prefetch={"patient": person(identifier=[{"value": "7"}])}) == []
    assert len(cards(CHART, prefetch={"patient": person(identifier=[{"system": "urn:x"}, MRN])})) == 1
    with service.database.reading() as connection:
        logged = {access_log.find(connection, number).patient for number in (6, 7)}
    assert logged == {"Patient/p1", "urn:example:mrn|7"}


@embedded
def test_a_call_that_is_not_this_hooks_is_400_and_names_the_fault(service, client):
    headers = headers_for(service)
    faults = {
        "not a CDS Hooks request": {"data": b"{"},
        "patientId": {"json": {"hook": "order-sign", "context": {}}},
        "answers order-sign": {"json": call(CHART)},
        "draftOrders": {"json": call(CHART) | {"hook": "order-sign"}},
        "not an id": {"json": call(ORDERS, "Group/1")},
    }
    for text, sent in faults.items():
        assert text in issue_of(client.post(ORDERS, headers=headers, **sent), 400)["diagnostics"]


@embedded
def test_a_cds_clients_jwt_opens_the_one_address_that_it_names(client):
    refused = [
        ehr_jwt(ORDERS),
        ehr_jwt(""),
        ehr_jwt(CHART, aud="http://other.example" + CHART) | {"Host": "other.example"},
        ehr_jwt(CHART, iss="https://other.example"),
        ehr_jwt(CHART, exp=NOW - 1),
        ehr_jwt(CHART, jti=None),
        ehr_jwt(CHART, iat=None),
    ]
    assert [client.post(CHART, json=call(CHART), headers=each).status_code for each in refused] == [401] * 7
    assert client.get("/fhir/Observation", headers=ehr_jwt("/fhir/Observation")).status_code == 401


def test_a_jwt_works_once_among_all_processes_and_is_forgotten_after_it_expires(service, client):
    headers = ehr_jwt(CHART)
    with closing(Service.open(service.settings, service.now)) as second, ThreadPoolExecutor(6) as pool:
        apps = [client.application, create_app(second)] * 3
        answers = pool.map(lambda app: app.test_client().post(CHART, json=call(CHART), headers=headers), apps)
        assert sorted(each.status_code for each in answers) == [200] + [401] * 5
    service.now.advance(400)
    assert client.post(CHART, json=call(CHART), headers=ehr_jwt(CHART, exp=NOW + 700)).status_code == 200
    assert row_counts(service)["spent_jwts"] == 1


@embedded
def test_no_address_in_a_request_is_ever_called(client):
    with socket.create_server(("127.0.0.1", 0)) as trap:
        url = f"http://127.0.0.1:{trap.getsockname()[1]}"
        body = call(ORDERS) | {"fhirServer": url, "fhirAuthorization": {"access_token": "secret"}}
        for kid, status in {"ehr-ES384": 200, "unknown": 401}.items():
            headers = ehr_jwt(ORDERS, header={"jku": url, "x5u": url, "kid": kid})
            assert client.post(ORDERS, json=body, headers=headers).status_code == status
        trap.setblocking(False)
        with pytest.raises(BlockingIOError):
            trap.accept()
