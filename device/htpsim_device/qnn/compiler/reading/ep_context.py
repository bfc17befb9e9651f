"""Read an EPContext model: an ONNX model in which context binaries stand for HTP's parts.

The attributes and the metadata follow ONNX Runtime's QNN provider, in onnx_ctx_model_helper.cc
and qnn_cache_compatibility_manager.cc.
"""

import re
from collections.abc import Mapping
from dataclasses import replace

import onnx

from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.api.fields import MAX_NUMBER
from htpsim_device.core.reporting.format import format_bytes, quoted
from htpsim_device.memory.ranges import PAGE_BYTES
from htpsim_device.qnn.compiler.network import Operand
from htpsim_device.qnn.compiler.precompiled import PrecompiledModel
from htpsim_device.qnn.compiler.reading.model import OnnxModel, operands
from htpsim_device.qnn.compiler.reading.shapes import Value
from htpsim_device.qnn.compiler.violations import NOT_COMPILED, NodeOnCpu
from htpsim_device.qnn.files.onnx_file import stored_bytes
from htpsim_device.qnn.graphs.calls import BinaryFile
from htpsim_device.qnn.graphs.plan import ContextBinary
from htpsim_device.qnn.graphs.ports import Port
from htpsim_device.qnn.graphs.targets import Target

_OPERATOR = "EPContext"
_QNN_SOURCES = ("qnn", "qnnexecutionprovider")
_COMPATIBILITY_KEY = "ep_compatibility_info.QNNExecutionProvider"
_HTP_BACKEND = 6
_NUMBERS = r"\d{1,9}(?:,\d{1,9})*"
_COMPATIBILITY_FORMS = (
    rf"v2:(?P<backend>\d{{1,9}}):[^:]*:[^:]*:(?P<archs>{_NUMBERS}):(?P<socs>{_NUMBERS})"
    rf":(?P<vtcms>{_NUMBERS}):[^:]*",
    r"(?P<backend>\d{1,9}):[^:]*:[^:]*:[^:]*:(?P<archs>\d{1,9}):[^:]*",
)
# How the provider records the build of QNN that it ran: v2.51.0.260929181845, for example.
_BUILD = re.compile(r"v(\d{1,4}\.\d{1,4})\.\d+\.\d{12}")
# Every binary for one chip that these versions were seen to write is a whole number of pages.
_WRITE_WHOLE_PAGES = ("2.51",)
_LEARN_SPILL_FILL = (
    "An EPContext model gives its spill-fill as 0 unless it was compiled with the provider's "
    "option enable_htp_spill_fill_buffer=1. If yours was, it needs none. If not, compile it so, "
    "or check its source model with --compiler qnn."
)
_LEARN_TARGET = (
    "An EPContext model names its target if a recent provider compiled it with the option "
    "soc_model or htp_arch."
)
_LEARN_VTCM = "An EPContext model states its VTCM if it was compiled with the option vtcm_mb."


def is_compiled(proto: onnx.ModelProto) -> bool:
    return any(node.op_type == _OPERATOR for node in proto.graph.node)


class ContextNode:
    """The attributes of one EPContext node."""

    def __init__(self, node: onnx.NodeProto) -> None:
        self._attributes = {attribute.name: attribute for attribute in node.attribute}
        source = self._text("source")
        if source.lower() not in _QNN_SOURCES:
            raise InvalidRequest(
                f"node {node.name!r} was compiled for {source or 'an unnamed provider'!r}, not for "
                "QNN; check the model that it was compiled from"
            )
        self.name = node.name
        self.is_main = bool(self._number("main_context", 1))
        self.is_for_several_chips = bool(self._number("is_multi_soc_ep_context", 0))
        self.spill_fill_bytes = self._number("max_size", 0)
        if not 0 <= self.spill_fill_bytes <= MAX_NUMBER:
            raise InvalidRequest(f"node {node.name!r} has a max_size of {self.spill_fill_bytes}")
        build = _BUILD.match(self._text("ep_sdk_version"))
        self.qnn_version = build[1] if build else None
        embedded = self._number("embed_mode", 1)
        self.file = None if embedded else self._text("ep_cache_context")
        payload = self._attributes.get("ep_cache_context", onnx.AttributeProto())
        # An outline leaves a large binary on disk, and has its size in `i`.
        self.embedded_bytes = (len(payload.s) or max(payload.i, 0)) if embedded else 0

    def binary(self, files: Mapping[str, BinaryFile]) -> ContextBinary:
        """Return the binary of a main node. Raises if it is missing, empty or cut off."""
        binary = ContextBinary(size_bytes=self.embedded_bytes)
        subject = f"the context binary of node {self.name!r}"
        if self.file:
            subject = f"the context binary {self.file!r}"
            if self.file not in files:
                raise InvalidRequest(
                    f"{subject} lies beside the model, and the device reads no files. Give the "
                    "model's path to the SDK, or the binary's size in 'binaries'."
                )
            found = files[self.file]
            binary = ContextBinary(file=self.file, id=found.id, size_bytes=found.size_bytes)
        if not binary.size_bytes:
            raise InvalidRequest(f"{subject} is empty")
        in_pages = self.qnn_version in _WRITE_WHOLE_PAGES and not self.is_for_several_chips
        if in_pages and binary.size_bytes % PAGE_BYTES:
            raise InvalidRequest(
                f"{subject} is cut off at {format_bytes(binary.size_bytes)}: QNN "
                f"{self.qnn_version}, which made it, writes multiples of {PAGE_BYTES} bytes"
            )
        return binary

    def _number(self, name: str, default: int) -> int:
        return self._attributes[name].i if name in self._attributes else default

    def _text(self, name: str) -> str:
        return self._attributes[name].s.decode(errors="replace") if name in self._attributes else ""


