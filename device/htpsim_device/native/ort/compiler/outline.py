"""A graph as the provider describes it, after ONNX Runtime's own optimizations."""

from collections.abc import Iterable, Sequence

import onnx
from google.protobuf.message import DecodeError

from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.qnn.compiler.network import Operand
from htpsim_device.qnn.compiler.reading.shapes import Value


class GraphOutline:
    """An outline's nodes in running order, and what ONNX Runtime knows of each tensor."""

    def __init__(self, raw: bytes) -> None:
        try:
            self.proto = onnx.ModelProto.FromString(raw)
        except DecodeError:
            raise InvalidRequest("its outline does not parse") from None
        graph = self.proto.graph
        if not graph.node:
            raise InvalidRequest("its outline has no nodes")
        self.nodes = list(graph.node)
        self.inputs = frozenset(value.name for value in graph.input)
        self.outputs = frozenset(value.name for value in graph.output)
        self.weights = {tensor.name: tensor for tensor in graph.initializer}
        declared = (*graph.value_info, *graph.output, *graph.input)
        self.declared = {value.name: value for value in declared}
        self.operands = {name: _operand(value) for name, value in self.declared.items()}

    def activations(self, names: Iterable[str]) -> list[Operand]:
        """Return the tensors of these names, but for weights and omitted inputs."""
        return [self.operands[name] for name in names if name in self.operands]

    def part(self, nodes: Sequence[onnx.NodeProto]) -> onnx.ModelProto:
        """Return a model of some of the nodes, with a port for each tensor that leaves them."""
        inside = set(map(id, nodes))
        made = [name for node in nodes for name in node.output if name]
        read = dict.fromkeys(name for node in nodes for name in node.input if name)
        read_outside = {name for n in self.nodes if id(n) not in inside for name in n.input}
        outside = read.keys() - made - self.weights.keys()
        graph = onnx.GraphProto(
            node=nodes,
            input=[self.declared[name] for name in read if name in outside],
            output=[self.declared[n] for n in made if n in read_outside or n in self.outputs],
            initializer=[self.weights[name] for name in read if name in self.weights],
            value_info=[self.declared[name] for name in made if name in self.declared],
        )
        return onnx.ModelProto(graph=graph, opset_import=self.proto.opset_import)


def _operand(declared: onnx.ValueInfoProto) -> Operand:
    value = Value(declared.type)
    return Operand(declared.name, value.element_type, value.shape)
