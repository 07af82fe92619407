"""The browser tests' own tools can fail."""

import pytest

from tests.support.browser import assert_accessible, back, tab
from tests.support.sites import serving


def test_the_back_forward_cache_is_on_and_keeps_even_a_page_that_must_not_be_stored(browser):
    def plain_site(_environ, start_response):
        policy = ("Content-Security-Policy", "default-src 'none'")
        start_response("200 OK", [("Content-Type", "text/html"), ("Cache-Control", "no-store"), policy])
        return [b"<p>A page"]

    with serving(plain_site) as url, tab(browser, url, java_script_enabled=False) as page:
        page.goto("/first")
        page.goto("/second")
        assert back(page)


def test_the_accessibility_check_finds_a_control_with_no_name(page):
    page.goto("/")
    assert_accessible(page)
    page.evaluate("document.querySelector('main').append(document.createElement('input'))")
    with pytest.raises(AssertionError, match="labels"):
        assert_accessible(page)
