import json
from dataclasses import replace

import pytest
from fhir.resources.R4B.parameters import Parameters

from sleepbounds.analysis import Basis
from sleepbounds.app.auditing.verify import Verification
from sleepbounds.app.jobs.failed_jobs import retry_jobs
from sleepbounds.app.jobs.status import find_job
from sleepbounds.app.jobs.sweeper import sweep
from sleepbounds.app.results.stored_reports import stored_report
from sleepbounds.app.results.withdrawal import StudyName, UnknownStudyError, withdraw
from sleepbounds.auth import Scope
from sleepbounds.errors import ConflictError
from sleepbounds.record.revisions import Standing
from sleepbounds.store.work.jobs import JobState
from sleepbounds.web import create_app
from tests.support.service import (
    abandon,
    counted_study,
    headers_for,
    issue_of,
    report_of,
    run_command,
    send,
    unsealed_chain,
)

embedded_only = pytest.mark.parametrize("setup", ["embedded"])


@pytest.fixture
def revisions(service, runner):
    sent = [send(service, counted_study(events)) for events in (80, 90)]
    for job in sent:
        runner.run(job.id)
    return sent


def statuses(bundle):
    return {entry["resource"].get("status") for entry in json.loads(bundle)["entry"]} - {None}


def test_every_revision_reads_as_entered_in_error_and_the_sealed_bytes_stay(service, runner, revisions):
    assert [stored_report(service, job.id).standing for job in revisions] == [
        Standing.SUPERSEDED,
        Standing.CURRENT,
    ]
    before = unsealed_chain(service)
    withdrawal = withdraw(service, revisions[0].id, " wrong patient ", "clerk")
    for job in revisions:
        report = stored_report(service, job.id)
        assert (report.standing, statuses(report.bundle)) == (Standing.WITHDRAWN, {"entered-in-error"})
    assert report.bundle.replace(b'"entered-in-error"', b'"amended"') == bytes(report.entry.bundle)
    assert report.study.recordings[0].scorings[0].counts == {"hypopnea": 90}
    runner.seal_acts()
    assert withdraw(service, StudyName("Patient/p1", "s1"), "again", "other").id == withdrawal.id
    runner.seal_acts()
    *same, last = unsealed_chain(service)
    assert same == before
    assert (last.entry.reason, last.entry.caller) == ("wrong patient", "clerk")
    assert last.entry.reports == tuple(job.id for job in revisions)


def test_the_content_is_refused_under_any_options_and_basis_but_not_under_the_right_patient(
    service, revisions
):
    withdraw(service, StudyName("Patient/p1", "urn:example:accession|s1"), "wrong patient", "clerk")
    other_site = replace(service)
    vars(other_site)["basis"] = Basis(service.basis.parts | {"site": b'{"problem_list_complete":true}'})
    respelled = json.dumps(counted_study(80), indent=1).encode()
    for site, options in [(service, {}), (service, {"method": "poisson"}), (other_site, {})]:
        for bundle in (respelled, counted_study(90)):
            with pytest.raises(ConflictError, match="withdrawn"):
                send(site, bundle, **options)
    assert send(service, counted_study(90, patient="right")).revision == 1


def test_no_unfinished_job_brings_the_study_back(service, runner, revisions):
    running, queued = (send(service, counted_study(events)) for events in (100, 110))
    held = runner.claim(running.id)
    entry = runner.compute(held)
    withdraw(service, queued.id, "wrong patient", "clerk")
    runner.finish(held, entry)
    assert retry_jobs(service, "operator", None) == []
    service.now.advance(30)
    sweep(service)
    runner.run(queued.id)
    runner.seal_acts()
    assert {find_job(service, job.id).state for job in (running, queued)} == {JobState.FAILED}
    assert len(unsealed_chain(service)) == 3
    assert stored_report(service, revisions[1].id).standing is Standing.WITHDRAWN
    assert not list(Verification(service))


