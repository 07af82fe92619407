"""Signing in at a real OpenID provider, npm's oidc-provider, one request at a time."""

from urllib.parse import parse_qsl, urlsplit

import httpx
import pytest
from sqlalchemy import select
from structlog.contextvars import merge_contextvars
from structlog.testing import capture_logs

from sleepbounds.app.access.sessions import end_sessions_of, list_sessions
from sleepbounds.auth import Scope
from sleepbounds.auth.people import parse_groups, person
from sleepbounds.errors import SettingsError
from sleepbounds.store.schema import accesses
from sleepbounds.web import create_app
from tests.support.servers import free_port
from tests.support.sites import openid_provider, openid_settings

VIEW = "/app/analyses?patient=2026%2F0042"
ACCOUNTS = {
    "u1": {"id_token": {"name": "Ann Example", "groups": ["physicians", "canteen"]}},
    "u2": {"userinfo": {"name": "Ann Example", "groups": ["auditors"]}},
    "u3": {"id_token": {"name": "<b>Bob", "groups": ["canteen"]}},
}


@pytest.fixture(scope="module")
def issuer():
    with openid_provider("http://localhost/app/sign-in/callback", ACCOUNTS) as url:
        yield url


@pytest.fixture
def browser_with(service, issuer, monkeypatch):
    def new_browser(**changed):
        for name, value in (openid_settings(issuer) | changed).items():
            monkeypatch.setenv(name, value)
        return create_app(service).test_client()

    return new_browser


def begin(client):
    return httpx.URL(client.get("/app/sign-in/provider", query_string={"after": VIEW}).location)


def callback_for(account, url):
    """Sign in at the provider, and give the address that it sends the browser back to."""
    with httpx.Client(trust_env=False) as user:
        form = user.get(url, follow_redirects=True)
        resumed = user.get(form.url, params={"account": account})
        return user.get(resumed.headers["Location"]).headers["Location"]


def test_groups_in_the_id_token_or_userinfo_give_scopes_and_namesakes_are_told_apart(service, browser_with):
    clients, codes = {account: browser_with() for account in ("u1", "u2")}, []
    for account, client in clients.items():
        callback = callback_for(account, begin(client))
        codes.append(dict(parse_qsl(urlsplit(callback).query))["code"])
        assert client.get(callback).location == VIEW
    assert {each.name: each.scopes for each in list_sessions(service)} == {
        "Ann Example (u1)": "read submit",
        "Ann Example (u2)": "audit",
    }
    assert clients["u1"].get(VIEW).status_code == 200
    assert "scope read, which comes with the group “physicians”" in clients["u2"].get(VIEW).text
    with service.database.reading() as connection:
        logged = connection.execute(select(accesses).order_by(accesses.c.number)).all()
    assert [row.caller for row in logged] == ["Ann Example (u1)", "Ann Example (u2)"] * 2
    assert not any(code in str(logged) for code in codes)
    assert end_sessions_of(service, "u1") == 1


def test_a_person_in_no_mapped_group_is_told_which_to_ask_for(service, browser_with):
    client = browser_with()
    assert "prompt" not in begin(client).params
    answer = client.get(callback_for("u3", begin(client)))
    assert answer.status_code == 403
    assert all(words in answer.text for words in ("&lt;b&gt;Bob (u3)", "physicians", "auditors"))
    assert list_sessions(service) == []
    assert begin(client).params["prompt"] == "login"


def test_only_the_browser_that_began_a_sign_in_can_finish_it_and_only_once(service, browser_with):
    client, other = browser_with(), browser_with()
    callback = callback_for("u1", begin(client))
    begin(other)
    begin(client)  # in a second tab
    assert "unfinished" in other.get(callback).location
    assert client.get(callback).location == VIEW
    assert "unfinished" in client.get(callback).location
    assert len(list_sessions(service)) == 1


@pytest.mark.parametrize("proof", ["nonce", "code_challenge"])
def test_a_code_that_was_issued_for_another_attempt_is_refused(service, browser_with, proof):
    client = browser_with()
    mixed = begin(client).copy_set_param(proof, begin(client).params[proof])
    assert client.get(callback_for("u1", mixed)).status_code == 502
    assert list_sessions(service) == []


def test_a_cancelled_sign_in_can_be_tried_again_for_the_same_view(browser_with):
    client = browser_with()
    answer = client.get(callback_for("nobody", begin(client)), follow_redirects=True)
    assert "cancelled" in answer.text and f'value="{VIEW}"' in answer.text


def test_a_wrong_client_secret_is_named_in_the_log(browser_with, capsys):
    client = browser_with(SLEEPBOUNDS_OIDC_CLIENT_SECRET="mistyped")
    assert client.get(callback_for("u1", begin(client))).status_code == 502
    log = capsys.readouterr().err
    assert "invalid_client" in log and "mistyped" not in log


@pytest.mark.parametrize("fault", ["down", "another issuer"])
def test_without_its_provider_the_page_still_takes_a_token(browser_with, issuer, fault):
    url = f"http://127.0.0.1:{free_port()}" if fault == "down" else issuer.replace("localhost", "127.0.0.1")
    answer = browser_with(SLEEPBOUNDS_OIDC_ISSUER=url).get("/app/sign-in/provider")
    assert (answer.status_code, 'name="token"' in answer.text) == (503, True)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("OIDC_ISSUER", "http://login.example"),
        ("OIDC_ISSUER", ""),
        ("OIDC_GROUPS", ""),
        ("OIDC_GROUPS", "physicians=write"),
        ("OIDC_GROUPS", "physicians=read,auditors"),
        ("OIDC_GROUPS", "physicians=read,auditors=audit"),
        ("SESSION_IDLE_MINUTES", "0"),
    ],
)
def test_a_bad_setting_stops_the_start(browser_with, name, value):
    with pytest.raises(SettingsError, match=f"SLEEPBOUNDS_{name}"):
        browser_with(**{f"SLEEPBOUNDS_{name}": value})


@pytest.mark.parametrize(
    ("claim", "claims"),
    [
        ("groups", {"groups": "cn=Sleep Lab,ou=groups"}),
        ("realm.roles", {"realm": {"roles": [7, "cn=Sleep Lab,ou=groups"]}}),
        ("https://h.example/groups", {"https://h.example/groups": ["cn=Sleep Lab,ou=groups"]}),
    ],
)
def test_groups_are_found_as_providers_send_them(claim, claims):
    groups = parse_groups("cn=Sleep Lab,ou=groups = read, audit;")
    found = person({"sub": "7", "preferred_username": "jwt:a\nb"} | claims, claim, groups)
    assert (found.name, found.scopes) == ("jwt a b (7)", {Scope.READ, Scope.AUDIT})


def test_a_persons_name_is_not_in_the_services_own_log(browser_with):
    client = browser_with()
    with capture_logs([merge_contextvars]) as lines:
        client.get(callback_for("u1", begin(client)), follow_redirects=True)
    assert {line["caller"] for line in lines if "caller" in line} == {"person"}
