"""Bugs that people had on real devices, each as the bug and as its fix.

The reductions are ours and were not run on hardware. Those about compiling a graph are in
qnn/test_reported_bugs.py, and those that need a C program are with the native tests.
"""

import contextlib

import numpy as np
import pytest

import htpsim
from tests.support import (
    GIB,
    KIB,
    MIB,
    declared,
    filled,
    line_with,
    next_line,
    node,
    port,
    refused,
    registered,
    room,
    rules,
    running,
    unary,
)

FRAME = (1, 3, 224, 224)


@pytest.fixture(params=["bug", "fix"])
def fixed(request):
    return request.param == "fix"


@contextlib.contextmanager
def verdict(dev, fixed, rule, code=...):
    """The bug is refused, and its finding is added to the list; the fix gives no finding."""
    found = []
    if fixed:
        yield found
        assert dev.findings() == []
    else:
        with refused(rule, code) as caught:
            yield found
        found.append(caught.value)


def test_registering_before_every_run(local, fixed):
    """pytorch/executorch#13421"""
    ctx, frame = local.context(), local.alloc(16, "ion")
    graphs = [unary(ctx), unary(ctx, "Abs")]
    first_site = next_line()
    image = ctx.register(frame, "float32", 4)
    for run in range(100):
        with contextlib.suppress(htpsim.DeviceError):
            ctx.register(frame, "float32", 4, reuse=fixed)
        graphs[run % 2].run({"x": image})
    summary = [
        (f.count, f.code.value, f.data["registration"], f.data["registered_at"])
        for f in local.findings()
    ]
    assert summary == ([] if fixed else [(100, 8002, image.id, first_site)])


def test_a_handle_cached_by_address(local, fixed):
    """pytorch/executorch#13421, from its review"""
    ctx, frame, shape = local.context(), local.alloc(602_112, "ion"), (1, 3, 448, 448)
    graph, floats = unary(ctx, "Abs", shape, "uint8"), ctx.register(frame, "float32", FRAME)
    with verdict(local, fixed, "tensor-mismatch") as found:
        graph.run({"x": ctx.register(frame, "uint8", shape) if fixed else floats})
    for error in found:
        assert "the type is float32, not uint8; axis 2 is 224" in error.detail
        assert "its own handle" in error.hint


def test_a_stale_record_after_reloading(local, fixed):
    """pytorch/executorch#15732"""
    old = local.alloc(16)
    with local.context() as ctx:
        unary(ctx).run({"x": ctx.register(old, "float32", 4)})
    freed_at = next_line()
    old.close()
    new = local.alloc(16, name="reloaded")
    with verdict(local, fixed, "use-after-free") as found:
        local.context().register(new if fixed else old, "float32", 4)
    for error in found:
        assert f"was freed at {freed_at}" in error.detail
        for number in (f"fd {old.fd}", f"address {old.address:#x}"):
            assert f"{number} now names {new.id} 'reloaded'" in error.detail


def test_deregistering_after_the_context_is_freed(local, fixed):
    """nntrainer/nntrainer#4006"""
    ctx = local.context()
    handles = [registered(local, ctx, [1]) for _ in range(2)]
    with verdict(local, fixed, "use-after-free") as found:
        for each in [*handles, ctx] if fixed else [ctx, *handles]:
            each.close()
    for error in found:
        assert error.data["alive_at_free"] == handles
        assert [event.call for event in error.history] == [
            "register",
            "close_context",
            "deregister",
        ]


def test_unmapping_without_freeing(fixed):
    """qualcomm/fastrpc#137"""
    overrides = {"delayed_unmap": True, "address_space_bytes": 2 * GIB}
    with htpsim.Device(overrides=overrides) as dev:
        session, window = dev.session(), []
        with verdict(dev, fixed, "address-space-exhausted", 1) as found:
            for _ in range(16):
                if len(window) == 4:
                    buffer, mapping = window.pop(0)
                    mapping.close()
                    if fixed:
                        buffer.close()
                buffer = dev.alloc(256 * MIB)
                window.append((buffer, session.map(buffer)))
    for error in found:
        assert error.data["held_bytes"] == {"buffer": 3 * 256 * MIB, "unmapped": 5 * 256 * MIB}
        assert "free those buffers: that saves 1.25 GiB" in error.hint


def test_the_runtimes_own_memory(local, fixed):
    """microsoft/onnxruntime#25696"""
    ctx = local.context()
    declared(ctx, local.capabilities().address_space_bytes - 200 * MIB)
    with verdict(local, fixed, "address-space-exhausted", 1002) as found:
        declared(local.context(local.session()) if fixed else ctx, 0, 280 * MIB)
    for error in found:
        assert "280 MiB  asked: spill-fill of graph-2, which the runtime allocates" in error.detail
        assert error.history[-1].call == "load"


