"""What Back shows, with the back/forward cache on and scripts off, and what another site can do."""

import uuid

import pytest
from playwright.sync_api import expect
from werkzeug import Response

from sleepbounds.app.access.sessions import sign_in_link
from sleepbounds.app.access.tokens import create_token, revoke_token
from sleepbounds.auth import Caller, Scope
from tests.support import bundles
from tests.support.browser import back, sign_in, tab
from tests.support.service import report_of
from tests.support.sites import serving

NAME = "Quillfeather"


@pytest.fixture
def page(browser, live):
    with tab(browser, live.url, "http://localhost", java_script_enabled=False) as opened:
        yield opened


@pytest.fixture
def report(live):
    id = uuid.uuid4().hex
    person = bundles.person(id=id, name=[{"family": NAME}])
    stored = live.post(bundles.night(60, 6, person, patient=f"Patient/{id}", identifier=id))
    return f"/app/analyses/{report_of(stored.json())['id']}"


@pytest.fixture
def user(page, live):
    name = uuid.uuid4().hex
    sign_in(page, create_token(live.service, name, Scope), "/app/upload")
    return name


@pytest.mark.parametrize("leaving", ["revoked", "revoked, at the calculator", "signed out"])
def test_back_shows_no_patient_once_the_session_is_over(page, live, user, report, leaving):
    for path in (report, f"{report}/letter"):
        page.goto(path)
        assert NAME in page.content()
    if leaving == "signed out":
        page.goto("/app/upload")
        page.get_by_role("button", name="Sign out").click()
        page.wait_for_url("**/sign-in*")
        back(page)
    else:
        revoke_token(live.service, user)
        page.goto("/" if "calculator" in leaving else "/app/upload")
    for _ in range(2):
        back(page)
        expect(page.get_by_label("Token")).to_be_visible()
        assert NAME not in page.content()


@pytest.mark.parametrize("document", ["letter", "print"])
def test_back_from_another_site_shows_no_document_once_the_session_is_over(
    page, live, user, report, document
):
    with serving(Response("The chart", mimetype="text/html"), "localhost") as ehr:
        page.goto(f"{report}/{document}", wait_until="networkidle")
        assert NAME in page.content()
        revoke_token(live.service, user)
        page.goto(ehr)
        back(page)
    expect(page.get_by_label("Token")).to_be_visible()


def controls(page):
    return page.evaluate("[...document.querySelectorAll('input, select')].map(c => [c.value, c.checked])")


@pytest.mark.parametrize("path", ["/?events=81&hours=5.78", "/app/upload", "/app/cohort", "/app/analyses"])
def test_back_shows_each_form_as_the_server_gave_it(page, user, path):
    page.goto(path)
    given = controls(page)
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    for control in page.locator("input[type=text]:visible, input[type=search]").all()[:3]:
        control.fill("12")
    for control in page.locator("input[type=checkbox]:visible").all()[:1]:
        control.set_checked(not control.is_checked())
    for control in page.locator("select:visible").all()[:2]:
        control.select_option(index=control.locator("option").count() - 1)
    assert controls(page) != given
    page.goto("/app/sign-in")
    back(page)
    assert controls(page) == given


def test_the_ehrs_link_opens_the_report_but_its_form_does_nothing(page, live, user, report):
    chart = f"""<a href="{live.url}{report}">Report</a>
        <form method="post" action="{live.url}/app/sign-out"><button>Post</button></form>"""
    with serving(Response(chart, mimetype="text/html"), "localhost") as ehr:
        page.goto(ehr)
        page.get_by_role("button").click()
        expect(page.get_by_role("alert")).to_contain_text("another site")
        page.goto(ehr)
        page.get_by_role("link").click()
        expect(page.get_by_role("heading", level=1)).to_contain_text(NAME)


def test_the_demos_link_leaves_the_address_bar_and_works_again(page, live):
    link = sign_in_link(live.service, Caller("Dr Demo", frozenset(Scope)))
    for _ in range(2):
        page.goto(link)
        assert "?" not in page.url
        page.get_by_role("button", name="Sign out").click()
        page.wait_for_url("**/sign-in*")
    assert link.partition("=")[2] not in live.log_path.read_text()
