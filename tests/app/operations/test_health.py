"""Readiness and the metrics, with the test as the worker."""

import random
import shutil
import time
from types import SimpleNamespace

import pytest
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy.exc import DBAPIError

from sleepbounds.app.operations.health import report_alive, report_stopped
from sleepbounds.store import UnavailableError
from sleepbounds.store.engine import database
from sleepbounds.store.work import deliveries, heartbeats
from sleepbounds.web import create_app
from tests.support.service import abandon, counted_study, send

WELL = {"status": "ok", "database": "ok", "backlog": "ok", "workers": "ok", "broker": "ok"}


@pytest.fixture
def client(service):
    return create_app(service).test_client()


def probe(client):
    """The status, and the parts that are not well."""
    answer = client.get("/readyz")
    return answer.status_code, dict(answer.json.items() - WELL.items())


def scrape(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return {
        (sample.name.removeprefix("sleepbounds_"), *sample.labels.values()): sample.value
        for family in families
        for sample in family.samples
    }


def test_without_a_living_worker_the_service_is_degraded_and_still_takes_studies(service, client):
    none = (200, {"status": "degraded", "workers": "none"})
    assert probe(client) == none
    report_alive(service)
    assert probe(client) == (200, {})
    service.now.advance(11)
    assert probe(client) == none
    report_alive(service)
    report_stopped(service)
    assert probe(client) == none


def test_workers_are_stalled_while_jobs_wait_and_none_ends(service, client, runner):
    job = send(service, counted_study())
    service.now.advance(61)
    report_alive(service)
    assert probe(client) == (200, {"status": "degraded", "workers": "stalled"})
    runner.run(job.id)
    assert probe(client) == (200, {})


@pytest.mark.parametrize("setup", ["embedded"])
def test_a_disk_with_no_room_for_a_large_study_is_full(service, client, monkeypatch):
    report_alive(service)
    monkeypatch.setattr(shutil, "disk_usage", lambda _path: SimpleNamespace(free=2**20))
    assert probe(client) == (503, {"status": "not ready", "database": "disk full"})
    assert scrape(client)["disk_free_bytes",] == 2**20


@pytest.mark.parametrize("setup", ["embedded"])
def test_a_write_that_found_no_room_makes_the_service_unready_for_a_while(service, client, monkeypatch):
    report_alive(service)
    with service.database.reading() as connection:  # the pool's only connection
        connection.exec_driver_sql("PRAGMA max_page_count = 1")
    with pytest.raises(UnavailableError):
        send(service, counted_study())
    assert probe(client) == (503, {"status": "not ready", "database": "disk full"})
    later = time.monotonic() + database.FULL_FOR_S
    monkeypatch.setattr(database, "time", SimpleNamespace(monotonic=lambda: later))
    assert probe(client) == (200, {})


@pytest.mark.parametrize("setup", ["cluster"])
def test_the_database_may_not_be_read_only_and_cannot_make_commits_unsafe(service, client):
    report_alive(service)
    with service.database.reading() as connection:
        for setting in ("synchronous_commit = off", "default_transaction_read_only = on"):
            connection.exec_driver_sql(f"ALTER DATABASE {connection.engine.url.database} SET {setting}")
    service.database.close()
    assert probe(client) == (503, {"status": "not ready", "database": "read-only"})
    with service.database.reading() as connection:
        assert connection.exec_driver_sql("SHOW synchronous_commit").scalar() == "on"


@pytest.mark.parametrize("setup", ["cluster"])
def test_a_value_too_long_for_its_index_is_not_taken_for_an_outage(service):
    with pytest.raises(DBAPIError, match="index row"), service.database.writing() as connection:
        heartbeats.report(connection, random.Random(0).randbytes(3000).hex(), 1, service.now())


def test_the_metrics_follow_the_jobs(service, client, runner):
    abandon(service, runner, send(service, counted_study(identifier="parked")))
    for seconds in (1, 2, 9):
        job = send(service, counted_study(identifier=f"done-{seconds}"))
        service.now.advance(seconds)
        runner.run(job.id)
    send(service, counted_study(identifier="oldest"))
    service.now.advance(40)
    runner._give_up(runner.claim(send(service, counted_study(identifier="failing")).id), "a fault", 1)
    report_alive(service)
    expected = {
        ("ready",): 1,
        ("broker_up",): 1,
        ("backlog_jobs",): 2,
        ("oldest_job_seconds",): 40,
        ("failing_jobs",): 1,
        ("parked_jobs",): 1,
        ("workers",): 1,
        ("records_total",): 3,
        ("job_seconds", "0.5"): 2,
    }
    assert expected.items() <= scrape(client).items()
    service.now.advance(300)
    assert ("job_seconds", "0.5") not in scrape(client)


def test_the_metrics_follow_the_deliveries_of_each_route(service, client, runner):
    for name in "abc":
        job = send(service, counted_study(identifier=name))
        runner.run(job.id)
        with service.database.writing() as connection:
            deliveries.add_current(connection, job.study_id, ["fhir"], service.now())
    with service.database.writing() as connection:
        refused = deliveries.claim(connection, "fhir", "lease", service.now(), service.now())
        deliveries.fail(connection, refused, "refused", service.now(), retry_at=None)
    service.now.advance(20)
    found = scrape(client)
    names = ("pending_deliveries", "parked_deliveries", "oldest_delivery_seconds")
    assert [found[name, "fhir"] for name in names] == [2, 1, 20]
    assert [found[name, "hl7"] for name in names] == [0, 0, 0]


@pytest.mark.parametrize("setup", ["embedded"])
def test_what_cannot_be_read_is_absent_from_the_metrics_and_not_zero(service, client):
    service.database.close()
    (service.settings.data_dir / "sleepbounds.db").write_text("something else entirely")
    found = scrape(client)
    assert found["ready",] == 0
    assert ("backlog_jobs",) not in found


@pytest.mark.parametrize("setup", ["cluster"])
def test_requests_are_counted_across_the_processes_of_gunicorn(deploy):
    deployment = deploy(SLEEPBOUNDS_WEB_PROCESSES="3")
    deployment.start_web()
    deployment.client.headers["Connection"] = "close"  # so that any process may take the next
    for number in range(30):
        deployment.client.get(f"/unknown/{number}")
    for _ in range(10):
        found = scrape(deployment.client)
        assert found["http_requests_total", "none", "404"] == 30
        assert found["http_request_seconds_count", "none"] == 30
