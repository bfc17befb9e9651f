"""How long a run takes: a roofline, in which each node waits for its busiest unit."""

import heapq
from dataclasses import dataclass
from typing import Literal, NamedTuple

from htpsim_device.core.clock import Clock
from htpsim_device.core.settings import Settings
from htpsim_device.qnn.compiler.network import Operation
from htpsim_device.qnn.compiler.work import Work
from htpsim_device.qnn.plan import NodeCost, TimeSplit

_Unit = Literal["dma", "hvx", "hmx", "cpu"]
# Assumed, for a few of a phone's CPU cores. They serve only to show what a fallback costs.
_CPU_MACS_PER_US = 50_000
_CPU_OPERATIONS_PER_US = 10_000


@dataclass(frozen=True)
class Workload:
    on_htp: dict[Operation, Work]
    on_cpu: dict[Operation, Work]
    partitions: int
    edge_bytes: int  # The partitions' inputs and outputs, as HTP holds them.
    fallback_bytes: int


class Timing(NamedTuple):
    total_us: float
    split: TimeSplit
    costliest: list[NodeCost]


def timed(workload: Workload, chip: Settings, *, most_nodes: int = 0) -> Timing:
    clock = Clock(chip)
    nodes: dict[Operation, tuple[float, _Unit]] = {}
    for op, work in workload.on_htp.items():
        busy: list[tuple[float, _Unit]] = [
            (clock.dma_us(work.dma_bytes), "dma"),
            (clock.hvx_us(work.vector_operations), "hvx"),
            (clock.hmx_us(work.macs, work.dtype), "hmx"),
        ]
        nodes[op] = max(busy)
    for op, work in workload.on_cpu.items():
        time_us = work.macs / _CPU_MACS_PER_US + work.vector_operations / _CPU_OPERATIONS_PER_US
        nodes[op] = time_us, "cpu"

    parts = {
        "call_us": workload.partitions * clock.round_trip_us(),
        "dma_us": 0.0,
        "hvx_us": 0.0,
        "hmx_us": 0.0,
        "cpu_us": clock.copy_us(workload.fallback_bytes),
    }
    for time_us, unit in nodes.values():
        parts[f"{unit}_us"] += time_us
    costliest = [
        NodeCost(name=op.name, op=op.type, time_us=nodes[op][0], bound_by=nodes[op][1])
        for op in heapq.nlargest(most_nodes, nodes, key=nodes.__getitem__)
    ]
    return Timing(sum(parts.values()), TimeSplit(**parts), costliest)
