"""Read each kind of file that a check takes, and plan it for a chip."""

import zipfile
from abc import ABC, abstractmethod
from collections.abc import Container, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from htpsim_device.check.outline import read_outline
from htpsim_device.check.pte import read_pte
from htpsim_device.check.qnn_compiler import CompilerResult, QnnCompiler
from htpsim_device.check.request import CheckRequest
from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.api.fields import MAX_NAME_CHARACTERS
from htpsim_device.core.limits import Limits
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.core.reporting.format import join_words
from htpsim_device.core.settings import Settings
from htpsim_device.qnn.compiler.analysis import Analysis, analysed
from htpsim_device.qnn.compiler.compile import Compilation, Options
from htpsim_device.qnn.compiler.pipeline import compiled_graph
from htpsim_device.qnn.compiler.precompiled import PrecompiledModel, placement_violation
from htpsim_device.qnn.compiler.reading import ep_context
from htpsim_device.qnn.compiler.reading.model import OnnxModel
from htpsim_device.qnn.compiler.reading.weight_digests import constant_digests
from htpsim_device.qnn.compiler.violations import NodeOnCpu
from htpsim_device.qnn.files.formats import (
    BINARY_SUFFIX,
    HEAD_BYTES,
    ONNX_START,
    FileFormat,
    format_of,
    is_bare_binary,
)
from htpsim_device.qnn.files.paths import file_beside, measure_binary, measure_file, model_name
from htpsim_device.qnn.graphs.compiling import CompiledGraph
from htpsim_device.qnn.graphs.plan import ContextBinary
from htpsim_device.qnn.graphs.ports import Dimensions, Port, dimension_names

_ZIP_START = b"PK\x03\x04"
_BARE_BINARY_UNKNOWNS = dict.fromkeys(
    ("io_bytes", "spill_fill_bytes", "target"),
    "A context binary's format is closed. Check the EPContext model or the .pte that goes with "
    "it, or check its source model with --compiler qnn.",
)


class Planned(NamedTuple):
    """A model's plan for one chip."""

    graph: CompiledGraph
    htp_nodes: int | None  # None if they are inside a context binary.
    compiler_version: str | None = None


class BinaryOnDisk(NamedTuple):
    """A context binary in a file of its own. Nothing records its size, so it may be cut off."""

    file: Path
    qnn_version: str | None  # The one that wrote it, if a model records that.
    bare: bool = False


class ModelToCheck(ABC):
    """A model that has been read without its weights."""

    def __init__(self, path: Path, ports: Sequence[Port], needing_size: Sequence[Port]) -> None:
        self.path = path
        self.name = model_name(path)
        self.dimension_names = dimension_names(ports)
        self.dimensions_needing_size = dimension_names(needing_size)
        self.notes: list[str] = []
        self.built_for: list[str] = []
        self.binaries_on_disk: list[BinaryOnDisk] = []
        self._dimensions = Dimensions({}, {})

    def analyse(self, dimensions: Dimensions) -> None:
        """Do the work that depends on the model's sizes, but not on the chip."""
        self._dimensions = dimensions

    @abstractmethod
    def plan(self, chip: Settings, request: CheckRequest, compiler: QnnCompiler | None) -> Planned:
        """Plan the analysed model for `chip`."""


class SourceModel(ModelToCheck):
    """An ONNX model that is not yet compiled."""

    _analysis: Analysis

    def __init__(self, path: Path, model: OnnxModel, *, shares_weights: bool) -> None:
        super().__init__(path, [*model.inputs, *model.outputs], model.inputs)
        self._model = model
        self._digests: dict[str, bytes] | None = {} if shares_weights else None

    def analyse(self, dimensions: Dimensions) -> None:
        super().analyse(dimensions)
        self._analysis = analysis = analysed(self._model, dimensions, Limits())
        for node, cause in list(analysis.inference.failures.items())[:1]:
            self.notes.append(f"At these sizes, ONNX rejects the inputs of node {node!r}: {cause}")
        if self._digests is not None:
            self._digests = constant_digests(self._model.proto, analysis.inference)

    def plan(self, chip: Settings, request: CheckRequest, compiler: QnnCompiler | None) -> Planned:
        options = Options(chip.vtcm_bytes, cpu_fallback=request.cpu_fallback)
        compilation = Compilation(self._analysis.network, chip, options)
        graph = compiled_graph(self._analysis, compilation, repr(self.name), self._digests)
        if compiler is None:
            return Planned(graph, len(compilation.on_htp))
        result = compiler.compile(self.path, chip, dims=self._dimensions.fixed)
        return Planned(
            self._corrected(graph, result, cpu_fallback=request.cpu_fallback),
            sum(result.htp_ops.values()),
            f"QNN {result.qnn_version}, through onnxruntime-qnn {result.provider_version}",
        )

    def _corrected(
        self, estimate: CompiledGraph, result: CompilerResult, *, cpu_fallback: bool
    ) -> CompiledGraph:
        """Replace the estimate's placement and sizes with those of Qualcomm's compiler."""
        on_cpu = [NodeOnCpu(node.name, node.op, node.reason) for node in result.cpu_nodes]
        names = {node.name for node in on_cpu}
        cpu_weights = {
            weight
            for op in self._analysis.network.operations
            if any(node.name in names for node in op.nodes)
            for weight in op.weights
        }
        cpu_weights_bytes = sum(weight.size_bytes for weight in cpu_weights)
        plan = estimate.plan.model_copy(
            update={
                "source": "compiler",
                "weights_bytes": result.binary_bytes + cpu_weights_bytes,
                "cpu_weights_bytes": cpu_weights_bytes,
                "spill_fill_bytes": result.spill_fill_bytes,
                "spills": [],
                "partitions": result.partitions,
                "cpu_nodes": [node.name for node in on_cpu],
                "fallback_bytes": estimate.plan.fallback_bytes if on_cpu else 0,
            }
        )
        placement = placement_violation(repr(self.name), on_cpu, plan, cpu_fallback=cpu_fallback)
        others = [each for each in estimate.violations if _still_holds(each, on_cpu=names)]
        return replace(estimate, plan=plan, violations=list(filter(None, [placement, *others])))


