"""A graph as a runtime hands it to HTP: operations, and the tensors between them."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import onnx
from onnx import TensorProto, helper

from htpsim_device.core.reporting.format import tensor_type
from htpsim_device.qnn.files.onnx_file import element_bits as element_bits

FLOATS = frozenset({TensorProto.FLOAT, TensorProto.FLOAT16})
FIXED_16 = frozenset({TensorProto.UINT16, TensorProto.INT16})
RESHAPES = frozenset({"Flatten", "Reshape", "Squeeze", "Unsqueeze"})
QUANTIZE, DEQUANTIZE = "QuantizeLinear", "DequantizeLinear"


@cache
def dtype_name(element_type: int) -> str:
    if element_type == TensorProto.STRING:
        return "string"
    return helper.tensor_dtype_to_np_dtype(element_type).name if element_bits(element_type) else "?"


@dataclass(eq=False, slots=True)
class Operand:
    """A tensor at its largest. A quantized weight has the type in which it is stored."""

    name: str
    element_type: int
    shape: tuple[int, ...] | None
    constant: bool = False
    dynamic: bool = False  # Its shape differs from run to run.
    scalar: float | None = None  # The value of a constant that has one element.

    @property
    def type(self) -> str:
        return tensor_type(dtype_name(self.element_type), self.shape)

    @property
    def is_float(self) -> bool:
        return self.element_type in FLOATS

    @property
    def elements(self) -> int:
        """0 where the shape is not known."""
        return 0 if self.shape is None else math.prod(self.shape)

    @property
    def size_bytes(self) -> int:
        return -(-self.elements * element_bits(self.element_type) // 8)

    @property
    def htp_bytes(self) -> int:
        """HTP computes float32 as float16, and runtimes narrow 64-bit integers for it."""
        narrowed = self.element_type in (TensorProto.FLOAT, TensorProto.INT64, TensorProto.UINT64)
        return self.size_bytes // 2 if narrowed else self.size_bytes


class NamedNode(NamedTuple):
    name: str
    proto: onnx.NodeProto


@dataclass(eq=False, slots=True)
class Operation:
    """One of the model's nodes, or several that are fused. The first lends its name."""

    type: str  # With its domain, unless that is ONNX's or ONNX Runtime's.
    nodes: list[NamedNode]
    inputs: list[Operand]
    outputs: list[Operand]
    # By the node's own numbering, which counts the inputs that it leaves out.
    input_at: dict[int, Operand] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.nodes[0].name

    @property
    def activations(self) -> list[Operand]:
        return [operand for operand in self.inputs if not operand.constant]

    @property
    def weights(self) -> list[Operand]:
        return [operand for operand in self.inputs if operand.constant]

    def attribute(self, name: str, default: Any = None) -> Any:
        """One of another type than `default`, as in a corrupt model, counts as absent."""
        for attribute in self.nodes[0].proto.attribute:
            if attribute.name == name and not attribute.ref_attr_name:
                value = helper.get_attribute_value(attribute)
                return value if isinstance(value, type(default)) else default
        return default


@dataclass(frozen=True)
class Network:
    """`operations` are in running order."""

    inputs: Sequence[Operand]
    outputs: Sequence[Operand]
    operations: Sequence[Operation]

    def with_operations(self, operations: Iterable[Operation]) -> "Network":
        """Without those on which no output depends."""
        needed, kept = set(self.outputs), []
        for operation in reversed(list(operations)):
            if not needed.isdisjoint(operation.outputs):
                needed.update(operation.inputs)
                kept.append(operation)
        return Network(self.inputs, self.outputs, kept[::-1])


class Wiring:
    """Who makes each tensor of a network, and who reads it."""

    def __init__(self, network: Network) -> None:
        self.results = set(network.outputs)
        self.producer = {out: op for op in network.operations for out in op.outputs}
        self.readers: defaultdict[Operand, list[Operation]] = defaultdict(list)
        for operation in network.operations:
            for operand in dict.fromkeys(operation.inputs):
                self.readers[operand].append(operation)

    def only_reader(self, operand: Operand) -> Operation | None:
        readers = self.readers[operand]
        return readers[0] if len(readers) == 1 and operand not in self.results else None
