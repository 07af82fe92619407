"""One person under several keys, through the commands and routes, with no EHR."""

import json

import pytest
from sqlalchemy import text

from sleepbounds.app.auditing.verify import Verification
from sleepbounds.app.intake.hl7_messages import receive
from sleepbounds.auth import Scope
from sleepbounds.errors import ConflictError
from sleepbounds.record.evidence import check_evidence, parse_evidence
from sleepbounds.record.seal import Keyring
from sleepbounds.store import records
from sleepbounds.web import create_app
from tests.support.bundles import bundle, count, person, sleep_time, study
from tests.support.hl7_messages import figures, oru
from tests.support.service import headers_for, run_command, send

MRN, ACCESSION = (f"https://sleepbounds.dev/hl7/authority/{name}" for name in ("HOSP", "LAB"))
A40 = b"MSH|^~\\&|ADT|HOSP|SB|HOSP|20260302||ADT^A40|M7|P|2.5.1\rPID|1||2^^^HOSP^MR\rMRG|1^^^HOSP^MR\r"


class Site:
    def __init__(self, service, runner, settings):
        self.service, self.runner, self.settings = service, runner, settings
        self.client, self.headers = create_app(service).test_client(), headers_for(service, scopes=set(Scope))

    def post(self, patient, accession, number=None, born="1970-06-15", system=MRN, **more):
        numbers = {"identifier": [{"system": system, "value": number}]} if number else {}
        header = study() | {"identifier": [{"system": ACCESSION, "value": accession}]}
        who = person(born, patient, **numbers, **more)
        job = send(
            self.service,
            bundle(header, sleep_time(6), count("hypopnea", 81), who, patient=f"Patient/{patient}"),
        )
        self.runner.run(job.id)
        return job.id

    def hl7(self, message):
        answer = receive(self.service, message, "lab")
        assert not answer.fault, answer
        self.runner.run(str(answer).partition("Task/")[2][:32])

    def found(self, key, kind="DiagnosticReport"):
        query = {"patient:identifier" if "|" in key else "patient": key}
        return len(
            self.client.get(f"/fhir/{kind}", query_string=query, headers=self.headers).json.get("entry", [])
        )

    def run(self, *arguments, status=0):
        result = run_command(self.settings, *arguments)
        assert result.exit_code == status, result.output
        return result.stdout

    def holds(self):
        return [json.loads(line) for line in self.run("holds", "list", "--format", "json").splitlines()]

    def faults(self):
        self.runner.seal_acts()
        return [fault.cause for fault in Verification(self.service)]

    def evidence(self, key):
        self.runner.seal_acts()
        answer = self.client.get("/audit/evidence", query_string={"patient": key}, headers=self.headers)
        with self.service.database.reading() as connection:
            checked = check_evidence(
                parse_evidence(answer.data, "answer"), Keyring(records.known_keys(connection), {})
            )
        assert checked.faults == []
        return [type(each.entry).__name__ for each in checked.records]


@pytest.fixture
def site(service, runner, settings):
    return Site(service, runner, settings)


def test_any_key_finds_corrects_and_withdraws_what_came_by_another_door(site):
    site.post("a", "ACC1", "12345")
    site.hl7(oru(*figures(20), pid={3: "12345^^^HOSP^MR~77^^^EAST^PI"}))
    east = "https://sleepbounds.dev/hl7/authority/EAST|77"
    for key in ("Patient/a", f"{MRN}|12345", east, "12345"):
        assert site.evidence(key) == ["AnalysisEntry"] * 2
    assert [site.found(key) for key in ("Patient/a", f"{MRN}|12345", east)] == [1, 1, 1]
    assert site.found(east, "AuditEvent") > 2
    site.hl7(oru(obr={25: "X"}))
    assert (site.found("Patient/a"), site.faults()) == (0, [])


@pytest.mark.parametrize(
    ("number", "system", "is_doubt"),
    [
        ("5", MRN, True),
        ("000000", MRN, False),
        ("5", "", False),
        ("5", "http://hl7.org/fhir/sid/us-ssn", False),
    ],
)
def test_an_identifier_that_two_people_share_does_not_join_them(site, number, system, is_doubt):
    site.post("a", "1", number, system=system)
    site.post("b", "2", number, system=system)
    assert len(site.holds()) == is_doubt
    for hold in site.holds():
        site.run("holds", "release", hold["id"], "--reason", "checked")
    assert (site.found("Patient/a"), site.found("Patient/b"), site.faults()) == (1, 1, [])