def _still_holds(estimated: Violation, on_cpu: Container[str]) -> bool:
    """Tell whether a finding of the estimate applies once the compiler has placed the nodes."""
    if estimated.rule is catalogue.DYNAMIC_SHAPE_UNSUPPORTED:
        # The compiler's own reason for such a node is only "Cannot get shape".
        return any(node["name"] in on_cpu for node in estimated.data["nodes"])
    return estimated.rule not in (catalogue.CPU_FALLBACK, catalogue.UNSUPPORTED_OP)


class CompiledModel(ModelToCheck):
    """An EPContext model, a method of an ExecuTorch program, or a bare context binary."""

    def __init__(self, path: Path, model: PrecompiledModel) -> None:
        ports = [*model.inputs, *model.outputs]
        super().__init__(path, ports, ports)
        self._model = model
        self.built_for = list(map(str, model.targets))

    def plan(self, chip: Settings, request: CheckRequest, compiler: QnnCompiler | None) -> Planned:
        graph = self._model.on_chip(
            chip, self._dimensions, repr(self.name), cpu_fallback=request.cpu_fallback
        )
        return Planned(graph, None if self._model.partitions else 0)


def read_models(path: Path, *, share_weights: bool) -> Sequence[ModelToCheck]:
    """Read a file of any supported kind. Only an ExecuTorch program can hold several models."""
    try:
        with path.open("rb") as file:
            head = file.read(HEAD_BYTES)
        if format_of(head) is FileFormat.PTE:
            return _methods(path)
        if is_bare_binary(path, head):
            return [_bare_binary(path, head)]
        return [_onnx_model(path, head, share_weights=share_weights)]
    except OSError as error:
        raise InvalidRequest(f"cannot read the model: {error.strerror}") from None


def _methods(path: Path) -> list[CompiledModel]:
    """Read an ExecuTorch program, as one model for each of its methods."""
    methods, models = read_pte(path), []
    for method in methods:
        models.append(model := CompiledModel(path, method.model))
        model.notes += method.notes
        if len(methods) > 1:
            model.name = f"{model.name}:{method.name}"[-MAX_NAME_CHARACTERS:]
    return models


def _bare_binary(path: Path, head: bytes) -> CompiledModel:
    """Read a context binary that comes with no model, so that only its size is known."""
    if not head:
        raise InvalidRequest("the context binary is empty")
    if head.startswith(_ZIP_START):
        raise InvalidRequest(
            "this is a ZIP archive, not a context binary for one chip. If it was compiled for "
            "several, check the EPContext model that names it."
        )
    size = measure_file(path)
    binary = ContextBinary(file=model_name(path), id=size.id, size_bytes=size.size_bytes)
    model = CompiledModel(path, PrecompiledModel([], [], [binary], unknown=_BARE_BINARY_UNKNOWNS))
    model.binaries_on_disk = [BinaryOnDisk(path.resolve(), None, bare=True)]
    return model


def _onnx_model(path: Path, head: bytes, *, share_weights: bool) -> ModelToCheck:
    """Read an ONNX file without its weights, as either a source model or an EPContext model."""
    try:
        proto, missing_files = read_outline(path, checksums=share_weights)
    except InvalidRequest as error:
        if format_of(head) or head[:1] in (ONNX_START, b""):
            raise
        raise InvalidRequest(
            f"{error}. If it is a QNN context binary, its name must end in {BINARY_SUFFIX}."
        ) from None
    onnx_model = OnnxModel.of(proto, Limits())
    model: ModelToCheck
    if ep_context.is_compiled(onnx_model.proto):
        model = _ep_context_model(path, onnx_model)
    elif share_weights and missing_files:
        raise InvalidRequest(
            f"--share-weights must read the weights to compare them: {join_words(missing_files)}"
        )
    else:
        model = SourceModel(path, onnx_model, shares_weights=share_weights)
    model.notes += [f"Its weights cannot be read: {cause}." for cause in missing_files]
    return model


def _ep_context_model(path: Path, onnx_model: OnnxModel) -> CompiledModel:
    """Read an EPContext model, and measure the context binaries that lie beside it."""
    nodes = {node.file: node for node in ep_context.main_nodes(onnx_model.proto) if node.file}
    files = {name: measure_binary(path, name) for name in nodes}
    model = CompiledModel(path, ep_context.read_ep_context(onnx_model, files))
    for name, node in nodes.items():
        file = file_beside(path, name)
        if not node.is_for_several_chips:
            model.binaries_on_disk.append(BinaryOnDisk(file, node.qnn_version))
        elif not zipfile.is_zipfile(file):  # Such a file is an archive, whose index comes last.
            raise InvalidRequest(f"the context binary {name!r} is cut off or corrupt")
    if len(model.built_for) > 1:
        model.notes.append("It holds code for several chips, and is charged for all of it.")
    return model
