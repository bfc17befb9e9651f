"""Takes the picture that the docs show: `python -m tests.dashboard.screenshot`."""

import tempfile
from pathlib import Path

import httpx2

import htpsim
from tests.dashboard import scene
from tests.dashboard.browsing import chromium
from tests.support import ROOT, serving


def main():
    with tempfile.TemporaryDirectory() as folder, serving(Path(folder)) as server:
        made = httpx2.post(f"{server.url}/v1/devices", json={"name": "camera app"}).json()
        with htpsim.connect(made["url"]) as dev, chromium() as browser:
            scene.play(dev)
            page = browser.new_page(viewport={"width": 1280, "height": 1200})
            page.goto(server.url)
            page.locator(".finding").first.wait_for()
            timeline = page.locator("#timeline").bounding_box()
            page.screenshot(
                path=ROOT / "docs" / "images" / "dashboard.png",
                clip={
                    "x": 0,
                    "y": 0,
                    "width": 1280,
                    "height": timeline["y"] + timeline["height"] + 11,
                },
                animations="disabled",
            )


if __name__ == "__main__":
    main()
