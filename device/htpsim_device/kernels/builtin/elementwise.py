"""Kernels that compute each output element from the input elements at the same index."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.kernels.builtin.signature import builtin, expect, expect_dtype
from htpsim_device.kernels.builtin.tiling import Array, stream
from htpsim_device.kernels.dsp import Dsp
from htpsim_device.kernels.tensor import DspTensor

_FLOATS = ("float32", "float16")
_QUANTIZED = ("uint8", "int8", "uint16", "int16")
_Scale = Annotated[float, Field(ge=1e-37, le=1e38)]  # A normal number in float32.


@builtin("x", "y")
def copy(dsp: Dsp, x: DspTensor, y: DspTensor) -> None:
    """y = x, of any type and shape."""
    expect_dtype("y", y, x.dtype)
    y.resize(x.shape)
    stream(dsp, lambda values: values, [x], y)


@builtin("a b", "y")
def add(dsp: Dsp, a: DspTensor, b: DspTensor, y: DspTensor) -> None:
    """y = a + b, all of one numeric type and shape. Integers wrap."""
    expect(a.dtype != "bool", "a", a, "numbers")
    expect(b.tensor.type == a.tensor.type, "b", b, f"{a.tensor.type}, like 'a'")
    expect_dtype("y", y, a.dtype)
    y.resize(a.shape)
    stream(dsp, np.add, [a, b], y)


@builtin("x", "q")
def quantize(dsp: Dsp, x: DspTensor, q: DspTensor, *, scale: _Scale, zero_point: int = 0) -> None:
    """q = clamp(round(x / scale) + zero_point), with ties to even, as ONNX's QuantizeLinear.

    x is float32 or float16; q is uint8, int8, uint16 or int16. NaN becomes the zero point.
    """
    expect_dtype("x", x, *_FLOATS)
    expect_dtype("q", q, *_QUANTIZED)
    limits = _limits(q, zero_point)
    q.resize(x.shape)

    def compute(values: Array) -> Array:
        steps = np.nan_to_num(np.rint(values.astype(np.float32) / np.float32(scale)))
        codes: Array = np.clip(steps + zero_point, limits.min, limits.max)
        return codes.astype(q.dtype)

    stream(dsp, compute, [x], q)


@builtin("q", "y")
def dequantize(dsp: Dsp, q: DspTensor, y: DspTensor, *, scale: _Scale, zero_point: int = 0) -> None:
    """y = (q - zero_point) * scale, with the types of `quantize`."""
    expect_dtype("q", q, *_QUANTIZED)
    expect_dtype("y", y, *_FLOATS)
    _limits(q, zero_point)
    y.resize(q.shape)

    def compute(codes: Array) -> Array:
        return ((codes.astype(np.float32) - zero_point) * np.float32(scale)).astype(y.dtype)

    stream(dsp, compute, [q], y)


def _limits(q: DspTensor, zero_point: int) -> "np.iinfo[Any]":
    """Return the range of q's integer type, and refuse a zero point outside it."""
    limits = np.iinfo(q.dtype)
    if not limits.min <= zero_point <= limits.max:
        raise InvalidRequest(f"a 'zero_point' of {zero_point} is out of range for {q.dtype}")
    return limits
