"""A queue between a host program and DSP code. Each run's journal must replay, with no skel."""

import pytest

from htpsim.native.running import run_program
from htpsim.specs import device_spec
from htpsim_device.control.calls import Inject
from htpsim_device.control.views.calls import SavedJournal
from htpsim_device.control.views.trace import trace_of
from tests.dsp.queues.building import HERE, place_of, relay_client, skel
from tests.native.building import rules_and_lines, run, scenarios

SOURCE = HERE / "both_ends.c"
SCENARIOS = {name: lines for name, lines in scenarios(SOURCE).items() if "own_" not in name}
EINTERRUPTED = 0x2E


@pytest.fixture(scope="module")
def program(native_folder):
    return relay_client(SOURCE, native_folder)


@pytest.fixture(autouse=True)
def _skel_on_the_path(monkeypatch):
    monkeypatch.setenv("ADSP_LIBRARY_PATH", str(skel("relay").parent))


def rules(report):
    return [each.rule for each in report.findings if each.rule != "leak"]


@pytest.mark.parametrize("name", SCENARIOS)
def test_scenario(program, name):
    report = run(program, name, mode="strict")
    assert (report.exit_status, rules_and_lines(report)) == (0, SCENARIOS[name])


def test_cache_flags_carry_the_bytes_on_a_chip_that_is_not_coherent(program):
    report = run(program, "read_by_a_thread", mode="strict", io_coherent=False)
    assert (report.exit_status, report.findings) == (0, [])


def test_without_cache_flags_the_host_keeps_its_own_bytes_there(program):
    assert run(program, "own_without_cache_flags", io_coherent=False).exit_status == 0


@pytest.mark.parametrize(
    ("mode", "expected"),
    [("strict", ["free-while-in-use"]), ("faithful", ["free-while-in-use", "not-mapped"])],
)
def test_an_unread_request_pins_its_buffers(program, mode, expected):
    report = run(program, "own_unmapped_while_queued", mode=mode)
    assert (report.exit_status, rules(report)) == (0, expected)
    unmap = place_of("both_ends.c", "int refused = UNMAP")
    assert report.findings[0].history[-1].site.endswith(unmap)
    assert "and is still unread" in report.findings[0].detail
    assert all(f"{unmap}." in each.detail for each in report.findings[1:])


def test_mistakes_on_the_dsp_get_its_own_codes_and_lines(program):
    report = run(program, "own_mistakes_on_the_dsp")
    assert (report.exit_status, rules(report)) == (0, ["bad-argument"] * 2 + ["not-mapped"])
    importing, _, writing = report.findings
    assert importing.history[-1].site.endswith(place_of("relay.c", "dspqueue_import("))
    assert writing.history[-1].site.endswith(place_of("relay.c", "return dspqueue_write("))
    assert [event.call for event in writing.history].count("dspqueue_write") == 1


def test_a_skel_that_is_closed_with_its_end_open_leaks_it(program):
    report = run(program, "own_left_imported")
    (finding,) = report.findings
    assert (report.exit_status, finding.rule) == (0, "leak")
    assert f"{place_of('relay.c', 'dspqueue_import(')}, when that skel" in finding.detail


def test_a_bad_access_names_the_packet_that_led_to_it(program):
    (finding,) = [f for f in run(program, "own_overrun").findings if f.rule != "leak"]
    sites = " ".join(str(event.site) for event in finding.history)
    assert finding.rule == "out-of-bounds"
    assert place_of("both_ends.c", "{OVERRUN}") in sites
    assert sites.endswith(place_of("relay.c", "[buffers[0].size] = 1"))


def test_the_error_callback_does_not_wait_for_the_packet_callback(program):
    report = run(program, "own_crash_during_a_callback")
    assert (report.exit_status, rules(report)) == (0, ["kernel-crashed"])


def test_a_read_that_a_crash_interrupts_says_so(program):
    """ggml-org/llama.cpp#26123: `dspqueue_read` fails with 0x2e in the middle of a run."""
    report = run(program, "own_crash_in_mid_run")
    assert (report.exit_status, rules(report)) == (
        EINTERRUPTED,
        ["kernel-crashed", "stale-after-restart"],
    )
    loss = report.findings[1]
    assert loss.code.value == EINTERRUPTED
    assert "crashed" in loss.detail
    assert f"{place_of('relay.c', 'abort();')}." in loss.detail


def test_a_read_that_a_restart_interrupts_says_so(program):
    restart = Inject(call="write_packet", nth=3, effect="restart")
    report = run(program, "own_restart_in_mid_run", mode="strict", faults=[restart])
    assert (report.exit_status, rules(report)) == (EINTERRUPTED, ["stale-after-restart"] * 2)
    write, read = report.findings[:2]
    assert (write.code, read.code.value) == (None, EINTERRUPTED)
    assert "fault-1 restarted the DSP" in read.detail
    assert write.injected
    assert read.injected


def test_packets_are_in_the_journal_the_flows_and_the_trace(program):
    saved = []
    spec = device_spec("SM8650", "strict")
    run_program([str(program), "read_by_a_callback"], spec, take_journal=saved.append)
    journal = SavedJournal.model_validate_json(saved[0])
    assert [each.call for each in journal.calls if each.call.endswith(("_write", "_read"))] == [
        "dspqueue_write",
        "dsp_queue_read",
        "dsp_queue_write",
        "dspqueue_read",
    ]
    flows = {(f.role, f.port): f.total_bytes for f in journal.flows if f.user == "queue-1"}
    assert flows == {
        (role, port): size
        for role in ("input", "output")
        for port, size in (("buffers", 16 + 4096), ("message", 6))
    }
    names = [event["name"] for event in trace_of(journal).traceEvents]
    assert names.count("packet in queue-1") == 2
