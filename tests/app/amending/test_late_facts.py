"""`$add-facts`, an ORU with only a score, and what becomes of a study that is sent again or withdrawn."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from sleepbounds.app.intake.hl7_messages import receive
from sleepbounds.app.results.stored_reports import stored_report
from sleepbounds.app.results.withdrawal import withdraw
from sleepbounds.auth import Scope
from sleepbounds.store.work import jobs
from sleepbounds.study import Condition
from sleepbounds.web import create_app
from tests.support.bundles import bmi, bundle, condition, count, encoded, epworth, person, sleep_time, study
from tests.support.hl7_messages import EPWORTH, figures, obx, oru
from tests.support.servers import until
from tests.support.service import ANALYZE, ASYNC, headers_for, issue_of, report_of, run_command, send

HALF_A_YEAR_ON = epworth(15, effectiveDateTime="2026-09-01")


def mild(*more, events=60):
    """An AHI of 10, at which the verdict turns on the patient's facts."""
    return bundle(study(), sleep_time(6), count("hypopnea", events), *more)


def address(report_id):
    return f"/fhir/DiagnosticReport/{report_id}/$add-facts"


def queued(service):
    with service.database.reading() as connection:
        return jobs.longest_queued(connection)


@pytest.fixture
def latest(service, runner):
    """Runs the queued jobs, and gives the current report of a job's study."""

    def run(job_id):
        while waiting := queued(service):
            runner.run(waiting)
        return stored_report(service, stored_report(service, job_id).current_id)

    return run


@pytest.fixture
def add(service):
    client, own = create_app(service).test_client(), headers_for(service)
    return lambda job, facts, headers=own: client.post(
        address(job.id), data=encoded(facts), headers=headers | ASYNC
    )


def test_the_answer_is_the_new_revision_and_a_late_score_counts(live):
    def about(*resources):
        return bundle(*resources, patient="Patient/late")

    night = about(study(identifier="late"), sleep_time(6), count("hypopnea", 60))
    first = report_of(live.post(night).json())
    answer = live.client.post(address(first["id"]), content=encoded(about(HALF_A_YEAR_ON)))
    second = report_of(answer.json())
    assert (second["status"], second["id"] != first["id"]) == ("amended", True)
    assert "Epworth 15 on 2026-09-01" in answer.text
    xml = (
        '<Bundle xmlns="http://hl7.org/fhir"><type value="collection"/><entry><resource><Patient>'
        '<id value="late"/><birthDate value="2019-01-01"/></Patient></resource></entry></Bundle>'
    )
    as_xml = dict.fromkeys(("Content-Type", "Accept"), "application/fhir+xml")
    third = live.client.post(address(first["id"]), content=xml, headers=as_xml)
    assert (third.text.count("<DiagnosticReport"), "for a child" in third.text) == (1, True)
    assert "add-facts" in live.client.get("/fhir/metadata").text
    assert live.client.get("/fhir/OperationDefinition/add-facts").status_code == 200


def test_added_facts_are_stored_once_and_outlive_a_correction(service, settings, add, latest):
    job = send(service, mild(epworth(3)))
    facts = [HALF_A_YEAR_ON, condition("I10"), condition("Z99.999"), bmi(33)]
    for each in (facts, facts, facts[::-1]):
        assert add(job, bundle(each)).status_code == 202
    assert latest(job.id).entry.revision == 2
    send(service, mild(epworth(3), events=66))
    report = latest(job.id)
    known = report.study.facts
    assert (report.entry.revision, known.epworth, known.body_mass_index) == (3, 15, 33)
    assert known.conditions == {Condition.HYPERTENSION}
    assert run_command(settings, "audit", "replay").exit_code == 0


def test_a_later_addition_corrects_an_earlier(service, add, latest):
    job = send(service, mild(condition("I10")))
    add(job, bundle(HALF_A_YEAR_ON, person("1971-01-01")))
    add(job, bundle(HALF_A_YEAR_ON | {"valueInteger": 5}, person(), condition("I10", verification="refuted")))
    add(job, bundle(epworth(20, effectiveDateTime="2026-08-01")))
    known = latest(job.id).study.facts
    assert (known.epworth, str(known.birth), known.conditions) == (5, "1970-06-01", set())


@pytest.mark.parametrize(
    ("facts", "status"),
    [
        (bundle(HALF_A_YEAR_ON, patient="Patient/p2"), 409),
        (bundle(person(id="p2")), 409),
        (bundle(HALF_A_YEAR_ON, person("1990-01-01")), 409),
        (bundle(epworth(99)), 422),
        (bundle(bmi(900)), 422),
        (bundle(HALF_A_YEAR_ON, count("hypopnea", 5)), 422),
        (bundle(), 422),
        (encoded(bundle(condition("I10") | {"note": 1e99})).replace(b"1e+99", b"1e+999"), 422),
        ({"resourceType": "Patient"}, 400),
    ],
)
@pytest.mark.parametrize("setup", ["embedded"])
def test_what_is_refused_makes_no_revision(service, add, latest, facts, status):
    job = send(service, mild(person()))
    issue_of(add(job, facts), status)
    assert latest(job.id).entry.revision == 1


def test_only_who_may_see_the_result_may_add_and_not_after_a_withdrawal(service, add):
    job = send(service, mild())
    for scope in (Scope.SUBMIT, Scope.READ):
        issue_of(add(job, bundle(HALF_A_YEAR_ON), headers_for(service, scope.value, [scope])), 403)
    withdraw(service, job.id, "wrong patient", "test")
    issue_of(add(job, bundle(HALF_A_YEAR_ON)), 409)


@pytest.mark.parametrize("obr", [{}, {3: "Q9^CLINIC", 4: EPWORTH, 7: "20260901"}])
def test_an_oru_with_only_a_score_amends_the_study(service, latest, obr):
    receive(service, oru(*figures(10)), "lab")
    first = latest(queued(service))
    score = obx(EPWORTH, 15, at="20260901")
    assert receive(service, oru(score, obr=obr, pid={3: "999^^^HOSP^MR"}), "lab").fault
    assert receive(service, oru(score, obr={3: "NOT-YET^LAB"}), "lab").fault
    assert receive(service, oru(score, obx("X17^^L", 31.5, "/h")), "lab").fault
    for control_id in ("M2", "M3"):
        assert receive(service, oru(score, obr=obr, msh={10: control_id}), "lab").fault is None
    second = latest(first.entry.id)
    verdicts = [each.result.decisions["osa-adult"].verdict for each in (first, second)]
    assert (second.entry.revision, verdicts) == (2, ["needs-information", "eligible"])


def test_the_first_bytes_again_undo_no_correction(service, add, latest):
    job = send(service, mild(events=192))
    add(job, bundle(HALF_A_YEAR_ON))
    send(service, mild(events=24))
    send(service, mild(events=192))
    assert latest(job.id).result.indices["ahi"].value == 4


def test_a_post_that_a_withdrawal_overtakes_is_a_conflict(service):
    client, headers = create_app(service).test_client(), headers_for(service)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(client.post, ANALYZE, data=encoded(mild()), headers=headers)
        job_id = until(lambda: queued(service), "the job")
        withdraw(service, job_id, "wrong patient", "test")
        assert "withdrawn" in json.dumps(issue_of(waiting.result(), 409))
    (entry,) = client.get(f"/fhir/jobs/{job_id}", headers=headers).json["entry"]
    assert entry["response"]["status"] == "409 Conflict"
