"""Expand the operators that ONNX Runtime has no code for into the nodes that define them."""

from collections.abc import Mapping, Sequence

import onnx
import onnx.inliner
from onnx import helper

from htpsim_device.qnn.compiler.network import NamedNode
from htpsim_device.qnn.compiler.reading.model import subgraphs

# Neither the CPU provider nor Qualcomm's has code for these, so their parts are placed one by one.
_ALWAYS = frozenset(
    """CausalConvWithState CenterCropPad Mish NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss
    SwiGLU""".split()  # noqa: SIM905
)
# The CPU provider has these for float32, but not for float16.
_IN_FLOAT16 = frozenset({"ReduceL1", "ReduceLogSum", "ReduceSumSquare"})
MAY_BE_EXPANDED = _ALWAYS | _IN_FLOAT16


def function_body(
    named: NamedNode, types: Mapping[str, onnx.TypeProto], opsets: Sequence[onnx.OperatorSetIdProto]
) -> list[NamedNode]:
    """Return the nodes that replace an operator with these input types, or none if it stays."""
    node = named.proto
    is_half = any(of.tensor_type.elem_type == onnx.TensorProto.FLOAT16 for of in types.values())
    if node.op_type in _IN_FLOAT16 and not is_half:
        return []
    inputs = [helper.make_value_info(name, of) for name, of in types.items()]
    outputs = [onnx.ValueInfoProto(name=name) for name in node.output if name]
    model = helper.make_model(helper.make_graph([node], "", inputs, outputs), opset_imports=opsets)
    try:
        body = onnx.inliner.inline_selected_functions(
            model, [("", node.op_type)], inline_schema_functions=True
        ).graph.node
    except Exception:  # Its exceptions share no narrower base. A run will report any error.
        return []
    if any(each.op_type == node.op_type or any(subgraphs(each)) for each in body):
        return []
    outer = {"", *node.input, *node.output}
    for each in body:
        for names in (each.input, each.output):
            names[:] = [name if name in outer else f"{node.output[0]}/{name}" for name in names]
    return [NamedNode(f"{named.name}/{each.op_type}_{i}", each) for i, each in enumerate(body)]
