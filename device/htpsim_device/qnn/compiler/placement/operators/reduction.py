"""Operators that reduce or scan along axes."""

from collections.abc import Iterator

from htpsim_device.core.settings import Settings
from htpsim_device.qnn.compiler.network import (
    Operation,
)
from htpsim_device.qnn.compiler.placement.operators.rules import (
    ANY_QUANTIZED,
    FLOAT,
    INT,
    QUANTIZED,
    QUINT8,
    QUINT16,
    UINT32,
    has_parameters,
    needs_attribute,
    needs_constant,
    rule,
    takes,
)

_REDUCTIONS = "ReduceL2 ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceSum"

takes("ReduceL2", {FLOAT: 5})
takes("ReduceLogSumExp", {FLOAT | ANY_QUANTIZED: 4})
takes("ReduceMax", {FLOAT | ANY_QUANTIZED: 5, INT: 4})
takes("ReduceMean", {FLOAT | ANY_QUANTIZED: 5})
takes("ReduceMin", {FLOAT | INT | QUANTIZED: 5})
takes("ReduceSum", {FLOAT | INT | ANY_QUANTIZED: 5})
takes("ArgMax", {FLOAT | INT | UINT32 | QUANTIZED: 4})
takes("ArgMin", {FLOAT | QUANTIZED: 4})
takes("CumSum", {FLOAT | INT | QUINT16: 4, QUINT8: 5})
takes("TopK", {FLOAT | INT | ANY_QUANTIZED: 4})

has_parameters(_REDUCTIONS, {1: "axes"})
needs_constant("CumSum", {1: "axis"})
needs_constant("TopK", {1: "k"})
needs_attribute("ArgMax ArgMin", "select_last_index", 0)
needs_attribute("CumSum", "exclusive", 0)
needs_attribute("CumSum", "reverse", 0)


@rule(_REDUCTIONS)
def _reduction(op: Operation, _: Settings) -> Iterator[str]:
    axes = op.input_at.get(1)
    if op.type == "ReduceLogSumExp" and op.encodings:
        yield "it must not be quantized"
    if axes is None or axes.shape == (0,):
        if op.attribute("noop_with_empty_axes", 0):
            yield "it reduces no axis"
    elif not axes.constant:
        yield "its axes must be constant"


@rule("TopK")
def _top_k(op: Operation, _: Settings) -> Iterator[str]:
    if op.attribute("axis", -1) < -1:
        yield "the provider misreads a negative axis other than -1"