@pytest.mark.parametrize(("settle", "left"), [("release", 2), ("withdraw", 1)])
def test_another_birth_date_is_held_until_a_person_settles_it(site, settle, left):
    site.post("a", "1", "12345")
    site.hl7(oru(pid={7: "19990101"}))
    (hold,) = site.holds()
    assert (hold["study"], site.found("Patient/a"), site.found(f"{MRN}|12345")) == ("ACC1", 1, 1)
    assert "sleepbounds_held_studies 1.0" in site.client.get("/metrics", headers=site.headers).text
    site.run("holds", settle, hold["id"], "--reason", "asked the lab")
    assert (site.holds(), site.found("Patient/a"), site.faults()) == ([], left, [])


@pytest.mark.parametrize("door", ["command", "mllp", "http", "link"])
def test_a_merge_by_any_door_joins_until_it_is_undone(site, door):
    site.post("a", "1", "1")
    link = {"link": [{"type": "replaces", "other": {"reference": "Patient/a"}}]} if door == "link" else {}
    er7 = site.headers | {"Content-Type": "x-application/hl7-v2+er7"}

    def tell():
        site.post("b", "2", "2", **link)
        if door == "mllp":
            site.hl7(A40)
        elif door == "http":
            assert b"MSA|AA|M7" in site.client.post("/hl7", data=A40, headers=er7).data

    for _ in range(2):
        tell()
        if door == "command":
            site.run("patients", "merge", "Patient/a", "Patient/b")
    assert [site.found(key) for key in ("Patient/a", "Patient/b", f"{MRN}|1")] == [2, 2, 2]
    assert sorted(site.evidence("Patient/b")) == ["AnalysisEntry", "AnalysisEntry", "Merge"]
    assert json.loads(site.run("patients", "show", "a", "--format", "json"))["survivor"] in (
        "Patient/b",
        f"{MRN}|2",
    )
    site.run("patients", "merge", "Patient/b", "Patient/a", status=2)
    site.run("patients", "merge", "Patient/a", "Patient/c", status=2)
    site.run("patients", "merge", "3", "Patient/b", status=2)
    site.run("patients", "unmerge", "Patient/a")
    tell()
    assert (site.found("Patient/a"), site.found("Patient/b"), site.faults()) == (1, 1, [])
    assert site.evidence("Patient/a") == ["AnalysisEntry", "Merge", "Unmerge"]


def test_a_withdrawal_is_undone_unless_its_number_was_taken(site):
    report = site.post("a", "1")
    why = {"resourceType": "Parameters", "parameter": [{"name": "reason", "valueString": "a mistake"}]}

    def call(operation):
        return site.client.post(
            f"/fhir/DiagnosticReport/{report}/${operation}", json=why, headers=site.headers
        ).status_code

    assert [call(each) for each in ("reinstate", "withdraw", "reinstate", "reinstate")] == [
        409,
        200,
        200,
        200,
    ]
    assert site.found("Patient/a") == 1
    assert site.evidence("Patient/a") == ["AnalysisEntry", "WithdrawalEntry", "Reinstatement"]
    call("withdraw")
    site.post("b", "1")
    site.run("reinstate", report, "--reason", "again", status=2)
    assert (site.found("Patient/a"), site.faults()) == (0, [])


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ("DELETE FROM acts", "row of acts is missing"),
        ("UPDATE acts SET other = 'Patient/c'", "disagrees in other"),
        ("UPDATE patient_keys SET key = 'Patient/c' WHERE key = 'Patient/a'", "keys are not those"),
    ],
)
def test_verify_names_a_changed_merge_or_key(site, change, fault):
    site.post("a", "1", "1")
    site.hl7(A40)
    assert site.faults() == []
    with site.service.database.writing() as connection:
        connection.execute(text(change))
    (found,) = site.faults()
    assert fault in found


def test_a_night_with_no_accession_number_is_not_stored_again_under_another_key(site):
    site.post("a", "A1", number="1")
    night = study(start_s=86_400, identifier=None), sleep_time(6), count("apnea", 0)
    send(site.service, bundle(*night, count("hypopnea", 81), patient="Patient/a"))
    corrected = bundle(*night, count("hypopnea", 90))
    for entry in corrected["entry"]:
        entry["resource"]["subject"] = {"identifier": {"system": MRN, "value": "1"}}
    with pytest.raises(ConflictError, match="stored under another of the patient's keys"):
        send(site.service, corrected)
    assert send(site.service, bundle(*night, count("hypopnea", 90), patient="Patient/a")).revision == 2
    assert send(site.service, bundle(*night, count("hypopnea", 90), patient="Patient/b")).revision == 1
