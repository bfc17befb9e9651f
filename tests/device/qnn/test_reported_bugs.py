"""Bugs that people met on real devices, each with its fix."""

import numpy as np
import pytest

import htpsim
from tests.support import MIB, declared, node, onnx_model, port, refused, registered, unary


def instance_norm(ctx, shape):
    constants = dict.fromkeys(("scale", "bias"), np.ones(shape[1], np.float32))
    nodes = [node("InstanceNormalization", "x scale bias", "y") | {"name": "norm"}]
    return ctx.build([port("x", shape)], [port("y", shape)], nodes, constants)


@pytest.mark.parametrize("shape", [(1, 32, 256, 256), (1, 32, 512, 576)])
def test_an_instance_norm_larger_than_vtcm_loads(context, shape):
    """pytorch/executorch#1430 failed in January 2024. QNN 2.51 compiles it."""
    assert instance_norm(context, shape).findings == []


class TestBuiltForMoreVtcm:
    """pytorch/executorch#9084"""

    def test_bug(self):
        with htpsim.Device("SM8350") as dev, refused("target-mismatch", 5005) as caught:
            declared(dev.context(), vtcm_bytes=8 * MIB)
        error = caught.value
        assert all(word in error.detail for word in ("8 MiB", "4 MiB", "SM8650"))
        assert ("SA8295" in error.data["loads_on"], "QCM6490" in error.data["loads_on"]) == (
            True,
            False,
        )

    def test_fix(self):
        with htpsim.Device("SM8350") as dev:
            assert declared(dev.context(), vtcm_bytes=4 * MIB).findings == []


class TestBuiltForANewerArchitecture:
    """pytorch/executorch#1176"""

    def test_bug(self):
        with htpsim.Device("SA8295") as dev, refused("target-mismatch", 14001) as caught:
            unary(dev.context(), target="SM8450")
        assert "built for:   SM8450, v69" in caught.value.detail
        assert "running on:  SA8295, v68" in caught.value.detail

    def test_fix(self):
        with htpsim.Device("SA8295") as dev:
            assert unary(dev.context(), target="SA8295").findings == []


class TestRunWithAnotherShape:
    """onnxruntime/onnxruntime-qnn#160"""

    @pytest.mark.parametrize(("compiled", "size"), [((1,), None), ((1, 1), 1)])
    def test_bug(self, local, context, compiled, size):
        with refused("tensor-mismatch") as caught:
            unary(context, shape=compiled).run({"x": registered(local, context, np.ones((1, 128)))})
        data = caught.value.data
        assert (data["tensor"], data["axis"]) == ("x", 1)
        assert (data["expected_size"], data["actual_size"]) == (size, 128)
        assert "axis 1 is 128" in caught.value.detail
        assert "Load the graph" in caught.value.hint

    def test_fix(self, local, context):
        x = registered(local, context, np.ones((1, 128)))
        assert unary(context, shape=(1, 128)).run({"x": x}).findings == []


class TestSpillFillGroupSizedByItsFirstMember:
    """onnxruntime/onnxruntime-qnn#328"""

    def load_both(self, dev, group_bytes):
        first = dev.context(spill_fill_bytes=group_bytes)
        declared(first, spill_fill_bytes=32 * MIB)
        return declared(dev.context(spill_fill_group=first), spill_fill_bytes=96 * MIB)

    def test_bug(self, local):
        with refused("spill-fill-too-small") as caught:
            self.load_both(local, 32 * MIB)
        assert [each["needed_bytes"] for each in caught.value.data["members"]] == [
            32 * MIB,
            96 * MIB,
        ]
        assert f"spill_fill_bytes={96 * MIB}" in caught.value.hint

    def test_fix(self, local):
        graph = self.load_both(local, 96 * MIB)
        assert local.stats().address_space[graph.session].used_bytes == 96 * MIB


class TestFp16ConvolutionOverflows:
    """onnxruntime/onnxruntime-qnn#686"""

    def run(self, dev, ctx, weight):
        ports = [port("x", (1, 8, 1, 1))], [port("y", (1, 1, 1, 1))]
        nodes = [node("Conv", "x w", "sum") | {"name": "conv"}, node("Relu", "sum", "y")]
        weights = {"w": np.full((1, 8, 1, 1), weight, np.float32)}
        graph = ctx.build(*ports, nodes, weights, precision="fp16")
        return graph.run({"x": registered(dev, ctx, np.full((1, 8, 1, 1), 200))})

    def test_bug(self, dev, ctx):
        result = self.run(dev, ctx, 100)
        (finding,) = result.findings
        assert (finding.rule, result["y"].read().item()) == ("fp16-overflow", np.inf)
        assert (finding.data["node"], finding.data["peak"]) == ("conv", 160_000)

    def test_fix(self, local, context):
        result = self.run(local, context, 10)
        assert (result.findings, result["y"].read().item()) == ([], 16_000)


class TestConstantOfAnotherWidth:
    """microsoft/onnxruntime#26993"""

    GRAPH = [port("x", [1], "float16")], [port("y", [1], "float16")], [node("Add", "x c", "y")]

    def in_request(self, ctx, raw):
        return ctx.build(*self.GRAPH, {"c": {"dtype": "float16", "shape": [1], "base64": raw}})

    def in_model(self, ctx, raw):
        model = onnx_model(*self.GRAPH, {"c": np.float16([1])})
        model.graph.initializer[0].raw_data = raw
        return ctx.load(model.SerializeToString())

    @pytest.mark.parametrize("load", [in_request, in_model])
    def test_bug(self, context, load):
        cause = r"'c' holds 4 bytes, but float16\[1\] takes 2 bytes; that size fits float32"
        with pytest.raises(htpsim.InvalidRequest, match=cause):
            load(self, context, np.float32(1).tobytes())

    @pytest.mark.parametrize("load", [in_request, in_model])
    def test_fix(self, context, load):
        assert load(self, context, np.float16(1).tobytes()).findings == []
