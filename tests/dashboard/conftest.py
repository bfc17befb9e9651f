import os

import pytest
from playwright.sync_api import expect

import htpsim
from tests.dashboard.browsing import CHROMIUM, chromium

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def context():
    """A browser's window, which the tests share because it costs far more than a tab does."""
    if CHROMIUM is None and not os.environ.get("CI"):
        pytest.skip("Chromium is not installed")
    assert CHROMIUM, "CI needs Chromium"
    # Without a GPU, drawing a new finding's animation costs more than the rest of a test.
    options = {"has_touch": True, "reduced_motion": "reduce"}
    with chromium() as browser, browser.new_context(**options) as window:
        window.new_page()  # The window would close with its last tab.
        yield window


@pytest.fixture
def page(context):
    """A browser page that fails the test if a script throws or breaks the security policy."""
    problems = []
    opened = context.new_page()
    opened.on("pageerror", problems.append)
    opened.on("console", lambda said: "Security Policy" in said.text and problems.append(said))
    yield opened
    for each in context.pages[1:]:
        each.close()
    assert problems == []


@pytest.fixture
def watched(page, server):
    """A device of the server's, which the page shows."""
    with htpsim.connect(server.socket_url) as dev:
        page.goto(f"{server.url}/#{dev.id}")
        expect(page.get_by_role("status")).to_have_text("Live")
        yield dev
