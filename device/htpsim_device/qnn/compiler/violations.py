"""The findings about nodes that HTP cannot run."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.core.reporting.format import format_bytes, join_words, plural, quoted
from htpsim_device.core.settings import Settings
from htpsim_device.qnn.compiler.network import DEQUANTIZE, QUANTIZE
from htpsim_device.qnn.compiler.placement.support import SHAPE_VARIES
from htpsim_device.qnn.graphs.plan import Plan

NOT_COMPILED = "it was not compiled"  # The reason for any CPU node of an EPContext model.
_MOST_KINDS_SHOWN = 12
_MOST_NODES_IN_DATA = 1000


class NodeOnCpu(NamedTuple):
    """A node that HTP cannot run, with its operator and the reason."""

    name: str
    op: str
    reason: str


def cpu_fallback(graph: str, nodes: Sequence[NodeOnCpu], plan: Plan) -> Violation:
    """Build the warning that some nodes run on the CPU, with what that costs."""
    return Violation(
        catalogue.CPU_FALLBACK,
        f"{graph} runs {plural(len(nodes), 'node')} on the CPU. That leaves HTP "
        f"{plural(plan.partitions, 'partition')}, and {format_bytes(plan.fallback_bytes)} cross to "
        f"and from the CPU in each run.{_by_kind(nodes)}",
        hint=_remedy(nodes),
        partitions=plan.partitions,
        fallback_bytes=plan.fallback_bytes,
        **_data(nodes),
    )


def unsupported(graph: str, nodes: Sequence[NodeOnCpu]) -> Violation:
    """Build the error that some nodes need the CPU, where the graph may not use it."""
    return Violation(
        catalogue.UNSUPPORTED_OP,
        f"HTP cannot run {plural(len(nodes), 'node')} of {graph}, and `cpu_fallback` is off."
        + _by_kind(nodes),
        hint=_remedy(nodes),
        case="op",
        **_data(nodes),
    )


def dynamic_shapes(graph: str, nodes: Sequence[NodeOnCpu], chip: Settings) -> Violation:
    """Build the warning that some nodes are on the CPU because their shapes vary."""
    rule = "This chip's HTP has no dynamic shapes."
    if "dynamic-shapes" in chip.features:
        rule = (
            f"It is known to allow varying shapes only for {join_words(chip.dynamic_operators)} in "
            "16-bit fixed point, and never for Quantize or Dequantize."
        )
    names = quoted((node.name for node in nodes), most=3)
    return Violation(
        catalogue.DYNAMIC_SHAPE_UNSUPPORTED,
        f"shapes vary through {plural(len(nodes), 'node')} of {graph}, so HTP cannot run {names}. "
        + rule,
        **_data(nodes),
    )


def _by_kind(nodes: Sequence[NodeOnCpu]) -> str:
    """Format one line for each operator and reason, the most frequent first."""
    kinds = defaultdict(list)
    for node in nodes:
        kinds[node.op, node.reason].append(node.name)
    lines = [
        f"{len(names):>5} × {op_type}: {reason} ({quoted(names, most=2)})"
        for (op_type, reason), names in sorted(kinds.items(), key=lambda kind: -len(kind[1]))
    ]
    if len(lines) > _MOST_KINDS_SHOWN:
        lines[_MOST_KINDS_SHOWN:] = [f"and {len(lines) - _MOST_KINDS_SHOWN} more kinds"]
    return "".join(f"\n  {line}" for line in lines)


def _data(nodes: Sequence[NodeOnCpu]) -> dict[str, Any]:
    listed = [node._asdict() for node in nodes[:_MOST_NODES_IN_DATA]]
    return {"node_count": len(nodes), "nodes": listed}


def _remedy(nodes: Sequence[NodeOnCpu]) -> str | None:
    """Return a hint more specific than the rule's own, if there is one."""
    if any(node.reason == SHAPE_VARIES for node in nodes):
        return "Give each dimension one fixed size (`dims`, or `--dim`), and pad inputs to it."
    if any(
        node.op.startswith(("DynamicQuantize", "QLinear")) or node.op.endswith("Integer")
        for node in nodes
    ):
        return "HTP takes static quantization, in QDQ form: quantize the float model that way."
    if all(node.op in (QUANTIZE, DEQUANTIZE) and node.reason == NOT_COMPILED for node in nodes):
        return (
            "By default the provider leaves a model's first Quantize and last Dequantize to the "
            "CPU. Compile it with the option offload_graph_io_quantization=0."
        )
    if any(node.op == "Erf" for node in nodes):
        return "If an Erf is part of a Gelu, export the Gelu as one node, before any quantizing."
    return None
