"""The type and shape of every tensor, for given input shapes, without reading any weights.

ONNX infers each node. What it cannot do is follow a shape that the graph computes, as in
Shape → Gather → Concat → Reshape, so small tensors are evaluated along the way.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from htpsim_device.core.errors import InvalidRequest
from htpsim_device.qnn.compiler.model import dims_of
from htpsim_device.qnn.graph_calls import Dim
from htpsim_device.qnn.ports import Port

_MOST_ELEMENTS_EVALUATED = 256
_SHAPE_ARITHMETIC = frozenset(
    """Abs Add And Cast Ceil Clip Concat Constant ConstantOfShape Div Equal Expand Flatten Floor
    Gather Greater Identity Less Max Min Mod Mul Neg Not Or Range ReduceMax ReduceMin ReduceProd
    ReduceSum Reshape Slice Split Squeeze Sub Tile Transpose Unsqueeze Where""".split()  # noqa: SIM905
)
_READS_ONLY_SHAPE = ("Shape", "Size")
_RANDOM = ("Random", "Bernoulli", "Multinomial")
# ONNX Runtime's own operators, each with a standard one whose first output has the same shape.
_STAND_INS = {
    "QuantizeLinear": "QuantizeLinear",
    "DequantizeLinear": "DequantizeLinear",
    **dict.fromkeys(
        """BiasGelu FastGelu Gelu LayerNormalization QuickGelu RotaryEmbedding
        SimplifiedLayerNormalization SkipLayerNormalization SkipSimplifiedLayerNormalization
        """.split(),  # noqa: SIM905
        "Identity",
    ),
}
_STAND_IN_OPSET = 21


@dataclass(eq=False)
class Value:
    """What is known of one tensor."""

    type: onnx.TypeProto
    constant: bool = False  # It is the same on every run, so a compiler folds it.
    varies: bool = False  # It descends from a dimension that is only bounded.
    certain: bool = True  # No declaration in the model was taken on trust.
    content: TensorProto | None = None

    def __post_init__(self) -> None:
        self.element_type: int = self.type.tensor_type.elem_type
        self.dims: tuple[Dim, ...] | None = dims_of(self.type.tensor_type)
        sizes = tuple(dim for dim in self.dims or () if isinstance(dim, int))
        self.shape: tuple[int, ...] | None = sizes if sizes == self.dims else None

    @property
    def is_small(self) -> bool:
        return self.shape is not None and math.prod(self.shape) <= _MOST_ELEMENTS_EVALUATED

    @property
    def size_bytes(self) -> int:
        """0 where it is not known."""
        if self.shape is None:
            return 0
        return -(-math.prod(self.shape) * element_bits(self.element_type) // 8)


def element_bits(element_type: int) -> int:
    if element_type in (TensorProto.INT4, TensorProto.UINT4, TensorProto.FLOAT4E2M1):
        return 4
    if element_type not in helper.get_all_tensor_dtypes():
        return 0
    return helper.tensor_dtype_to_np_dtype(element_type).itemsize * 8


def operands(node: onnx.NodeProto) -> Iterator[str]:
    """The names that a node reads, those inside its subgraphs included."""
    yield from filter(None, node.input)
    for attribute in node.attribute:
        if attribute.HasField("g"):
            for inner in attribute.g.node:
                yield from operands(inner)
            yield from (output.name for output in attribute.g.output)


def in_running_order(nodes: Sequence[onnx.NodeProto]) -> list[onnx.NodeProto]:
    producer = {name: index for index, node in enumerate(nodes) for name in node.output}
    needs = {
        index: [producer[name] for name in operands(node) if name in producer]
        for index, node in enumerate(nodes)
    }
    if all(earlier < index for index in needs for earlier in needs[index]):
        return list(nodes)  # The exporter's order usually keeps less alive than a sort's would.
    try:
        return [nodes[index] for index in TopologicalSorter(needs).static_order()]
    except CycleError:
        raise InvalidRequest("the model's nodes form a cycle") from None


class Inference:
    """`values` has every tensor of the main graph, at the inputs' largest shapes."""

    def __init__(
        self, model: onnx.ModelProto, inputs: Sequence[Port], sizes: Mapping[str, int]
    ) -> None:
        graph = model.graph
        self._opsets = {entry.domain: entry.version for entry in model.opset_import}
        self._opsets.setdefault("", self._opsets.get("ai.onnx", _STAND_IN_OPSET))
        self._opset_import = list(model.opset_import)
        self._sizes = sizes
        self._declared = {value.name: value.type for value in (*graph.value_info, *graph.output)}
        self.nodes = in_running_order(graph.node)
        self.values = {tensor.name: _weight(tensor) for tensor in graph.initializer}
        for port in inputs:
            element_type = helper.np_dtype_to_tensor_dtype(np.dtype(port.dtype))
            of = helper.make_tensor_type_proto(element_type, port.max_shape)
            self.values[port.name] = Value(of, varies=port.shape != port.max_shape)
        for node in self.nodes:
            self._visit(node)

    def _visit(self, node: onnx.NodeProto) -> None:
        known = {name: self.values[name] for name in operands(node) if name in self.values}
        given = list(known.values())
        types, inferred = self._output_types(node, known)
        varies = any(value.varies for value in given)
        certain = inferred and all(value.certain for value in given)
        if node.op_type in _READS_ONLY_SHAPE:
            constant = not varies and all(value.shape is not None for value in given)
        else:
            constant = all(v.constant for v in given) and not node.op_type.startswith(_RANDOM)
        for name in filter(None, node.output):
            value = Value(types.get(name, onnx.TypeProto()), constant, varies, certain)
            if value.shape is None and (declared := self._declared_value(name)):
                value = Value(declared, constant, varies, certain=False)
            self.values[name] = value
        self._evaluate(node, known)

    def _output_types(
        self, node: onnx.NodeProto, known: Mapping[str, Value]
    ) -> tuple[dict[str, onnx.TypeProto], bool]:
        """The types, and whether ONNX itself vouches for them."""
        domain = "" if node.domain == "ai.onnx" else node.domain
        version = self._opsets.get(domain, 0)
        standard = onnx.defs.has(node.op_type, version, domain)
        if not standard:
            if node.op_type not in _STAND_INS:
                return {}, False
            stand_in, domain, version = _STAND_INS[node.op_type], "", _STAND_IN_OPSET
            inputs = node.input[:1] if stand_in == "Identity" else node.input
            node = helper.make_node(stand_in, inputs, node.output[:1])
        try:
            types = onnx.shape_inference.infer_node_outputs(
                onnx.defs.get_schema(node.op_type, version, domain),
                node,
                {name: value.type for name, value in known.items()},
                {name: value.content for name, value in known.items() if value.content},
                opset_imports=self._opset_import,
            )
        except Exception:  # Whatever ONNX cannot infer is simply not known before the run.
            return {}, False
        # A subgraph's shapes are declared by its author, not inferred.
        return types, standard and not any(a.HasField("g") for a in node.attribute)

    def _declared_value(self, name: str) -> onnx.TypeProto | None:
        declared = self._declared.get(name)
        if declared is None or (dims := dims_of(declared.tensor_type)) is None:
            return None
        shape = [self._sizes.get(dim) if isinstance(dim, str) else dim for dim in dims]
        if None in shape:
            return None
        return helper.make_tensor_type_proto(declared.tensor_type.elem_type, shape)

    def _evaluate(self, node: onnx.NodeProto, known: Mapping[str, Value]) -> None:
        results = [self.values[name] for name in node.output if name]
        if node.domain or not all(result.is_small for result in results):
            return
        if node.op_type in _READS_ONLY_SHAPE:
            shapes = {name: value.shape for name, value in known.items()}
            feeds = {n: np.broadcast_to(False, s) for n, s in shapes.items() if s is not None}
        elif node.op_type in _SHAPE_ARITHMETIC:
            contents = {name: value.content for name, value in known.items()}
            feeds = {n: numpy_helper.to_array(c) for n, c in contents.items() if c is not None}
        else:
            return
        if len(feeds) < len(known):
            return
        from onnx.reference import ReferenceEvaluator  # Slow to import, and often not needed.

        try:
            with np.errstate(all="raise"):
                arrays = ReferenceEvaluator(node, opsets=self._opsets).run(None, feeds)
            for result, array in zip(results, arrays, strict=True):
                result.content = numpy_helper.from_array(np.asarray(array))
        except Exception:  # As above: the run will tell.
            return


def _weight(tensor: TensorProto) -> Value:
    value = Value(helper.make_tensor_type_proto(tensor.data_type, tensor.dims), constant=True)
    if value.is_small and tensor.data_location != TensorProto.EXTERNAL:
        value.content = tensor
    return value


def weight_bytes(tensor: TensorProto) -> int:
    """Its size, wherever its data is kept."""
    return _weight(tensor).size_bytes
