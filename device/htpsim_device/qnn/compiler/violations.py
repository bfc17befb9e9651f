"""What HTP would have against a network, in words."""

import bisect
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.core.reporting.format import (
    format_bytes,
    join_words,
    plural,
    quoted,
    tensor_type,
)
from htpsim_device.core.settings import Settings
from htpsim_device.qnn.compiler.network import Operation, dtype_name
from htpsim_device.qnn.compiler.planning.planner import untiled_bytes
from htpsim_device.qnn.graphs.plan import Plan

_MOST_KINDS_SHOWN = 12
_MOST_NODES_IN_DATA = 1000


def cpu_fallback(graph: str, obstacles: Mapping[Operation, str], plan: Plan) -> Violation:
    return Violation(
        catalogue.CPU_FALLBACK,
        f"{graph} runs {plural(len(obstacles), 'node')} on the CPU. That leaves HTP "
        f"{plural(plan.partitions, 'partition')}, and {format_bytes(plan.fallback_bytes)} cross to "
        "and "
        f"from the CPU in each run.{_by_kind(obstacles)}",
        hint=_remedy(obstacles),
        partitions=plan.partitions,
        fallback_bytes=plan.fallback_bytes,
        **_data(obstacles),
    )


def unsupported(graph: str, obstacles: Mapping[Operation, str]) -> Violation:
    return Violation(
        catalogue.UNSUPPORTED_OP,
        f"HTP cannot run {plural(len(obstacles), 'node')} of {graph}, and `cpu_fallback` is off."
        + _by_kind(obstacles),
        hint=_remedy(obstacles),
        case="op",
        **_data(obstacles),
    )


def dynamic_shapes(graph: str, operations: Sequence[Operation], chip: Settings) -> Violation:
    rule = "This chip's HTP has no dynamic shapes."
    if "dynamic-shapes" in chip.features:
        rule = (
            f"HTP is known to allow that only for {join_words(chip.dynamic_operators)} in 16-bit "
            "fixed point, and never for Quantize or Dequantize."
        )
    reasons = {op: f"it works on {dtype_name(op.outputs[0].element_type)}" for op in operations}
    return Violation(
        catalogue.DYNAMIC_SHAPE_UNSUPPORTED,
        f"shapes vary through {plural(len(operations), 'node')} of {graph}. {rule}"
        + _by_kind(reasons),
        **_data(reasons),
    )


def too_large(graph: str, op: Operation, vtcm_bytes: int) -> Violation:
    tensor, needed_bytes = op.outputs[0], untiled_bytes(op)
    weights_bytes = sum(weight.htp_bytes for weight in op.weights)
    most_elements = (
        tensor.elements * (vtcm_bytes - weights_bytes) // max(needed_bytes - weights_bytes, 1)
    )
    shape = _shrunk(tensor.shape or (), most_elements)
    hint = "Give the graph more VTCM."
    if shape is not None:
        fitting = tensor_type(dtype_name(tensor.element_type), shape)
        hint = f"{fitting} would fit. Shrink the input, or normalize the channels in groups."
    return Violation(
        catalogue.VTCM_EXHAUSTED,
        f"node {op.name!r} of {graph} needs an estimated {format_bytes(needed_bytes)} of VTCM, and "
        "the "
        f"graph has {format_bytes(vtcm_bytes)}. HTP cuts most operators into tiles, but {op.type} "
        "is "
        f"known to need all of its input and output, {tensor.type}, at once.",
        hint=hint,
        node=op.name,
        op=op.type,
        shape=list(tensor.shape or ()),
        needed_bytes=needed_bytes,
        vtcm_bytes=vtcm_bytes,
        fitting_shape=shape,
        estimate=True,
    )


def _shrunk(shape: tuple[int, ...], most_elements: int) -> list[int] | None:
    """The largest shape with the same channels and proportions that has few enough elements."""
    longest = max(shape[2:], default=1)
    for batch in (*shape[:1], 1):

        def scaled(edge: int, batch: int = batch) -> list[int]:
            return [batch, *shape[1:2], *(max(1, size * edge // longest) for size in shape[2:])]

        edges = range(1, longest + 1)
        if edge := bisect.bisect(edges, most_elements, key=lambda each: math.prod(scaled(each))):
            return scaled(edge)
    return None


def _by_kind(reasons: Mapping[Operation, str]) -> str:
    kinds = defaultdict(list)
    for op, reason in reasons.items():
        kinds[op.type, reason].append(op.name)
    lines = [
        f"{len(names):>5} × {op_type}: {reason} ({quoted(names, most=2)})"
        for (op_type, reason), names in sorted(kinds.items(), key=lambda kind: -len(kind[1]))
    ]
    if len(lines) > _MOST_KINDS_SHOWN:
        lines[_MOST_KINDS_SHOWN:] = [f"and {len(lines) - _MOST_KINDS_SHOWN} more kinds"]
    return "".join(f"\n  {line}" for line in lines)


def _data(reasons: Mapping[Operation, str]) -> dict[str, Any]:
    nodes = [{"name": op.name, "op": op.type, "reason": why} for op, why in reasons.items()]
    return {"node_count": len(nodes), "nodes": nodes[:_MOST_NODES_IN_DATA]}


def _remedy(operations: Iterable[Operation]) -> str | None:
    if any(
        op.type.startswith(("DynamicQuantize", "QLinear")) or op.type.endswith("Integer")
        for op in operations
    ):
        return "HTP takes static quantization, in QDQ form: quantize the float model that way."
    return None
