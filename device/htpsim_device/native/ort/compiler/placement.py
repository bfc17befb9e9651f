"""Divides the nodes that ONNX Runtime offers into HTP's partitions and the CPU's rest."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import onnx

from htpsim_device.core.reporting.findings import Violation
from htpsim_device.native.ort.compiler import compiled_models
from htpsim_device.native.ort.compiler.outline import GraphOutline
from htpsim_device.native.ort.planning import ON_CPU, ModelPlacement, PlanningInputs
from htpsim_device.qnn.compiler import violations
from htpsim_device.qnn.compiler.analysis import analysed
from htpsim_device.qnn.compiler.network import DEQUANTIZE, QUANTIZE, NamedNode, Network, Operation
from htpsim_device.qnn.compiler.placement.partitions import turns_of
from htpsim_device.qnn.compiler.placement.support import SHAPE_VARIES, placed
from htpsim_device.qnn.compiler.reading.model import OnnxModel
from htpsim_device.qnn.compiler.violations import NodeOnCpu
from htpsim_device.qnn.files.onnx_file import DTYPE_NAMES
from htpsim_device.qnn.graphs.plan import Plan, TimeSplit
from htpsim_device.qnn.graphs.ports import Dimensions

_BY_DESIGN = "it is no fault"  # The reason of a node that the findings leave out.
_FIX_SHAPES = (
    "Give each dimension one size, with the session's `add_free_dimension_override_by_name` or in "
    "the model, and pad inputs to it."
)
_OPAQUE_ATTRIBUTES = (onnx.AttributeProto.GRAPH, onnx.AttributeProto.UNDEFINED)


def place(raw: bytes, inputs: PlanningInputs) -> ModelPlacement:
    """Place each node of a model's outline, and group HTP's nodes into partitions."""
    outline = GraphOutline(raw)
    nodes = [_operation(outline, index) for index in range(len(outline.nodes))]
    on_cpu = {op: _BY_DESIGN for op in nodes if _stays_by_design(op, outline, inputs)}
    compiled = [op for op in nodes if compiled_models.is_partition(_proto(op)) and op not in on_cpu]
    if compiled:  # The real provider then takes nothing else.
        partitions = [[op] for op in compiled]
        rest = set(nodes) - {*compiled, *on_cpu}
        on_cpu |= {op: "it was not compiled" for op in nodes if op in rest}
    else:
        on_cpu |= {op: why for op in nodes if op not in on_cpu if (why := _unfit(op, outline))}
        refused, units = _ask_planner(outline, [op for op in nodes if op not in on_cpu], inputs)
        on_cpu |= refused
        partitions = _partitions(nodes, on_cpu, units)
    numbers = {op: number for number, members in enumerate(partitions) for op in members}
    protos = list(map(_proto, compiled))
    return ModelPlacement(
        [numbers.get(op, ON_CPU) for op in nodes],
        list(_violations(nodes, on_cpu, len(partitions), inputs)),
        outline.inputs | outline.outputs,
        compiled_models.precompiled_partitions(outline, protos, inputs),
        compiled_models.saved_group_bytes(protos),
    )


def _operation(outline: GraphOutline, index: int) -> Operation:
    """Wrap one node as it is, since ONNX Runtime needs an answer for every single one."""
    node = outline.nodes[index]
    named = NamedNode(node.name or f"{node.op_type}_{index}", node)
    return Operation(
        node.op_type, [named], outline.activations(node.input), outline.activations(node.output)
    )


def _proto(op: Operation) -> onnx.NodeProto:
    return op.nodes[0].proto


def _stays_by_design(op: Operation, outline: GraphOutline, inputs: PlanningInputs) -> bool:
    """Tell whether a provider has taken the node already, or an option gives it to the CPU."""
    node = _proto(op)
    at_edge = (op.type == QUANTIZE and node.input[0] in outline.inputs) or (
        op.type == DEQUANTIZE and node.output[0] in outline.outputs
    )
    return bool(node.doc_string) or (at_edge and inputs.options.offloads_io_quantization)


def _unfit(op: Operation, outline: GraphOutline) -> str | None:
    """Return why the provider cannot even describe a node to HTP, if it cannot."""
    tensors = [*op.inputs, *op.outputs]
    if any(attribute.type in _OPAQUE_ATTRIBUTES for attribute in _proto(op).attribute):
        return "HTP has no such operator"
    if any(each.shape is None for each in tensors):
        varies = any(each.shape is None for each in outline.activations(outline.inputs))
        return SHAPE_VARIES if varies else "ONNX Runtime does not know its shape before a run"
    if any(each.element_type not in DTYPE_NAMES for each in tensors):
        return "HTP has no tensors of its type"
    return None


def _ask_planner(
    outline: GraphOutline, nodes: Sequence[Operation], inputs: PlanningInputs
) -> tuple[dict[Operation, str], dict[Operation, Operation]]:
    """Return why the planner refuses some of `nodes`, and its own operation for each that it takes.

    It works on fused operations, and drops the nodes that do nothing or that it can fold.
    """
    if not nodes:
        return {}, {}
    model = OnnxModel.of(outline.part(list(map(_proto, nodes))), inputs.limits)
    network = analysed(model, Dimensions({}, {}), inputs.limits).network
    assignment = placed(network, inputs.chip)
    by_output = {name: op for op in nodes for name in _proto(op).output if name}
    refused: dict[Operation, str] = {}
    units: dict[Operation, Operation] = {}
    for unit in assignment.network.operations:
        reason = assignment.on_cpu.get(unit)
        for part in (unit, *unit.encodings.values()):
            for op in _originals(part, by_output):
                units[op] = unit
                if reason:
                    beside = "the quantized node beside it is on the CPU"
                    refused.setdefault(op, reason if part is unit else beside)
    operators = frozenset(inputs.chip.operators) | {"Dropout", "Identity"}
    for op in nodes:
        if op not in units and op.type not in operators:
            refused[op] = "HTP has no such operator, and ONNX Runtime has not folded it"
    return refused, units


def _originals(part: Operation, by_output: Mapping[str, Operation]) -> Iterator[Operation]:
    """Yield the outline's nodes behind one of the planner's operations."""
    for _, node in part.nodes:
        name = next(filter(None, node.output))
        # A tensor inside an operator that the planner expanded is named OUTPUT/INNER.
        if original := by_output.get(name) or by_output.get(name.rpartition("/")[0]):
            yield original


def _partitions(
    nodes: Sequence[Operation],
    on_cpu: Mapping[Operation, str],
    units: Mapping[Operation, Operation],
) -> list[list[Operation]]:
    """Group HTP's nodes by the planner's turns, and keep each fused operation in one piece."""
    turns = turns_of(Network((), (), nodes), on_cpu)
    turn_of = {op: turn for turn, members in turns.items() for op in members}
    readers = defaultdict(list)
    for op in nodes:
        for operand in op.inputs:
            readers[operand].append(op)
    # Each node has its earliest turn, so a Dequantize may be turns ahead of the node that it feeds.
    for op in reversed(nodes):
        later = [reader for operand in op.outputs for reader in readers[operand]]
        follows = not op.inputs or op not in units or all(units.get(r) is units[op] for r in later)
        if later and follows and not any(each in on_cpu for each in (op, *later)):
            turn_of[op] = min(turn_of[reader] for reader in later)
    partitions = defaultdict(list)
    for op in nodes:
        if op not in on_cpu:
            partitions[turn_of[op]].append(op)
    return [partitions[turn] for turn in sorted(partitions)]


def _violations(
    nodes: Sequence[Operation],
    on_cpu: Mapping[Operation, str],
    partitions: int,
    inputs: PlanningInputs,
) -> Iterator[Violation]:
    """Yield the findings about the nodes that fall back to the CPU."""
    fallen = [
        NodeOnCpu(op.name, op.type, on_cpu[op])
        for op in nodes
        if on_cpu.get(op, _BY_DESIGN) != _BY_DESIGN
    ]
    if not fallen:
        return
    if inputs.options.cpu_fallback:
        time, crossing_bytes = TimeSplit(), _crossing_bytes(nodes, on_cpu)
        plan = Plan(
            weights_bytes=0,
            time_us=0,
            time=time,
            partitions=partitions,
            fallback_bytes=crossing_bytes,
        )
        found = [violations.cpu_fallback(inputs.label, fallen, plan)]
    else:
        found = [violations.unsupported(inputs.label, fallen)]
        found[0].hint = "Replace those nodes, or do not set session.disable_cpu_ep_fallback."
    if varying := [node for node in fallen if node.reason == SHAPE_VARIES]:
        found.append(violations.dynamic_shapes(inputs.label, varying, inputs.chip))
        for violation in found:
            violation.hint = _FIX_SHAPES
    yield from found


def _crossing_bytes(nodes: Sequence[Operation], on_cpu: Mapping[Operation, str]) -> int:
    """Add up the tensors that HTP makes and the CPU reads, or the other way round."""
    made_on_cpu = {operand: op in on_cpu for op in nodes for operand in op.outputs}
    crossing = {
        operand
        for op in nodes
        for operand in op.inputs
        if made_on_cpu.get(operand) == (op not in on_cpu)
    }
    return sum(operand.size_bytes for operand in crossing)
