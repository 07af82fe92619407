import re

import pytest

from sleepbounds.app.access.tokens import revoke_token
from sleepbounds.auth import Scope
from sleepbounds.web.middleware.gate import COOKIE

REPORT = "/app/analyses/" + "0" * 32


def test_a_page_asks_for_the_token_and_is_then_returned_to(client, sign_in):
    asked = client.get(REPORT)
    assert asked.status_code == 401
    assert f'name="after" value="{REPORT}"' in asked.text
    assert sign_in(data={"after": REPORT}).location == REPORT


@pytest.mark.parametrize("after", ["", "//example.org", "/app/../fhir/metadata", "/app/upload\n"])
def test_signing_in_leads_only_to_our_own_pages(sign_in, after):
    assert sign_in(data={"after": after}).location == "/app/upload"


def test_a_wrong_token_sets_no_cookie_and_is_not_shown_again(client):
    answer = client.post("/app/sign-in", data={"token": "slb_wrong"})
    assert (answer.status_code, "Set-Cookie" in answer.headers) == (403, False)
    assert "unknown or revoked" in answer.text
    assert "slb_wrong" not in answer.text


def test_the_cookie_is_kept_from_scripts_other_sites_and_plain_http(sign_in):
    attributes = sign_in(headers={"Origin": "https://localhost"}).headers["Set-Cookie"].split("; ")[1:]
    assert set(attributes) == {"HttpOnly", "SameSite=Strict", "Secure", "Path=/app"}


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


def test_signing_out_forgets_the_token(client, sign_in):
    sign_in()
    client.post("/app/sign-out")
    assert client.get("/app/upload").status_code == 401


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
    for path in ("/", "/app/upload", "/app/analyses", "/app/cohort"):
        answer = client.get(path, **under)
        addresses = re.findall(r'(?:href|action)="([^"]*)"', answer.text)
        assert answer.status_code == 200
        assert len(addresses) > 3
        assert all(address.startswith(("/sleep/", "#")) for address in addresses)
