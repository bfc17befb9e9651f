"""Runs llama.cpp's programs under `htpsim run`, with every check on."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from htpsim.native.report import RunReport
from tests.conformance.llama_cpp import building

PROFILES = {"v73": "SM8550", "v79": "SM8750"}
_TIMED_OUT = 124
_TRUE_FINDINGS = {
    ("misaligned-vector", "get-rows-ops.c:93"),  # It drops the low bits on purpose.
    # A mask for each head has one tile, into which the next block is already being fetched.
    ("dma-in-flight", "flash-attn-ops.c:1375"),
    ("dma-in-flight", "flash-attn-ops.c:1379"),
}


class Outcome(NamedTuple):
    output: str
    log: str
    report: RunReport


def on_htp(command, architecture="v73", *, options=(), skels=None, timeout_s=300, **variables):
    """Run a command with the skel in the folder `skels`, or else with the unchanged one.

    llama.cpp's work queue can hang if a worker is descheduled between two of its loads, which no
    thread on a DSP is. So a command that runs out of time gets a second run.
    """
    command = ["timeout", "--foreground", str(timeout_s), *command]
    outcome = _run(command, architecture, options, skels, variables)
    if outcome.report.exit_status == _TIMED_OUT:
        print(f"llama.cpp hung, and is run again. It had printed {outcome.output[-300:]!r}")
        outcome = _run(command, architecture, options, skels, variables)
    return outcome


def _run(command, architecture, options, skels, variables):
    variables["GGML_HEXAGON_LIBHTP_DIR"] = str(skels or building.skel_folder(architecture))
    variables["GGML_NO_BACKTRACE"] = "1"  # An abort would otherwise start gdb.
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        run = [sys.executable, "-m", "htpsim", "run", "--profile", PROFILES[architecture]]
        done = subprocess.run(
            [*run, "--mode=strict", "--report", report, *options, "--", *command],
            env=os.environ | variables,
            cwd=folder,
            capture_output=True,
            text=True,
            errors="replace",
        )
        assert report.exists(), done.stderr
        return Outcome(done.stdout, done.stderr, RunReport.model_validate_json(report.read_text()))


def unexplained(report):
    """Return the findings that are not known to be true. llama.cpp never closes its sessions."""
    assert report.htpsim_failure is None
    return [
        str(finding)
        for finding in report.findings
        if finding.rule != "leak"
        and _TRUE_FINDINGS.isdisjoint(
            (finding.rule, Path(event.site or "").name) for event in finding.history
        )
    ]