def test_ten_contexts_with_their_own_scratch(fixed):
    """google-ai-edge/LiteRT#5141"""
    with htpsim.Device(overrides={"address_space_bytes": 3380 * MIB}) as dev:
        group = {"spill_fill_group": dev.context(spill_fill_bytes=350 * MIB)} if fixed else {}
        with verdict(dev, fixed, "address-space-exhausted", 1002) as found:
            for _ in range(10):
                declared(dev.context(**group), 21_409_792, 350 * MIB)
    for error in found:
        assert error.data["held_bytes"] == {"weights": 9 * 21_409_792, "spill-fill": 9 * 350 * MIB}
        assert error.data["savings_bytes"]["spill-fill"] == 9 * 350 * MIB
        assert error.data["savings_bytes"]["weights"] == 0


def test_an_idle_process_holds_every_session(fixed):
    """ggml-org/llama.cpp#27785"""
    with htpsim.Device(overrides={"max_sessions": 4}) as dev:
        for _ in range(1 if fixed else 4):
            dev.process("idle").session()
        with verdict(dev, fixed, "sessions-exhausted") as found:
            dev.session()
    for error in found:
        assert [(each["process"], each["runs"]) for each in error.data["holders"]] == [
            ("idle", 0)
        ] * 4


def test_a_forked_child_tears_down_its_parents_context(local, fixed):
    """qualcomm/qai-appbuilder#241"""
    ctx, child = local.context(), local.process("child")
    graph, x = unary(ctx), registered(local, ctx, [1, 2, 3, 4])
    with verdict(local, fixed, "wrong-process") as found, child:
        (child.context() if fixed else child.inherit(ctx)).close()
    assert graph.run({"x": x}).findings == []
    for error in found:
        assert error.data == {"caller": "child", "owner": "main"}


def test_a_graph_wants_vtcm_that_another_client_holds(local, fixed):
    """alibaba/MNN#4587"""
    holder = local.process("camera").reserve_vtcm(MIB, priority=197, yieldable=fixed)
    ctx = local.context()
    graph, x = declared(ctx, vtcm_bytes=8 * MIB), registered(local, ctx, [1, 2, 3, 4])
    with verdict(local, fixed, "vtcm-exhausted") as found:
        graph.run({"x": x})
    assert holder.yielded == fixed
    for error in found:
        assert "It fails without waiting" in error.detail
        assert "1 MiB  reservation-1 of process 'camera', priority 197, not yield" in error.detail


def test_rows_allocated_one_by_one(local, fixed):
    """apache/tvm#10903"""
    vtcm = local.reserve_vtcm(MIB, pool="tvm")
    with verdict(local, fixed, "vtcm-exhausted") as found:
        vtcm.alloc(2048 * 256) if fixed else [vtcm.alloc(256, align=2048) for _ in range(2048)]
    for error in found:
        data = error.data
        assert (data["asked_bytes"], data["used_bytes"], data["largest_gap_bytes"]) == (256, MIB, 0)
        assert data["rounding_bytes"] == 513 * (2048 - 256)
        assert "but for rounding" in error.hint


def test_reading_more_scratch_than_was_written(fixed):
    """apache/tvm#13144"""

    def kernel(dsp, inputs, outputs):
        tile = dsp.vtcm("uint8", 64 * KIB)
        tile.write(np.ones((64 if fixed else 60) * KIB))
        outputs[0].write(tile.read())

    with running(kernel, "faithful") as (dev, handle):
        result = handle.invoke([], [room(dev, 64 * KIB, "uint8")])
        assert (result[0].read() == 1).all() == fixed
    ranges = [(f.rule, f.data["offset"], f.data["size"]) for f in result.findings]
    assert ranges == ([] if fixed else [("uninitialized-read", 60 * KIB, 4 * KIB)])


def test_bypassing_dma_after_a_store(fixed):
    """apache/tvm#13844"""

    def kernel(dsp, inputs, outputs):
        outputs[0][2:].write(1)
        if fixed:
            dsp.flush(outputs[0])
        dsp.copy(outputs[0], dsp.vtcm("float32", 4), bypass=True)

    with running(kernel) as (dev, handle), verdict(dev, fixed, "stale-cache") as found:
        handle.invoke([], [room(dev, 4)])
    for error in found:
        assert error.data == {
            "offset": 8,
            "size": 8,
            "reader": "dma",
            "writer": "dsp",
            "missing": "flush",
        }
        assert line_with(kernel, "write(1)") in error.detail


