"""C programs check each code that they get; these tests check each finding, and its line."""

import subprocess

import pytest

from htpsim.native.library import BRIDGE, NAME, SYMBOLS, built_library
from htpsim_device.control.calls import Inject
from htpsim_device.kernels.discovery import load_kernels
from tests.native.building import (
    NATIVE_EXAMPLES,
    PROGRAMS,
    WARNINGS,
    compile_c,
    rules_and_lines,
    run,
    scenarios,
    without_random_addresses,
)
from tests.support import GIB, MIB, rules

FAULTABLE = ("alloc", "open_session", "open_kernel", "map", "unmap", "invoke")
# A scenario whose name starts with one of these needs such a device.
DEVICES = {
    "with_the_mainline_driver": {"driver": "mainline"},
    "with_an_old_mainline_driver": {"driver": "mainline", "old_mainline": True},
    "when_the_dsp_restarts": {"faults": [Inject(call="alloc", nth=2, effect="restart")]},
    "when_the_kernel_times_out": {"kernel_seconds": 0.3},
    "with_delayed_unmap": {"delayed_unmap": True, "address_space_bytes": 2 * GIB},
    "with_one_session": {"max_sessions": 1},
    "with_faults": {"faults": [Inject(call=call) for call in FAULTABLE]},
    "without_signed_sessions": {"signed_sessions": False},
    "without_coherency": {"io_coherent": False},
    "after_a_restart": {"faults": [Inject(call="invoke", effect="restart")]},
    "in_strict_mode": {"mode": "strict"},
}
SCENARIOS = {
    name: (source, expected)
    for source in (PROGRAMS / f"{name}.c" for name in ("memory", "maps", "sessions", "overlap"))
    for name, expected in scenarios(source).items()
}


@pytest.fixture
def play(built):
    def play(name):
        device = next((each for start, each in DEVICES.items() if name.startswith(start)), {})
        report = run(built(SCENARIOS[name][0]), name, **device)
        assert report.exit_status == 0
        return report

    return play


@pytest.mark.parametrize(
    "name", [n for n in SCENARIOS if not n.startswith(("without_coherency", "when_"))]
)
def test_scenario(play, name):
    assert rules_and_lines(play(name)) == SCENARIOS[name][1]


@pytest.mark.parametrize("memory", ["rpcmem", "own_memory"])
def test_a_frame_with_no_sync_is_stale_and_one_with_a_sync_is_not(play, memory):
    (finding,) = play(f"without_coherency_{memory}_needs_a_sync").findings
    assert (finding.rule, finding.count, finding.data["reader"]) == ("stale-cache", 1, "dsp")


@pytest.mark.parametrize("cause", ["the_dsp_restarts", "the_session_is_killed"])
def test_an_invoke_that_is_cut_short_is_not_the_programs_fault(play, cause):
    report = play(f"when_{cause}")
    assert (rules(report.findings), report.failures()) == (["stale-after-restart"], [])


def test_a_kernel_that_never_returns_is_ended_and_shown(play):
    (finding,) = play("when_the_kernel_times_out").findings
    assert (finding.rule, finding.data["limit_seconds"]) == ("kernel-timeout", 0.3)
    assert "in poll\n" in finding.detail
    assert "kernels.py:" in finding.history[-1].site


def test_a_program_that_exits_mid_call_is_told_which_call(play):
    findings = play("when_the_program_exits").findings
    assert rules(findings) == ["leak", "leak"]
    assert all("a call to kernel-1 'probe'" in each.detail for each in findings)


def test_a_crash_at_the_moment_of_the_free_is_explained_too(built):
    report = run(built(PROGRAMS / "freed_race.c"), "touching_rpcmem_as_it_is_freed")
    assert (report.exit_status, report.findings[0].rule) == (139, "use-after-free")


def test_a_crash_on_freed_rpcmem_has_the_buffers_history(play):
    finding = play("touching_freed_rpcmem_is_explained").findings[0]
    assert [event.call for event in finding.history] == ["alloc", "free", "invalid_access"]
    assert finding.data["offset"] == 12


def test_asking_for_the_fd_of_an_interior_pointer_is_only_a_warning(play):
    finding = play("wrong_pointers_change_nothing").findings[0]
    assert (finding.rule, finding.severity) == ("no-fd", "warning")


def test_a_stale_pointer_names_its_free_and_the_heir_of_its_fd(play):
    (finding,) = play("stale_record").findings
    assert finding.data["reused_by"] == ["buffer-2"]
    assert [event.call for event in finding.history] == ["alloc", "free", "alloc", "rpcmem_to_fd"]


def test_unmapped_buffers_that_hold_addresses_are_counted_apart(play):
    (finding,) = play("with_delayed_unmap_only_freeing_makes_room").findings
    assert finding.data["held_bytes"] == {"unmapped": 2 * GIB}


def test_the_idle_holder_of_the_sessions_is_named(play):
    finding = play("with_one_session_an_idle_process_holds_it_until_it_dies").findings[0]
    assert [(each["process"], each["runs"]) for each in finding.data["holders"]] == [
        ("sessions#1", 0)
    ]


def test_small_copies_are_counted_though_they_are_no_finding(play):
    assert play("large_copies_are_findings").stats.copied_bytes == 2 * (256 + 257 + 4 * MIB)


def test_a_copy_of_mapped_memory_says_that_mapping_is_not_enough(play):
    (finding,) = play("mapping_is_not_registering").findings
    assert "is mapped, but not registered" in finding.detail


@pytest.mark.parametrize(
    ("lacks", "output", "warnings"),
    [
        ({}, "alloc2 1, uri 0,", 1),
        (
            {"missing_symbols": ["rpcmem_alloc2"], "missing_requests": ["FASTRPC_GET_URI"]},
            "alloc2 0, uri 0x14,",
            2,
        ),
    ],
    ids=["new phone", "old phone"],
)
def test_a_program_with_its_own_declarations(built, capfd, lacks, output, warnings):
    kernels = load_kernels([str(NATIVE_EXAMPLES / "calculator.py")])
    report = run(built(PROGRAMS / "stranger.c", linked=False), kernels=kernels, **lacks)
    assert capfd.readouterr().out == f"{output} queue 0x14, sum 499500\n"
    assert rules(report.findings) == ["unsupported-call"] * warnings
    assert (report.stats.zero_copy_bytes, report.stats.copied_bytes) == (4000, 12)


def test_it_exports_the_listed_symbols_and_no_more():
    listing = subprocess.check_output(["nm", "-D", "--defined-only", built_library() / NAME])
    assert sorted(listing.decode().split()[2::3]) == sorted([*SYMBOLS, BRIDGE])


@pytest.mark.parametrize("sanitizers", ["address,undefined", "thread"])
def test_it_is_clean_under_warnings_and_sanitizers(sanitizers, tmp_path, monkeypatch, capfd):
    flags = [f"-fsanitize={sanitizers}", "-fno-sanitize-recover=all"]
    monkeypatch.setenv("CC", " ".join(["cc", *WARNINGS, "-Wconversion", "-Wshadow", *flags]))
    unrandomized = without_random_addresses()
    for file, name in (("threads.c", "eight_threads"), ("overlap.c", "a_kernel_may_poll_a_flag")):
        report = run(*unrandomized, compile_c(PROGRAMS / file, tmp_path, *flags), name)
        assert (report.exit_status, capfd.readouterr().err) == (0, "")
        assert rules_and_lines(report) == scenarios(PROGRAMS / file)[name]
