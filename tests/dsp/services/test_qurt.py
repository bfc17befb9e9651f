"""QuRT's threads and the ways in which they wait; timers, power votes and logging."""

import subprocess
from pathlib import Path

import pytest

from tests.dsp.build import build_program
from tests.dsp.services.scenarios import Scenarios, assert_caught, device


@pytest.mark.parametrize(
    "name",
    [
        *("threads", "mutexes", "conditions", "semaphores", "barriers", "signals", "futexes"),
        *("pipes", "thread_values", "hvx_locks", "timers", "power_votes", "heap"),
    ],
)
def test_a_service_passes_the_checks_of_its_scenario(dsp, name):
    assert dsp.run(name) == 0
    assert dsp.dev.findings() == []


@pytest.mark.parametrize(
    ("name", "reason"),
    [("lock_twice", "would wait for ever"), ("hvx_mode", "only QURT_HVX_MODE_128B")],
)
def test_a_lock_that_cannot_succeed_ends_the_session(dsp, name, reason):
    assert_caught(dsp, name, "kernel-crashed", reason)


@pytest.mark.parametrize(("profile", "expected"), [("SM8550", [0x400, 6]), ("SM8750", [0x600, 8])])
def test_the_counts_of_units_come_from_the_profile(profile, expected):
    with device(profile) as dev:
        dsp = Scenarios(dev)
        assert dsp.run("chip") == 0
        assert dsp.words(2) == expected


def test_farf_prints_the_levels_that_are_on(capfd):
    with device() as dev:
        assert Scenarios(dev).run("logs") == 0
    lines = [line.split(": ") for line in capfd.readouterr().err.splitlines() if "qurt.c:" in line]
    assert [text for _, text in lines] == ["always 5% %n", "on now"]


def test_a_thread_that_has_its_own_pause_is_stopped_nowhere_else():
    program = build_program(Path(__file__).with_name("pauses.c"))
    in_bare_spin, with_pauses = map(int, subprocess.check_output([program]).split())
    assert in_bare_spin > 10
    assert with_pauses == 100
