"""The clock steps back an hour."""

from datetime import timedelta

from sleepbounds.app.jobs.sweeper import sweep
from sleepbounds.app.operations.health import living_workers, report_alive
from sleepbounds.app.operations.metrics import current_metrics
from sleepbounds.store.work import fact_requests, identity_checks
from tests.support.service import counted_study, send


def test_lost_and_abandoned_jobs_are_sent_again_and_no_age_is_negative(service, runner, monkeypatch):
    sent = []
    monkeypatch.setattr(service.queue, "send", sent.append)
    lost, abandoned = (send(service, counted_study(identifier=name)).id for name in "ab")
    runner.claim(abandoned)
    sent.clear()
    service.now.advance(-3600)
    assert current_metrics(service).oldest_job_s == 0
    sweep(service)
    assert abandoned not in sent  # its worker may be alive
    service.now.advance(7)
    sweep(service)
    assert set(sent) == {lost, abandoned}
    for job_id in sent:
        runner.run(job_id)
    metrics = current_metrics(service)
    assert (metrics.backlog, metrics.recent_durations_s) == (0, [0, 0])


def test_a_worker_that_died_before_the_step_is_not_taken_for_alive(service):
    report_alive(service)
    assert living_workers(service)
    service.now.advance(-3600)
    assert not living_workers(service)


def test_the_ehr_is_asked_again_after_the_wait_that_was_set(service):
    job, now = send(service, counted_study()), service.now()
    request = fact_requests.FactRequest(job.study_id, job.id, now, now + timedelta(seconds=30), None)
    with service.database.writing() as connection:
        fact_requests.add(connection, request)
    service.now.advance(-3600)
    sweep(service)
    with service.database.reading() as connection:
        due = [fact_requests.next_due(connection, service.now() + timedelta(seconds=s)) for s in (29, 30)]
    assert list(map(bool, due)) == [False, True]


def test_a_patient_is_checked_again_after_the_wait_that_was_set(service):
    job, now = send(service, counted_study()), service.now()
    with service.database.writing() as connection:
        identity_checks.ask(connection, job.study_id, job.id, now)
        identity_checks.postpone(
            connection, identity_checks.next_due(connection, now), now, timedelta(seconds=30)
        )
    service.now.advance(-3600)
    sweep(service)
    with service.database.reading() as connection:
        due = [identity_checks.next_due(connection, service.now() + timedelta(seconds=s)) for s in (29, 30)]
    assert list(map(bool, due)) == [False, True]
