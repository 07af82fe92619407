import pytest

from sleepbounds.app.jobs.sweeper import sweep
from sleepbounds.app.results.stored_reports import served_bundle
from sleepbounds.app.results.withdrawal import StudyName, withdraw
from tests.support.service import abandon, counted_study, run_command, send, unsealed_chain


@pytest.fixture
def park(service, runner):
    def send_and_abandon(**details):
        job = send(service, counted_study(**details))
        abandon(service, runner, job)
        return job.id

    return send_and_abandon


def listed(settings):
    return [line.split()[0] for line in run_command(settings, "jobs").stdout.splitlines()]


def test_a_parked_job_is_listed_with_its_reason_and_ends_when_retried(settings, service, runner, park):
    first, second = park(identifier="a", patient="Zebedee"), park(identifier="b")
    shown = run_command(settings, "jobs", "list").stdout
    assert "5 attempts  the worker stopped in mid-job" in shown
    assert "Zebedee" not in shown
    assert listed(settings) == [first, second]

    service.queue.celery.control.purge()
    assert run_command(settings, "jobs", "retry", first).stdout.split() == [first]
    service.now.advance(10**10)  # past the command's own clock
    sweep(service)
    assert service.queue.depth() == 1
    runner.run(first)
    assert served_bundle(service, first)
    assert listed(settings) == [second]
    assert run_command(settings, "jobs", "retry", "--all").stdout.split() == [second]


def test_a_job_whose_study_was_sent_again_or_withdrawn_cannot_be_retried(settings, service, runner, park):
    resent, withdrawn = park(identifier="resent"), park(identifier="withdrawn")
    waiting = park(identifier="waiting")
    runner.run(send(service, counted_study(identifier="resent")).id)
    withdraw(service, StudyName("Patient/p1", "urn:example:accession|withdrawn"), "wrong patient", "test")
    for gone in (resent, withdrawn, "unknown"):
        done = run_command(settings, "jobs", "retry", waiting, gone)
        assert (done.exit_code, gone in done.stderr) == (2, True)
    assert "no parked job" in run_command(settings, "jobs", "retry", "not UTF-8: \udcff").stderr
    assert listed(settings) == [waiting]
    assert len(unsealed_chain(service)) == 1


def test_a_job_stays_parked_when_only_an_older_scoring_has_come_since(settings, service, park):
    newer = park(issued="2026-03-02T10:00:00Z")
    send(service, counted_study(70, issued="2026-03-01T10:00:00Z"))
    assert listed(settings) == [newer]


@pytest.mark.parametrize("arguments", [(), ("--all", "some-id")])
def test_a_retry_needs_either_ids_or_all(arguments):
    assert run_command({}, "jobs", "retry", *arguments).exit_code == 2
