"""Place each operation of a network on one chip's HTP, or on the CPU with a reason."""

from collections.abc import Iterator
from dataclasses import dataclass

from htpsim_device.core.settings import Settings
from htpsim_device.qnn.compiler.network import (
    DEQUANTIZE,
    FIXED_16,
    NARROW_INTEGERS,
    QUANTIZE,
    Network,
    Operand,
    Operation,
)
from htpsim_device.qnn.compiler.placement.operators import objections
from htpsim_device.qnn.compiler.placement.partitions import turns_of

SHAPE_VARIES = "its shape varies"
_CONVERSIONS = QUANTIZE, DEQUANTIZE
_OLDEST_OPSET = 7  # ONNX Runtime cannot put an older model's channels last, as the provider asks.


@dataclass(frozen=True)
class NodeAssignment:
    """A network in which fusions that HTP refuses are undone, and why each node is on the CPU."""

    network: Network
    on_cpu: dict[Operation, str]


def placed(network: Network, chip: Settings) -> NodeAssignment:
    """Decide for each operation whether this chip's HTP runs it."""
    operators = frozenset(chip.operators)
    verdicts = dict(
        verdict for op in network.operations for verdict in _verdicts(op, chip, operators)
    )
    network = Network(network.inputs, network.outputs, list(verdicts))
    on_cpu = {op: reason for op, reason in verdicts.items() if reason}
    for op in _misreading(network, operators):
        on_cpu.setdefault(op, "it and a neighbour disagree on whether their tensor is quantized")
    if any(op.type in _CONVERSIONS for op in verdicts):
        for turn, (op, *others) in turns_of(network, on_cpu).items():
            if turn % 2 == 0 and not others and op.type in _CONVERSIONS:
                on_cpu[op] = "it would be alone in its partition"
    return NodeAssignment(network, {op: on_cpu[op] for op in verdicts if op in on_cpu})


def _verdicts(
    op: Operation, chip: Settings, operators: frozenset[str]
) -> Iterator[tuple[Operation, str | None]]:
    """Yield `op` with why HTP refuses it, or None. For a refused fusion, yield each part so."""
    reason = _obstacle(op, chip, operators)
    if reason and op.parts:
        yield from ((part, _obstacle(part, chip, operators)) for part in op.parts)
    else:
        yield op, reason


def _obstacle(op: Operation, chip: Settings, operators: frozenset[str]) -> str | None:
    """Return the first reason why HTP cannot run an operation, if there is one."""
    if op.type not in operators:
        return "HTP has no such operator"
    if op.opset < _OLDEST_OPSET:
        return f"the model's opset is older than {_OLDEST_OPSET}"
    tensors = (*op.inputs, *op.outputs)
    if any(operand.dynamic for operand in tensors):
        return None if _runs_dynamically(op, chip) else SHAPE_VARIES
    if any(operand.shape is None for operand in tensors):
        return "its shape is not known before a run"
    return next(objections(op, chip), None)


def _misreading(network: Network, operators: frozenset[str]) -> Iterator[Operation]:
    """Yield each operation that disagrees with an earlier one on whether a tensor is quantized.

    The provider declares each tensor to HTP once, as its first user sees it. It does so even for a
    node that it goes on to refuse.
    """
    declared_quantized: dict[Operand, bool] = {}
    for op in network.operations:
        for operand in (*op.inputs, *op.outputs) if op.type in operators else ():
            if operand.element_type in NARROW_INTEGERS and not operand.constant:
                is_quantized = operand in op.encodings or op.type.startswith("QLinear")
                if declared_quantized.setdefault(operand, is_quantized) != is_quantized:
                    yield op


def _runs_dynamically(op: Operation, chip: Settings) -> bool:
    """Tell whether HTP runs `op` with varying shapes. Only ExecuTorch can ask it to."""
    return (
        "dynamic-shapes" in chip.features
        and op.type in chip.dynamic_operators
        and all(each.element_type in FIXED_16 for each in (*op.activations, *op.outputs))
    )
