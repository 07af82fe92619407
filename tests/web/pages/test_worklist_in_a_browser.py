"""A physician's morning: by keyboard, with Back and reload, and with ids as long as may be stored."""

import pytest

from tests.support.browser import DESKTOP, PHONE, assert_accessible, back, chromium, sign_in, tab
from tests.web.pages.test_worklist import BORDERLINE, study_of


@pytest.mark.parametrize("viewport", [PHONE, DESKTOP], ids=["phone", "desktop"])
def test_finding_two_patients_in_turn(live, viewport):
    family = f"Quirke{viewport['width']}"
    long = {"number": f"{viewport['width']}{'7' * 300}", "system": f"urn:{'x' * 300}", "events": BORDERLINE}
    live.post(study_of(f"{family}-{'9' * 300}", f"{family}, {'W' * 300}", id=f"{family}a", **long))
    live.post(study_of(f"{family}-2", f"{family}, Ann", day=1))
    with chromium() as browser, tab(browser, live.url, viewport=viewport) as page:

        def search(text):
            page.get_by_role("searchbox").fill(text)
            with page.expect_navigation():
                page.keyboard.press("Enter")
            return page.get_by_role("rowheader").all_inner_texts()

        sign_in(page, live.client.headers["Authorization"].removeprefix("Bearer "))
        assert_accessible(page)
        assert len(search(family.upper())) == 2
        assert_accessible(page)
        verdict = page.get_by_text("Not eligible, but uncertain").bounding_box()
        assert verdict["x"] + verdict["width"] <= viewport["width"]
        assert page.evaluate("document.documentElement.scrollWidth") == viewport["width"]

        assert search(f"ann {family}") == [f"{family}, Ann"]
        back(page)
        for _ in range(2):
            assert page.get_by_role("rowheader").count() == 2
            assert family.upper() in page.locator(".lead").inner_text()
            page.reload()
        while page.evaluate("document.activeElement.innerText") != f"{family}, Ann":
            page.keyboard.press("Tab")
        with page.expect_navigation():
            page.keyboard.press("Enter")
        assert f"{family}-2" in page.locator("body").inner_text()
