import os

import pytest
from playwright.sync_api import expect

import htpsim
from tests.dashboard.browsing import CHROMIUM, chromium

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None and not os.environ.get("CI"):
        pytest.skip("Chromium is not installed")
    assert CHROMIUM, "CI needs Chromium"
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser):
    """A browser page that fails the test if a script throws or breaks the security policy."""
    problems = []
    with browser.new_context(has_touch=True) as context:
        opened = context.new_page()
        opened.on("pageerror", problems.append)
        opened.on("console", lambda said: "Security Policy" in said.text and problems.append(said))
        yield opened
    assert problems == []


@pytest.fixture
def watched(page, server):
    """A device of the server's, which the page shows."""
    with htpsim.connect(server.socket_url) as dev:
        page.goto(f"{server.url}/#{dev.id}")
        expect(page.get_by_role("status")).to_have_text("Live")
        yield dev
