"""Each process is stopped while studies stream in. benchmarks/kills.py is the long form."""

import signal
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from sqlalchemy import select

from sleepbounds.app.operations.health import living_workers
from sleepbounds.store import schema
from tests.support.faults import Reckoning, Stream, leases, reckon, site
from tests.support.servers import until
from tests.support.service import counted_study, row_counts


def test_the_cluster_loses_and_repeats_nothing_when_each_of_its_parts_is_killed(tmp_path):
    with site("cluster", tmp_path) as cluster:
        with Stream(cluster.deployment) as stream:
            for part in ("worker", "redis", "web", "postgres", "web_child"):
                stream.flow(25)
                getattr(cluster, f"kill_{part}")()
            stream.flow(25)
        assert reckon(cluster.deployment, stream) == Reckoning()
        assert cluster.stranded == 1
        assert stream.answers["none"] and stream.answers[503]
        assert cluster.deployment.client.get("/readyz").status_code == 200


def test_the_embedded_service_loses_and_repeats_nothing_when_it_is_killed(tmp_path):
    with site("embedded", tmp_path) as embedded:
        with Stream(embedded.deployment) as stream:
            for _ in range(2):
                stream.flow(25)
                embedded.kill_embedded()
            stream.flow(25)
        assert reckon(embedded.deployment, stream) == Reckoning()
        assert embedded.stranded == 2


def test_sigterm_stores_the_count_of_refusals_that_were_not_logged(deploy):
    deployment = deploy()
    deployment.start_web()
    for _ in range(50):  # more than two processes log for one address
        assert httpx.get(f"{deployment.url}/fhir/Observation").status_code == 401
    deployment.web.send_signal(signal.SIGTERM)
    assert deployment.web.wait(60) == 0
    with deployment.service.database.reading() as connection:
        reasons = connection.scalars(select(schema.accesses.c.reason)).all()
    assert sum(int(each.split()[0]) if "more requests" in each else 1 for each in reasons) == 50


@pytest.mark.parametrize("setup", ["cluster"])
def test_sigterm_lets_a_worker_finish_its_job_and_the_web_process_its_request(deploy):
    deployment = deploy().start()
    service = deployment.service
    with Stream(deployment):
        until(lambda: row_counts(service)["analyses"] > 10, "the worker to be busy")
        deployment.worker.send_signal(signal.SIGTERM)
        assert deployment.worker.wait(60) == 0
        assert (leases(service), living_workers(service)) == (set(), [])
        deployment.start_worker()
    deployment.kill(deployment.worker)

    before = row_counts(service)["jobs"]
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(deployment.post, counted_study(identifier="last"))
        until(lambda: row_counts(service)["jobs"] > before, "the post to wait")
        deployment.web.send_signal(signal.SIGTERM)
        deployment.start_worker()
        assert answer.result().status_code == 200
    assert deployment.web.wait(60) == 0
