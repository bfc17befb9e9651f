"""Plans one partition, and writes the model by which the provider computes it."""

import math
from dataclasses import replace

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.native.ort.compiler.outline import GraphOutline
from htpsim_device.native.ort.options import ProviderOptions
from htpsim_device.native.ort.planning import CompiledPartition, ModelPlacement, PlanningInputs
from htpsim_device.qnn.compiler.analysis import analysed
from htpsim_device.qnn.compiler.compile import Compilation, Options
from htpsim_device.qnn.compiler.fp16 import STANDS_FOR_INFINITY, in_half_precision
from htpsim_device.qnn.compiler.pipeline import compiled_graph
from htpsim_device.qnn.compiler.reading.model import OnnxModel
from htpsim_device.qnn.compiler.reading.weight_digests import constant_digests
from htpsim_device.qnn.execution.fp16_overflow import FP16_MAX
from htpsim_device.qnn.files.onnx_file import is_external
from htpsim_device.qnn.graphs.ports import Dimensions
from htpsim_device.qnn.graphs.targets import Target

_FIRST_OPSET_WITH_WHERE = 9


def compile_partition(
    raw: bytes, placement: ModelPlacement, inputs: PlanningInputs
) -> CompiledPartition:
    """Plan an outlined partition for the options in its metadata, with which it was first built."""
    outline = GraphOutline(raw)
    proto, graph = outline.proto, outline.proto.graph
    for output in outline.nodes[0].output[:1]:
        if precompiled := placement.precompiled.get(output):
            return _in_order_of(graph, precompiled)
    built_with = ProviderOptions.parse({entry.key: entry.value for entry in proto.metadata_props})
    target = built_with.target(inputs.chip)
    analysis = analysed(OnnxModel.of(proto, inputs.limits), Dimensions({}, {}), inputs.limits)
    compilation = Compilation(analysis.network, inputs.chip, Options(target.vtcm_bytes))
    shares_weights = inputs.options.shares_contexts and (
        inputs.options.compiles or placement.saved_group_bytes is not None
    )
    digests = constant_digests(proto, analysis.inference) if shares_weights else None
    compiled = compiled_graph(analysis, compilation, inputs.label, digests)
    compiled = replace(
        compiled,
        # Placement has been settled, and reported, for the model as a whole.
        violations=[
            *_target_violations(target, inputs),
            *(each for each in compiled.violations if each.rule is catalogue.KNOWN_DEFECT),
        ],
        vtcm_bytes=built_with.vtcm_bytes or None,
    )

    large = [tensor for tensor in graph.initializer if is_external(tensor)]
    small = [tensor for tensor in graph.initializer if not is_external(tensor)]
    executable, watch = onnx.ModelProto(), None
    executable.CopyFrom(proto)
    del executable.graph.initializer[:]  # The provider adds the large ones.
    executable.graph.initializer.extend(small)
    if built_with.rounds_to_fp16:
        executable, watch = in_half_precision(executable, analysis.inference, compilation.on_htp)
    if watch and analysis.inference.opset >= _FIRST_OPSET_WITH_WHERE:
        _saturate_infinities(executable.graph, large)
    return CompiledPartition(
        compiled,
        placement.saved_group_bytes or 0,
        executable=executable.SerializeToString(),
        overflow_watch=watch,
    )


def _in_order_of(graph: onnx.GraphProto, partition: CompiledPartition) -> CompiledPartition:
    """Give a partition the ports that ONNX Runtime passes, which leaves out those nobody reads."""
    ports = {port.name: port for port in (*partition.graph.inputs, *partition.graph.outputs)}
    inputs = [ports[value.name] for value in graph.input]
    outputs = [ports[value.name] for value in graph.output]
    return replace(partition, graph=replace(partition.graph, inputs=inputs, outputs=outputs))


def _target_violations(target: Target, inputs: PlanningInputs) -> list[Violation]:
    violation = target.violation_of_build(inputs.chip, inputs.label)
    if violation is None:
        return []
    violation.hint = (
        "Set the provider's soc_model, htp_arch and vtcm_mb for this chip, or name their chip in "
        "`htpsim run --profile`."
    )
    return [violation]


def _saturate_infinities(graph: onnx.GraphProto, weights: list[TensorProto]) -> None:
    """Do by nodes, for the weights that stay in the program, as `in_half_precision` does to others.

    A value near float32's limit, as in a mask, becomes float16's limit.
    """
    added: list[onnx.NodeProto] = []

    def add(op_type: str, *inputs: str, **attributes: TensorProto) -> str:
        output = f"htpsim.saturated.{len(added)}"
        added.append(helper.make_node(op_type, inputs, [output], **attributes))  # type: ignore[arg-type]
        return output

    extreme, infinite, limit = (
        add("Constant", value=numpy_helper.from_array(np.array(value, np.float32)))
        for value in (STANDS_FOR_INFINITY, math.inf, FP16_MAX)
    )
    saturated = {}
    for name in (each.name for each in weights if each.data_type == TensorProto.FLOAT):
        size = add("Abs", name)
        is_extreme = add("And", add("Less", extreme, size), add("Less", size, infinite))
        saturated[name] = add("Where", is_extreme, add("Mul", add("Sign", name), limit), name)
    for node in graph.node:
        node.input[:] = [saturated.get(name, name) for name in node.input]
    graph.node.extend(added)  # ONNX Runtime sorts the nodes itself.
