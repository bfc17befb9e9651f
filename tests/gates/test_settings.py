"""The settings file, the flags, and which findings they accept."""

import os
from pathlib import Path

import pytest

from htpsim.gates.locations import Location
from htpsim.gates.settings_file import nearest_policy
from htpsim.gates.sizes import parse_size
from tests.gates.commands import ALL_FILES, junit_outcomes, read_json, record, replay, sarif_results
from tests.support import MIB

pytestmark = pytest.mark.usefixtures("project")
# Never edit this: it is the first version of the format.
VERSION_1 = """version = 1
fail_on = ["hidden-copy", "leak"]
budget = { copied_bytes = "1 MiB" }

[[allow]]
rule = "double-free"
path = "src/*.py"
reason = "Libéré deux fois."
"""
DOUBLE_FREE = """import contextlib
frame = dev.alloc(64)
frame.close()
with contextlib.suppress(Exception):
    frame.close()
"""
COPY = """x = dev.alloc(4096, "heap").tensor("uint8", 4096)
dev.kernel("copy").invoke([x], [dev.alloc(4096).tensor("uint8", 4096)])
"""


def settings(text, name="htpsim.toml"):
    Path(name).write_text(text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_means_the_same_however_it_was_saved(project, encoding, newline):
    Path("htpsim.toml").write_text(VERSION_1, encoding, newline=newline)
    policy = nearest_policy(project)
    assert (policy.fail_on, policy.budgets) == ({"hidden-copy", "leak"}, {"copied_bytes": MIB})
    assert [(each.rule, each.path, each.reason) for each in policy.allow] == [
        ("double-free", "src/*.py", "Libéré deux fois.")
    ]


def test_the_nearest_htpsim_toml_wins_and_pyproject_is_the_fallback(project):
    inner = project / "a" / "b"
    inner.mkdir(parents=True)
    settings("[project]\nname = 'other'\ndependencies = ['htpsim']", "a/b/pyproject.toml")
    settings("dependencies = ['htpsim']\nnot TOML, and not ours", "a/pyproject.toml")
    assert nearest_policy(inner).is_default
    for name, heading, size in [
        ("pyproject.toml", "[tool.htpsim]", 1),
        ("htpsim.toml", "", 2),
        ("a/htpsim.toml", "", 3),
    ]:
        settings(f"{heading}\nbudget.vtcm_bytes = {size}", name)
        assert nearest_policy(inner).budgets == {"vtcm_bytes": size}


def test_a_pyproject_that_has_our_table_must_be_valid():
    settings("[tool.htpsim]\nfail_on = leak", "pyproject.toml")
    result = replay()
    assert (result.exit_code, "pyproject.toml: it is not valid TOML" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("fail-on = []", "there is no key 'fail-on'; the nearest is 'fail_on'"),
        ("fail_on = ['leek']", "fail_on: there is no rule 'leek'; the nearest are 'leak'"),
        ("fail_on = [[1]]", "there is no rule [1]"),
        ("budget = {vtcm = 1}", "there is no budget 'vtcm'; the nearest is 'vtcm_bytes'"),
        ("budget = {vtcm_bytes = '2 M'}", "has no known unit; the nearest is '2 MiB'"),
        ("budget = {vtcm_bytes = true}", "True is not a size"),
        ("budget = 4", "budget: it must give sizes by name"),
        ("allow = ['leak']", "the heading [[allow]]"),
        (
            "[[allow]]\nrule = 'leak'\npaths = 'a'",
            "entry 1: there is no key 'paths'; the nearest is 'path'",
        ),
        ("[[allow]]\nrule = 'leak'\npath = ''", "'path' must be some text"),
        ("[[allow]]\nrule = 'leak'\nfail_on = []", "'fail_on' must come before the first"),
        ("[[allow]]\npath = 'a'", "it has no 'rule'"),
        ("[tool.htpsim]", "belongs only in pyproject.toml"),
        ("version = 2\nnewer_key = 1", "reads up to version 1: upgrade htpsim"),
        ("version = '1'", "version must be the number 1"),
        ("\nfail_on = leak", "not valid TOML: Invalid value (at line 2"),
        ("# \udce9", "not UTF-8, at byte 2"),
        pytest.param("a = " + "[" * 5000, "not valid TOML", id="deep"),
        pytest.param("#" * (MIB + 1), "larger than 1 MiB", id="large"),
    ],
)
def test_a_wrong_file_is_refused_with_its_cause(text, cause):
    Path("htpsim.toml").write_text(text, errors="surrogateescape")
    result = replay()
    assert result.exit_code == 2
    assert "htpsim.toml: " in result.stderr
    assert cause in result.stderr


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--budget copied_byte=1", "--budget: there is no budget 'copied_byte'; the nearest is"),
        ("--budget copied_bytes", "NAME=SIZE"),
        ("--budget copied_bytes=-1", "'-1' is not a size"),
        ("--budget copied_bytes=1,5MiB", "'1,5MiB' is not a size"),
        ("--budget copied_bytes=1.5", "is its unit missing?"),
        ("--budget copied_bytes=3gigs", "the nearest is '3 GiB'"),
        ("--budget copied_bytes=999TiB", "past the largest size"),
        ("--settings absent.toml", "absent.toml: it cannot be read"),
        ("--sarif a --junit ./a", "the SARIF and the JUnit XML each need a file"),
        ("--report journal.json", "the report and the journal each need a file"),
    ],
)
def test_a_wrong_flag_is_refused_with_its_cause(options, cause):
    result = replay(*options.split())
    assert (result.exit_code, cause in result.stderr) == (2, True), result.stderr