def test_a_study_is_not_found_under_another_patient_or_a_name_that_cannot_be_stored(service, revisions):
    for name in (StudyName("Patient/p2", "s1"), StudyName("Patient/p1", "s\0"), "0" * 32, "\0"):
        with pytest.raises(UnknownStudyError):
            withdraw(service, name, "why", "clerk")


def test_a_revision_waits_for_the_one_before_and_amends_nothing_if_that_fails(service, runner):
    first, second = (send(service, counted_study(events)) for events in (80, 90))
    runner.claim(first.id)
    runner.run(second.id)
    assert (stored_report(service, second.id), find_job(service, second.id).attempts) == (None, 0)
    service.now.advance(7)
    sweep(service)
    abandon(service, runner, first)
    runner.run(second.id)
    report = stored_report(service, second.id)
    assert report_of(json.loads(report.bundle))["status"] == "final"
    assert first.id.encode() not in report.bundle


@embedded_only
def test_the_day_of_receipt_dates_the_age_in_an_undated_study(service, runner):
    bundle = counted_study()
    child = {"resourceType": "Patient", "id": "p1", "birthDate": "2008-04-02"}
    job = send(service, bundle | {"entry": [*bundle["entry"], {"resource": child}]})
    service.handoff.take(job.id)
    service.now.advance(3 * 86400)
    runner.run(job.id)
    report = stored_report(service, job.id)
    assert (json.loads(bytes(report.entry.result))["child"], report.study.facts.age) == (True, (17, 17))


def parameters(**values):
    given = [
        {"name": name, **(v if isinstance(v, dict) else {"valueString": v})} for name, v in values.items()
    ]
    return json.dumps({"resourceType": "Parameters", "parameter": given})


def test_the_operation_needs_its_scope_and_a_reason_and_then_searches_hide_the_study(
    service, runner, revisions
):
    client, address = create_app(service).test_client(), f"/fhir/DiagnosticReport/{revisions[0].id}/$withdraw"
    reader, clerk = headers_for(service), headers_for(service, "clerk", [Scope.WITHDRAW])
    issue_of(client.post(address, data=parameters(reason="why"), headers=reader), 403)
    for body in (parameters(), parameters(reason=" "), parameters(reason="why", patient="p"), "[", "{}"):
        issue_of(client.post(address, data=body, headers=clerk), 400)
    unknown = parameters(patient="Patient/p2", identifier="s1", reason="why")
    issue_of(client.post("/fhir/DiagnosticReport/$withdraw", data=unknown, headers=clerk), 404)
    named = parameters(
        patient={"valueReference": {"reference": "Patient/p1"}},
        identifier={"valueIdentifier": {"system": "urn:example:accession", "value": "s1"}},
        reason="wrong patient",
    )
    answer = client.post("/fhir/DiagnosticReport/$withdraw", data=named, headers=clerk)
    Parameters.model_validate(answer.json)
    assert client.post(address, data=parameters(reason="again"), headers=clerk).json == answer.json

    def found(query):
        page = client.get(f"/fhir/{query}", headers=reader).json
        return [(each["resource"]["id"], each["resource"]["status"]) for each in page.get("entry", [])]

    right, last = send(service, counted_study(patient="right")), revisions[1].id
    runner.run(right.id)
    assert (
        found("DiagnosticReport") == found("DiagnosticReport?status=final,amended") == [(right.id, "final")]
    )
    assert found("DiagnosticReport?status=entered-in-error") == [(last, "entered-in-error")]
    both = [(f"{last}-ahi", "entered-in-error"), (f"{right.id}-ahi", "final")]
    assert found("Observation?code=ahi&status=entered-in-error,final") == both
    earlier = client.get(f"/fhir/Observation/{revisions[0].id}-ahi", headers=reader)
    assert earlier.json["status"] == "entered-in-error"


@embedded_only
def test_the_command_seals_its_withdrawal_with_no_server_running(settings, service, revisions):
    assert run_command(settings, "withdraw", "--patient", "Patient/p1", "--reason", "why").exit_code == 2
    result = run_command(settings, "withdraw", revisions[1].id, "--reason", "wrong patient")
    assert unsealed_chain(service)[-1].entry.id == result.stdout.strip()
