"""The pytest plugin, from the outside."""

import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

SUITE = Path(__file__).with_name("users_suite.py")
ENDINGS = {"failure": "failed", "error": "error", "skipped": "skipped"}


def run_pytest(folder, *options):
    """How each test ended, and all that was printed."""
    command = [sys.executable, "-m", "pytest", "-p", "no:hypothesispytest", "--junitxml=out.xml"]
    command += ["-p", "no:schemathesis", "--strict-markers", *options]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    endings = {
        case.get("name"): next(
            (ENDINGS[each.tag] for each in case if each.tag in ENDINGS), "passed"
        )
        for case in ElementTree.parse(folder / "out.xml").iter("testcase")
    }
    return endings, done.stdout


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("projet é")
    shutil.copy(SUITE, folder / "test_suite.py")
    return folder


@pytest.fixture(scope="module")
def plain_run(project):
    return run_pytest(project)


def assert_as_named(endings):
    assert len(endings) > 20
    assert endings == {name: name.split("_")[1] for name in endings}


def section(output, name):
    return re.search(rf"_ {name} _+\n(.*?)\n(___|===)", output, re.DOTALL)[1]


def test_each_test_ends_as_its_name_says(plain_run):
    assert_as_named(plain_run[0])


@pytest.mark.parametrize("name", ["test_failed_use_after_free", "test_failed_swallowed"])
def test_a_failure_shows_the_use_the_free_and_the_allocation(plain_run, name):
    text = section(plain_run[1], name)
    assert (
        "  write at test_suite.py:13\n"
        '      buffer.write(b"late")\n'
        "  free buffer-1 at test_suite.py:12\n"
        "      buffer.close()\n"
        "  alloc buffer-1 at test_suite.py:11\n"
        '      buffer = htp.alloc(64, name="frame")\n'
    ) in text
    assert "link.py" not in text


def test_only_failed_tests_keep_a_journal(project, plain_run):
    endings, output = plain_run
    kept = {str(path.relative_to(project)) for path in project.glob("htpsim-journals/*")}
    assert kept == set(re.findall(r"journal: (htpsim-journals/\S+)", output))
    assert len(kept) == list(endings.values()).count("failed") + 1  # And the leak in teardown.


def test_on_two_chips_against_a_server_under_xdist(project, server):
    chips = ["--htp-profile", "SM8550", "--htp-profile", "8 Elite"]
    options = ["-n", "2", "--htp-url", server.url, "--htp-journals", "elsewhere", *chips]
    endings, _ = run_pytest(project, *options)
    assert_as_named(endings)
    assert {"test_passed_plain[SM8550]", "test_passed_plain[8 Elite]"} < set(endings)
    assert "test_passed_markers_add_up" in endings


def test_a_run_that_does_not_use_it_imports_nothing(tmp_path):
    (tmp_path / "test_other.py").write_text(
        "import sys\n"
        "def test_passed():\n"
        "    assert {'pytest_htpsim'} == {m.split('.')[0] for m in sys.modules if 'htpsim' in m}\n"
    )
    assert run_pytest(tmp_path)[0] == {"test_passed": "passed"}


FORKING_TEST = """
import os, pytest

def test_forks(htp):
    htp.inject("share")  # It fires only in the parent, after the child has gone.
    frame = htp.alloc(8)
    if not (child := os.fork()):
        return  # The child goes on through pytest, and so through the fixture's teardown.
    assert os.waitpid(child, 0)[1] == 0
    with pytest.raises(Exception, match="injected"):
        frame.share("camera")
"""


def test_a_forked_child_neither_judges_nor_deletes_the_device(tmp_path, server):
    (tmp_path / "test_fork.py").write_text(FORKING_TEST)
    endings, _ = run_pytest(tmp_path, "--htp-url", server.url, "--capture=no")
    assert endings == {"test_forks": "passed"}
