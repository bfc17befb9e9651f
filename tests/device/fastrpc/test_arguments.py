"""Which arguments are shared and which copied, and what follows from that."""

import numpy as np
import pytest

import htpsim
from tests.support import filled, holdings, refused, room, rules, running


def test_rpcmem_is_shared_at_any_offset(dev):
    buffer = dev.alloc(64)
    buffer.write(bytes(range(64)))
    result = dev.kernel("copy").invoke(
        [buffer.tensor("uint8", 3, offset=5)], [buffer.tensor("uint8", 9, offset=33)]
    )
    assert result.outputs[0].read().tolist() == [5, 6, 7]
    assert [argument.zero_copy for argument in result.arguments] == [True, True]
    assert (result.copied_bytes, result.findings) == (0, [])
    assert dev.stats().zero_copy_bytes == 12


@pytest.mark.parametrize(
    ("kind", "mapped", "reason"),
    [("heap", False, "heap memory"), ("ion", False, "not registered"), ("ion", True, "is mapped")],
)
def test_other_memory_is_copied_with_the_reason(dev, kind, mapped, reason):
    session, x, y = dev.session(), filled(dev, [1, 2], kind=kind), room(dev, 2)
    if mapped:
        session.map(x.buffer)
    result = dev.kernel("copy", session=session).invoke([x], [y])
    assert [argument.copied_bytes for argument in result.arguments] == [8, 0]
    assert reason in result.arguments[0].reason
    assert rules(result.findings) == ["hidden-copy"]
    assert (y.read().tolist(), dev.stats().copied_bytes) == ([1, 2], 8)


def test_an_empty_argument_is_neither_mapped_nor_copied(dev):
    empty = dev.alloc(8, "heap").tensor("float32", 0)
    result = dev.kernel("copy").invoke([empty], [empty])
    assert (result.copied_bytes, result.findings, result.outputs[0].shape) == (0, [], (0,))


def test_a_range_past_its_registration_fails_even_within_the_page(dev):
    kernel, y = dev.kernel("copy"), room(dev, 200, "uint8")
    outside = dev.alloc(4096, "ion")
    outside.register_fastrpc(size=100)
    outside.register_fastrpc()  # The oldest decides, though this one would hold it.
    for buffer in (dev.alloc(100), outside):
        before = holdings(dev)
        with refused("out-of-bounds", 0x0E):
            kernel.invoke([buffer.tensor("uint8", 101)], [y])
        assert holdings(dev) == before


def test_a_range_that_only_runs_into_a_registration_is_copied(dev):
    buffer = dev.alloc(200, "ion")
    buffer.register_fastrpc(offset=100)
    result = dev.kernel("copy").invoke([buffer], [room(dev, 200, "uint8")])
    assert result.copied_bytes == 200


@pytest.mark.parametrize(("kind", "tail"), [("heap", [0, 0]), ("rpcmem", [9, 9])])
def test_unwritten_output_bytes_are_zeroed_only_when_copied(dev, kind, tail):
    y = filled(dev, [9, 9, 9, 9], kind=kind)
    result = dev.kernel("copy").invoke([filled(dev, [1, 2])], [y])
    assert (result.outputs[0].shape, y.read().tolist()) == ((2,), [1, 2, *tail])


@pytest.mark.parametrize(("kind", "after"), [("heap", [1, 2]), ("rpcmem", [5, 5])])
def test_writes_to_an_input_come_back_only_when_shared(kind, after):
    with running(lambda dsp, inputs, outputs: inputs[0].write(5)) as (dev, kernel):
        x = filled(dev, [1, 2], kind=kind)
        kernel.invoke([x])
        assert x.read().tolist() == after


@pytest.mark.parametrize(("driver", "shift"), [("mainline", 0), ("android", 128)])
def test_the_worked_example(driver, shift):
    seen = {}

    def look(dsp, inputs, outputs):
        seen["output"] = outputs[0].read()
        outputs[0].write(2)
        seen["input"] = inputs[1].read()

    with running(look, driver=driver) as (dev, kernel):
        heap = dev.alloc(0x3000, "heap")
        heap.write(b"\x01" * 0x3000)
        inputs = [heap.tensor("uint8", 100, 0x1000), heap.tensor("uint8", 300, 0x2000)]
        result = kernel.invoke(inputs, [heap.tensor("uint8", 200, 0x2100)])
    offsets = [argument.staging_offset - shift for argument in result.arguments]
    assert (offsets, result.packet_bytes - shift) == ([512, 640, 896], 1096)
    assert [argument.copied_bytes for argument in result.arguments] == [100, 300, 200]
    assert seen["output"].tolist() == [1] * 44 + [0] * 156
    assert seen["input"].tolist() == [1] * 256 + [2] * 44


def test_adjacent_arguments_are_staged_apart(local):
    heap = local.alloc(20, "heap")
    halves = [heap.tensor("uint8", 10, offset) for offset in (0, 10)]
    result = local.kernel("copy").invoke(halves[:1], halves[1:])
    assert [argument.staging_offset for argument in result.arguments] == [640, 768]


def test_copied_arguments_can_work_in_place(dev):
    x = filled(dev, np.arange(5000), kind="heap")
    dev.kernel("add").invoke([x, x], [x])
    np.testing.assert_array_equal(x.read(), 2 * np.arange(5000))


def test_a_second_close_is_einvhandle(dev):
    kernel = dev.kernel("copy")
    kernel.close()
    with refused("double-free", 0x2C):
        kernel.close()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"kernel": "cpy"}, "the nearest are 'copy'"),
        ({"kernel": "copy", "params": {"x": 1}}, "unknown field 'x'"),
        ({"kernel": "quantize"}, "missing field 'scale'"),
        ({"kernel": "quantize", "params": {"scale": "big"}}, "'scale'"),
        ({"kernel": "dynamic_linear"}, "needs the constant 'weight'"),
        ({"kernel": "copy", "constants": {"w": np.zeros(1)}}, "no constant 'w'"),
    ],
)
def test_a_bad_open_names_its_cause(dev, options, cause):
    with pytest.raises(htpsim.InvalidRequest, match=cause):
        dev.kernel(**options)
    assert dev.stats().live.sessions == 0


def test_a_bad_call_names_its_cause(dev):
    kernel, x = dev.kernel("add"), room(dev, 4)
    with pytest.raises(htpsim.InvalidRequest, match=r"takes 2 inputs \(a and b\), not 1"):
        kernel.invoke([x], [x])
    with pytest.raises(htpsim.InvalidRequest, match="write it to a buffer"):
        kernel.invoke([np.zeros(4), x], [x])
    with refused("tensor-mismatch"):
        kernel.invoke([x, room(dev, 5)], [x])
    with refused("out-of-bounds"):
        kernel.invoke([x, x], [room(dev, 3)])
    with refused("misaligned"):
        kernel.invoke([x, x], [dev.alloc(32).tensor("float32", 4, offset=2)])


def test_half_a_surrogate_pair_in_params_is_malformed(rest):
    body = rb'{"kernel": "quantize", "params": {"scale": 1, "w": "\ud800"}}'
    reply = rest.post("/kernels", content=body, headers={"Content-Type": "application/json"})
    assert (reply.status_code, "surrogate" in reply.json()["detail"]) == (422, True)
