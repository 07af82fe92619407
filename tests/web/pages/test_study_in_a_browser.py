"""A physician's jobs on the study's page, in a real browser against `sleepbounds serve`."""

import uuid

import pytest
from playwright.sync_api import expect

from sleepbounds.app.access.tokens import create_token
from sleepbounds.auth import Scope
from tests.support import bundles as b
from tests.support import lab_files
from tests.support.browser import PHONE, assert_accessible, back, sign_in
from tests.support.report_cases import MARKUP, pdf_pages
from tests.support.service import report_of

MILD = lab_files.plain() + "".join(f"{2000 + 100 * n},15,hypopnea\n" for n in range(4))


@pytest.fixture
def name(page, live):
    name = f"dr-{uuid.uuid4().hex[:8]}"
    sign_in(page, create_token(live.service, name, Scope), "/app/upload")
    return name


def press(page, label, role="button"):
    with page.expect_navigation():
        page.get_by_role(role, name=label).press("Enter")


def verdict(page):
    return page.locator(".glance .grade").last


def fits_the_phone(page):
    return page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_an_upload_survives_back_and_leaves_nothing_for_the_next_patient(page, name, tmp_path):
    (file := tmp_path / "night.csv").write_text(MILD + f"0,4000,{MARKUP}\n")
    assert_accessible(page)
    page.get_by_label("Drop the file here").set_input_files(file)
    page.get_by_label("Patient", exact=True).fill(MARKUP)
    page.get_by_label("Hypertension").check()
    press(page, "Show the report")
    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    expect(verdict(page)).to_contain_text("Eligible")
    expect(page.locator("img")).to_have_count(0)

    press(page, "Change a detail", "link")
    assert fits_the_phone(page)
    assert_accessible(page)
    page.get_by_label("Hypertension").uncheck()
    press(page, "Update the report")
    expect(verdict(page)).to_contain_text("Needs information")
    back(page)
    expect(verdict(page)).to_contain_text("Eligible")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download as PDF").click()
    assert "hypertension). This is uncertain" in pdf_pages(download.value.path().read_bytes())[0]

    back(page)
    back(page)
    expect(page.locator(":checked:not(option)")).to_have_count(0)
    expect(page.get_by_label("Patient", exact=True)).to_have_value("")
    page.get_by_label("Drop the file here").set_input_files(file)
    page.get_by_label("Patient", exact=True).fill(name)
    press(page, "Show the report")
    expect(verdict(page)).to_contain_text("Needs information")
    press(page, "Save to the record")
    expect(page.get_by_role("region", name="Revisions")).to_contain_text(name)
    back(page)
    expect(page.get_by_role("button", name="Save to the record")).to_have_count(0)


def test_a_study_is_settled_attested_reviewed_and_withdrawn_by_keyboard(page, live, name):
    long = name * 20
    person = b.person(id=name, name=[{"family": long}], identifier=[{"system": f"urn:{long}", "value": long}])
    hypopneas = [b.event("hypopnea", 60 + 380 * n, desaturation=4) for n in range(54)]
    sent = live.post(
        b.bundle(b.study(identifier=long), b.sleep(6), hypopneas, person, patient=f"Patient/{name}")
    )
    page.goto(f"/app/analyses/{report_of(sent.json())['id']}")
    expect(verdict(page)).to_be_in_viewport(ratio=1)
    assert fits_the_phone(page)

    page.get_by_label("Rule", exact=True).select_option("medicare-cpap")
    press(page, "Show")
    assert_accessible(page)
    page.get_by_label("Epworth score").fill("14")
    press(page, "Save the facts")
    expect(page.locator(".glance")).to_contain_text("Medicare coverage of CPAP")
    expect(verdict(page)).to_contain_text("Eligible")
    paperwork = page.get_by_role("region", name="Paperwork")
    paperwork.get_by_role("checkbox").first.press("Space")
    press(page, "Attest what is ticked")
    press(page, "Mark as reviewed")
    page.reload()
    expect(paperwork).to_contain_text(f"Attested by {name}")
    expect(page.get_by_text(f"Reviewed by {name}")).to_have_count(1)
    assert_accessible(page)

    press(page, "Withdraw this study", "link")
    page.get_by_label("Reason").fill("Another patient's night")
    press(page, "Withdraw the study")
    expect(page.locator(".void")).to_contain_text("Another patient's night")
    expect(page.locator(".void")).to_be_in_viewport()
    assert_accessible(page)


def test_half_an_export_is_made_whole_with_the_entries_kept(page, name, tmp_path):
    for file, text in lab_files.ucd().items():
        (tmp_path / file).write_text(text)
    page.get_by_label("Drop the file here").set_input_files(next(tmp_path.glob("*_stage.txt")))
    page.get_by_label("Patient", exact=True).fill(name)
    press(page, "Show the report")
    expect(page.get_by_role("alert")).to_contain_text("other half")
    page.get_by_label("Other files").set_input_files([tmp_path / file for file in lab_files.ucd()])
    press(page, "Use these files")
    expect(page.get_by_role("heading", level=1)).to_have_text(name)
