"""The host's end of a queue. The C program checks each code, and these tests the findings."""

from pathlib import Path

import pytest

from htpsim_device.control.calls import Inject
from htpsim_device.core.api.aee_codes import AEE_CODES
from tests.native.building import PROGRAMS, compile_c, rules_and_lines, run, scenarios

SOURCE = Path(__file__).with_name("alone.c")
SCENARIOS = {
    name: lines
    for name, lines in scenarios(SOURCE).items()
    if not name.startswith(("lost_", "own_"))
}


@pytest.fixture(scope="module")
def program(native_folder):
    return compile_c(SOURCE, native_folder, f"-I{PROGRAMS}")


def losses(report):
    return [each for each in report.findings if each.rule == "stale-after-restart"]


@pytest.mark.parametrize("name", SCENARIOS)
def test_scenario(program, name):
    report = run(program, name)
    assert (report.exit_status, rules_and_lines(report)) == (0, SCENARIOS[name])


@pytest.mark.parametrize(
    ("mode", "code"), [("strict", "AEE_EFAILED"), ("faithful", "AEE_EEXPIRED")]
)
def test_a_queue_with_a_packet_callback_allows_no_blocking_read(program, mode, code):
    report = run(program, "own_blocking_read_with_a_callback", mode=mode)
    (finding,) = report.findings
    assert (report.exit_status, finding.rule) == (AEE_CODES[code].on_host, "bad-argument")
    assert "dspqueue_read_noblock" in finding.hint


def test_a_reference_is_named_with_the_line_that_took_it(program):
    (finding,) = [f for f in run(program, "references").findings if f.rule == "free-while-in-use"]
    assert "held by the reference that a packet of queue-1 took at references()" in finding.detail
    assert "DSPQUEUE_BUFFER_FLAG_DEREF" in finding.hint


@pytest.mark.parametrize(
    ("name", "faults", "cause"),
    [
        ("lost_to_a_kill", [], "the program killed session-1"),
        ("lost_to_a_restart", [Inject(call="alloc", effect="restart")], "restarted the DSP"),
    ],
)
def test_every_waiter_wakes_and_is_told_what_ended_the_session(program, name, faults, cause):
    report = run(program, name, faults=faults, mode="strict")
    assert report.exit_status == 0
    assert sum(each.count for each in losses(report)) == 4
    for finding in losses(report):
        assert cause in finding.detail
        assert (finding.code.name, finding.code.value) == ("AEE_EINTERRUPTED", 0x2E)
        assert finding.injected
    (closing,) = [each for each in report.findings if each.rule != "stale-after-restart"]
    assert "closed by its own callback" in closing.detail


def test_a_lost_queue_is_the_programs_mistake_once_it_has_been_told(program):
    report = run(program, "lost_and_used_again")
    assert report.exit_status == 0
    assert [each.injected for each in losses(report)] == [True, True, False]


def test_closing_the_session_wakes_a_waiter(program):
    report = run(program, "lost_with_its_closed_session")
    (finding,) = report.findings
    assert (report.exit_status, finding.rule) == (0, "use-after-free")
    assert "was deleted with session-1" in finding.detail


def test_a_fault_can_fail_a_write(program):
    report = run(program, "lost_write", faults=[Inject(call="write_packet", nth=2)])
    assert (report.exit_status, [each.rule for each in report.findings]) == (0, ["injected-fault"])
