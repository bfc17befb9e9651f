"""The settings file and budgets in a user's pytest run."""

import re
from xml.etree import ElementTree

import pytest

from tests.clients.plugin.test_plugin import run_pytest

SETTINGS = """
[tool.htpsim]
fail_on = ["extra-session"]
budget = { copied_bytes = "6 KiB" }
allow = [
    { rule = "double-free", path = "tests/test_*.py", reason = "Known." },
    { rule = "bad-free" },
]
"""
SUITE = """
import pytest

def copy(htp):
    with htp.alloc(4096, "heap") as x, htp.alloc(4096) as y, htp.kernel("copy") as kernel:
        kernel.invoke([x.tensor("uint8", 4096)], [y.tensor("uint8", 4096)])

def test_passed_with_a_warning(htp):
    copy(htp)

def test_failed_past_the_budget(htp):
    copy(htp)
    copy(htp)

def test_failed_though_it_resets_and_closes(htp):
    copy(htp)
    htp.reset()
    copy(htp)
    htp.close()

@pytest.mark.htp(budget={"copied_bytes": "8 KiB"})
def test_passed_by_its_own_budget(htp):
    copy(htp)
    copy(htp)

def test_passed_expecting_it(htp):
    with htp.expect("budget-exceeded"), htp.allow("hidden-copy"):
        copy(htp)
        copy(htp)

def free_twice(htp):
    buffer = htp.alloc(1)
    buffer.close()
    with pytest.raises(Exception):
        buffer.close()

def test_passed_as_the_file_allows(htp):
    free_twice(htp)

@pytest.mark.htp(fail_on="double-free")
def test_failed_as_the_marker_wins(htp):
    free_twice(htp)

@pytest.mark.htp(budget={"copied": 0})
def test_error_in_the_marker(htp):
    pass
"""


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A run under xdist, from a folder that is above the project and its settings."""
    folder = tmp_path_factory.mktemp("above")
    (folder / "project" / "tests").mkdir(parents=True)
    (folder / "project" / "pyproject.toml").write_text(SETTINGS)
    (folder / "project" / "tests" / "test_suite.py").write_text(SUITE)
    endings, output = run_pytest(folder, "-n", "1", "project/tests")
    properties = {
        case.get("name"): [(each.get("name"), each.get("value")) for each in case.iter("property")]
        for case in ElementTree.parse(folder / "out.xml").iter("testcase")
    }
    return endings, output, properties


def test_each_test_ends_as_its_name_says(finished):
    endings, output, _ = finished
    assert endings == {name: name.split("_")[1] for name in re.findall(r"def (test_\w+)", SUITE)}
    assert "8 KiB  input 0 of kernel 'copy', at project/tests/test_suite.py:6" in output
    assert "there is no budget 'copied'; the nearest is 'copied_bytes'" in output


def test_junit_shows_the_warnings_of_a_test_that_passes(finished):
    properties = finished[2]
    ((name, text),) = properties["test_passed_with_a_warning"]
    assert name == "htpsim warning"
    assert text.startswith("hidden-copy at project/tests/test_suite.py:6: a call to")
    assert [name for name, _ in properties["test_passed_as_the_file_allows"]] == ["htpsim allowed"]
    assert properties["test_passed_expecting_it"] == []


def test_only_an_entry_that_no_test_matched_is_mentioned(finished):
    assert re.findall(r"htpsim: (.*), but that matched no finding", finished[1]) == [
        "bad-free is allowed by pyproject.toml"
    ]
