"""The manual names every class and method that the SDK offers."""

import inspect
import re

import htpsim
from tests.docs.pages import PAGES
from tests.support import ROOT

# What the pytest plugin asks of its device, and a test never does.
PLUGINS_OWN = {"around", "all_findings", "entries_for", "unexpected_findings"}


def named_in(pages):
    return set(re.findall(r"[.`](\w+)(?=[`(])", "".join(page.read_text() for page in pages)))


def test_the_sdk_page_names_every_export():
    assert set(htpsim.__all__) - named_in([ROOT / "docs/sdk.md"]) == set()


def test_the_manual_names_every_method_and_property():
    exports = [getattr(htpsim, name) for name in htpsim.__all__]
    classes = {base for each in filter(inspect.isclass, exports) for base in each.__mro__}
    members = {
        name
        for each in classes
        if each.__module__.startswith("htpsim")
        for name, value in vars(each).items()
        if name[0] != "_" and (inspect.isfunction(value) or isinstance(value, property))
    }
    assert len(members) > 60
    assert members - named_in(PAGES) - PLUGINS_OWN == set()
