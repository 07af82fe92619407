"""The pages as a person uses them: a real browser, against `sleepbounds serve`."""

import uuid

from playwright.sync_api import expect

from sleepbounds import api
from sleepbounds.app.access.tokens import create_token
from sleepbounds.auth import Scope
from sleepbounds.report.document import as_pdf, report_html
from tests.support import bundles
from tests.support import bundles as b
from tests.support.browser import PHONE, sign_in
from tests.support.report_cases import MARKUP, pdf_pages


def token_of(live):
    return create_token(live.service, uuid.uuid4().hex, Scope)


def fits_the_phone(page):
    return page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_the_calculator_works_by_keyboard_on_a_phone(page):
    page.goto("/")
    page.get_by_label("AHI").focus()
    page.keyboard.type("14.0")
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    page.keyboard.type("347\n")
    expect(page.get_by_role("region", name="Answer")).to_contain_text("Cannot be told from 15")
    expect(page.get_by_role("img", name="Regions of uncertainty")).to_be_visible()
    assert fits_the_phone(page)


def test_a_stored_analysis_is_looked_up_opened_and_downloaded(page, live):
    id = uuid.uuid4().hex
    person = bundles.person(id=id, name=[{"family": MARKUP}])
    live.post(bundles.night(60, 6, person, patient=f"Patient/{id}", identifier=id))
    sign_in(page, token_of(live), "/app/analyses")
    page.get_by_role("searchbox").fill(id)
    page.keyboard.press("Enter")
    page.wait_for_url(f"**/analyses?q={id}")
    assert fits_the_phone(page)
    page.get_by_role("rowheader").get_by_role("link").click()
    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    with page.expect_download() as download:
        page.get_by_role("link", name="Download as PDF").click()
    assert "AHI 10.0/h" in pdf_pages(download.value.path().read_bytes())[0]


def test_every_page_has_the_name_number_and_birth_date_in_a_browsers_print_too(browser, tmp_path):
    patient = b.person("1955-04-02", name=[{"family": "Example", "given": ["Ann"]}])
    (tmp_path / "study.json").write_bytes(b.encoded(b.night(80, 6, patient)))
    [study] = api.read_file(tmp_path / "study.json", api.Details(patient="448812"))
    html = report_html(api.analyze(study).result, study)
    with browser.new_page() as page:
        page.set_content(html)
        printed = page.pdf()
    for pages in (pdf_pages(printed), pdf_pages(as_pdf(html))):
        assert len(pages) > 1
        assert all("Example, Ann · 448812 · born 1955-04-02" in page for page in pages)