def main_nodes(proto: onnx.ModelProto) -> list[ContextNode]:
    """Return the nodes that bring a binary. Each other EPContext node is a graph in one of them."""
    nodes = [ContextNode(node) for node in proto.graph.node if node.op_type == _OPERATOR]
    main = [node for node in nodes if node.is_main]
    if nodes and not main:
        raise InvalidRequest(
            f"none of the EPContext nodes, {quoted((n.name for n in nodes), most=3)}, has "
            "main_context=1, so the model names no context binary"
        )
    return main


def binary_files(proto: onnx.ModelProto) -> list[str]:
    """Return the names of the context binaries that a model expects beside it."""
    return list(dict.fromkeys(node.file for node in main_nodes(proto) if node.file))


def read_ep_context(model: OnnxModel, files: Mapping[str, BinaryFile]) -> PrecompiledModel:
    """Return what the model states. `files` describes each of its `binary_files`."""
    graph, main = model.proto.graph, main_nodes(model.proto)
    binaries = {node.file or node: node.binary(files) for node in main}
    on_cpu = [
        NodeOnCpu(node.name or f"{node.op_type}_{index}", node.op_type, NOT_COMPILED)
        for index, node in enumerate(graph.node)
        if node.op_type not in (_OPERATOR, "Constant")
    ]
    # The provider gives all of a model's contexts one buffer, of the largest size.
    spill_fill_bytes = max(node.spill_fill_bytes for node in main)
    targets = targets_of(model.proto)
    unknown = {} if spill_fill_bytes else {"spill_fill_bytes": _LEARN_SPILL_FILL}
    if not targets:
        unknown["target"] = _LEARN_TARGET
    elif not all(target.vtcm_bytes for target in targets):
        unknown["vtcm_bytes"] = _LEARN_VTCM
    return PrecompiledModel(
        model.inputs,
        list(map(_with_named_axes, model.outputs)),
        list(binaries.values()),
        partitions=sum(node.op_type == _OPERATOR for node in graph.node),
        spill_fill_bytes=spill_fill_bytes,
        targets=targets,
        cpu_nodes=on_cpu,
        cpu_weights_bytes=sum(map(stored_bytes, graph.initializer)),
        fallback_bytes=_crossing_bytes(graph),
        unknown=unknown,
    )


def targets_of(proto: onnx.ModelProto) -> list[Target]:
    """Return the chips that the metadata names, or none if one of them cannot be identified."""
    text = next((e.value for e in proto.metadata_props if e.key == _COMPATIBILITY_KEY), "")
    match = next(filter(None, (re.fullmatch(form, text) for form in _COMPATIBILITY_FORMS)), None)
    if match is None:
        return []
    if (backend := int(match["backend"])) != _HTP_BACKEND:
        raise InvalidRequest(
            f"the model was compiled for QNN's backend {backend}, and HTP is {_HTP_BACKEND}"
        )
    fields = (match.groupdict().get(name, "0").split(",") for name in ("socs", "archs", "vtcms"))
    targets = [Target.stated(*map(int, numbers)) for numbers in zip(*fields, strict=False)]
    return list(filter(None, targets)) if all(targets) else []


def _with_named_axes(port: Port) -> Port:
    """Name an output's unnamed axes, as an input's are: nothing here can infer their sizes."""
    if port.shape is None:
        raise InvalidRequest(f"output {port.name!r} has no shape; give it one in the model")
    named = (f"{port.name}:{axis}" if dim is None else dim for axis, dim in enumerate(port.shape))
    return replace(port, shape=tuple(named))


def _crossing_bytes(graph: onnx.GraphProto) -> int:
    """Add up the tensors between HTP and the CPU whose shapes the model records."""
    made_on_htp = {name: node.op_type == _OPERATOR for node in graph.node for name in node.output}
    crossing = {
        name
        for node in graph.node
        for name in operands(node)
        if name in made_on_htp and made_on_htp[name] != (node.op_type == _OPERATOR)
    }
    declared = (*graph.value_info, *graph.output)
    values = {each.name: Value(each.type) for each in declared if each.name in crossing}
    return sum(Operand(name, v.element_type, v.shape).size_bytes for name, v in values.items())
