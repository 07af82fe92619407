import io
from pathlib import Path

import pytest

from sleepbounds.auth import Scope
from sleepbounds.web import create_app
from tests.support.needs import require
from tests.support.odd_files import HEADER, ODD_FILES, analyzed
from tests.support.service import headers_for


@pytest.mark.parametrize("name", ODD_FILES)
def test_a_costly_file_is_refused_in_400_mb(name, tmp_path):
    require(Path("/proc/self/status").exists(), "Linux's /proc")
    make, words = ODD_FILES[name]
    (tmp_path / name).write_bytes(make())
    run = analyzed(tmp_path / name)
    (tmp_path / name).unlink()
    assert (run.status, words in run.complaint) == (2, True), run.complaint
    assert run.peak_bytes < 400e6


@pytest.mark.parametrize("setup", ["embedded"])
def test_the_upload_page_and_the_audit_route_have_the_same_limit(service):
    client, headers = create_app(service).test_client(), headers_for(service, scopes=Scope)
    row = HEADER + b"ab," * 100_000
    assert "the row is over" in client.post("/audit/report", data=row, headers=headers).text
    del headers["Content-Type"]
    form = {"files": (io.BytesIO(row), "a.csv")}
    page = client.post("/app/upload", data=form, headers=headers, follow_redirects=True)
    assert "the row is over" in page.text
