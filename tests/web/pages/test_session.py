import html
import re
from urllib.parse import urlsplit

import pytest
from sqlalchemy import select

from sleepbounds.app.access.sessions import list_sessions, sign_in_link
from sleepbounds.app.access.tokens import create_token, revoke_token
from sleepbounds.app.jobs.sweeper import sweep
from sleepbounds.auth import Caller, Scope
from sleepbounds.store.schema import accesses, sessions, sign_in_links
from sleepbounds.web import create_app
from sleepbounds.web.middleware.gate import COOKIE
from tests.support.jwts import NOW, claims, key_file, signed, trust_hospital
from tests.support.service import run_command

REPORT = "/app/analyses/" + "0" * 32
WORKLIST = "/app/analyses"
both_databases = pytest.mark.parametrize("setup", ["embedded", "cluster"])


def rows(service, table):
    with service.database.reading() as connection:
        return connection.execute(select(table)).all()


def after_in(answer):
    assert answer.status_code == 401
    return html.unescape(re.search(r'name="after" value="([^"]*)"', answer.text)[1])


def is_signed_in(client):
    return {200: True, 401: False}[client.get(WORKLIST).status_code]


@pytest.mark.parametrize(
    "link",
    [
        REPORT,
        f"{REPORT}/letter?rule=medicare-cpap&format=pdf",
        "/app/cohort?rule=hgns&from=2026-01-01&to=2026-02-01",
        "/app/analyses?patient=urn:x%7C2026%2F0042+%26%23%C3%A9&a=1&a=",
    ],
)
def test_a_link_asks_for_a_sign_in_and_is_then_returned_to_exactly(client, sign_in, link):
    assert sign_in(data={"after": after_in(client.get(link))}).location == link


@pytest.mark.parametrize(
    "after",
    [
        "",
        "//example.org/app/upload",
        "/\\example.org/app/upload",
        "/\t/example.org",
        "https://example.org/app/upload",
        "/fhir/metadata",
        "/app/../fhir/metadata",
        "/app/upload\n",
        "/app/sign-in/provider",
    ],
)
def test_signing_in_leads_only_to_our_own_pages(client, sign_in, after):
    location = sign_in(data={"after": after}).location
    assert location in ("/app", "/app/", WORKLIST)


@pytest.mark.parametrize("scope", [Scope.READ, Scope.SUBMIT, Scope.AUDIT])
@pytest.mark.parametrize("after", ["", "/app", "/app/"])
def test_the_first_page_is_one_that_the_user_may_see(client, sign_in, scope, after):
    assert client.get(sign_in([scope], data={"after": after}).location).status_code == 200


@pytest.mark.parametrize(
    ("referrer", "form"),
    [
        (f"http://localhost{REPORT}?rule=hgns", f"{REPORT}?rule=hgns"),
        (f"http://localhost{REPORT}/takes-only-posts?x=1", REPORT),
        ("", "/app/upload"),
    ],
)
def test_a_post_after_a_timeout_says_so_and_leads_back_to_its_form(service, client, sign_in, referrer, form):
    sign_in()
    service.now.advance(1800)
    refused = client.post("/app/upload", headers={"Referer": referrer})
    assert "nothing was saved" in refused.text
    assert sign_in(name="again", data={"after": after_in(refused)}).location == form


@both_databases
def test_a_session_ends_when_idle_and_after_twelve_hours_and_is_then_swept(service, client, sign_in):
    sign_in()
    for _ in range(24):
        service.now.advance(1799)
        sweep(service)
        assert is_signed_in(client)
    service.now.advance(24)
    assert not is_signed_in(client)
    sign_in(name="idle")
    service.now.advance(1800)
    assert "session has ended" in client.get(WORKLIST).text
    assert list_sessions(service) == []
    assert rows(service, sessions)
    service.now.advance(12 * 3600)
    sweep(service)
    assert rows(service, sessions) == []


def test_a_session_ends_with_the_jwt_that_began_it(service, monkeypatch, tmp_path):
    trust_hospital(monkeypatch, key_file(tmp_path))
    client = create_app(service).test_client()
    client.post("/app/sign-in", data={"token": signed(claims(exp=NOW + 100, sub="ann"))})
    service.now.advance(99)
    assert is_signed_in(client)
    assert list_sessions(service)[0].subject == "ann"
    service.now.advance(1)
    assert not is_signed_in(client)


def test_the_cookie_is_not_the_token_and_neither_is_stored(service, client):
    token = create_token(service, "physician", Scope)
    client.set_cookie("sleepbounds_token", token, path="/app")
    assert not is_signed_in(client)
    assert client.get_cookie("sleepbounds_token", path="/app") is None
    assert token not in str(client.post("/app/sign-in", data={"token": token}).headers)
    secret = client.get_cookie(COOKIE, path="/app").value
    assert is_signed_in(client)
    stored = str(rows(service, sessions) + rows(service, accesses))
    assert token not in stored and secret not in stored
    assert client.get("/fhir/Observation", headers={"Authorization": f"Bearer {secret}"}).status_code == 401


