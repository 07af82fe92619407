"""A physician's morning on the cluster, behind a proxy with a path prefix, signed in at a real provider."""

import pytest
from playwright.sync_api import expect
from sqlalchemy import update

from sleepbounds.auth import Scope
from sleepbounds.store.schema import sessions
from tests.support import bundles as b
from tests.support import lab_files
from tests.support.browser import assert_accessible, back, tab
from tests.support.service import headers_for, report_of
from tests.support.sites import openid_provider, openid_settings, proxy_to

pytestmark = pytest.mark.parametrize("setup", ["cluster"])

ACCOUNTS = {"u1": {"userinfo": {"name": "Ann Example", "groups": ["physicians", "auditors"]}}}
PHYSICIAN = "Ann Example (u1)"


@pytest.fixture
def cluster(deploy):
    return deploy(SLEEPBOUNDS_TRUSTED_PROXIES="1")


@pytest.fixture
def page(browser, cluster):
    """Fails the test if a page asks for anything outside the prefix."""
    with (
        proxy_to(cluster.url, "/sleep") as proxy,
        openid_provider(f"{proxy}/sleep/app/sign-in/callback", ACCOUNTS) as issuer,
        tab(browser, f"{proxy}/sleep/", issuer) as opened,
    ):
        cluster.settings |= openid_settings(issuer)
        cluster.start()
        yield opened


def press(page, label, role="button"):
    with page.expect_navigation():
        page.get_by_role(role, name=label).first.press("Enter")


def sign_in_as_a_person(page):
    press(page, "hospital account", "link")
    page.get_by_label("Account").fill("u1")
    with page.expect_navigation():
        page.keyboard.press("Enter")


def test_from_the_ehrs_link_to_a_second_patient_and_signing_out(page, cluster, tmp_path):
    person = b.person(id="p1", name=[{"family": "Quillfeather"}])
    hypopneas = [b.event("hypopnea", 60 + 380 * n, desaturation=4) for n in range(54)]
    sent = cluster.post(
        b.bundle(b.study(identifier="s1"), b.sleep(6), hypopneas, person, patient="Patient/p1")
    )
    verdict = page.locator(".glance .grade").last

    # The link is followed before signing in, and leads to its own rule.
    page.goto(f"app/analyses/{report_of(sent.json())['id']}?rule=medicare-cpap")
    link = page.url
    assert_accessible(page)
    sign_in_as_a_person(page)
    assert page.url == link
    expect(verdict).to_contain_text("Needs information")

    # The session times out while a fact is being typed. The provider asks again who is there.
    page.get_by_label("Epworth score").fill("14")
    with cluster.service.database.writing() as connection:
        connection.execute(update(sessions).values(ends_at=sessions.c.started_at))
    press(page, "Save the facts")
    expect(page.get_by_role("status")).to_contain_text("nothing was saved")
    sign_in_as_a_person(page)
    expect(page.get_by_role("definition")).to_have_text(["14"])
    assert_accessible(page)
    press(page, "Send it now")
    expect(verdict).to_contain_text("Eligible")
    press(page, "Mark as reviewed")
    page.reload()
    expect(page.get_by_text(f"Reviewed by {PHYSICIAN}")).to_have_count(1)

    # A second patient comes as a file, and is then the only one who needs a person.
    (tmp_path / "night.csv").write_text(lab_files.plain())
    press(page, "Upload", "link")
    page.get_by_label("Drop the file here").set_input_files(tmp_path / "night.csv")
    page.get_by_label("Patient", exact=True).fill("2026/0042")
    press(page, "Show the report")
    press(page, "Save to the record")
    expect(page.get_by_role("region", name="Revisions")).to_contain_text(PHYSICIAN)
    press(page, "Worklist", "link")
    expect(page.get_by_role("rowheader")).to_have_text(["2026/0042"])
    page.get_by_role("searchbox").fill("quill")
    press(page, "Search")
    expect(page.get_by_role("rowheader")).to_have_text(["Quillfeather"])

    # The audit, its review of a decision and its download all stay under the prefix.
    press(page, "Audit", "link")
    page.get_by_label("Rule").select_option("medicare-cpap")
    press(page, "Count")
    expect(page.get_by_role("heading", level=1)).to_contain_text("Medicare coverage of CPAP")
    (tmp_path / "decisions.csv").write_text("study,date,decision\ns1,2099-01-01,denied\n")
    page.get_by_label("File of decisions").set_input_files(tmp_path / "decisions.csv")
    press(page, "Review")
    expect(page.locator("#unsupported")).to_contain_text("Quillfeather")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the review").press("Enter")
    assert '"unsupported"' in download.value.path().read_text()

    page.goto("app/mistyped")
    assert_accessible(page)
    press(page, "To the first page", "link")
    press(page, "Sign out")
    back(page)
    expect(page.get_by_role("heading", level=1)).to_have_text("Sign in")

    auditor = headers_for(cluster.service, "auditor", [Scope.AUDIT])
    events = cluster.client.get("/fhir/AuditEvent?agent=u1&patient=p1", headers=auditor)
    assert PHYSICIAN in events.text
    assert cluster.run("audit", "verify").exit_code == 0
