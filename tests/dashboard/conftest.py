import os

import pytest

from tests.dashboard.browsing import CHROMIUM, chromium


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
    with browser.new_context() as context:
        opened = context.new_page()
        opened.on("pageerror", problems.append)
        opened.on("console", lambda said: "Security Policy" in said.text and problems.append(said))
        yield opened
    assert problems == []
