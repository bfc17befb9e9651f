"""Valid models that ONNX Runtime does not survive."""

import numpy as np
from onnx import TensorProto, helper

from tests.support import node, onnx_model, port

INT_MIN = -(2**31)


def division(ctx):
    a, b, y = (port(name, [1], "int32") for name in "aby")
    return ctx.build([a, b], [y], [node("Div", "a b", "y")])


def constant_division():
    x, y = (port(name, [1], "int32") for name in "xy")
    nodes = [node("Div", "a b", "c"), node("Add", "x c", "y")]
    constants = {"a": np.int32([INT_MIN]), "b": np.int32([-1])}
    return onnx_model([x], [y], nodes, constants).SerializeToString()


def endless(dev):
    """Load a graph that loops for ever, and return the function that runs it."""
    kinds = {"i": TensorProto.INT64, "go": TensorProto.BOOL, "v": TensorProto.FLOAT}
    given = [helper.make_tensor_value_info(name, of, []) for name, of in kinds.items()]
    made = [helper.make_tensor_value_info(f"{name}2", kinds[name], []) for name in ("go", "v")]
    steps = [helper.make_node("Identity", ["go"], ["go2"]), helper.make_node("Neg", ["v"], ["v2"])]
    loop = node("Loop", "trips on x", "y", body=helper.make_graph(steps, "body", given, made))
    constants = {"trips": np.array(2**62), "on": np.array(True)}
    model = onnx_model([port("x", [])], [port("y", [])], [loop], constants)
    graph = dev.context().load(model.SerializeToString())
    return lambda: graph.run({"x": np.array(1, np.float32)})
