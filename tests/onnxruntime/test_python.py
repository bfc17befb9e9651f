"""A Python program checks each result and error that it gets. These tests check the findings.

A program takes seconds to start, so all the scenarios for one kind of device run in one.
"""

import ast
import contextlib
import re
import sys
from functools import cache

import onnx
import pytest

from htpsim_device.control.calls import Inject
from tests.native.building import run
from tests.onnxruntime.versions import PROGRAMS
from tests.support import MIB

pytestmark = pytest.mark.python_allocator
PROGRAM = PROGRAMS / "scenarios.py"
FAULTS = [Inject(call=call) for call in ("load", "alloc", "register", "execute")]
# A scenario whose name starts with one of these needs such a device.
DEVICES = {
    "with_faults": {"faults": [*FAULTS, Inject(call="execute", nth=3, effect="restart")]},
    "with_little_room": {"address_space_bytes": 5 * MIB, "vtcm_bytes": 4 * MIB},
    "": {},
}
SCENARIOS = {
    each.name: range(each.lineno, each.end_lineno + 1)
    for each in ast.parse(PROGRAM.read_text()).body
    if isinstance(each, ast.FunctionDef) and each.name.count("_") > 0 and not each.args.args
    if each.name != "shared_memory"
}


def device_of(scenario):
    return next(start for start in DEVICES if scenario.startswith(start))


def line_of(finding):
    """Return the latest of the program's lines in a finding. For a leak, that made the object."""
    sites = [each.site for each in finding.history if (each.site or "").startswith(str(PROGRAM))]
    return int(sites[-1].rpartition(":")[2])


@pytest.fixture(scope="module")
def report_of(models):
    @cache
    def report_of(device):
        if device == "with_little_room":
            report_of("")  # It compiles a model that is needed here.
        names = [name for name in SCENARIOS if device_of(name) == device]
        with contextlib.chdir(models):
            options = DEVICES[device]
            report = run(sys.executable, PROGRAM, *names, max_sessions_per_process=1, **options)
        assert report.exit_status == 0
        return report

    return report_of


@pytest.fixture
def findings_of(report_of):
    def findings_of(scenario):
        findings = report_of(device_of(scenario)).findings
        return [each for each in findings if line_of(each) in SCENARIOS[scenario]]

    return findings_of


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_scenario(scenario, findings_of, models):
    found = sorted((line_of(each), each.rule) for each in findings_of(scenario))
    outcome = (models / f"{scenario}.outcome").read_text()
    if outcome != "passed":
        pytest.fail(outcome, pytrace=False)
    announced = [
        (number, rule)
        for number, line in enumerate(PROGRAM.read_text().splitlines(), 1)
        if number in SCENARIOS[scenario] and (comment := re.search(r"# finds: (.*)", line))
        for rule in comment[1].split()
    ]
    assert found == sorted(announced)


@pytest.mark.parametrize("device", DEVICES)
def test_no_finding_lies_outside_the_scenarios(report_of, device):
    lines = {line for lines in SCENARIOS.values() for line in lines}
    assert [each for each in report_of(device).findings if line_of(each) not in lines] == []


def test_copies_merge_and_name_their_ports_and_session(findings_of):
    (finding,) = findings_of("plain_tensors_are_copied")
    assert (finding.count, [each["name"] for each in finding.data["tensors"]]) == (100, ["x", "y"])
    assert "'neg.onnx, session 1'" in finding.detail


def test_only_the_plain_tensor_is_named(findings_of):
    (finding,) = findings_of("one_plain_input_among_shared_ones_is_copied")
    assert [(each["name"], each["copied_bytes"]) for each in finding.data["tensors"]] == [("z", 16)]
    assert "not from the QnnHtpShared allocator" in finding.detail


def test_a_copy_that_no_allocator_can_avoid_has_its_own_remedy(findings_of):
    (finding,) = findings_of("quantization_at_the_edges_goes_to_the_cpu")
    assert finding.data["copied_bytes"] == 8  # Both tensors are uint8.
    assert "offload_graph_io_quantization=0" in finding.hint
    assert "QnnHtpShared" not in finding.hint


def test_the_fallback_counts_partitions_and_crossing_bytes(findings_of):
    data = findings_of("the_cpu_runs_what_htp_cannot")[0].data
    assert (data["partitions"], data["fallback_bytes"], data["nodes"][0]["op"]) == (2, 32, "Acos")


def test_placeholders_are_mentioned_once(findings_of):
    (finding,) = findings_of("a_binary_gives_placeholders")
    assert (finding.count, "placeholders" in finding.detail) == (1, True)


def test_only_the_retry_after_a_restart_is_the_programs_fault(report_of):
    report = report_of("with_faults")
    assert [each.rule for each in report.failures()] == ["stale-after-restart"]
    assert all(fault.fired for fault in report.faults)


def context_attributes(path):
    nodes = [each for each in onnx.load(path).graph.node if each.op_type == "EPContext"]
    value = onnx.helper.get_attribute_value
    return [{each.name: value(each) for each in n.attribute} for n in nodes]


def test_a_compiled_model_says_that_it_is_htpsims(report_of, models):
    report_of("")
    beside, embedded = (context_attributes(models / f"split_ctx_{mode}.onnx") for mode in "01")
    assert [each["source"] for each in beside + embedded] == [b"htpsim"] * 4
    assert beside[1]["ep_cache_context"] == b"split_ctx_0_htpsim_1.bin"
    assert embedded[0]["ep_cache_context"].startswith(b"htpsim partition, version 1. It is no QNN")
    assert embedded[0]["partition_name"].startswith(b"own_")


def test_a_compiled_model_states_its_spill_fill_only_if_asked(report_of, models):
    report_of("")
    assert context_attributes(models / "unstated.onnx")[0]["max_size"] == 0
    assert context_attributes(models / "stated.onnx")[0]["max_size"] >= 32 * MIB
