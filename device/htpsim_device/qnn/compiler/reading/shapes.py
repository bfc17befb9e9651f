"""The type and shape of every tensor, for given input shapes, without reading any weights.

ONNX infers each node. What it cannot do is follow a shape that the graph computes, as in
Shape → Gather → Concat → Reshape, so small tensors are evaluated along the way.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.api.fields import MAX_NUMBER
from htpsim_device.core.limits import Limits
from htpsim_device.qnn.compiler.network import NamedNode, Operand
from htpsim_device.qnn.compiler.reading.contrib_shapes import TensorType, contrib_types
from htpsim_device.qnn.compiler.reading.functions import MAY_BE_EXPANDED, function_body
from htpsim_device.qnn.compiler.reading.malformed import malformation
from htpsim_device.qnn.compiler.reading.model import (
    dims_of,
    operands,
    subgraphs,
)
from htpsim_device.qnn.compiler.reading.shape_conflicts import DISPUTABLE, is_disputed
from htpsim_device.qnn.files.onnx_file import DTYPE_NAMES, is_external
from htpsim_device.qnn.graphs.calls import Dim
from htpsim_device.qnn.graphs.ports import Port

_MOST_ELEMENTS_EVALUATED = 256
_SHAPE_ARITHMETIC = frozenset(
    """Abs Add And Cast CastLike Ceil Clip Concat Constant ConstantOfShape Div Equal Expand Flatten
    Floor Gather Greater GreaterOrEqual Identity Less LessOrEqual Max Min Mod Mul Neg Not Or Pow
    Range Reciprocal ReduceMax ReduceMin ReduceProd ReduceSum Reshape Round Sign Slice Split Sqrt
    Squeeze Sub Tile Transpose Unsqueeze Where""".split()  # noqa: SIM905
)
_READS_ONLY_SHAPE = ("Shape", "Size")
_RANDOM = ("Random", "Bernoulli", "Multinomial")
_DEFAULT_OPSET = 21


@dataclass(eq=False)
class Value:
    """What is known of one tensor."""

    type: onnx.TypeProto
    constant: bool = False  # It follows from weights and shapes alone, so a compiler folds it.
    varies: bool = False  # It descends from a dimension that is only bounded.
    certain: bool = True  # It was inferred, and not copied from what the model declares.
    depends_on_data: bool = False  # Its shape depends on values, as NonZero's result does.
    content: TensorProto | None = None

    def __post_init__(self) -> None:
        self.element_type: int = self.type.tensor_type.elem_type
        self.dims: tuple[Dim, ...] | None = dims_of(self.type.tensor_type)
        sizes = tuple(dim for dim in self.dims or () if isinstance(dim, int))
        self.shape: tuple[int, ...] | None = sizes if sizes == self.dims else None

    @property
    def is_small(self) -> bool:
        return self.shape is not None and math.prod(self.shape) <= _MOST_ELEMENTS_EVALUATED


def in_running_order(graph: onnx.GraphProto) -> list[NamedNode]:
    """Return the graph's nodes, each with a name, and after the nodes that it reads from."""
    nodes = [
        NamedNode(node.name or f"{node.op_type}_{index}", node)
        for index, node in enumerate(graph.node)
    ]
    producer = {name: index for index, (_, node) in enumerate(nodes) for name in node.output}
    needs = {
        index: [producer[name] for name in operands(node) if name in producer]
        for index, (_, node) in enumerate(nodes)
    }
    if all(earlier < index for index in needs for earlier in needs[index]):
        return nodes  # The exporter's order usually keeps less alive than a sort's would.
    try:
        return [nodes[index] for index in TopologicalSorter(needs).static_order()]
    except CycleError:
        raise InvalidRequest("the model's nodes form a cycle") from None


