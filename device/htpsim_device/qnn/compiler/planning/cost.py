"""Estimate how long a run takes on one chip.

Operations run one after another. DMA works at the same time, and fetches ahead as far as VTCM has
room, so only the transfers that it cannot finish in time add to the total.
"""

import heapq
from dataclasses import dataclass
from typing import Literal, NamedTuple

from htpsim_device.core.clock import Clock
from htpsim_device.core.settings import Settings
from htpsim_device.qnn.compiler.network import Operation
from htpsim_device.qnn.compiler.planning.op_cost import Work
from htpsim_device.qnn.graphs.plan import NodeCost, TimeSplit

_Unit = Literal["dma", "hvx", "hmx", "cpu"]
# Assumed rates for a few of a phone's CPU cores. They only show roughly what a fallback costs.
_CPU_MACS_PER_US = 50_000
_CPU_OPERATIONS_PER_US = 10_000
_PREFETCH_SHARE = 0.5  # Assumed: how much of VTCM may hold what later nodes will read.


@dataclass(frozen=True)
class Workload:
    """All the work of one run, in units that do not depend on the chip's speed."""

    on_htp: dict[Operation, Work]
    on_cpu: dict[Operation, Work]
    vtcm_bytes: int
    partitions: int
    edge_bytes: int  # The partitions' inputs and outputs, as HTP holds them.
    fallback_bytes: int  # What is copied to and from the operations on the CPU.


class Timing(NamedTuple):
    """The time of a run, its parts, and the nodes that take longest."""

    total_us: float
    split: TimeSplit
    costliest: list[NodeCost]


def timed(workload: Workload, chip: Settings, *, most_nodes: int = 0) -> Timing:
    """Return the time of the workload on `chip`, listing at most `most_nodes` nodes."""
    clock = Clock(chip)
    parts = {
        "call_us": workload.partitions * clock.round_trip_us(),
        "dma_us": 0.0,
        "hvx_us": workload.edge_bytes / chip.layout_bytes_per_us,
        "hmx_us": 0.0,
        "cpu_us": clock.copy_us(workload.fallback_bytes),
    }
    nodes: dict[Operation, tuple[float, _Unit]] = {}
    # The lead is how far DMA is ahead of the computation.
    lead_us, most_lead_us = 0.0, clock.dma_us(workload.vtcm_bytes) * _PREFETCH_SHARE
    for op, work in workload.on_htp.items():
        unit: _Unit = "hmx" if work.macs else "hvx"
        busy_us = clock.hmx_us(work.macs, work.dtype) + clock.hvx_us(work.vector_operations)
        lead_us += busy_us - clock.dma_us(work.dma_bytes)
        waiting_us, lead_us = max(0.0, -lead_us), min(max(0.0, lead_us), most_lead_us)
        parts[f"{unit}_us"] += busy_us
        parts["dma_us"] += waiting_us
        nodes[op] = busy_us + waiting_us, "dma" if waiting_us else unit
    for op, work in workload.on_cpu.items():
        busy_us = work.macs / _CPU_MACS_PER_US + work.vector_operations / _CPU_OPERATIONS_PER_US
        parts["cpu_us"] += busy_us
        nodes[op] = busy_us, "cpu"
    costliest = [
        NodeCost(name=op.name, op=op.type, time_us=nodes[op][0], bound_by=nodes[op][1])
        for op in heapq.nlargest(most_nodes, nodes, key=nodes.__getitem__)
    ]
    return Timing(sum(parts.values()), TimeSplit(**parts), costliest)
