"""Build an ONNX model from a request's `nodes`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import onnx
from onnx import AttributeProto, helper, numpy_helper
from pydantic import ValidationError

from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.api.fields import ELEMENT_BYTES
from htpsim_device.core.limits import Limits
from htpsim_device.core.reporting.format import nearest, quoted
from htpsim_device.qnn.compiler.reading.model import OnnxModel
from htpsim_device.qnn.execution.inline_values import array_of
from htpsim_device.qnn.graphs.calls import Constant, Node
from htpsim_device.qnn.graphs.ports import Port

OPSET = 21
_IR_VERSION = 10  # The one that came with that opset.
_SCALARS: dict[int, tuple[type, ...]] = {
    AttributeProto.INT: (int,),
    AttributeProto.FLOAT: (int, float),
    AttributeProto.STRING: (str,),
}
_LISTS: dict[int, int] = {
    AttributeProto.INTS: AttributeProto.INT,
    AttributeProto.FLOATS: AttributeProto.FLOAT,
    AttributeProto.STRINGS: AttributeProto.STRING,
}


def build(
    inputs: Sequence[Port],
    outputs: Sequence[Port],
    nodes: Sequence[Node],
    constants: Mapping[str, Constant],
    limits: Limits,
) -> OnnxModel:
    """Return the model that a request describes. Refuses unknown operators and attributes."""
    limits.require("nodes", len(nodes), "the graph's nodes")
    if clash := [port.name for port in inputs if port.name in constants]:
        raise InvalidRequest(f"{quoted(clash)} cannot be both an input and a constant")
    graph = helper.make_graph(
        [_node(node, index) for index, node in enumerate(nodes)],
        "graph",
        [_value(port, port.shape) for port in inputs],
        # Outputs get no shapes, so that htpsim reports a wrong one and the engine never sees it.
        [_value(port, None) for port in outputs],
        [_tensor(constant, name, f"constant {name!r}") for name, constant in constants.items()],
    )
    opsets = [helper.make_opsetid("", OPSET)]
    proto = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)
    named = zip(inputs, OnnxModel.of(proto, limits).inputs, strict=True)
    return OnnxModel(proto, [replace(port, shape=each.shape) for port, each in named], [*outputs])


def _value(port: Port, shape: Sequence[int | str | None] | None) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(port.name, _element_type(port.dtype), shape)


def _element_type(dtype: str) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def _tensor(constant: Constant, name: str, subject: str) -> onnx.TensorProto:
    return numpy_helper.from_array(array_of(constant, constant.dtype, subject), name)


def _node(node: Node, index: int) -> onnx.NodeProto:
    name = node.name or f"{node.op}_{index}"
    if not onnx.defs.has(node.op, OPSET):
        known = {schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain}
        raise InvalidRequest(
            f"node {index}: ONNX opset {OPSET} has no operator {node.op!r}; "
            f"the nearest are {quoted(nearest(node.op, sorted(known - {node.op})))}"
        )
    proto = helper.make_node(node.op, node.inputs, node.outputs, name=name)
    allowed = onnx.defs.get_schema(node.op, OPSET).attributes if node.attributes else {}
    for key, value in node.attributes.items():
        if key not in allowed:
            raise InvalidRequest(
                f"node {name!r}: {node.op} has no attribute {key!r}; "
                f"it has {quoted(sorted(allowed))}"
            )
        subject = f"attribute {key!r} of node {name!r}"
        wanted: Any = allowed[key].type  # Its stubs leave out `value`.
        proto.attribute.append(_attribute(key, value, wanted.value, subject))
    return proto


def _attribute(key: str, value: Any, wanted: Any, subject: str) -> AttributeProto:
    """Convert a JSON value to the type that the operator wants, since JSON has only numbers."""
    try:
        if wanted == AttributeProto.TENSOR:
            value = _tensor(Constant.model_validate(value), "", subject)
        elif wanted in _LISTS and isinstance(value, list):
            value = [_scalar(item, _LISTS[wanted]) for item in value]
        else:
            value = _scalar(value, wanted)
        return helper.make_attribute(key, value, attr_type=wanted)
    except ValidationError as error:
        raise InvalidRequest.from_validation(error.errors(), subject) from None
    except InvalidRequest:
        raise
    except (TypeError, ValueError, OverflowError):
        kind = AttributeProto.AttributeType.Name(wanted).lower()
        raise InvalidRequest(f"{subject} must be of type {kind} (got {value!r:.60})") from None


def _scalar(value: Any, wanted: int) -> object:
    if wanted == AttributeProto.INT and isinstance(value, str) and value in ELEMENT_BYTES:
        return _element_type(value)  # As in Cast's `to`.
    if not isinstance(value, _SCALARS.get(wanted, ())):
        raise TypeError
    return _SCALARS[wanted][-1](value)
