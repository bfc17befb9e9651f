"""A model that Qualcomm's compiler has already built, whichever kind of file it came in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from htpsim_device.core.clock import Clock
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.core.settings import Settings
from htpsim_device.qnn.compiler import violations
from htpsim_device.qnn.compiler.violations import NodeOnCpu
from htpsim_device.qnn.graphs.compiling import CompiledGraph
from htpsim_device.qnn.graphs.plan import ContextBinary, Plan, transfer_time
from htpsim_device.qnn.graphs.ports import Dimensions, Port
from htpsim_device.qnn.graphs.targets import Target, best_target

_NEVER_STATED = {
    "vtcm_peak_bytes": "No compiled file states it. It is at most what the file was built for.",
    "time_us": "Check the source model for an estimate, or profile the file on a device.",
}


@dataclass(frozen=True)
class PrecompiledModel:
    """What a compiled file states. A context binary's own format is closed, and is never read."""

    inputs: Sequence[Port]
    outputs: Sequence[Port]
    binaries: Sequence[ContextBinary]
    partitions: int = 1
    spill_fill_bytes: int = 0
    targets: Sequence[Target] = ()  # Several, if it was compiled for several chips.
    cpu_nodes: Sequence[NodeOnCpu] = ()
    cpu_weights_bytes: int = 0
    fallback_bytes: int = 0
    unknown: Mapping[str, str] = field(default_factory=dict)  # As in `Plan`.

    def on_chip(
        self, chip: Settings, dimensions: Dimensions, label: str, *, cpu_fallback: bool
    ) -> CompiledGraph:
        """Return what the model takes on `chip`. `label` names the graph in findings."""
        dimensions.require_named_in([*self.inputs, *self.outputs])
        binary_bytes = sum(binary.size_bytes for binary in self.binaries)
        time = transfer_time(Clock(chip), binary_bytes, self.spill_fill_bytes)
        plan = Plan(
            source="file",
            unknown={**self.unknown, **_NEVER_STATED},
            binaries=list(self.binaries),
            weights_bytes=binary_bytes + self.cpu_weights_bytes,
            cpu_weights_bytes=self.cpu_weights_bytes,
            spill_fill_bytes=self.spill_fill_bytes,
            partitions=self.partitions,
            cpu_nodes=[node.name for node in self.cpu_nodes],
            fallback_bytes=self.fallback_bytes,
            time_us=time.total_us,
            time=time,
        )
        target = best_target(self.targets, chip) if self.targets else None
        found = [
            target.violation_of_file(chip, label) if target else None,
            placement_violation(label, self.cpu_nodes, plan, cpu_fallback=cpu_fallback),
        ]
        return CompiledGraph(
            dimensions.bounded(self.inputs, "input"),
            [
                replace(port, predictable=True)
                for port in dimensions.bounded(self.outputs, "output")
            ],
            plan,
            sorted(filter(None, found), key=lambda each: each.severity != "error"),
            vtcm_bytes=(target.vtcm_bytes or None) if target else None,
        )


def placement_violation(
    label: str, cpu_nodes: Sequence[NodeOnCpu], plan: Plan, *, cpu_fallback: bool
) -> Violation | None:
    """Return the finding about nodes that are known to be on the CPU, if there are any."""
    if not cpu_nodes:
        return None
    if cpu_fallback:
        return violations.cpu_fallback(label, cpu_nodes, plan)
    return violations.unsupported(label, cpu_nodes)
