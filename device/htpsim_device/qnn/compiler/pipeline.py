"""The steps from an ONNX model to a plan, which `ctx.load` and `htpsim check` share.

A model is read, analysed for its dimensions, and then compiled for a chip. `check` does the last
step once for each chip, and a load also rewrites the model for the engine.
"""

import onnx

from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.limits import Limits
from htpsim_device.core.reporting.format import quoted
from htpsim_device.core.settings import Settings
from htpsim_device.qnn.compiler.analysis import Analysis, analysed
from htpsim_device.qnn.compiler.compile import Compilation, Options
from htpsim_device.qnn.compiler.fp16 import in_half_precision
from htpsim_device.qnn.compiler.reading.builder import build
from htpsim_device.qnn.compiler.reading.ep_context import binary_files, is_compiled, read_ep_context
from htpsim_device.qnn.compiler.reading.model import OnnxModel
from htpsim_device.qnn.compiler.reading.weight_digests import constant_digests, weight_sizes
from htpsim_device.qnn.files.onnx_file import external_tensors, parse
from htpsim_device.qnn.graphs.calls import Load
from htpsim_device.qnn.graphs.compiling import CompiledGraph, Executable, ModelSummary
from htpsim_device.qnn.graphs.ports import Dimensions, declared_ports
from htpsim_device.qnn.graphs.targets import Target


def summarize(raw: bytes, limits: Limits) -> ModelSummary:
    """Validate an uploaded model, and return its inputs and outputs."""
    proto = parse(raw)
    # Following such a reference would let any client read the server's files.
    if external := external_tensors(proto):
        raise InvalidRequest(
            f"the model keeps {quoted((t.name for t in external), most=3)} as external data, "
            "and the device reads no files. Save it as one file, or give its path to the "
            "SDK, which reads the data on your side."
        )
    model = OnnxModel.of(proto, limits)
    return ModelSummary(model.inputs, model.outputs, binary_files(model.proto))


def compile_graph(
    raw: bytes, call: Load, chip: Settings, target: Target, limits: Limits, label: str
) -> tuple[CompiledGraph, Executable]:
    """Plan the graph that `call` loads. `raw` has passed `summarize`, or is empty for `nodes`."""
    uploaded = onnx.ModelProto.FromString(raw)
    if raw:
        model = OnnxModel.of(uploaded, limits)
    else:
        model = build(*declared_ports(call, limits), call.nodes or (), call.constants, limits)
    dimensions = Dimensions(call.dims, call.bounds)
    if is_compiled(model.proto):
        precompiled = read_ep_context(model, call.binaries)
        graph = precompiled.on_chip(chip, dimensions, label, cpu_fallback=call.cpu_fallback)
        return graph, Executable()
    analysis = analysed(model, dimensions, limits, from_file=bool(raw))
    digests = constant_digests(model.proto, analysis.inference) if call.weights else None
    options = Options(target.vtcm_bytes, call.precision, call.cpu_fallback)
    compilation = Compilation(analysis.network, chip, options)
    proto, watch = model.proto, None
    if call.precision == "fp16":
        proto, watch = in_half_precision(proto, analysis.inference, compilation.on_htp)
    rewritten = None if proto is uploaded else proto.SerializeToString()
    return compiled_graph(analysis, compilation, label, digests), Executable(rewritten, watch)


def compiled_graph(
    analysis: Analysis, compilation: Compilation, label: str, digests: dict[str, bytes] | None
) -> CompiledGraph:
    """Collect what the loader needs of a compilation.

    `label` names the graph in findings. `digests` are given if it may share its weights.
    """
    on_htp = (weight for op in compilation.on_htp for weight in op.weights)
    weights = {weight for op in analysis.network.operations for weight in op.weights}
    return CompiledGraph(
        analysis.inputs,
        analysis.outputs,
        compilation.plan,
        list(compilation.violations(label)),
        constant_bytes=sum(weight.size_bytes for weight in weights),
        weight_sizes=None if digests is None else weight_sizes(on_htp, digests),
    )
