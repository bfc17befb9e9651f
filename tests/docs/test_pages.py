"""The manual's code runs, prints what the manual says, and its links lead somewhere."""

import re

import pytest

import htpsim
from tests.docs.pages import PAGES, run_page

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@each_page
def test_the_code_prints_what_is_shown(page):
    text, names = page.read_text(), {"__name__": "example"}
    assert run_page(text, names) == text, "run `make docs`"
    for test in (value for name, value in names.items() if name.startswith("test_")):
        options = {
            k: v for mark in vars(test).get("pytestmark", []) for k, v in mark.kwargs.items()
        }
        fail_on = options.pop("fail_on", ())
        with htpsim.CheckedDevice.around(htpsim.Device(**options), fail_on) as htp:
            test(htp)
        assert htp.take_unexcused() == []


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
            assert anchor in slugs
