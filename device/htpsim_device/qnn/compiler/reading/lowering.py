"""From ONNX nodes to a network: constants are folded, and nodes that do nothing are dropped."""

from collections.abc import Container, Iterable

import onnx
from onnx import numpy_helper

from htpsim_device.qnn.compiler.network import (
    DEQUANTIZE,
    FLOATS,
    RESHAPES,
    NamedNode,
    Network,
    Operand,
    Operation,
)
from htpsim_device.qnn.compiler.reading.model import operands
from htpsim_device.qnn.compiler.reading.shapes import Inference, Value

_OWN_DOMAINS = ("", "ai.onnx", "com.microsoft")
# A weight that passes through one of these is still stored as it came.
_KEEPS_STORAGE = RESHAPES | {DEQUANTIZE, "Identity", "Transpose"}


def lower(
    inference: Inference, inputs: Iterable[str], outputs: Iterable[str], dynamic: Container[str]
) -> Network:
    tensors = {
        name: Operand(
            name, value.element_type, value.shape, value.constant, name in dynamic, _scalar(value)
        )
        for name, value in inference.values.items()
    }
    operations = []
    for node in inference.nodes:
        proto = node.proto
        results = [tensors[name] for name in proto.output if name]
        if not results:
            continue
        if results[0].constant:
            if proto.op_type in _KEEPS_STORAGE and proto.input[:1] not in ([], [""]):
                _store_as(results[0], tensors[proto.input[0]], tensors)
        elif _does_nothing(proto, tensors):
            tensors[proto.output[0]] = tensors[proto.input[0]]
        else:
            operations.append(_operation(node, results, tensors))
    ports = [tensors[name] for name in inputs], [tensors[name] for name in outputs]
    return Network(*ports, ()).with_operations(operations)


def _scalar(value: Value) -> float | None:
    if value.shape in ((), (1,)) and value.element_type in FLOATS and value.content is not None:
        return float(numpy_helper.to_array(value.content).item())
    return None


def _store_as(result: Operand, source: Operand, tensors: dict[str, Operand]) -> None:
    if result.shape == source.shape:
        tensors[result.name] = source  # So that a weight with several readers counts once.
    else:
        result.element_type = source.element_type


def _does_nothing(node: onnx.NodeProto, tensors: dict[str, Operand]) -> bool:
    if node.domain not in _OWN_DOMAINS or not all([*node.input[:1], node.output[0]]):
        return False
    if node.op_type in ("Cast", "CastLike") and node.input:
        return tensors[node.input[0]].element_type == tensors[node.output[0]].element_type
    # Dropout's third input may switch it on, and its second output is the mask.
    return node.op_type in ("Identity", "Dropout") and 0 < len(node.input) < 3


def _operation(node: NamedNode, results: list[Operand], tensors: dict[str, Operand]) -> Operation:
    proto = node.proto
    op_type = proto.op_type if proto.domain in _OWN_DOMAINS else f"{proto.domain}.{proto.op_type}"
    return Operation(
        "Cast" if op_type == "CastLike" else op_type,
        [node],
        [tensors[name] for name in operands(proto) if name in tensors],
        results,
        {index: tensors[name] for index, name in enumerate(proto.input) if name},
    )
