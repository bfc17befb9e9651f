import numpy as np
import pytest
from onnx import helper

import htpsim
from htpsim_device.core.api.calls import Caller
from htpsim_device.core.limits import Limits
from htpsim_device.device import SimulatedDevice
from htpsim_device.profiles.spec import DeviceSpec
from htpsim_device.qnn.calls import OpenContext
from htpsim_device.qnn.graphs.calls import Load, UploadModel
from tests.support import MIB, node, onnx_model, port, refused, unary


def call(request_type, limits, **fields):
    device = SimulatedDevice(DeviceSpec(), limits=limits)
    if request_type is Load:
        fields["context"] = device.call(OpenContext(), Caller()).id
    return device.call(request_type(**fields), Caller())


def upload(model, **limits):
    return call(UploadModel, Limits(**limits), payload=memoryview(model.SerializeToString()))


def test_nodes_are_counted_inside_subgraphs():
    branch = onnx_model([], [port("b")], [node("Neg", "x", "a"), node("Neg", "a", "b")]).graph
    nodes = [node("If", "c", "y", then_branch=branch, else_branch=branch)]
    model = onnx_model([port("x"), port("c", (), "bool")], [port("y")], nodes)
    assert upload(model, nodes=5).id
    with pytest.raises(htpsim.LimitExceeded, match="would be 5"):
        upload(model, nodes=4)


def with_functions(callees):
    """Function `i` calls `callees[i]` twice."""
    model = onnx_model([port("x")], [port("y")], [node("F0", "x", "y")])
    model.graph.node[0].domain = "mine"
    for index, callee in enumerate(callees):
        body = [helper.make_node(callee, a, b, domain="mine") for a, b in ("ab", "bc")]
        model.functions.append(helper.make_function("mine", f"F{index}", "a", "c", body, []))
    return model


def test_functions_are_counted_at_every_call_before_they_are_inlined():
    with pytest.raises(htpsim.LimitExceeded, match=str(2**40)):
        upload(with_functions([f"F{index + 1}" for index in range(40)]))
    with pytest.raises(htpsim.InvalidRequest, match="cycle"):
        upload(with_functions(["F1", "F0"]))


def test_a_requests_nodes_are_counted():
    nodes = [node("Neg", "x", "t"), node("Neg", "t", "y")]
    with pytest.raises(htpsim.LimitExceeded, match="nodes"):
        call(Load, Limits(nodes=1), inputs=[port("x")], outputs=[port("y")], nodes=nodes)


def test_rank_is_limited_at_the_ports():
    ports = {"inputs": [port("x", [1] * 3)], "outputs": [port("y", [1] * 3)]}
    with pytest.raises(htpsim.LimitExceeded, match="rank of 'x'"):
        upload(onnx_model(**ports, nodes=[node("Neg", "x", "y")]), rank=2)
    with pytest.raises(htpsim.LimitExceeded, match="rank of 'x'"):
        call(Load, Limits(rank=2), **ports, weights_bytes=0)


def test_a_rank_that_doubles_at_each_node_is_stopped_early(context):
    nodes = [node("Gather", f"t{i} t{i}", f"t{i + 1}") for i in range(60)]
    with pytest.raises(htpsim.LimitExceeded, match="rank of 't5'"):
        context.build([port("t0", (1, 1), "int64")], [port("t60", (), "int64")], nodes)


def test_a_constant_that_folds_to_terabytes_is_refused(context):
    nodes = [
        node("ConstantOfShape", "n", "c"),
        node("ReduceSum", "c", "s"),
        node("Add", "x s", "y"),
    ]
    with pytest.raises(htpsim.LimitExceeded, match="constant 'c'"):
        context.build([port("x")], [port("y")], nodes, {"n": np.array([2**40])})


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ([node("Neg", "x", "t")], "outputs include 'y'"),
        ([node("Neg", "x", "y"), node("Abs", "x", "y")], "defines 'y' more than once"),
        ([node("Add", "x t", "y"), node("Neg", "y", "t")], "cycle"),
        ([node("Cast", "x", "y", to="int32")], r"nodes make int32\[4\]"),
    ],
)
def test_a_malformed_graph_is_refused_with_its_cause(context, nodes, cause):
    with pytest.raises(htpsim.InvalidRequest, match=cause):
        context.build([port("x")], [port("y")], nodes)


def test_a_chips_assumed_vtcm_size_only_warns():
    with htpsim.Device("SM7550") as dev:
        unary(dev.context(), vtcm_bytes=4 * MIB).run({"x": [1, 2, 3, 4]})
        finding = dev.findings()[0]
    assert (finding.rule, finding.severity) == ("target-mismatch", "warning")
    assert "only assumes" in finding.detail
    given = htpsim.Device("SM7550", overrides={"vtcm_bytes": 3 * MIB})
    with given, refused("target-mismatch"):
        unary(given.context(), vtcm_bytes=4 * MIB)
