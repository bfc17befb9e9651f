"""Reads the EPContext nodes of an outline: Qualcomm's, and those that htpsim saved."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

import onnx

from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.native.ort.compiler.outline import GraphOutline
from htpsim_device.native.ort.planning import CompiledPartition, PlanningInputs
from htpsim_device.qnn.compiler.precompiled import PrecompiledModel
from htpsim_device.qnn.compiler.reading.ep_context import ContextNode, main_nodes, targets_of
from htpsim_device.qnn.files.onnx_file import DTYPE_NAMES
from htpsim_device.qnn.graphs.calls import BinaryFile
from htpsim_device.qnn.graphs.plan import ContextBinary
from htpsim_device.qnn.graphs.ports import Dimensions, Port

_OWN_SOURCE = b"htpsim"
_SOURCES = (b"qnn", b"qnnexecutionprovider", _OWN_SOURCE)


def is_partition(node: onnx.NodeProto) -> bool:
    """Tell whether a node is a partition that Qualcomm's compiler or htpsim has compiled."""
    return node.op_type == "EPContext" and _attribute(node, "source").s.lower() in _SOURCES


def saved_group_bytes(partitions: Sequence[onnx.NodeProto]) -> int | None:
    """Return the largest spill-fill that htpsim's own partitions state, or None without any."""
    sizes = (max(0, _attribute(node, "max_size").i) for node in partitions if _is_saved(node))
    return max(sizes, default=None)


def precompiled_partitions(
    outline: GraphOutline, partitions: Sequence[onnx.NodeProto], inputs: PlanningInputs
) -> dict[str, CompiledPartition]:
    """Return what each of Qualcomm's partitions takes, by the name of its first output.

    Only the binary says which graphs it holds. So a node that brings no binary is assumed to be in
    that of the nearest earlier node that does, or else in the first.
    """
    nodes = [node for node in partitions if not _is_saved(node)]
    if not nodes:
        return {}
    mains = main_nodes(onnx.ModelProto(graph=onnx.GraphProto(node=nodes)))
    owner = next(node for node in nodes if ContextNode(node).is_main)
    # The real provider gives a model's binaries one spill-fill buffer, of the largest size.
    is_grouped = len(mains) > 1 or inputs.options.shares_resources
    group_bytes = max(main.spill_fill_bytes for main in mains) * is_grouped
    compiled = {}
    for node in nodes:
        owner = node if ContextNode(node).is_main else owner
        model = PrecompiledModel(
            _ports(outline, node.input),
            _ports(outline, node.output),
            [_binary(owner)],
            spill_fill_bytes=ContextNode(owner).spill_fill_bytes,
            targets=targets_of(outline.proto),
        )
        graph = model.on_chip(inputs.chip, Dimensions({}, {}), inputs.label, cpu_fallback=True)
        compiled[node.output[0]] = CompiledPartition(graph, group_bytes, _digest(node.name))
    return compiled


def _is_saved(node: onnx.NodeProto) -> bool:
    return _attribute(node, "source").s == _OWN_SOURCE


def _attribute(node: onnx.NodeProto, name: str) -> onnx.AttributeProto:
    return next((each for each in node.attribute if each.name == name), onnx.AttributeProto())


def _binary(main: onnx.NodeProto) -> ContextBinary:
    """Describe a node's binary. The provider has put a file's size and identity in the outline."""
    node, stated = ContextNode(main), _attribute(main, "ep_cache_context")
    if node.file is None:
        return node.binary({}).model_copy(update={"id": _digest(main.output[0])})
    if not stated.doc_string:
        raise InvalidRequest(
            f"there is no context binary {node.file!r} within the model's folder. For a model that "
            "is loaded from memory, ep.context_file_path says where that is"
        )
    return node.binary({node.file: BinaryFile(size_bytes=stated.i, id=_digest(stated.doc_string))})


def _ports(outline: GraphOutline, names: Sequence[str]) -> list[Port]:
    ports = []
    for operand in outline.activations(dict.fromkeys(names)):
        dtype = DTYPE_NAMES.get(operand.element_type)
        if dtype is None or operand.shape is None:
            raise InvalidRequest(
                f"{operand.name!r} is {operand.type}. A compiled partition needs tensors of fixed "
                "shape, and htpsim knows them only from the model"
            )
        ports.append(replace(Port(operand.name, dtype, operand.shape), max_shape=operand.shape))
    return ports


def _digest(name: str) -> str:
    """Stand in for a name in the journal, which must not name a model's nodes or files."""
    return hashlib.blake2b(name.encode(), digest_size=8).hexdigest()
