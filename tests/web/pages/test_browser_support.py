"""The browser tests' own tools can fail."""

import pytest

from tests.support.browser import assert_accessible, back, tab


def test_the_back_forward_cache_is_on(browser, live):
    with tab(browser, live.url, java_script_enabled=False) as page:
        page.goto("/")
        page.goto("/?events=1&hours=1")
        assert back(page)


def test_the_accessibility_check_finds_a_control_with_no_name(page):
    page.goto("/")
    assert_accessible(page)
    page.evaluate("document.querySelector('main').append(document.createElement('input'))")
    with pytest.raises(AssertionError, match="labels"):
        assert_accessible(page)
