"""Each access in the source reaches a check, with its kind, its size and its own line."""

import re
import subprocess
from pathlib import Path

import pytest

from htpsim.toolchain.target import SOURCES
from tests.dsp.build import build_program

PROGRAMS = Path(__file__).with_name("programs")
CHECKED = [PROGRAMS / "accesses.c", PROGRAMS / "references.cpp"]


def announced():
    for source in CHECKED:
        for number, line in enumerate(source.read_text().splitlines(), 1):
            if comment := re.search(r"; +// (.*)", line):
                yield from (f"{source.name}:{number} {each}" for each in comment[1].split(", "))


@pytest.mark.parametrize("optimization", ["-O0", "-O3"])
def test_every_access_is_checked_once_at_its_line(optimization):
    flags = [optimization, f"-I{SOURCES}", "-Wno-unused", "-Wno-unused-parameter"]
    program = build_program(*CHECKED, PROGRAMS / "recorder.c", flags=flags)
    printed = subprocess.check_output([program], text=True).splitlines()
    sites, checks = zip(*(line.split(" ", 1) for line in printed), strict=True)
    places = subprocess.check_output(["addr2line", "-s", "-e", program, *sites], text=True)
    made = zip(re.findall(r"^\S+", places, re.MULTILINE), checks, strict=True)
    assert sorted(map(" ".join, made)) == sorted(announced())


def test_a_bare_spin_gives_its_core_away():
    """A spin that kept the core for its time slice would poll about a million times."""
    printed = subprocess.check_output([build_program(PROGRAMS / "spins.c")], text=True)
    assert [int(polls) < 20_000 for polls in printed.split()] == [True, True]
