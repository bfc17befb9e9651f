"""The system's Chromium, driven by Playwright."""

import contextlib
import shutil

from playwright.sync_api import sync_playwright
from typer.testing import CliRunner

from htpsim.cli.main import app

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


@contextlib.contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu"])
        with contextlib.closing(browser):
            yield browser


def report_on(page, journal, folder):
    """Open the report of a saved journal, which must load nothing else."""
    result = CliRunner().invoke(app, ["report", str(journal), "-o", str(folder / "report.html")])
    assert result.exit_code == 0, result.output
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((folder / "report.html").as_uri())
    assert requests == [page.url]