@pytest.mark.parametrize(
    ("size", "size_bytes"),
    [(0, 0), ("4096", 4096), ("1.5 MiB", 1572864), (" 2kib ", 2048), ("2\xa0MB", 2 * 10**6)],
)
def test_sizes_take_units(size, size_bytes):
    assert parse_size(size) == size_bytes


@pytest.mark.parametrize(
    ("file", "flags", "status"),
    [
        ("", "", 0),
        ("fail_on = ['hidden-copy']", "", 1),
        ("fail_on = ['hidden-copy']", "--allow hidden-copy", 0),
        ("fail_on = ['hidden-copy']", f"--settings {os.devnull}", 0),
        ("fail_on = ['hidden-copy']\n[[allow]]\nrule = 'hidden-copy'", "", 0),
        ("[[allow]]\nrule = 'hidden-copy'", "--fail-on hidden-copy", 1),
        ("budget.copied_bytes = 4095", "", 1),
        ("budget.copied_bytes = 4095", "--budget copied_bytes=4KiB", 0),
        ("budget.copied_bytes = 4095", "--budget vtcm_bytes=1GiB", 1),
        ("budget.copied_bytes = 4095", "--allow budget-exceeded", 0),
    ],
)
def test_a_flag_wins_over_the_file(file, flags, status):
    record(COPY)
    settings(file)
    assert replay(*flags.split()).exit_code == status


@pytest.mark.parametrize(
    ("glob", "matches"),
    {
        "src/dsp/app.py": True,
        "./src/dsp/*.py": True,
        "src\\dsp\\app.py": True,
        "src/**/*.py": True,
        "src/dsp/**/app.py": True,
        "src/": True,
        "app.py": True,
        "/**/dsp/app.py": True,
        "src/*.py": False,
        "dsp/app.py": False,
        "src/ds": False,
        "*.c": False,
    }.items(),
)
def test_a_path_starts_from_the_settings_file(monkeypatch, glob, matches):
    settings(f"[[allow]]\nrule = 'double-free'\npath = '{glob}'")
    Path("build").mkdir()
    monkeypatch.chdir("build")
    record(DOUBLE_FREE, Path("../src/dsp/app.py").resolve())
    result = replay()
    assert result.exit_code == (0 if matches else 1)
    assert ("is allowed by htpsim.toml, but that matched no finding" in result.stdout) != matches


def test_an_allowed_finding_stays_in_every_report_with_its_reason():
    settings(VERSION_1)
    record(DOUBLE_FREE, "src/app.py")
    result = replay(*ALL_FILES)
    allowance = "allowed by htpsim.toml: Libéré deux fois."
    assert (result.exit_code, allowance in result.stdout) == (0, True)
    (finding,) = read_json()["findings"]
    assert (finding["allowed"], finding["failing"]) == (True, False)
    assert sarif_results()[0]["suppressions"][0]["justification"] == allowance
    assert junit_outcomes()["htpsim.double-free", "src/app.py:5"] == "skipped"


def test_an_injected_error_fails_a_replay_as_in_the_first_release_unless_it_is_allowed():
    record("dev.inject('alloc')\ntry: dev.alloc(1)\nexcept Exception: pass")
    assert (replay().exit_code, replay("--allow", "injected-fault").exit_code) == (1, 0)


@pytest.mark.parametrize(
    ("site", "location"),
    {
        "/home/app.py:3": ("app.py", 3),
        "/home/a (copy) /app.py:3": ("a (copy) /app.py", 3),
        "/homes/app.py:3": ("/homes/app.py", 3),
        "main() ././dsp/a b.c:7": ("dsp/a b.c", 7, "main()"),
        "scale.part.0() scale.c:7": ("scale.c", 7, "scale.part.0()"),
        "A::f(int (*) [3]) const /home/a.cpp:9": ("a.cpp", 9, "A::f(int (*) [3]) const"),
        "main() /home/app+0x12f4": ("app", None, "main()", "+0x12f4"),
        "main() /home/my%20%c3%a9/app+0x12": ("my é/app", None, "main()", "+0x12"),
        "models/net (1).onnx": ("models/net (1).onnx",),
    }.items(),
)
def test_a_site_is_split_into_its_parts(site, location):
    assert Location.parse(site, Path("/home")) == Location(*location)
