"""Traces follow the rules of Perfetto's importer for Chrome's JSON format."""

import json
from collections import defaultdict

import numpy as np
import pytest

import htpsim
from tests.dashboard import scene
from tests.replay import story
from tests.support import MIB, declared, filled, room


def ns(time_us):
    return round(time_us * 1000)


def checked(trace):
    """Check that a trace follows the format's rules, and return its events."""
    events = json.loads(json.dumps(trace, allow_nan=False))["traceEvents"]
    named = {(e["pid"], e["tid"]) for e in events if e["name"] == "thread_name"}
    groups = {e["pid"] for e in events if e["name"] == "process_name"}
    free_from_ns, open_spans = defaultdict(int), {}
    for event in events:
        phase, track = event["ph"], (event["pid"], event["tid"])
        assert list(map(type, (*track, event["name"]))) == [int, int, str]
        assert event["pid"] in groups
        if phase == "M":
            assert isinstance(event["args"]["name"], str)
            continue
        assert event["ts"] >= 0
        if phase == "X":
            assert track in named
            assert event["dur"] >= 0
            assert ns(event["ts"]) >= free_from_ns[track]
            free_from_ns[track] = ns(event["ts"]) + ns(event["dur"])
        elif phase == "C":
            assert list(map(type, event["args"].values())) == [int]
        elif phase == "i":
            assert event["s"] == "t"  # Any wider mark gets a track with no name.
            assert track in named
        elif phase == "b":
            span = event["pid"], event["cat"], event["name"], int(event["id2"]["local"], 16)
            assert open_spans.setdefault(span, event) is event
        else:
            assert phase == "e"
            span = event["pid"], event["cat"], event["name"], int(event["id2"]["local"], 16)
            assert open_spans.pop(span)["ts"] <= event["ts"]
    assert open_spans == {}
    return events


def slices(events, track, phase="X"):
    (tid,) = (e["tid"] for e in events if e["ph"] == "M" and e["args"]["name"] == track)
    return [event for event in events if event["ph"] == phase and event["tid"] == tid]


def of_phase(events, phase):
    return [event for event in events if event["ph"] == phase]


def test_a_trace_has_every_call_finding_and_buffer():
    with htpsim.Device(kernels=[story.careless]) as dev:
        scene.play(dev)
        story.tell(dev)
        events, journal = checked(dev.trace()), dev.journal()
    calls = slices(events, "process main") + slices(events, "process camera")
    assert sorted(call["args"]["seq"] for call in calls) == [entry.seq for entry in journal]
    assert slices(events, "Findings", "i") == of_phase(events, "i")
    marks = [mark["name"] for mark in of_phase(events, "i")]
    assert marks == [rule for entry in journal for rule in entry.rules]
    assert {"frame", "crop", "tile 5"} <= {span["name"] for span in of_phase(events, "b")}
    assert all(slices(events, unit) for unit in ("FastRPC", "DMA", "HVX", "HMX", "CPU fallback"))


def test_times_and_levels_are_the_devices_own(dev):
    graph = declared(dev.context(), MIB)
    buffer = dev.alloc(16, name="frame")
    started_us = dev.advance_clock(5)
    with dev.reserve_vtcm(MIB):
        run = graph.run({"x": buffer.tensor("float32", 4)})
    buffer.close()
    dev.advance_clock(5)
    events = checked(dev.trace())
    parts = slices(events, "FastRPC")[-2:] + slices(events, "DMA")
    assert [part["name"] for part in parts] == ["hidden copy", "round trip", "graph-1"]
    assert sum(part["dur"] for part in parts) == pytest.approx(run.time_us, abs=0.003)
    freed = next(span for span in of_phase(events, "e") if span["name"] == "frame")
    assert freed["ts"] == pytest.approx(started_us + run.time_us, abs=0.001)
    levels = defaultdict(list)
    for counter in of_phase(events, "C"):
        levels[counter["name"]].append(counter["args"]["bytes"])
    assert levels["VTCM"] == [MIB, 0]
    used_bytes = dev.stats().address_space["session-1"].used_bytes
    assert levels["Address space of session-1"] == [MIB, used_bytes]


def test_a_counter_shows_what_arguments_take_during_a_call(local):
    local.kernel("copy").invoke([local.alloc(MIB, "heap")], [local.alloc(MIB)])
    counters = of_phase(checked(local.trace()), "C")
    rise, fall = [each for each in counters if each["name"] == "Address space of session-1"]
    assert rise["args"]["bytes"] == local.stats().address_space["session-1"].peak_bytes > 2 * MIB
    assert fall["args"]["bytes"] == 0
    assert fall["ts"] > rise["ts"]


def test_work_that_overlaps_gets_a_track_beside_it(local):
    graph = declared(local.context(), MIB)
    local.copy(local.alloc(32 * MIB), local.alloc(32 * MIB), MIB, rows=32, wait=False)
    graph.run({"x": [1, 2, 3, 4]})
    events = checked(local.trace())
    assert [each["name"] for each in slices(events, "DMA") + slices(events, "DMA (2)")] == [
        "copy",
        "graph-1",
    ]


def test_a_tiled_kernel_takes_few_slices_and_loses_no_time(local):
    a, y = filled(local, np.ones((128, 128)), "float16"), room(local, (128, 128), "float16")
    done = local.kernel("matmul", reservation=local.reserve_vtcm(8192)).invoke([a, a], [y])
    events = checked(local.trace())
    assert len(slices(events, "HMX")) < 64
    copies_us = sum(each["args"]["busy_us"] for each in slices(events, "DMA"))
    expected_us = done.dma_bytes / local.capabilities().dma_bytes_per_us
    assert copies_us == pytest.approx(expected_us, rel=0.01)


def test_a_trace_starts_afresh_at_a_reset(local):
    story.vtcm(local)
    local.reset()
    local.alloc(8, name="new")
    events = checked(local.trace())
    assert [(e["name"], e["ts"]) for e in of_phase(events, "X")] == [("reset", 0), ("alloc", 0)]
    assert [span["name"] for span in of_phase(events, "b")] == ["new"]
