"""An auditor's job in a real browser."""

import uuid

from playwright.sync_api import expect

from sleepbounds.app.access.tokens import create_token
from sleepbounds.auth import Scope
from tests.support import bundles as b
from tests.support.browser import PHONE, assert_accessible, back, sign_in


def is_usable(page):
    assert_accessible(page)
    return page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_two_rules_are_counted_and_decisions_reviewed_with_back_and_reload(page, live, tmp_path):
    id = uuid.uuid4().hex * 2
    live.post(b.night(84, 6, b.person(id=id), patient=f"Patient/{id}", identifier=id))
    sign_in(page, create_token(live.service, uuid.uuid4().hex, Scope), "/app/cohort")
    heading = page.get_by_role("heading", level=1)
    page.get_by_label("Rule", exact=True).select_option("medicare-cpap")
    page.get_by_role("button", name="Count").press("Enter")
    expect(heading).to_contain_text("Medicare")
    back(page)
    expect(heading).to_contain_text("Treatment of sleep apnea in an adult")
    expect(page.get_by_role("link", name=id)).to_be_visible()
    assert is_usable(page)

    (tmp_path / "may.csv").write_text(f"study,date,decision\n{id},2026-05-01,denied\n")
    page.get_by_label("File of decisions").set_input_files(tmp_path / "may.csv")
    page.get_by_role("button", name="Review").press("Enter")
    expect(heading).to_contain_text("may.csv")
    assert is_usable(page)
    with page.expect_navigation():
        page.locator("#uncertain-denial").get_by_role("link", name=id).press("Enter")
    back(page)
    page.reload()
    expect(page.locator("#uncertain-denial")).to_contain_text("Denied 2026-05-01")


def test_the_calculators_advice_leads_to_the_labs_own_figure(page):
    page.goto("/")
    page.get_by_label("Events").fill("14.0")
    page.get_by_label("Hours").fill("347")
    page.keyboard.press("Enter")
    expect(page.get_by_text("move it to “AHI”")).to_be_visible()
    expect(page.get_by_text("move them to “Minutes”")).to_be_visible()
    assert is_usable(page)
    for label, text in {"Events": "", "AHI": "14.0", "Hours": "", "Minutes": "347"}.items():
        page.get_by_label(label, exact=True).fill(text)
    page.keyboard.press("Enter")
    expect(page.locator(".answer .value")).to_have_text("14.0 /h")
    assert is_usable(page)
