"""Each malformed call names its cause, and leaves the device as it was."""

from types import SimpleNamespace

import numpy as np
import pytest
from onnx import TensorProto, helper

import htpsim
from tests.support import declared, holdings, node, onnx_model, port, running, unary

X, Y, NEG = [port("x")], [port("y")], [node("Neg", "x", "y")]


def model_with(value):
    model = onnx_model(X, Y, NEG)
    model.graph.input[0].CopyFrom(value)
    return model.SerializeToString()


def without_opset():
    model = onnx_model(X, Y, NEG)
    del model.opset_import[:]
    return model.SerializeToString()


CASES = {
    "names a buffer": lambda t: t.dev.context(t.host.id),
    "no object has the id": lambda t: t.dev.inject("map", target="thing-1"),
    "starts no spill-fill group": lambda t: t.dev.context(spill_fill_group=t.ctx),
    "above 'size'": lambda t: t.dev.reserve_vtcm(128, min_size=256),
    "missing field 'size'": lambda t: t.dev.alloc(None),
    "needs a 'reservation'": lambda t: t.dev.alloc(8, "vtcm"),
    "takes 'blocks' and 'block_size'": lambda t: t.vtcm.alloc_2d(2, None),
    "discontiguous": lambda t: t.grid.array,
    "'rows' needs 'size'": lambda t: t.dev.copy(t.host, t.grid, rows=2),
    "makes the rows overlap": lambda t: t.dev.copy(t.host, t.grid, 8, rows=2, dst_stride=4),
    "cannot use it": lambda t: t.dev.kernel("copy", session=t.other, reservation=t.vtcm),
    "cannot reach": lambda t: t.quantize.invoke([t.grid], [t.host]),
    "out of range for uint8": lambda t: t.quantize.invoke([t.host.tensor("float32", 4)], [t.host]),
    "the host cannot reach": lambda t: t.graph.run({"x": t.grid.tensor("float32", 4)}),
    "either 'data' or 'base64'": lambda t: t.graph.run({"x": {"data": None}}),
    "needs 'dtype' and 'shape'": lambda t: t.graph.run({"x": {"base64": "AAAA"}}),
    "has 2 elements": lambda t: t.graph.run({"x": {"data": [1, 2], "shape": [4]}}),
    "not a valid bool": lambda t: t.graph.run({"x": {"data": [2], "dtype": "bool"}}),
    "exactly one of": lambda t: t.ctx.build(X, Y, NEG, weights_bytes=1),
    "at least one of 'outputs'": lambda t: t.ctx.declare(X, [], 0),
    "'constants' go with": lambda t: t.ctx.declare(
        X, Y, 0, constants={"c": {"dtype": "int8", "shape": [], "data": 1}}
    ),
    "'spill_fill_bytes' goes with": lambda t: t.ctx.build(X, Y, NEG, spill_fill_bytes=1),
    "brings its own": lambda t: t.ctx.declare(X, Y, None, model="model-1"),
    "more than one input": lambda t: t.ctx.declare(X + X, Y, 0),
    "both 'dims' and 'bounds'": lambda t: unary(t.ctx, shape=["n"], dims={"n": 1}, bounds={"n": 1}),
    "no dimension is named 'm'": lambda t: unary(t.ctx, dims={"m": 1}),
    "overflows": lambda t: unary(t.ctx, shape=["n", "n"], dims={"n": 2**40}),
    "has no output 'x'": lambda t: declared(t.ctx, aliases={"x": "y"}),
    "both an input and a constant": lambda t: t.ctx.build(X, Y, NEG, {"x": np.float32([1])}),
    "must be of type float": lambda t: t.ctx.build(X, Y, [node("Elu", "x", "y", alpha="big")]),
    "attribute 'value'": lambda t: t.ctx.build([], Y, [node("Constant", "", "y", value={})]),
    "names no opset": lambda t: t.ctx.load(without_opset()),
    "has no shape": lambda t: t.ctx.load(
        model_with(helper.make_tensor_value_info("x", TensorProto.FLOAT, None))
    ),
    "a tensor of string": lambda t: t.ctx.load(
        model_with(helper.make_tensor_value_info("x", TensorProto.STRING, [4]))
    ),
    "of sequence_type": lambda t: t.ctx.load(
        model_with(helper.make_tensor_sequence_value_info("x", TensorProto.FLOAT, [4]))
    ),
    "past the limit of 4194304": lambda t: t.large.run({}, return_data=True),
}


@pytest.mark.parametrize("cause", CASES)
def test_a_call(local, cause):
    things = SimpleNamespace(dev=local, ctx=local.context(), other=local.session())
    things.host, things.vtcm = local.alloc(64), local.reserve_vtcm(4096)
    things.grid, things.graph = things.vtcm.alloc_2d(2, 16), declared(things.ctx)
    things.large = things.ctx.declare([], [port("y", [2**23], "uint8")], 0)
    params = {"scale": 1, "zero_point": -1}
    things.quantize = local.kernel("quantize", session=things.other, params=params)
    before = holdings(local)
    with pytest.raises(htpsim.DeviceError, match=cause) as caught:
        CASES[cause](things)
    assert (caught.value.rule, holdings(local)) == (None, before)


@pytest.mark.parametrize(
    ("cause", "mistake"),
    [
        ("do not make 3 equal blocks", lambda dsp: dsp.vtcm("uint8", 8, blocks=3)),
        ("power of two", lambda dsp: dsp.vtcm("uint8", 8, align=3)),
        ("complex64 is none of", lambda dsp: dsp.vtcm(np.complex64, 8)),
        ("negative size", lambda dsp: dsp.vtcm("uint8", -1)),
        ("a slice has no step", lambda dsp: dsp.vtcm("uint8", 8)[::2]),
        ("unknown field 'stride'", lambda dsp: dsp.copy(None, None, stride=1)),
    ],
)
def test_a_kernels_misuse_of_its_dsp_is_a_crash(cause, mistake):
    with (
        running(lambda dsp, inputs, outputs: mistake(dsp)) as (_, kernel),
        pytest.raises(htpsim.RuleBroken, match=cause) as caught,
    ):
        kernel.invoke()
    assert caught.value.rule == "kernel-crashed"
