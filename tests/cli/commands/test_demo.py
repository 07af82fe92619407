"""`sleepbounds demo --serve`, as a process of its own."""

import io
import re
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from tests.support.report_cases import words
from tests.support.servers import until
from tests.support.service import environment_with, run_command


@contextmanager
def demo(folder, settings, *options):
    """With `folder` as the place for temporary files."""
    command = [sys.executable, "-m", "sleepbounds.cli", "demo", "--serve", *options]
    environment = environment_with(settings) | {"TMPDIR": str(folder)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=environment, cwd=folder, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def greeting(process):
    said = ""
    for line in process.stdout:
        said += line
        if "Ctrl-C" in line:
            return said
    pytest.fail(process.stderr.read())


def test_the_month_is_served_apart_from_the_sites_own_store_and_ehr_and_is_removed(tmp_path):
    with ExitStack() as stack:
        with suppress(OSError):  # if it is taken already, so much the better
            stack.enter_context(socket.create_server(("127.0.0.1", 8000)))
        ehr = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        ehr.setblocking(False)
        settings = {
            "SLEEPBOUNDS_DATA_DIR": str(tmp_path / "own"),
            "SLEEPBOUNDS_EHR_URL": f"http://127.0.0.1:{ehr.getsockname()[1]}",
            "SLEEPBOUNDS_POLICY": "unusable",
        }
        process = stack.enter_context(demo(tmp_path, settings))
        said = greeting(process)
        link, url = re.search(r"((http://127\.0\.0\.1:\d+)\S+)", said).groups()
        night, decisions = (Path(each) for each in re.findall(r"(\S+\.csv)", said))
        assert not url.endswith(":8000")

        client = stack.enter_context(httpx.Client(base_url=url, follow_redirects=True, trust_env=False))
        worklist = words(client.get(link).text).lower()
        for state in ("example, yara", "uncertain", "needs information", "held", "not delivered"):
            assert state in worklist
        assert "The seals hold" in client.get("/app/cohort").text
        sent = {"decisions": io.BytesIO(decisions.read_bytes())}
        review = words(client.post("/app/cohort/decisions", files=sent).text)
        # Two denials pass over a symptom and a rescoring, and one approval is of the withdrawn study.
        assert re.search(r"Not supported by the rule 2 .* Match no study 1 ", review)
        assert "AHI 12.3/h" in run_command({}, "analyze", str(night)).stdout

        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
        assert process.stderr.read() == "Stopped, and deleted the store.\n"
        with pytest.raises(BlockingIOError):
            ehr.accept()
    assert list(tmp_path.iterdir()) == []


def test_a_stop_while_the_store_is_being_filled_removes_it_too(tmp_path):
    with demo(tmp_path, {}, "--port", "0") as process:
        until(lambda: list(tmp_path.glob("sleepbounds-demo-*")), "the store")
        process.terminate()
        assert process.wait(60) == 0
    assert list(tmp_path.iterdir()) == []
