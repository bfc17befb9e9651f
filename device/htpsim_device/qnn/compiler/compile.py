"""Compile a network for one chip: what runs where, in how much memory and time."""

import heapq
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from htpsim_device.core.reporting.findings import Violation
from htpsim_device.core.settings import Settings
from htpsim_device.qnn.compiler import violations
from htpsim_device.qnn.compiler.known_defects import find_known_defects
from htpsim_device.qnn.compiler.network import Network, Operand, Operation
from htpsim_device.qnn.compiler.placement.folding import with_tails_folded
from htpsim_device.qnn.compiler.placement.partitions import partitioned
from htpsim_device.qnn.compiler.placement.support import SHAPE_VARIES, placed
from htpsim_device.qnn.compiler.placement.weights import stored_weights
from htpsim_device.qnn.compiler.planning.cost import Workload, timed
from htpsim_device.qnn.compiler.planning.op_cost import edge_bytes, work_of
from htpsim_device.qnn.compiler.planning.planner import laid_out
from htpsim_device.qnn.compiler.violations import NodeOnCpu
from htpsim_device.qnn.graphs.calls import Precision
from htpsim_device.qnn.graphs.plan import Plan, PlannedTensor

_MOST_LISTED = 10


@dataclass(frozen=True)
class Options:
    """The choices that a load or a check makes for a compilation."""

    vtcm_bytes: int
    precision: Precision = "exact"
    cpu_fallback: bool = True


class Compilation:
    """htpsim's estimate of what Qualcomm's compiler makes of a network. `plan` has the figures."""

    def __init__(self, network: Network, chip: Settings, options: Options) -> None:
        self._chip = chip
        self._options = options
        placement = placed(network, chip)
        self._obstacles = placement.on_cpu
        self.on_htp = [op for op in placement.network.operations if op not in self._obstacles]
        self._on_cpu = _nodes_on_cpu(self._obstacles)
        self._network = with_tails_folded(placement.network, self._obstacles)
        cut = partitioned(self._network, self._obstacles)
        self._layouts = [laid_out(part, options.vtcm_bytes) for part in cut.parts]
        self.workload = Workload(
            on_htp={
                op: work_of(op, layout.in_ddr)
                for part, layout in zip(cut.parts, self._layouts, strict=True)
                for op in part.operations
                if op not in layout.views
            },
            on_cpu={op: work_of(op, ()) for op in self._obstacles},
            vtcm_bytes=options.vtcm_bytes,
            partitions=len(cut.parts),
            edge_bytes=sum(map(edge_bytes, cut.parts)),
            fallback_bytes=sum(operand.size_bytes for operand in cut.crossing),
        )
        self.plan = self._plan()

    def violations(self, graph: str) -> Iterator[Violation]:
        """Yield what is wrong with the graph, errors first. `graph` is what messages call it."""
        if self._on_cpu and not self._options.cpu_fallback:
            yield violations.unsupported(graph, self._on_cpu)
        elif self._on_cpu:
            yield violations.cpu_fallback(graph, self._on_cpu, self.plan)
        if varying := [node for node in self._on_cpu if node.reason == SHAPE_VARIES]:
            yield violations.dynamic_shapes(graph, varying, self._chip)
        yield from find_known_defects(graph, self.on_htp)

    def _plan(self) -> Plan:
        operations = self._network.operations
        htp_weights = stored_weights(self.on_htp)
        cpu_weights = {
            weight for op in self._obstacles for weight in op.weights
        } - htp_weights.keys()
        cpu_weights_bytes = sum(weight.size_bytes for weight in cpu_weights)
        timing = timed(self.workload, self._chip, most_nodes=_MOST_LISTED)
        made = (out for op in (*self.workload.on_htp, *self._obstacles) for out in op.outputs)
        return Plan(
            weights_bytes=sum(htp_weights.values()) + cpu_weights_bytes,
            cpu_weights_bytes=cpu_weights_bytes,
            vtcm_peak_bytes=max((each.vtcm_peak_bytes for each in self._layouts), default=0),
            spill_fill_bytes=max((each.spill_fill_bytes for each in self._layouts), default=0),
            spills=_largest(spill for layout in self._layouts for spill in layout.spills),
            largest_tensors=_largest((*self._network.inputs, *made)),
            partitions=self.workload.partitions,
            cpu_nodes=[node.name for node in self._on_cpu],
            fallback_bytes=self.workload.fallback_bytes,
            unsized_nodes=[op.name for op in operations if op.outputs[0].shape is None],
            time_us=timing.total_us,
            time=timing.split,
            costliest_nodes=timing.costliest,
        )


def _nodes_on_cpu(obstacles: Mapping[Operation, str]) -> list[NodeOnCpu]:
    """List the refused operations, and then the Quantize and Dequantize nodes around them."""
    nodes = [NodeOnCpu(op.name, op.type, reason) for op, reason in obstacles.items()]
    conversions = {each: None for op in obstacles for each in op.encodings.values()}
    reason = "the quantized node beside it is on the CPU"
    nodes += (NodeOnCpu(op.name, op.type, reason) for op in conversions if op not in obstacles)
    return nodes


def _largest(tensors: Iterable[Operand]) -> list[PlannedTensor]:
    return [
        PlannedTensor(name=each.name, type=each.type, size_bytes=each.htp_bytes)
        for each in heapq.nlargest(_MOST_LISTED, tensors, key=lambda each: each.htp_bytes)
    ]
