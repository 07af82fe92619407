import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest
from sqlalchemy import select

from sleepbounds.analysis import METHOD_VERSION, Basis
from sleepbounds.api import example_bundle
from sleepbounds.app import Service
from sleepbounds.app.jobs import runner as running
from sleepbounds.app.jobs.runner import Runner
from sleepbounds.app.jobs.status import find_job
from sleepbounds.app.jobs.sweeper import sweep
from sleepbounds.app.results.stored_reports import served_bundle
from sleepbounds.record import digest_of, project
from sleepbounds.record.seal import Signer
from sleepbounds.store import UnavailableError, contents
from sleepbounds.store.schema import analyses, findings
from sleepbounds.store.work.jobs import JobState
from tests.support.bundles import encoded
from tests.support.servers import until
from tests.support.service import abandon, counted_study, send, unsealed_chain


def failing_with(error):
    def fail(*_arguments):
        raise error

    return fail


def test_the_record_holds_what_came_in_and_its_search_rows_follow_from_it(service, runner):
    body = encoded(counted_study(81))
    job = send(service, body, method="poisson")
    runner.run(job.id)
    (record,) = unsealed_chain(service)
    entry = record.entry
    assert (entry.caller, entry.submission, entry.study.patient) == ("test", digest_of(body), "Patient/p1")
    assert json.loads(bytes(entry.options))["method"] == "poisson"
    assert json.loads(bytes(entry.result))["indices"]["ahi"]["events"] == 81
    analysis, found = project(record)
    with service.database.reading() as connection:
        assert contents.read(connection, entry.submission) == body
        assert {n: contents.read(connection, d) for n, d in entry.basis.items()} == service.basis.parts
        assert connection.execute(select(analyses)).all() == [analysis]
        assert set(connection.execute(select(findings))) == set(found)
    assert {"ahi", "rule-osa-adult"} <= {finding.name for finding in found}


def test_a_job_runs_under_the_basis_it_was_accepted_under(service, runner):
    first = send(service, counted_study())
    edited, site = replace(service), b'{"headline_rule":"hgns"}'
    vars(edited)["basis"] = Basis(service.basis.parts | {"method": b"an-earlier-method", "site": site})
    second = send(edited, counted_study(82))
    runner.run(second.id)
    assert (first.revision, second.revision) == (1, 2)
    sealed = unsealed_chain(service)[1].entry
    assert sealed.basis["site"] == digest_of(site)
    # The code that ran is this release's, whichever accepted the job.
    assert sealed.basis["method"] == digest_of(METHOD_VERSION.encode())
    assert json.loads(bytes(sealed.result))["basis"]["method_version"] == METHOD_VERSION


@pytest.mark.parametrize("setup", ["embedded"])
def test_a_study_handed_over_in_memory_gives_the_same_entry_as_its_stored_bytes(service, runner):
    job = runner.claim(send(service, example_bundle()).id)
    first = runner.compute(job)
    assert service.handoff.take(job.id) is None
    assert runner.compute(job) == first


def test_four_workers_given_every_job_leave_one_chain_with_each_job_once(service):
    sent = [send(service, counted_study(identifier=f"s{number}")).id for number in range(24)]

    def work(_):
        with closing(Service.open(service.settings)) as own:
            runner = Runner(own, Signer.generate())
            for job_id in sent:
                runner.run(job_id)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert sorted(record.entry.id for record in unsealed_chain(service)) == sorted(sent)


def test_a_dead_workers_job_is_sent_again_and_the_worker_cannot_end_it_later(service, runner):
    job = send(service, counted_study())
    stranded = runner.claim(job.id)
    late_entry = runner.compute(stranded)
    service.now.advance(5)
    sweep(service)
    assert runner.claim(job.id) is None
    service.now.advance(2)
    sweep(service)
    assert service.queue.depth() == 2
    taken_over = runner.claim(job.id)
    runner.finish(stranded, late_entry)
    assert unsealed_chain(service) == []
    runner.finish(taken_over, runner.compute(taken_over))
    assert len(unsealed_chain(service)) == 1


def test_a_slow_job_keeps_its_lease(service, runner, monkeypatch):
    job, analyze = send(service, counted_study()), running.analyze

    def slowly(*arguments):
        service.now.advance(60)
        until(lambda: find_job(service, job.id).due_at > service.now(), "the lease to be renewed", 10)
        sweep(service)
        return analyze(*arguments)

    monkeypatch.setattr("sleepbounds.app.jobs.leases.RENEW_EVERY_S", 0.01)
    monkeypatch.setattr(running, "analyze", slowly)
    runner.run(job.id)
    assert find_job(service, job.id).state is JobState.DONE


def test_the_sweeper_replaces_lost_messages_and_adds_none_to_a_backlog(service):
    for number in range(20):
        send(service, counted_study(identifier=f"s{number}"))
    for lose_messages in (False, True, False):
        if lose_messages:
            assert service.queue.celery.control.purge() == 20
        service.now.advance(3600)
        sweep(service)
        assert service.queue.depth() == 20


def park(service, runner, job):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(running, "analyze", failing_with(ValueError("Jane Doe")))
        for _ in range(10):
            runner.run(job.id)
            sweep(service)
    return find_job(service, job.id)


def test_a_job_that_keeps_failing_is_parked_without_patient_data_and_can_be_sent_again(
    service, runner, capsys
):
    parked = park(service, runner, send(service, counted_study()))
    assert (parked.state, parked.attempts) == (JobState.FAILED, 5)
    assert parked.failure.startswith("ValueError at ")
    logged = capsys.readouterr().err
    assert '"error": "ValueError"' in logged
    assert "Jane" not in parked.failure + logged
    again = send(service, counted_study())
    runner.run(again.id)
    assert served_bundle(service, again.id)
    assert served_bundle(service, parked.id) is None


def test_an_identifier_with_only_failed_jobs_is_free_for_another_patient(service, runner):
    park(service, runner, send(service, counted_study(patient="wrong")))
    assert send(service, counted_study(patient="right")).revision == 1


def test_a_job_that_kills_every_worker_is_parked(service, runner):
    job = send(service, counted_study())
    abandon(service, runner, job)
    assert find_job(service, job.id).failure == "the worker stopped in mid-job"


def test_a_full_disk_uses_up_none_of_a_jobs_attempts(service, runner, monkeypatch):
    job = send(service, counted_study())
    with monkeypatch.context() as patch:
        patch.setattr(running.studies, "move_current", failing_with(UnavailableError("disk is full")))
        for _ in range(10):
            runner.run(job.id)
            sweep(service)
    runner.run(job.id)
    assert len(unsealed_chain(service)) == 1
