"""The disk fills while studies stream in, and is cleared. It is always a small one of the test's own."""

import resource
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.faults import Reckoning, Stream, reckon, site
from tests.support.servers import Postgres, until


@pytest.fixture
def small_disk():
    with tempfile.TemporaryDirectory(prefix="sleepbounds-test-") as folder:
        mount = ["mount", "-t", "tmpfs", "-o", "size=128m,mode=700", "tmpfs", folder]
        if subprocess.run(mount, capture_output=True).returncode:
            pytest.skip("needs the right to mount a tmpfs")
        yield Path(folder)
        subprocess.run(["umount", "--lazy", folder], check=True)


def fill(disk):
    ballast = disk / "ballast"
    with suppress(OSError), ballast.open("wb", buffering=0) as file:
        for _ in range(129):
            file.write(bytes(2**20))
    return ballast


def wait_for_refusals(deployment, stream):
    until(lambda: stream.answers[503] >= 20, "studies to be refused")
    answer = deployment.client.get("/readyz")
    assert (answer.status_code, answer.json()["database"]) == (503, "disk full")


def test_the_embedded_service_outlives_a_full_disk_that_holds_its_log_too(small_disk):
    with site("embedded", small_disk) as embedded:
        with Stream(embedded.deployment) as stream:
            stream.flow(10)
            ballast = fill(small_disk)
            wait_for_refusals(embedded.deployment, stream)
            ballast.unlink()
            stream.flow(10)
        assert reckon(embedded.deployment, stream) == Reckoning()


def test_the_cluster_outlives_a_full_disk_under_postgresql(small_disk, tmp_path):
    database = Postgres(small_disk)
    try:
        database.start()
        with site("cluster", tmp_path, database) as cluster:
            with Stream(cluster.deployment) as stream:
                stream.flow(10)
                ballast = fill(small_disk)
                wait_for_refusals(cluster.deployment, stream)
                ballast.unlink()
                stream.flow(10)
            assert reckon(cluster.deployment, stream) == Reckoning()
    finally:
        database.stop()


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux's prlimit")
def test_the_embedded_service_outlives_a_limit_on_the_size_of_its_files(tmp_path):
    with site("embedded", tmp_path) as embedded:
        pid, usual = embedded.deployment.web.pid, resource.getrlimit(resource.RLIMIT_FSIZE)
        with Stream(embedded.deployment) as stream:
            stream.flow(10)
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (1024, usual[1]))
            wait_for_refusals(embedded.deployment, stream)
            resource.prlimit(pid, resource.RLIMIT_FSIZE, usual)
            stream.flow(10)
        assert reckon(embedded.deployment, stream) == Reckoning()
