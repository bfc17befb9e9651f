"""Turn ONNX nodes into a network, as ONNX Runtime does before it offers them to a provider.

Constants are folded, and nodes that do nothing are dropped.
"""

from collections.abc import Container, Iterable
from dataclasses import replace
from functools import cached_property

from htpsim_device.qnn.compiler.network import (
    DEQUANTIZE,
    RESHAPES,
    NamedNode,
    Network,
    Operand,
    Operation,
)
from htpsim_device.qnn.compiler.reading.model import operands
from htpsim_device.qnn.compiler.reading.shapes import Inference

_OWN_DOMAINS = ("", "ai.onnx", "com.microsoft")
_MOVES = RESHAPES | {"Identity", "Transpose"}


def lower(
    inference: Inference, inputs: Iterable[str], outputs: Iterable[str], dynamic: Container[str]
) -> Network:
    """Build the network that `inference` describes. `dynamic` names tensors whose shapes vary."""
    lowering = _Lowering(inference, list(inputs), list(outputs), dynamic)
    for node in inference.nodes:
        lowering.add(node)
    return lowering.network()


class _Lowering:
    """Builds a network from nodes that are added in running order."""

    def __init__(
        self, inference: Inference, inputs: list[str], outputs: list[str], dynamic: Container[str]
    ) -> None:
        self._inference = inference
        self._inputs, self._outputs = dict.fromkeys(inputs), dict.fromkeys(outputs)
        self._tensors = {
            name: Operand(
                name,
                value.element_type,
                value.shape,
                value.constant,
                name in dynamic,
                value.content if value.constant else None,
                name in self._inputs or name in self._outputs,
            )
            for name, value in inference.values.items()
        }
        self._operations: list[Operation] = []
        self._dequantizers: dict[Operand, Operation] = {}  # Of weights, by their results.

    def network(self) -> Network:
        inputs = [self._tensors[name] for name in self._inputs]
        outputs = [self._tensors[name] for name in self._outputs]
        return Network(inputs, outputs, ()).with_operations(self._operations)

    def add(self, node: NamedNode) -> None:
        """Add a node as an operation, unless it folds into a constant or does nothing."""
        if not any(node.proto.output):
            return
        op = self._operation(node)
        if op.outputs[0].constant and not self._is_folded(op):
            for result in op.outputs:
                result.constant, result.content = False, None
        if op.outputs[0].constant:
            self._add_weight(op)
        elif self._does_nothing(op):
            self._tensors[op.outputs[0].name] = op.inputs[0]
        else:
            self._operations.append(op)

    def _operation(self, node: NamedNode) -> Operation:
        proto, tensors = node.proto, self._tensors
        op_type = proto.op_type
        input_at = {index: tensors[name] for index, name in enumerate(proto.input) if name}
        inputs = [tensors[name] for name in operands(proto) if name in tensors]
        if proto.domain not in _OWN_DOMAINS:
            op_type = f"{proto.domain}.{op_type}"
        elif op_type == "CastLike" and 0 in input_at:  # Its second input only lends its type.
            op_type, inputs, input_at = "Cast", inputs[:1], {0: inputs[0]}
        elif op_type == "Reshape" and len(inputs) == 2 and self._follows_from_shapes(inputs[1]):
            # ONNX Runtime replaces the arithmetic by a constant in which 0 and -1 stand for sizes.
            inputs[1] = input_at[1] = replace(inputs[1], constant=True)
        outputs = [tensors[name] for name in proto.output if name]
        return Operation(op_type, [node], inputs, outputs, input_at, self._inference.opset)

    def _follows_from_shapes(self, operand: Operand) -> bool:
        """Tell whether a tensor is computed from shapes alone, but was not folded as they vary."""
        if operand.constant or operand.name in self._inference.expanded:
            return False
        return self._inference.values[operand.name].constant

    def _is_folded(self, op: Operation) -> bool:
        """Whether a result that follows from weights and shapes is the same on every run."""
        if op.type == "Shape":  # ONNX Runtime expands functions only after it has folded.
            is_late = op.outputs[0].name in self._inference.expanded
            return not is_late and not any(operand.dynamic for operand in op.inputs)
        return not op.activations

    def _add_weight(self, op: Operation) -> None:
        """Leave an operation on constants out of the network, unless it dequantizes a weight.

        A Dequantize is kept so that its weight stays quantized. A reshape or a transpose of its
        result becomes another Dequantize, and an Identity's result becomes a name for its input.
        """
        result, source = op.outputs[0], op.input_at.get(0)
        if source is None:
            return
        if op.type == "Identity":
            self._tensors[result.name] = source  # So that a weight with several names counts once.
            return
        if op.type in _MOVES and (dequantize := self._dequantizers.get(source)):
            stored = replace(dequantize.inputs[0], name=result.name, shape=result.shape)
            inputs, input_at = [stored, *dequantize.inputs[1:]], dequantize.input_at | {0: stored}
            op = replace(dequantize, inputs=inputs, outputs=[result], input_at=input_at)
        if op.type == DEQUANTIZE:
            self._dequantizers[result] = op
            self._operations.append(op)

    def _does_nothing(self, op: Operation) -> bool:
        """Whether ONNX Runtime drops it. It keeps most nodes that write a graph's output."""
        if op.type not in ("Cast", "Dropout", "Expand", "Identity") or 0 not in op.input_at:
            return False
        source, result = op.inputs[0], op.outputs[0]
        if result.is_port:
            return op.type == "Identity" and not source.is_port
        if op.type == "Expand":
            return op.activations == [source] and _has_same_shape(source, result)
        if op.type == "Dropout":
            mask_is_read = any(mask.name in self._names_read for mask in op.outputs[1:])
            return not mask_is_read and not _may_drop_values(op)
        return source.element_type == result.element_type

    @cached_property
    def _names_read(self) -> set[str]:
        nodes = (node for _, node in self._inference.nodes)
        return {*self._outputs, *(name for node in nodes for name in operands(node))}


def _may_drop_values(dropout: Operation) -> bool:
    """Whether its third input, `training_mode`, may switch it on."""
    return 2 in dropout.input_at and dropout.values_at(2) != [False]


def _has_same_shape(source: Operand, result: Operand) -> bool:
    return not result.dynamic and result.shape is not None and result.shape == source.shape
