"""Every error that a person can meet is a page with a way on. Programs still get an OperationOutcome."""

import re
from functools import partial

import pytest

from sleepbounds.app.intake.submit import BacklogFullError
from sleepbounds.auth import Scope
from sleepbounds.store import UnavailableError
from sleepbounds.study.limits import MAX_BYTES
from sleepbounds.web import create_app
from tests.support.service import headers_for, issue_of


def way_on(answer, status):
    assert (answer.status_code, answer.headers["Content-Type"]) == (status, "text/html; charset=utf-8")
    assert "frame-ancestors 'none'" in answer.headers["Content-Security-Policy"]
    return re.search(r'<a class="button" href="([^"]*)"', answer.text)[1]


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [
        ("GET", "/app/nothing", 404),
        ("GET", "/app/analyses/" + "0" * 32, 404),
        ("GET", "/nothing", 404),
        ("GET", "/app/sign-out", 405),
        ("POST", "/app/analyses", 405),
        ("GET", "/fhir/Observation", 401),
    ],
)
def test_a_browser_gets_a_page_whose_link_works(client, sign_in, method, path, status):
    sign_in()
    link = way_on(client.open(path, method=method), status)
    assert client.get(link, follow_redirects=True).status_code == 200


@pytest.mark.parametrize(("method", "action"), [("POST", "/save"), ("POST", ""), ("GET", "/print")])
def test_an_upload_that_is_gone_leads_to_a_new_one(client, sign_in, method, action):
    sign_in()
    gone = "/app/upload/" + "0" * 32
    answer = client.open(
        gone + action, method=method, headers={"Referer": f"http://localhost{gone}?version=1"}
    )
    assert way_on(answer, 404) == "/app/upload"


def test_under_app_any_client_gets_a_page_and_elsewhere_a_program_does_not(service):
    program = create_app(service).test_client()
    way_on(program.get("/app/nothing"), 404)
    assert program.get("/app/sign-in").mimetype == "text/html"
    issue_of(program.get("/application"), 404)
    java = {"Accept": "text/html, image/gif, image/jpeg, *; q=.2, */*; q=.2"}
    issue_of(program.get("/fhir/Observation", headers=java), 401)


@pytest.mark.parametrize(
    ("part", "error", "status"),
    [
        ("Database.reading", UnavailableError("down"), 503),
        ("access.sessions.find_live", BacklogFullError(), 429),
        ("access.sessions.find_live", KeyError("Ann"), 500),
    ],
)
def test_a_failure_leads_back_to_the_form(client, sign_in, monkeypatch, part, error, status):
    def fail(*_):
        raise error

    sign_in()
    monkeypatch.setattr(f"sleepbounds.store.{part}", fail)
    answer = client.post("/app/upload", headers={"Referer": "http://localhost/app/upload?x=1"})
    monkeypatch.undo()
    assert way_on(answer, status) == "/app/upload?x=1"
    assert "Ann" not in answer.text


@pytest.mark.parametrize("setup", ["embedded", "cluster"])
def test_either_server_refuses_a_file_that_is_too_large_with_a_page(live):
    post = partial(live.client.post, content=bytes(MAX_BYTES + 2**21))
    form = {"Content-Type": "multipart/form-data; boundary=x"}
    auditor = headers_for(live.service, "auditor", [Scope.AUDIT])
    assert "16 MiB" in post("/app/cohort/decisions", headers=form | auditor).text
    answer = post("/app/upload", headers=form)
    assert way_on(answer, 413) == "/app/upload"
    assert "64 MiB" in answer.text
