"""A graph as a runtime hands it to HTP: operations, and the tensors between them."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import onnx
from onnx import TensorProto, helper, numpy_helper

from htpsim_device.core.reporting.format import tensor_type
from htpsim_device.qnn.files.onnx_file import element_bits as element_bits

FLOATS = frozenset({TensorProto.FLOAT, TensorProto.FLOAT16})
FIXED_16 = frozenset({TensorProto.UINT16, TensorProto.INT16})
NARROW_INTEGERS = FIXED_16 | {TensorProto.UINT8, TensorProto.INT8}
RESHAPES = frozenset({"Flatten", "Reshape", "Squeeze", "Unsqueeze"})
QUANTIZE, DEQUANTIZE = "QuantizeLinear", "DequantizeLinear"


@cache
def dtype_name(element_type: int) -> str:
    """Return NumPy's name for an ONNX element type, or "?" if the type is not known."""
    if element_type == TensorProto.STRING:
        return "string"
    return helper.tensor_dtype_to_np_dtype(element_type).name if element_bits(element_type) else "?"


@dataclass(eq=False, slots=True)
class Operand:
    """A tensor, at the largest shape that it can have."""

    name: str
    element_type: int
    shape: tuple[int, ...] | None
    constant: bool = False
    dynamic: bool = False  # Its shape differs from run to run.
    content: TensorProto | None = None  # Kept only for small constants.
    is_port: bool = False  # It is an input or an output of the whole graph.

    @property
    def values(self) -> list[Any]:
        """The elements of a small constant, flattened. Empty if they are not known."""
        return [] if self.content is None else numpy_helper.to_array(self.content).ravel().tolist()

    @property
    def rank(self) -> int:
        """The number of axes, or 0 where the shape is not known."""
        return len(self.shape or ())

    @property
    def type(self) -> str:
        return tensor_type(dtype_name(self.element_type), self.shape)

    @property
    def is_float(self) -> bool:
        return self.element_type in FLOATS

    @property
    def elements(self) -> int:
        """The number of elements, or 0 where the shape is not known."""
        return 0 if self.shape is None else math.prod(self.shape)

    @property
    def size_bytes(self) -> int:
        """Its size as the model stores it, or 0 where the shape is not known."""
        return -(-self.elements * element_bits(self.element_type) // 8)

    @property
    def htp_bytes(self) -> int:
        """Its size on HTP, which holds float32 as float16, and 64-bit integers in 32 bits."""
        narrowed = self.element_type in (TensorProto.FLOAT, TensorProto.INT64, TensorProto.UINT64)
        return self.size_bytes // 2 if narrowed else self.size_bytes


class NamedNode(NamedTuple):
    """An ONNX node with its name, which is made up where the model gives it none."""

    name: str
    proto: onnx.NodeProto


@dataclass(eq=False, slots=True)
class Operation:
    """One of the model's nodes, or several that are fused. It has the name of the first."""

    type: str  # Preceded by its domain, unless that is ONNX's or ONNX Runtime's.
    nodes: list[NamedNode]
    inputs: list[Operand]
    outputs: list[Operand]
    # The inputs by their position in the node, where an omitted one still takes a place.
    input_at: dict[int, Operand] = field(default_factory=dict)
    opset: int = 21  # The version of ONNX's operators that the model uses.
    # The Quantize or Dequantize of each integer operand that stands for real numbers.
    encodings: "dict[Operand, Operation]" = field(default_factory=dict)
    # What the provider fused to make it. Where HTP refuses the whole, each part is placed alone.
    parts: "Sequence[Operation]" = ()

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
        """Return an attribute's value, or `default` if it is absent or not of `default`'s type."""
        for attribute in self.nodes[0].proto.attribute:
            if attribute.name == name and not attribute.ref_attr_name:
                value = helper.get_attribute_value(attribute)
                return value if isinstance(value, type(default)) else default
        return default

    def text(self, name: str, default: str) -> str:
        """Return the value of a string attribute."""
        value: bytes = self.attribute(name, default.encode())
        return value.decode(errors="replace")

    def values_at(self, position: int) -> list[Any]:
        """Return the elements of an input. The list is empty unless it is a small constant."""
        return self.input_at[position].values if position in self.input_at else []


@dataclass(frozen=True)
class Network:
    """A graph's inputs and outputs, and its operations in running order."""

    inputs: Sequence[Operand]
    outputs: Sequence[Operand]
    operations: Sequence[Operation]

    def with_operations(self, operations: Iterable[Operation]) -> "Network":
        """Return the network made of these operations, less those on which no output depends."""
        needed, kept = set(self.outputs), []
        for operation in reversed(list(operations)):
            if not needed.isdisjoint(operation.outputs):
                needed.update(operation.inputs)
                kept.append(operation)
        return Network(self.inputs, self.outputs, kept[::-1])


class Wiring:
    """The operation that makes each tensor of a network, and those that read it."""

    def __init__(self, network: Network) -> None:
        self.results = set(network.outputs)
        self.producer = {out: op for op in network.operations for out in op.outputs}
        self.readers: defaultdict[Operand, list[Operation]] = defaultdict(list)
        for operation in network.operations:
            for operand in dict.fromkeys(operation.inputs):
                self.readers[operand].append(operation)

    def only_reader(self, operand: Operand, *types: str) -> Operation | None:
        """Return a tensor's one reader, if it has one of `types`. A graph's output has none."""
        readers = self.readers[operand]
        if len(readers) != 1 or operand in self.results:
            return None
        return readers[0] if readers[0].type in types else None

    def made_by(self, operand: Operand | None, *types: str) -> Operation | None:
        """Return the operation that makes a tensor, if it has one of `types`."""
        producer = self.producer.get(operand) if operand else None
        return producer if producer and producer.type in types else None
