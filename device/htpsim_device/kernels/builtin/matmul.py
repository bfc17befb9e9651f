"""Matrix products, tile by tile. The sum over K stays in the matrix unit's accumulator."""

import math
from collections.abc import Callable

import numpy as np

from htpsim_device.kernels.builtin.signature import builtin, expect, expect_dtype
from htpsim_device.kernels.builtin.tiling import (
    Array,
    Matrix,
    Wanted,
    padded_bytes,
    room_bytes,
    runs,
    tiles,
)
from htpsim_device.kernels.dsp import Dsp
from htpsim_device.kernels.tensor import DspTensor

_BYTES = ("int8", "uint8")


def tiled_product(
    dsp: Dsp,
    a: DspTensor,
    b: DspTensor,
    y: DspTensor,
    multiply: Callable[[Array, Array, range], Array],
    finish: Callable[[Array, range], Array],
) -> None:
    """Compute y[..., N] from a[..., K] and b[K, N], in tiles that fit VTCM.

    `multiply` gives the product of two tiles, and `finish` turns the sum of those products into a
    tile of y. Both are told which columns of y they are working on.
    """
    m, (k, n) = math.prod(a.shape[:-1]), b.shape
    clock = dsp.core.clock
    if m * n == 0:
        return

    def wanted(rows: int, depth: int, columns: int) -> Wanted:
        return [(a.dtype, (rows, depth)), (b.dtype, (depth, columns)), (y.dtype, (rows, columns))]

    steps, room = [m, max(1, k), n], room_bytes(dsp)
    while padded_bytes(wanted(*steps)) > room and max(steps) > 1:
        longest = steps.index(max(steps))
        steps[longest] = -(-steps[longest] // 2)
    a_tile, b_tile, y_tile = tiles(dsp, wanted(*steps))
    left, right, result = Matrix(dsp, a, k), Matrix(dsp, b, n), Matrix(dsp, y, n)
    for rows in runs(m, steps[0]):
        for columns in runs(n, steps[2]):
            total = None
            for depth in runs(k, steps[1]):
                operands = left.load(rows, depth, a_tile), right.load(depth, columns, b_tile)
                part = multiply(operands[0].peek(), operands[1].peek(), columns)
                dsp.work("hmx", clock.hmx_us(len(rows) * len(depth) * len(columns), b.dtype))
                total = part if total is None else total + part
            if total is None:
                total = np.zeros((len(rows), len(columns)))
            result.store(rows, columns, finish(total, columns), y_tile)


@builtin("a b", "y")
def matmul(dsp: Dsp, a: DspTensor, b: DspTensor, y: DspTensor) -> None:
    """y[..., N] = a[..., K] @ b[K, N].

    float16 gives float16 or float32, rounded once; int8 or uint8 gives int32.
    """
    expect_dtype("a", a, "float16", *_BYTES)
    is_float = a.dtype == "float16"
    expect_dtype("b", b, *(("float16",) if is_float else _BYTES))
    expect_dtype("y", y, *(("float16", "float32") if is_float else ("int32",)))
    expect(len(a.shape) >= 1, "a", a, "a shape [..., K]")
    expect(len(b.shape) == 2 and b.shape[0] == a.shape[-1], "b", b, f"a shape [{a.shape[-1]}, N]")
    y.resize((*a.shape[:-1], b.shape[1]))
    # In float64, integer sums are exact, and float16 sums hardly depend on the tiling.
    tiled_product(
        dsp,
        a,
        b,
        y,
        lambda left, right, _: left.astype(np.float64) @ right.astype(np.float64),
        lambda total, _: (total if is_float else total.astype(np.int64)).astype(y.dtype),
    )
