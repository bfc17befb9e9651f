"""Compiling the test programs, and reading what their sources say must happen."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from htpsim.native.library import HEADERS, built_library
from htpsim.native.running import run_program
from htpsim.specs import device_spec
from htpsim_device.control.views.calls import SavedJournal
from htpsim_device.replay.replayer import replay
from tests.native.kernels import probe
from tests.support import EXAMPLES

PROGRAMS = Path(__file__).parent / "programs"
NATIVE_EXAMPLES = EXAMPLES / "native"
WARNINGS = ["-Wall", "-Wextra", "-Werror"]

needs_cpp = pytest.mark.skipif(
    not (shutil.which("c++") or os.environ.get("CI")), reason="there is no C++ compiler"
)


def without_random_addresses():
    """Return the words before a command that turn random addresses off, where that is allowed.

    The sanitizers of older compilers cannot start where addresses are very random. A container's
    default filter of system calls refuses the change.
    """
    words = ["setarch", os.uname().machine, "--addr-no-randomize"]
    return [] if subprocess.run([*words, "true"], capture_output=True).returncode else words


def compile_c(source, folder, *flags, linked=True):
    """Compile a C file into `folder`, and return the program's path.

    It is linked against the stand-in library, or with `linked=False` is left to `dlopen` it.
    """
    program = folder / source.stem
    linking = [f"-I{HEADERS}", f"-L{built_library()}", "-lcdsprpc"] if linked else ["-ldl"]
    command = ["cc", "-g", "-pthread", *WARNINGS, *flags, source, *linking, "-o", program]
    subprocess.run(command, check=True)
    return program


def run(*command, mode="faithful", faults=(), kernels=(probe,), kernel_seconds=100, **overrides):
    """Do as `htpsim run` does, with no interpreter to start, and check that the journal replays."""
    redirect_dlopen = overrides.pop("redirect_dlopen", False)
    spec, journals = device_spec("SM8650", mode, overrides=overrides), []
    report = run_program(
        list(map(str, command)),
        spec,
        kernels=kernels,
        faults=faults,
        kernel_seconds=kernel_seconds,
        redirect_dlopen=redirect_dlopen,
        take_journal=journals.append,
    )
    assert report.htpsim_failure is None
    assert replay(SavedJournal.model_validate_json(journals[0])).differences == []
    return report


def scenarios(source):
    """Return the findings that each `SCENARIO` of a C file expects, as (rule, line) pairs.

    A line announces a finding by ending in a comment that holds the rule's id.
    """
    found, current = {}, []
    for number, line in enumerate(source.read_text().splitlines(), 1):
        if start := re.match(r"SCENARIO\((\w+)\)", line):
            current = found[start[1]] = []
        elif comment := re.search(r"; +// ([a-z-]+)$", line):
            current.append((comment[1], number))
    return {name: sorted(expected) for name, expected in found.items()}


def blamed(finding):
    """Return the last site in C of a finding's history. For a leak, the object was made there."""
    sites = [event.site for event in finding.history if event.site and ".c:" in event.site]
    return sites[-1]


def rules_and_lines(report):
    """Return a report's findings as sorted (rule, line) pairs, to compare with `scenarios`."""
    return sorted((each.rule, int(blamed(each).rpartition(":")[2])) for each in report.findings)