def test_an_operator_ends_one_persons_sessions_or_all(service, settings, client, sign_in):
    service.now.advance(10**9)  # the command goes by the real clock
    other = create_app(service).test_client()
    sign_in(name="ann")
    other.post("/app/sign-in", data={"token": create_token(service, "bob", Scope)})
    assert [line.split()[0] for line in run_command(settings, "sessions").stdout.splitlines()] == [
        "ann",
        "bob",
    ]
    assert run_command(settings, "sessions", "end", "an").exit_code == 2
    run_command(settings, "sessions", "end", "ann")
    assert (is_signed_in(client), is_signed_in(other)) == (False, True)
    run_command(settings, "sessions", "end", "--all")
    assert not is_signed_in(other)


@both_databases
def test_a_link_signs_in_the_first_browser_for_good_and_no_other(service, client, capsys):
    link = sign_in_link(service, Caller("Dr Demo", frozenset(Scope)))
    secret, other = urlsplit(link).query.partition("=")[2], create_app(service).test_client()
    other.head(link)
    for _ in range(2):
        assert "Dr Demo" in client.get(link, follow_redirects=True).text
        refused = other.get(link, follow_redirects=True)
        assert "another browser" in refused.text and secret not in refused.request.url
        assert not is_signed_in(other)
        service.now.advance(86_400)
        assert not is_signed_in(client)
    assert secret not in str([rows(service, accesses), rows(service, sign_in_links), capsys.readouterr()])
    service.now.advance(5 * 86_400)
    assert "has expired" in client.get(link, follow_redirects=True).text


@pytest.mark.parametrize("path", ["/app/analyses", "/app/upload", "/app/cohort"])
def test_no_name_in_a_pages_query_reaches_the_access_log(service, client, sign_in, path):
    sign_in()
    client.get(f"{path}?patient=Quill&name=Quill&q=Quill&rule=hgns")
    assert "Quill" not in str(rows(service, accesses))
    assert "rule=hgns" in str(rows(service, accesses))


def test_a_wrong_token_sets_no_cookie_and_is_not_shown_again(client):
    answer = client.post("/app/sign-in", data={"token": "slb_wrong"})
    assert (answer.status_code, "Set-Cookie" in answer.headers) == (403, False)
    assert "unknown or revoked" in answer.text
    assert "slb_wrong" not in answer.text


def test_the_cookie_is_kept_from_scripts_other_sites_forms_and_plain_http(sign_in):
    attributes = sign_in(headers={"Origin": "https://localhost"}).headers["Set-Cookie"].split("; ")[1:]
    assert set(attributes) == {"HttpOnly", "SameSite=Lax", "Secure", "Path=/app"}


def test_the_cookie_opens_nothing_under_fhir(client, sign_in):
    sign_in()
    client.set_cookie(COOKIE, client.get_cookie(COOKIE, path="/app").value, path="/")
    assert client.get("/app/upload").status_code == 200
    assert client.get("/fhir/DiagnosticReport/x").status_code == 401
    assert client.get("/fhir/DiagnosticReport/x/$report").status_code == 401
    assert client.post("/fhir/$analyze", json={}).status_code == 401


def test_scopes_and_revocation_hold_for_a_signed_in_browser(service, client, sign_in):
    sign_in([Scope.SUBMIT])
    assert client.get("/app/upload").status_code == 200
    refused = client.get(REPORT)
    assert (refused.status_code, refused.mimetype) == (403, "text/html")
    assert "scope read" in refused.text
    revoke_token(service, "physician")
    assert client.get("/app/upload").status_code == 401


@pytest.mark.parametrize("leave", ["sign out", "sign in as another"])
def test_a_copy_of_the_cookie_is_useless_once_its_user_has_left(client, sign_in, leave):
    sign_in()
    copy = client.get_cookie(COOKIE, path="/app").value
    client.post("/app/sign-out") if leave == "sign out" else sign_in(name="next")
    client.set_cookie(COOKIE, copy, path="/app")
    assert not is_signed_in(client)


@pytest.mark.parametrize("path", ["/app/sign-in", "/app/sign-out", "/app/upload"])
@pytest.mark.parametrize(
    "headers",
    [
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Origin": "http://localhost:8001"},
        {"Origin": "null"},
    ],
)
def test_a_form_from_another_site_is_refused(client, sign_in, path, headers):
    sign_in()
    answer = client.post(path, headers=headers)
    assert answer.status_code == 403
    assert "another site" in answer.text


def test_every_address_and_the_cookie_keep_a_path_prefix(client, sign_in):
    under = {"base_url": "http://localhost/sleep"}
    assert sign_in(data={"after": "/app/upload"}, **under).location == "/sleep/app/upload"
    assert client.get_cookie(COOKIE, path="/sleep/app")
    for path in ("/", "/app/upload", "/app/analyses", "/app/cohort", "/app/sign-in", "/app/nothing"):
        answer = client.get(path, **under)
        addresses = re.findall(r'(?:href|action)="([^"#][^"]*)"', answer.text)
        assert answer.status_code == (404 if "nothing" in path else 200)
        assert len(addresses) > 3
        assert all(address.startswith(("/sleep/", "#")) for address in addresses)
