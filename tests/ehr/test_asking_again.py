"""A result waits for facts that the EHR cannot give, and the service finishes it by itself."""

import json

import pytest

from sleepbounds.app.amending.asking_again import ask_next
from sleepbounds.app.intake.hl7_messages import receive
from sleepbounds.app.operations.health import Readiness, readiness
from sleepbounds.app.operations.metrics import current_metrics
from sleepbounds.app.results.stored_reports import stored_report
from sleepbounds.store.work import jobs
from sleepbounds.store.work.jobs import JobState
from tests.support.bundles import bundle, concept, count, epworth, person, sleep_time, study
from tests.support.hl7_messages import AHI, figures, obx, oru
from tests.support.hospital import Reply, chart, outbox
from tests.support.servers import until
from tests.support.service import report_of, run_command

CHILD = chart(birthDate="2019-01-01")
SLEEPY = epworth(15, effectiveDateTime="2026-03-05") | {
    "code": concept("763254009", "http://snomed.info/sct"),
    "subject": {"reference": "Patient/p1"},
}


@pytest.fixture
def site():
    return {"SLEEPBOUNDS_EHR_FETCH": "true"}


def night(events=18, *more, **header):
    """18 events in 7 h are normal in an adult, and sleep apnea in a child."""
    return bundle(study(**header), sleep_time(7), count("obstructive-apnea", events), *more)


def everything(call):
    return True


@pytest.fixture
def later(service, runner):
    """Lets time pass, works as a worker does, and gives the results of all the store's revisions."""

    def wait(seconds):
        service.now.advance(seconds)
        while ask_next(service):
            pass
        while True:
            with service.database.reading() as connection:
                job_id = jobs.longest_queued(connection)
            if job_id is None:
                return
            runner.run(job_id)

    return wait


def results(service, job):
    with service.database.reading() as connection:
        done = [each for each in jobs.of_study(connection, job.study_id) if each.state is JobState.DONE]
    return [stored_report(service, each.id).result for each in done]


@pytest.mark.parametrize("setup", ["embedded", "cluster"])
@pytest.mark.parametrize(
    ("status", "failing"), [(503, ""), (400, "Condition"), (403, "Patient"), (500, "Observation")]
)
def test_a_result_waits_out_an_outage_and_is_then_the_childs(
    service, hospital, analyse, later, status, failing
):
    hospital.put(CHILD)
    hospital.fail(999, Reply(status), lambda call: call.path.startswith(failing))
    job = analyse(night())
    for _ in range(3):
        later(30)
    (first,) = results(service, job)
    assert first.preliminary
    assert "could not be fetched" in first.conclusion.split(". ")[0]
    assert outbox(service) == []
    verdict, parts = readiness(service)
    assert (verdict, parts["facts"]) == (Readiness.DEGRADED, "waiting")
    found = current_metrics(service)
    assert (found.awaiting_facts, found.oldest_awaiting_facts_s) == (1, 90)

    hospital.fail(0, Reply(status))
    later(30)
    _, second = results(service, job)
    assert (second.preliminary, second.decisions["osa-child"].verdict) == (False, "eligible")
    assert len(outbox(service)) == 1
    assert readiness(service)[1]["facts"] == "ok"


@pytest.mark.parametrize("setup", ["embedded", "cluster"])
def test_the_running_service_finishes_after_a_restart(deploy, hospital_down):
    hospital_down.put(CHILD)
    running = deploy().start()
    assert report_of(running.post(night()).json())["status"] == "preliminary"
    assert "sleepbounds_results_awaiting_facts 1.0" in running.client.get("/metrics").text
    assert running.client.get("/readyz").status_code == 200
    for process in running.processes:
        running.kill(process)
    hospital_down.start()
    running.start()
    (report,) = until(lambda: hospital_down.held("DiagnosticReport"), "the delivery")
    assert (report["status"], "for a child" in report["conclusion"]) == ("final", True)
    assert running.run("audit", "verify").exit_code == running.run("audit", "replay").exit_code == 0


def test_a_study_known_only_by_its_content_is_the_childs_too(service, hospital, analyse):
    hospital.put(CHILD)
    job = analyse(bundle(sleep_time(7), count("obstructive-apnea", 18)))
    assert results(service, job)[0].child


def test_a_withdrawal_ends_the_asking(service, hospital, analyse, take_back, later):
    hospital.fail(1, Reply(503), everything)
    take_back(analyse(night()))
    calls = len(hospital.calls)
    later(60)
    assert (len(hospital.calls), current_metrics(service).awaiting_facts) == (calls, 0)


def test_a_newer_revision_ends_the_asking(service, hospital, analyse, later):
    hospital.fail(1, Reply(503), everything)
    job = analyse(night())
    analyse(night(400))
    later(60)
    assert [each.preliminary for each in results(service, job)] == [True, False]
    assert current_metrics(service).awaiting_facts == 0


def test_nothing_waits_for_facts_that_were_submitted(service, hospital, analyse):
    hospital.fail(9, Reply(503), lambda call: call.path.startswith("Condition"))
    assert not analyse(night(18, person(), complete=True)).preliminary


def test_a_scoring_made_final_in_an_outage_is_final_after_it_but_the_next_is_not(service, hospital, later):
    def stored(message):
        answer = receive(service, message, "lab")
        assert answer.fault is None
        later(0)
        return str(answer)

    hospital.fail(999, Reply(503), everything)
    pid = {3: "1001^^^&1.2.3&ISO^MR"}
    stored(oru(*figures(status="P"), obr={25: "P"}, pid=pid))
    assert "waits" in stored(oru(obx(AHI, "", status="U"), pid=pid))
    assert outbox(service) == []
    hospital.fail(0, Reply(503))
    later(30)
    assert len(outbox(service)) == 1
    stored(oru(*figures(20, status="P"), obr={25: "P"}, pid=pid))
    assert len(outbox(service)) == 1


def test_an_operator_ends_a_wait_that_the_ehr_never_will(service, settings, hospital, analyse):
    hospital.fail(999, Reply(403), everything)
    job = analyse(night())
    listed = run_command(settings, "reevaluate", "--waiting", "--apply")
    assert (listed.exit_code, "403" in listed.stdout, len(results(service, job))) == (1, True, 1)
    assert run_command(settings, "reevaluate", "--accession", "S1", "--without-ehr", "--apply").exit_code == 0
    assert not results(service, job)[-1].preliminary
    assert (len(outbox(service)), current_metrics(service).awaiting_facts) == (1, 0)


def test_looking_again_revises_only_for_a_fact_that_bears_on_a_verdict(service, hospital, analyse, later):
    job = analyse(night(70))
    hospital.put(SLEEPY | {"effectiveDateTime": "2020-01-01"})
    later(3600)
    assert len(results(service, job)) == 1
    hospital.put(SLEEPY)
    later(3600)
    later(3600)
    assert [each.decisions["osa-adult"].verdict for each in results(service, job)] == [
        "needs-information",
        "eligible",
    ]


def test_looking_again_ends_and_reevaluation_still_fetches(service, settings, hospital, analyse, later):
    job = analyse(night(70))
    later(14 * 86_400)
    hospital.put(SLEEPY)
    later(86_400)
    assert len(results(service, job)) == 1
    run_command(settings, "reevaluate", "--all", "--apply")
    assert results(service, job)[-1].decisions["osa-adult"].verdict == "eligible"
    assert "2026-03-05" in json.dumps(results(service, job)[-1].texts.reasons)
