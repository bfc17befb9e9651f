"""QNNPACK's dynamic quantization, bit for bit. Each precision and rounding is deliberate."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.kernels.builtin.matmul import tiled_product
from htpsim_device.kernels.builtin.quantized_product import quantized_product
from htpsim_device.kernels.builtin.signature import builtin, expect, expect_constant, expect_dtype
from htpsim_device.kernels.builtin.tiling import Array, stream
from htpsim_device.kernels.definition import Constants
from htpsim_device.kernels.dsp import Dsp
from htpsim_device.kernels.tensor import DspTensor
from htpsim_device.memory.hazards import Agent

f32 = np.float32
_TOP_CODE = 255
_SMALLEST_SCALE = f32(6.1e-5)
_FALLBACK_SCALE = 0.1
_SMALLEST_NORMAL = np.finfo(f32).tiny
_MOST_RANK = 16


class DynamicQuantization(NamedTuple):
    """The scale and zero point that map a tensor's range of values onto uint8."""

    scale: np.float32
    zero_point: int

    @classmethod
    def for_range(cls, low: np.float32, high: np.float32) -> "DynamicQuantization":
        """Choose a scale and zero point for values from `low` to `high`, as QNNPACK does."""
        low, high = min(low, f32(0)), max(high, f32(0))
        scale = (float(high) - float(low)) / _TOP_CODE
        if f32(scale) == 0 or np.isinf(f32(1) / f32(scale)):
            scale = _FALLBACK_SCALE
        if scale < float(_SMALLEST_SCALE):
            widening = _SMALLEST_SCALE / f32(scale)
            scale = float(_SMALLEST_SCALE)
            if low == 0:
                high = _SMALLEST_SCALE * f32(_TOP_CODE)
            elif high == 0:
                low = -_SMALLEST_SCALE * f32(_TOP_CODE)
            else:
                low, high = low * widening, high * widening
        below, above = float(low) / scale, float(high) / scale
        zero = -below if -abs(below) < _TOP_CODE - abs(above) else _TOP_CODE - above
        return cls(f32(scale), round(min(max(zero, 0), _TOP_CODE)))

    @property
    def reciprocal(self) -> np.float32:
        """The factor that quantizes a value. Dividing by the scale would round differently."""
        return f32(1) / self.scale

    def codes(self, values: Array) -> NDArray[np.uint8]:
        """Quantize float values to uint8."""
        steps = values * self.reciprocal
        np.rint(steps, out=steps)
        steps += f32(self.zero_point)
        codes: NDArray[np.uint8] = steps.clip(f32(0), f32(_TOP_CODE), out=steps).astype(np.uint8)
        return codes


def _quantization_of(x: DspTensor) -> DynamicQuantization:
    """Choose one quantization for the whole tensor, so a row's result depends on other rows."""
    values = x.peek()  # Finding the range only reads x once, so it needs no VTCM tile.
    low, high = values.min(initial=np.inf), values.max(initial=-np.inf)
    if not (np.isfinite(low) and np.isfinite(high)):
        cause = "holds NaN or Inf" if x.size else "is empty"
        raise Violation(
            catalogue.KERNEL_FAILED,
            f"{x.tensor} {cause}, so it has no range to quantize.",
            x.tensor.buffer,
            elements=x.size,
        )
    return DynamicQuantization.for_range(low, high)


@builtin("x", "q scale zero_point")
def dynamic_quantize(
    dsp: Dsp, x: DspTensor, q: DspTensor, scale: DspTensor, zero_point: DspTensor
) -> None:
    """Quantize float32 x to uint8 q. The scale is float32[1], and the zero point uint8[1]."""
    for name, tensor, dtype, shape in (
        ("x", x, "float32", x.shape),
        ("q", q, "uint8", x.shape),
        ("scale", scale, "float32", (1,)),
        ("zero_point", zero_point, "uint8", (1,)),
    ):
        expect_dtype(name, tensor, dtype)
        tensor.resize(shape)
    chosen = _quantization_of(x)
    stream(dsp, chosen.codes, [x], q)
    scale.write(chosen.scale)
    zero_point.write(chosen.zero_point)


def _pack(constants: Constants) -> Constants:
    """Check the constants, and transpose the weights to [K, N], which the product reads."""
    weight = constants["weight"]
    n, k = (*weight.shape, 1, 1)[:2]
    whole = {"bias": np.zeros(n, f32), **constants}
    expect_constant(whole, "weight", "uint8", (n, k))
    for name, dtype in (("scale", "float32"), ("zero_point", "uint8"), ("bias", "float32")):
        expect_constant(whole, name, dtype, (n,))
    return whole | {"weight": weight.T}


@builtin("x", "y", "weight scale zero_point bias?", _pack)
def dynamic_linear(dsp: Dsp, x: DspTensor, y: DspTensor) -> None:
    """Apply a linear layer to float32 x[..., K], quantized anew in each call, to give y[..., N].

    The constants are weight uint8[N, K], scale float32[N], zero_point uint8[N], bias float32[N].
    """
    weight = dsp.constants["weight"]
    # Only this kernel can reach its constants, so reading them needs no check of hazards.
    scales, zero_points, bias = (
        dsp.constants[name].tensor.array(Agent.DSP) for name in ("scale", "zero_point", "bias")
    )
    k, n = weight.shape
    expect_dtype("x", x, "float32")
    expect_dtype("y", y, "float32")
    fits = x.shape[-1:] == (k,) and len(x.shape) <= _MOST_RANK
    expect(fits, "x", x, f"a shape [..., {k}] of rank up to {_MOST_RANK}")
    y.resize((*x.shape[:-1], n))
    chosen = _quantization_of(x)
    multipliers = scales * chosen.scale
    _require_normal(multipliers, chosen)

    def multiply(values: Array, weights: Array, columns: range) -> Array:
        offsets = zero_points[columns.start : columns.stop]
        return quantized_product(values, chosen.reciprocal, chosen.zero_point, weights, offsets)

    def finish(total: Array, columns: range) -> Array:
        result = total.astype(f32)
        result *= multipliers[columns.start : columns.stop]
        result += bias[columns.start : columns.stop]
        return result

    tiled_product(dsp, x, weight, y, multiply, finish)


def _require_normal(multipliers: Array, chosen: DynamicQuantization) -> None:
    """Refuse a multiplier that is not a positive normal float, as QNNPACK does."""
    normal = (multipliers >= _SMALLEST_NORMAL) & np.isfinite(multipliers)
    if not normal.all():
        channel = int(normal.argmin())
        raise Violation(
            catalogue.KERNEL_FAILED,
            f"the scale of channel {channel} times the input's scale, {chosen.scale:g}, is "
            f"{multipliers[channel]:g}, and must be a positive normal number.",
            channel=channel,
        )
