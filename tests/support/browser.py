"""The chromium on PATH, driven by Playwright, with nothing to call out for.

Its back/forward cache is on, as in a user's browser. A page restored from there fires no `load` event,
so `page.go_back()` would wait for ever: use `back(page)`.
"""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.needs import node_package, require

PHONE = {"width": 390, "height": 844}
DESKTOP = {"width": 1280, "height": 800}

_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def chromium():
    path = require(shutil.which("chromium"), "chromium")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(
            executable_path=path, args=_FLAGS, ignore_default_args=["--disable-back-forward-cache"]
        ) as browser,
    ):
        yield browser


@contextmanager
def tab(browser, url, *other_sites, **options):
    """A new user's page. Fails the test if a page breaks its own policy or asks anything of another site."""
    faults = []
    with browser.new_context(base_url=url, **{"viewport": PHONE} | options) as context:
        page = context.new_page()
        page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        page.on(
            "request", lambda asked: asked.url.startswith((url, *other_sites)) or faults.append(asked.url)
        )
        yield page
    assert faults == []


def sign_in(page, token, path="/app"):
    """Open `path`, give the token when asked, and come back to it."""
    page.goto(path)
    page.get_by_label("Token").fill(token)
    with page.expect_navigation():
        page.get_by_label("Token").press("Enter")


def back(page):
    """Press Back, and say whether the page came from the back/forward cache."""
    navigations = []
    devtools = page.context.new_cdp_session(page)
    devtools.on("Page.frameNavigated", lambda event: navigations.append(event["type"]))
    devtools.send("Page.enable")
    page.go_back(wait_until="commit")
    while page.evaluate("document.readyState") != "complete":
        page.wait_for_timeout(20)
    devtools.detach()
    return "BackForwardCacheRestore" in navigations


def assert_accessible(page):
    """axe-core finds nothing serious. It needs a page whose scripts are on."""
    page.evaluate((node_package("axe-core") / "axe.min.js").read_text("utf-8") + "; null")
    # To preload is to fetch the style sheet by script, which the pages' policy forbids.
    found = page.evaluate("axe.run({preload: false, resultTypes: ['violations']})")["violations"]
    serious = {
        each["help"]: [node["html"][:200] for node in each["nodes"]]
        for each in found
        if each["impact"] in ("serious", "critical")
    }
    assert serious == {}, serious
