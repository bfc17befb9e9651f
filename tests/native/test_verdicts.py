"""`htpsim run` always ends, and never passes by accident."""

import json
import os
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from htpsim.cli.main import app
from htpsim.native import child, running
from htpsim_device.native.cdsprpc.rpcmem import Rpcmem
from tests.native.building import NATIVE_EXAMPLES, PROGRAMS
from tests.support import ROOT

MISTAKES = NATIVE_EXAMPLES / "mistakes.c"
KERNELS = ROOT / "tests" / "native" / "kernels.py"


def htpsim_run(*arguments):
    return CliRunner().invoke(app, ["run", *map(str, arguments)])


def fail(*_):
    raise ZeroDivisionError


def test_a_fault_of_htpsims_in_a_call_is_status_2_and_no_verdict(built, tmp_path, monkeypatch):
    monkeypatch.setattr(Rpcmem, "_keep_addresses", fail)
    result = htpsim_run("--report", tmp_path / "report.json", built(MISTAKES), "heap_argument")
    assert result.exit_code == 2
    assert "no verdict" in result.stderr
    assert "0 failing" not in result.stderr
    assert "itself failed" in json.loads((tmp_path / "report.json").read_text())["htpsim_failure"]


def test_a_limit_of_htpsims_that_a_device_lacks_is_status_2(built, monkeypatch):
    monkeypatch.setattr(running, "_LIMITS", running._LIMITS.model_copy(update={"objects": 1}))
    result = htpsim_run(built(NATIVE_EXAMPLES / "add.c"))
    assert (result.exit_code, "past the limit of 1" in result.stderr) == (2, True)


def test_a_fault_of_htpsims_outside_any_call_is_status_2(monkeypatch):
    monkeypatch.setattr(running, "symbolized", fail)
    result = htpsim_run("true")
    assert (result.exit_code, "htpsim itself failed" in result.stderr) == (2, True)


@pytest.mark.parametrize(("full", "other"), [("--report", "--journal"), ("--journal", "--report")])
def test_findings_come_first_when_a_file_cannot_be_written(built, tmp_path, full, other):
    kept = tmp_path / "kept.json"
    result = htpsim_run(full, "/dev/full", other, kept, built(MISTAKES), "double_free")
    *findings, last = result.stderr.splitlines()
    assert (result.exit_code, last) == (
        2,
        "htpsim: cannot write /dev/full: No space left on device",
    )
    assert any(line.startswith("double-free: ") for line in findings)
    assert json.loads(kept.read_text())["findings"][0]["rule"] == "double-free"


@pytest.mark.parametrize(
    ("options", "status"), [([], 0), (["--inject=alloc"], 0), (["--fail-on=nothing-observed"], 1)]
)
def test_a_program_that_never_reaches_the_device_is_not_called_clean(options, status):
    result = htpsim_run(*options, "true")
    assert (result.exit_code, "nothing-observed: 'true'" in result.stderr) == (status, True)


@pytest.mark.parametrize(("rule", "status"), [("double-free", 0), ("bad-free", 1)])
def test_an_allowed_error_is_reported_but_fails_nothing(built, tmp_path, rule, status):
    report = tmp_path / "report.json"
    result = htpsim_run("--allow", rule, "--report", report, built(MISTAKES), "double_free")
    (finding,) = json.loads(report.read_text())["findings"]
    assert (result.exit_code, finding["allowed"]) == (status, status == 0)
    assert ("0 failing, 1 allowed" in result.stderr) == (status == 0)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--allow dubble-free", "'double-free'"),
        ("--allow leak --fail-on leak", "both name 'leak'"),
        ("--max-kernel-seconds 0", "above 0"),
        ("--max-kernel-seconds nan", "above 0"),
    ],
)
def test_wrong_use_is_explained(options, cause):
    result = htpsim_run(*options.split(), "true")
    assert (result.exit_code, cause in result.stderr) == (2, True), result.stderr


def test_a_kernel_past_its_time_fails_the_run(built):
    options = ["--kernels", KERNELS, "--max-kernel-seconds", "0.2"]
    result = htpsim_run(*options, built(PROGRAMS / "overlap.c"), "when_the_kernel_times_out")
    assert (result.exit_code, "kernel-timeout: " in result.stderr) == (1, True)


@pytest.mark.parametrize(("variables", "status"), [({}, 143), ({"IGNORE_SIGTERM": "1"}, 137)])
def test_a_signal_ends_a_stuck_run_with_its_findings_written(built, tmp_path, variables, status):
    report, journal = tmp_path / "report.json", tmp_path / "journal.json"
    start = f"import {child.__name__} as c, htpsim.cli.main as m; c.GRACE_SECONDS = 0.2; m.app()"
    options = ["--kernels", KERNELS, "--report", report, "--journal", journal]
    program = [built(PROGRAMS / "overlap.c"), "when_the_program_waits_for_ever"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = [sys.executable, "-c", start, "run", *options, *program]
    with subprocess.Popen(command, env=os.environ | variables, **pipes) as process:
        assert process.stdout.readline() == "stuck\n"
        process.terminate()
        _, errors = process.communicate(timeout=60)
    assert (process.returncode, "which had not returned" in errors) == (status, True)
    assert len(json.loads(report.read_text())["findings"]) == 2
    assert CliRunner().invoke(app, ["replay", str(journal)]).exit_code == 0
