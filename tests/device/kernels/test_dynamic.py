"""`dynamic_quantize` and `dynamic_linear`, against QNNPACK's steps taken one number at a time."""

import numpy as np
import pytest

from tests.support import KIB, MIB, filled, refused, room

f32 = np.float32
T = f32(6.1e-5)


def literal_parameters(x):
    lo, hi = min(min(x), f32(0)), max(max(x), f32(0))
    s = (float(hi) - float(lo)) / 255
    with np.errstate(all="ignore"):
        if f32(s) == 0 or np.isinf(f32(1) / f32(s)):
            s = 0.1
    if s < float(T):
        old, s = f32(s), float(T)
        if lo == 0:
            hi = T * f32(255)
        elif hi == 0:
            lo = -T * f32(255)
        else:
            lo, hi = lo * (T / old), hi * (T / old)
    a, b = float(lo) / s, float(hi) / s
    z = -a if -abs(a) < 255 - abs(b) else 255 - b
    return f32(s), 0 if z < 0 else 255 if z > 255 else round(z)


def literal_linear(x, weight, scale, zero_point, bias):
    s, zp = literal_parameters(list(x.flat))
    y = []
    for row in x.reshape(-1, x.shape[-1]):
        q = [min(max(round(float(value * (f32(1) / s))) + zp, 0), 255) for value in row]
        for n, weights in enumerate(weight.tolist()):
            acc = sum((a - zp) * (w - int(zero_point[n])) for a, w in zip(q, weights, strict=True))
            y.append(f32(acc) * (scale[n] * s) + bias[n])
    return np.array(y, f32).reshape(*x.shape[:-1], len(weight))


def constants_for(chance, n, k):
    return {
        "weight": chance.integers(0, 256, (n, k), np.uint8),
        "scale": chance.uniform(0.001, 2, n).astype(f32),
        "zero_point": chance.integers(0, 256, n, np.uint8),
        "bias": chance.normal(size=n).astype(f32),
    }


@pytest.mark.parametrize(
    ("x", "scale", "zero_point", "q"),
    [
        ([0, 0, 0], 0.1, 0, [0, 0, 0]),
        ([-1, 0, 1], 0.007843138, 128, [1, 128, 255]),
        ([-1, 0.5, 2], 0.011764706, 85, [0, 127, 255]),
        ([1, 2, 3], 0.011764706, 0, [85, 170, 255]),
        ([-3, -2, -1], 0.011764706, 255, [0, 85, 170]),
        ([-0.001, 0, 0.003], 6.1e-5, 64, [48, 64, 113]),
    ],
)
def test_qnnpacks_vectors(local, x, scale, zero_point, q):
    rooms = [room(local, 8, dtype) for dtype in ("uint8", "float32", "uint8")]
    result = local.kernel("dynamic_quantize").invoke([filled(local, x)], rooms)
    assert [each.read().tolist() for each in result] == [q, [f32(scale)], [zero_point]]
    assert literal_parameters(f32(x)) == (f32(scale), zero_point)


def test_the_worked_layer_after_its_constants_are_freed(dev):
    constants = {
        "weight": filled(dev, [[129, 126, 131], [255, 128, 0]], "uint8"),
        "scale": filled(dev, [0.5, 0.25]),
        "zero_point": filled(dev, [128, 128], "uint8"),
        "bias": filled(dev, [0.1, -1]),
    }
    session = dev.session()
    kernel = dev.kernel("dynamic_linear", session=session, constants=constants)
    for tensor in constants.values():
        tensor.write(np.zeros(tensor.shape))
        tensor.buffer.close()
    (y,) = kernel.invoke([filled(dev, [-1, 0.5, 2])], [room(dev, 64)])
    assert y.read().tolist() == [f32(2.1058824), -96.75]
    assert session.address_space.used_bytes > 0
    kernel.close()
    assert session.address_space.used_bytes == 0


INPUTS = {
    "normal": lambda x: x,
    "constant": lambda x: np.full_like(x, x.flat[0]),
    "zero": np.zeros_like,
    "positive": np.abs,
    "negative": lambda x: -np.abs(x),
    "tiny": lambda x: x * 1e-3,
    "tiny and positive": lambda x: np.abs(x) * 1e-4,
    "tiny and negative": lambda x: np.abs(x) * -1e-4,
    "denormal": lambda x: x * 1e-40,
    "huge": lambda x: x * 1e30,
}


@pytest.mark.parametrize("vtcm_bytes", [2 * KIB, MIB])
@pytest.mark.parametrize("kind", INPUTS)
def test_it_equals_the_literal_steps_bit_for_bit(local, kind, vtcm_bytes):
    vtcm = local.reserve_vtcm(vtcm_bytes)
    for seed in range(4):
        chance = np.random.default_rng(seed)
        n, k = chance.integers(1, 50, 2)
        constants = constants_for(chance, n, k)
        kernel = local.kernel("dynamic_linear", reservation=vtcm, constants=constants)
        for lead in [(), (2, 1, 5), (1,) * 15]:
            x = INPUTS[kind](chance.normal(size=(*lead, k))).astype(f32)
            (y,) = kernel.invoke([filled(local, x)], [room(local, 500)])
            expected = literal_linear(x, **constants)
            assert (y.shape, y.read().tobytes()) == (expected.shape, expected.tobytes())


def test_the_bias_is_optional(local):
    constants = constants_for(np.random.default_rng(0), 3, 2)
    x, bias = f32([1, -2]), 0 * constants.pop("bias")
    kernel = local.kernel("dynamic_linear", constants=constants)
    (y,) = kernel.invoke([filled(local, x)], [room(local, 3)])
    assert y.read().tolist() == literal_linear(x, **constants, bias=bias).tolist()


@pytest.mark.parametrize(
    ("x", "changes", "rule"),
    [
        (np.zeros((0, 2)), {}, "kernel-failed"),
        ([1, np.nan], {}, "kernel-failed"),
        ([1, 2], {"scale": f32([1, 0, 1])}, "kernel-failed"),
        ([1, 2, 3], {}, "tensor-mismatch"),
        (np.ones((1,) * 16 + (2,)), {}, "tensor-mismatch"),
        (np.ones((2, 2)), {}, "out-of-bounds"),
        ([1, 2], {"bias": f32([1])}, "tensor-mismatch"),
        ([1, 2], {"weight": np.zeros(3, np.uint8)}, "tensor-mismatch"),
    ],
)
def test_what_it_cannot_compute_is_refused(local, x, changes, rule):
    constants = constants_for(np.random.default_rng(0), 3, 2) | changes
    inputs, outputs = [filled(local, x)], [room(local, 3)]
    with refused(rule):
        local.kernel("dynamic_linear", constants=constants).invoke(inputs, outputs)
