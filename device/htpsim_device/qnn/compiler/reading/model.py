"""An ONNX model with its functions inlined and its ports read, and ways to walk its graph."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

import onnx
import onnx.inliner

from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.api.fields import ELEMENT_BYTES
from htpsim_device.core.limits import Limits
from htpsim_device.core.reporting.format import join_words
from htpsim_device.qnn.files.onnx_file import DTYPE_NAMES
from htpsim_device.qnn.graphs.calls import Dim
from htpsim_device.qnn.graphs.ports import Port, require_rank


@dataclass(frozen=True)
class OnnxModel:
    """A parsed model, with its inputs and outputs."""

    proto: onnx.ModelProto
    inputs: list[Port]
    outputs: list[Port]

    @classmethod
    def of(cls, proto: onnx.ModelProto, limits: Limits) -> "OnnxModel":
        """Read a model's ports, after inlining its functions, which may change `proto` itself."""
        limits.require("nodes", _count_nodes(proto), "the model's nodes")
        if proto.functions:
            try:
                proto = _inlined(proto)
            except Exception as error:  # Its exceptions share no narrower base.
                raise InvalidRequest(f"the model's functions are not valid: {error}") from None
        graph = proto.graph
        # Older exporters list every weight among the inputs too.
        weights = {tensor.name for tensor in graph.initializer}
        inputs = [_port(value, "input") for value in graph.input if value.name not in weights]
        outputs = {value.name: _port(value, "output") for value in graph.output}
        require_rank([*inputs, *outputs.values()], limits)
        return cls(proto, inputs, list(outputs.values()))


def _inlined(proto: onnx.ModelProto) -> onnx.ModelProto:
    """Return the model with its functions inlined. This also changes `proto` in place.

    ONNX's inliner drops a function's default attributes, and skips a function that imports another
    opset version. So the defaults are first copied to each call, and the versions made equal.
    """
    versions = {entry.domain: entry.version for entry in proto.opset_import}
    defaults = {}
    for function in proto.functions:
        defaults[function.domain, function.name, function.overload] = function.attribute_proto
        for entry in function.opset_import:
            # ONNX requires both opsets to agree on each operator that the function uses.
            entry.version = versions.get(entry.domain, entry.version)
    for body in (proto.graph.node, *(function.node for function in proto.functions)):
        for node in _nodes_within(body):
            given = {attribute.name for attribute in node.attribute}
            node.attribute.extend(a for a in defaults.get(_callee(node), ()) if a.name not in given)
    return onnx.inliner.inline_local_functions(proto)


def _count_nodes(proto: onnx.ModelProto) -> int:
    """Count the nodes after inlining, subgraphs included, without doing the inlining."""
    bodies = {
        (function.domain, function.name, function.overload): list(_callees(function.node))
        for function in proto.functions
    }
    counts: dict[tuple[str, str, str], int] = {}
    try:
        for key in TopologicalSorter(bodies).static_order():
            counts[key] = max(1, sum(counts[callee] for callee in bodies.get(key, ())))
    except CycleError:
        raise InvalidRequest("the model's functions call each other in a cycle") from None
    return sum(counts.get(callee, 1) for callee in _callees(proto.graph.node))


def _callees(nodes: Iterable[onnx.NodeProto]) -> Iterator[tuple[str, str, str]]:
    return map(_callee, _nodes_within(nodes))


def _callee(node: onnx.NodeProto) -> tuple[str, str, str]:
    return node.domain, node.op_type, node.overload


def _nodes_within(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    for node in nodes:
        yield node
        for graph in subgraphs(node):
            yield from _nodes_within(graph.node)


def subgraphs(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    for attribute in node.attribute:
        if attribute.HasField("g"):
            yield attribute.g
        yield from attribute.graphs


def operands(node: onnx.NodeProto) -> Iterator[str]:
    """Yield the names that a node reads, those inside its subgraphs included."""
    yield from filter(None, node.input)
    for graph in subgraphs(node):
        for inner in graph.node:
            yield from operands(inner)
        yield from (output.name for output in graph.output)


def dims_of(tensor_type: onnx.TypeProto.Tensor) -> tuple[Dim, ...] | None:
    """Return a tensor's dimensions, or None if even its rank is unknown."""
    if not tensor_type.HasField("shape"):
        return None
    return tuple(map(_dim, tensor_type.shape.dim))


def _dim(dim: onnx.TensorShapeProto.Dimension) -> Dim:
    if dim.HasField("dim_value") and dim.dim_value >= 0:
        return dim.dim_value
    # Some exporters write "?" on every axis that varies, and do not mean that they are equal.
    return None if dim.dim_param in ("", "?") else dim.dim_param


def _port(value: onnx.ValueInfoProto, role: str) -> Port:
    dtype = DTYPE_NAMES.get(value.type.tensor_type.elem_type)
    if dtype is None:
        raise InvalidRequest(
            f"{role} {value.name!r} is {_type_name(value.type)}; a graph's inputs and outputs "
            f"must be tensors of {join_words(ELEMENT_BYTES, most=len(ELEMENT_BYTES))}"
        )
    shape = dims_of(value.type.tensor_type)
    if role == "input":
        if shape is None:
            raise InvalidRequest(f"input {value.name!r} has no shape; give it one in the model")
        # An input's dimension needs a name, so that `dims` or `bounds` can refer to it.
        shape = tuple(f"{value.name}:{i}" if dim is None else dim for i, dim in enumerate(shape))
    return Port(value.name, dtype, shape)


def _type_name(of: onnx.TypeProto) -> str:
    if not of.HasField("tensor_type"):
        return f"of {of.WhichOneof('value') or 'no type'}"
    names = {number: name for name, number in onnx.TensorProto.DataType.items()}
    return f"a tensor of {names.get(of.tensor_type.elem_type, 'an unknown type').lower()}"
