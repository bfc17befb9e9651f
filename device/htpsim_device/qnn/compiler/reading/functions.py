"""Expand the operators that ONNX Runtime has no code for into the nodes that define them."""

from collections.abc import Mapping, Sequence
from typing import Any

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
_OWN_DOMAIN = "htpsim"


def function_body(
    named: NamedNode, types: Mapping[str, onnx.TypeProto], opsets: Sequence[onnx.OperatorSetIdProto]
) -> list[NamedNode]:
    """Return the nodes that replace an operator with these input types, or none if it stays."""
    node = named.proto
    is_half = any(of.tensor_type.elem_type == onnx.TensorProto.FLOAT16 for of in types.values())
    if node.op_type in _IN_FLOAT16 and not is_half:
        return []
    try:
        body = _inlined_definition(node, types, opsets)
    except Exception:  # Its exceptions share no narrower base. A run will report any error.
        return []
    if any(each.op_type == node.op_type or any(subgraphs(each)) for each in body):
        return []
    outer = {"", *node.input, *node.output}
    for each in body:
        for names in (each.input, each.output):
            names[:] = [name if name in outer else f"{node.output[0]}/{name}" for name in names]
    return [NamedNode(f"{named.name}/{each.op_type}_{i}", each) for i, each in enumerate(body)]


def _inlined_definition(
    node: onnx.NodeProto,
    types: Mapping[str, onnx.TypeProto],
    opsets: Sequence[onnx.OperatorSetIdProto],
) -> Sequence[onnx.NodeProto]:
    """Return the nodes of ONNX's definition of an operator, applied to this node's inputs.

    The definition is inlined as a model's own function, since onnx 1.18 can inline no other kind.
    """
    opset = next(each.version for each in opsets if each.domain in ("", "ai.onnx"))
    schema: Any = onnx.defs.get_schema(node.op_type, opset)
    call = onnx.NodeProto.FromString(node.SerializeToString())
    given = {attribute.name for attribute in node.attribute}
    defaults = (each.default_value for name, each in schema.attributes.items() if name not in given)
    call.attribute.extend(each for each in defaults if each.name)
    versions = schema.function_opset_versions + schema.context_dependent_function_opset_versions
    version = max(each for each in versions if each <= opset)
    if version in schema.function_opset_versions:
        raw = schema.get_function_with_opset_version(version)
    else:
        raw_types = [types.get(name, onnx.TypeProto()).SerializeToString() for name in node.input]
        raw = schema.get_context_dependent_function_with_opset_version(
            version, node.SerializeToString(), raw_types
        )
    function = onnx.FunctionProto.FromString(raw)
    call.domain = function.domain = _OWN_DOMAIN
    imports = [helper.make_opsetid("", opset), helper.make_opsetid(_OWN_DOMAIN, 1)]
    function.ClearField("opset_import")
    function.opset_import.extend(imports)
    outputs = [onnx.ValueInfoProto(name=name) for name in node.output if name]
    inputs = [helper.make_value_info(name, of) for name, of in types.items()]
    graph = helper.make_graph([call], "", inputs, outputs)
    model = helper.make_model(graph, opset_imports=imports, functions=[function])
    return onnx.inliner.inline_local_functions(model).graph.node