def test_a_second_frame_with_no_sync(fixed):
    """commaai/openpilot#26904"""
    overrides = {"io_coherent": False, "driver": "mainline"}
    with htpsim.Device(mode="faithful", overrides=overrides) as dev:
        session, x, y = dev.session(), filled(dev, [1]), room(dev, 1)
        session.map(x.buffer)
        kernel = dev.kernel("copy", session=session)
        kernel.invoke([x], [y])
        x.array[:] = 2
        if fixed:
            x.buffer.sync("to_device")
        result = kernel.invoke([x], [y])
        assert (y.read().item(), rules(result.findings)) == (
            (2, []) if fixed else (1, ["stale-cache"])
        )


def test_one_input_on_the_heap(local, fixed):
    """onnxruntime/onnxruntime-qnn#656"""
    ctx = local.context()
    graph = ctx.build([port("a"), port("b")], [port("y")], [node("Add", "a b", "y")])
    b = registered(local, ctx, [1] * 4) if fixed else room(local, 4, kind="heap")
    result = graph.run({"a": registered(local, ctx, [1] * 4), "b": b})
    copied = [tensor for finding in result.findings for tensor in finding.data["tensors"]]
    expected = {
        "name": "b",
        "role": "input",
        "copied_bytes": 16,
        "reason": "buffer-1 is heap memory",
    }
    assert copied == ([] if fixed else [expected])


def test_a_bias_packed_after_nine_weights(local, fixed):
    """google/XNNPACK#6306"""
    with verdict(local, fixed, "misaligned") as found:
        local.context().register(local.alloc(16), "int32", 1, offset=12 if fixed else 9)
    for error in found:
        assert error.data == {"offset": 9, "element_bytes": 4, "aligned_offset": 12}


def test_retrying_with_the_old_context_after_a_restart(local, fixed):
    """onnxruntime/onnxruntime-qnn#459"""
    buffer = local.alloc(16)

    def build():
        ctx = local.context()
        return ctx, unary(ctx), ctx.register(buffer, "float32", 4)

    ctx, graph, x = stale = build()
    local.inject("execute", effect="restart")
    with refused("stale-after-restart", 1007) as caught:
        graph.run({"x": x})
    assert caught.value.data["stale"] == list(stale)
    assert caught.value.data["rebuild_order"] == ["contexts", "graphs", "registrations"]
    if fixed:
        ctx.close()
        ctx, graph, x = build()
    with contextlib.suppress(htpsim.DeviceError):
        graph.run({"x": x})
    assert [finding.injected for finding in local.findings()] == [True] + [False] * (not fixed)


def many_offsets(dev, ctx):
    buffer, graph = dev.alloc(160, "ion"), unary(ctx)
    for offset in range(0, 160, 16):
        graph.run({"x": ctx.register(buffer, "float32", 4, offset)})


def one_registration_for_every_graph(dev, ctx):
    x = registered(dev, ctx, [1, 2, 3, 4])
    for op in ("Neg", "Abs", "Relu"):
        unary(ctx, op).run({"x": x})


def one_buffer_in_two_contexts(dev, ctx):
    tensor = room(dev, 4, kind="ion")
    for each in (ctx, dev.context()):
        unary(each).run({"x": each.register(tensor)})


def an_output_as_the_next_input(dev, ctx):
    first = unary(ctx).run({"x": registered(dev, ctx, [1, 2, 3, 4])})
    assert unary(ctx).run({"x": first["y"]})["y"].read().tolist() == [1, 2, 3, 4]


def shared_and_then_freed(dev, ctx):
    original = filled(dev.process("camera"), [1, 2, 3, 4], kind="ion").buffer
    x = ctx.register(original.share("main"), "float32", 4)
    original.close()
    assert unary(ctx).run({"x": x})["y"].read().tolist() == [-1, -2, -3, -4]


def any_sub_range_with_no_sync(dev, ctx):
    buffer = dev.alloc(9000)
    buffer.write(b"abc", 4095)
    x, y = (buffer.tensor("uint8", 3, offset) for offset in (4095, 1))
    dev.kernel("copy").invoke([x], [y])
    assert buffer.read(1, 3) == b"abc"


@pytest.mark.parametrize("mode", ["strict", "faithful"])
@pytest.mark.parametrize(
    "use",
    [
        many_offsets,
        one_registration_for_every_graph,
        one_buffer_in_two_contexts,
        an_output_as_the_next_input,
        shared_and_then_freed,
        any_sub_range_with_no_sync,
    ],
)
def test_legal_use_gives_no_finding(use, mode):
    with htpsim.Device(mode=mode) as dev:
        use(dev, dev.context())
        assert (dev.findings(), dev.stats().copied_bytes) == ([], 0)
