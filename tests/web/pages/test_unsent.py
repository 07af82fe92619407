"""A form that is sent after its session has timed out."""

import io

import pytest

from sleepbounds.app.access.tokens import create_token, revoke_token
from sleepbounds.app.jobs.sweeper import sweep
from sleepbounds.auth import Scope
from sleepbounds.store.schema import uploads
from tests.support.report_cases import MARKUP, words
from tests.web.pages.test_session import after_in, rows

FORM = "/app/upload?rule=hgns"


@pytest.fixture
def token(service, client):
    token = create_token(service, "ann", Scope)
    client.post("/app/sign-in", data={"token": token})
    service.now.advance(3 * 3600)
    sweep(service)
    return token


def post_late(client, **headers):
    data = {"patient-name": f"Quill{MARKUP}", "epworth": "12", "files": (io.BytesIO(b"x"), "night.csv")}
    return client.post(FORM, data=data, headers={"Referer": f"http://localhost{FORM}"} | headers)


def sign_in_after(client, refused, token):
    data = {"token": token, "after": after_in(refused)}
    return client.post("/app/sign-in", data=data, follow_redirects=True)


def test_its_sender_gets_it_back_and_can_send_it_once(service, client, token):
    refused = post_late(client)
    assert "kept for you" in refused.text
    assert "Quill" not in refused.text + str(refused.headers)
    offer = sign_in_after(client, refused, token)
    assert "Epworth score 12" in words(offer.text)
    assert "files were not kept" in offer.text
    assert "Quill" in offer.text and "<img" not in offer.text
    service.now.advance(1800)  # it times out again
    assert (
        sign_in_after(client, client.post(offer.request.url, data={"epworth": "12"}), token).text
        == offer.text
    )
    answers = [client.post(offer.request.url) for _ in range(2)]
    assert [(each.status_code, each.location) for each in answers] == [(307, FORM), (303, FORM)]
    assert rows(service, uploads) == []


def test_its_sender_can_discard_it(service, client, token):
    offer = sign_in_after(client, post_late(client), token)
    assert client.post(offer.request.url, data={"discard": "yes"}).status_code == 303
    assert rows(service, uploads) == []


def test_the_next_person_at_the_desk_gets_a_clean_form(service, client, token):
    shown = sign_in_after(client, post_late(client), create_token(service, "bob", Scope))
    assert shown.request.full_path == FORM
    assert "Quill" not in shown.text


@pytest.mark.parametrize("cause", ["signed out", "revoked", "long ago", "another site"])
def test_nothing_is_kept_unless_our_own_form_lately_timed_out(service, client, token, cause):
    headers = {"Sec-Fetch-Site": "same-site" if cause == "another site" else "same-origin"}
    if cause == "signed out":
        client.post("/app/sign-out")
    elif cause == "revoked":
        revoke_token(service, "ann")
    elif cause == "long ago":
        service.now.advance(10 * 3600)
    assert after_in(post_late(client, **headers)) == FORM
    assert rows(service, uploads) == []


def test_a_strangers_form_is_not_read(client):
    client.set_cookie("sleepbounds_session", "made-up", path="/app")
    body = io.BytesIO(b"epworth=12")
    answer = client.post(FORM, input_stream=body, content_type="application/x-www-form-urlencoded")
    assert (answer.status_code, body.tell()) == (401, 0)


@pytest.mark.parametrize("action", ["withdraw", "release"])
def test_a_reason_is_offered_as_what_it_will_do(client, token, action):
    refused = client.post(f"/app/analyses/{'0' * 32}/{action}", data={"reason": "asked the lab"})
    assert f"Reason to {action} asked the lab" in words(sign_in_after(client, refused, token).text)