class Inference:
    """Infers every tensor of the main graph, into `values`, for given `sizes` of dimensions."""

    def __init__(
        self,
        model: onnx.ModelProto,
        inputs: Sequence[Port],
        sizes: Mapping[str, int],
        limits: Limits,
    ) -> None:
        graph = model.graph
        self._opsets = {entry.domain: entry.version for entry in model.opset_import}
        self._opsets.setdefault("", self._opsets.get("ai.onnx", _DEFAULT_OPSET))
        self.opset = self._opsets[""]
        self._opset_import = list(model.opset_import)
        self._sizes = sizes
        self._declared = {value.name: value.type for value in (*graph.value_info, *graph.output)}
        self._limits = limits
        self.nodes: list[NamedNode] = []
        self.values: dict[str, Value] = {}
        self.expanded: set[str] = set()  # The tensors that expanded operators make.
        self.failures: dict[str, str] = {}  # By node: why ONNX rejects its inputs.
        for tensor in graph.initializer:
            self._define(tensor.name, _weight(tensor))
        for sparse in graph.sparse_initializer:
            of = helper.make_tensor_type_proto(sparse.values.data_type, sparse.dims)
            self._define(sparse.values.name, Value(of, constant=True))
        for port in inputs:
            element_type = helper.np_dtype_to_tensor_dtype(np.dtype(port.dtype))
            of = helper.make_tensor_type_proto(element_type, port.shape_with(sizes))
            self._define(port.name, Value(of, varies=port.shape != port.max_shape))
        self._names = {*self.values, *(name for node in graph.node for name in node.output)}
        pending = in_running_order(graph)[::-1]
        while pending:
            node = pending.pop()
            if parts := self._branch_taken(node) or self._function_body(node):
                pending += reversed(parts)
            else:
                self._visit(node)
                self.nodes.append(node)

    def value_of(self, name: str, reader: str) -> Value:
        """Return what is known of a tensor. `reader` starts the error message if there is none."""
        if name not in self.values:
            raise InvalidRequest(f"{reader} {name!r}, which is no input, constant or node's output")
        return self.values[name]

    def _define(self, name: str, value: Value) -> None:
        if name in self.values:
            raise InvalidRequest(f"the graph defines {name!r} more than once")
        self._limits.require("rank", len(value.dims or ()), f"the rank of {name!r}")
        if math.prod(filter(None, value.shape or ())) > MAX_NUMBER:
            raise InvalidRequest(f"the size of {name!r}, of shape {value.shape}, overflows")
        if value.constant:  # The engine will fold it into real memory.
            size_bytes = Operand(name, value.element_type, value.shape).size_bytes
            self._limits.require("buffer_bytes", size_bytes, f"the size of constant {name!r}")
        self.values[name] = value

    def _branch_taken(self, named: NamedNode) -> list[NamedNode]:
        """Return the nodes that replace an If whose condition is constant, or else none."""
        node = named.proto
        condition = self.values.get(node.input[0]) if node.op_type == "If" and node.input else None
        if condition is None or condition.content is None or condition.varies:
            return []
        taken = "then_branch" if numpy_helper.to_array(condition.content).all() else "else_branch"
        graph = next((each.g for each in node.attribute if each.name == taken), onnx.GraphProto())
        inner = [helper.make_node("Constant", [], [t.name], value=t) for t in graph.initializer]
        names = {name for each in (*inner, *graph.node) for name in each.output if name}
        if not condition.certain or len(graph.output) != len(node.output) or names & self._names:
            return []
        self._names |= names
        results = zip(graph.output, node.output, strict=True)
        return [
            *(NamedNode(named.name, constant) for constant in inner),
            *in_running_order(graph),
            *(
                NamedNode(named.name, helper.make_node("Identity", [a.name], [b]))
                for a, b in results
            ),
        ]

    def _function_body(self, named: NamedNode) -> list[NamedNode]:
        """Return the nodes that replace an operator that ONNX Runtime expands, or else none."""
        node = named.proto
        if node.op_type not in MAY_BE_EXPANDED or node.domain or not any(node.output[:1]):
            return []
        types = {name: self.values[name].type for name in node.input if name in self.values}
        body = function_body(named, types, self._opset_import)
        self.expanded.update(name for _, each in body for name in each.output)
        return body

    def _visit(self, named: NamedNode) -> None:
        """Infer and record the outputs of one node."""
        node = named.proto
        for name in filter(None, node.input):
            self.value_of(name, f"node {named.name!r} reads")
        known = {name: self.values[name] for name in operands(node) if name in self.values}
        given = list(known.values())
        types, inferred = self._output_types(named, known)
        sized = all(value.shape is not None for value in given)
        if node.op_type in _READS_ONLY_SHAPE:
            constant = sized or not any(value.depends_on_data for value in given)
        else:
            constant = all(v.constant for v in given) and not node.op_type.startswith(_RANDOM)
        varies = any(value.varies for value in given)
        certain = inferred and all(value.certain for value in given)
        # If every input's shape and small constant is known, an unknown shape depends on the data.
        informed = sized and all(v.content or not (v.constant and v.is_small) for v in given)
        data_decides = (inferred and informed) or any(value.depends_on_data for value in given)
        for name in filter(None, node.output):
            value = Value(types.get(name, onnx.TypeProto()), constant, varies, certain)
            if value.shape is None and (declared := self._declared_value(name)):
                value = replace(value, type=declared, certain=False)
            value.depends_on_data = data_decides and value.shape is None and not constant
            self._define(name, value)
        self._evaluate(node, known)

    def _output_types(
        self, named: NamedNode, known: Mapping[str, Value]
    ) -> tuple[dict[str, onnx.TypeProto], bool]:
        """Return the types of a node's outputs, and whether they are certain."""
        node = named.proto
        domain = "" if node.domain == "ai.onnx" else node.domain
        version = self._opsets.get(domain, 0)
        if not onnx.defs.has(node.op_type, version, domain):
            sized = {
                name: TensorType(value.element_type, value.shape)
                for name, value in known.items()
                if value.shape is not None
            }
            return contrib_types(node, sized), False
        self._require_well_formed(named)
        try:
            types = onnx.shape_inference.infer_node_outputs(
                onnx.defs.get_schema(node.op_type, version, domain),
                node,
                {name: value.type for name, value in known.items()},
                {name: value.content for name, value in known.items() if value.content},
                opset_imports=self._opset_import,
            )
            disputed = node.op_type in DISPUTABLE and _has_disputed_shape(node, known, types)
        except Exception as error:  # ONNX is sometimes wrong, so leave the verdict to the run.
            if all(value.shape is not None for value in known.values()):
                self.failures[named.name] = " ".join(str(error).split())
            return {}, False
        # A subgraph's shapes are declared by its author, not inferred.
        return types, not disputed and not any(subgraphs(node))

    def _require_well_formed(self, named: NamedNode) -> None:
        node = named.proto
        dims = [self.values[name].dims if name else None for name in node.input]
        if cause := malformation(node, [None if each is None else len(each) for each in dims]):
            raise InvalidRequest(f"node {named.name!r} ({node.op_type}) is not valid: {cause}")

    def _declared_value(self, name: str) -> onnx.TypeProto | None:
        """Return the type that the model declares for a tensor, if it gives a whole shape."""
        declared = self._declared.get(name)
        if declared is None or (dims := dims_of(declared.tensor_type)) is None:
            return None
        shape = [self._sizes.get(dim) if isinstance(dim, str) else dim for dim in dims]
        if None in shape:
            return None
        return helper.make_tensor_type_proto(declared.tensor_type.elem_type, shape)

    def _evaluate(self, node: onnx.NodeProto, known: Mapping[str, Value]) -> None:
        """Compute a node's results if they are small and its inputs are known."""
        results = [self.values[name] for name in node.output if name]
        if node.domain or not all(r.is_small and r.element_type in DTYPE_NAMES for r in results):
            return
        if node.op_type == "Constant" and results and [a.name for a in node.attribute] == ["value"]:
            results[0].content = _weight(node.attribute[0].t).content  # The commonest node of all.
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

        # A bare node would be read as of the newest opset.
        graph = helper.make_graph(
            [node], "", [], [onnx.ValueInfoProto(name=n) for n in node.output]
        )
        try:
            with np.errstate(all="raise"):
                arrays = ReferenceEvaluator(graph, opsets=self._opsets).run(None, feeds)
            for result, array in zip(results, arrays, strict=True):
                if np.shape(array) == result.shape:
                    typed = np.asarray(array, DTYPE_NAMES[result.element_type])
                    result.content = numpy_helper.from_array(typed)
        except Exception:  # The value stays unknown, and a run will report any real error.
            return


def _has_disputed_shape(
    node: onnx.NodeProto, known: Mapping[str, Value], types: Mapping[str, onnx.TypeProto]
) -> bool:
    before = known[node.input[0]].shape
    after = Value(types.get(node.output[0], onnx.TypeProto())).shape
    contents = [known[name].content if name else None for name in node.input]
    return before is not None and after is not None and is_disputed(node, contents, before, after)


def _weight(tensor: TensorProto) -> Value:
    """Describe a constant, keeping its contents if it is small enough to evaluate with."""
    value = Value(helper.make_tensor_type_proto(tensor.data_type, tensor.dims), constant=True)
    if value.is_small and tensor.data_type in DTYPE_NAMES and not is_external(tensor):
        value.content = tensor
    return value
