"""The formats of HVX's lanes in NumPy, which reads each of them into a double exactly."""

from typing import NamedTuple

import numpy as np


class Format(NamedTuple):
    """A format. One of floating point has a precision, and a range of normal numbers."""

    storage: str
    precision_bits: int = 0
    smallest: float = 0
    largest: float = 0


FORMATS = {
    "b": Format("i1"),
    "ub": Format("u1"),
    "h": Format("i2"),
    "uh": Format("u2"),
    "w": Format("i4"),
    "sf": Format("f4", 24, 2.0**-126, float(np.finfo("f4").max)),
    "hf": Format("f2", 11, 2.0**-14, 65504),
    "bf": Format("u2", 8, 2.0**-126, 255 * 2.0**120),
    "f8": Format("u1", 4, 2.0**-7, 240),
    "qf32": Format("i4", 24, 2.0**-126, (2**23 - 1) * 2.0**105),
    "qf16": Format("i2", 11, 2.0**-14, 2047 * 64),
}


def values_of(raw, name):
    """Return the numbers that rows of bytes hold."""
    lanes = np.ascontiguousarray(raw).view(FORMATS[name].storage)
    with np.errstate(invalid="ignore"):
        if name == "qf32":
            values = (lanes >> 7 | 1) * 2.0 ** ((lanes & 255) - 150)
            return np.where(lanes == 0, 0, values)
        if name == "qf16":
            values = (lanes >> 4 | 1) * 2.0 ** ((lanes & 31).astype(int) - 25)
            return np.where(lanes == 0, 0, values)
        if name == "bf":
            return (lanes.astype("u4") << 16).view("f4").astype(float)
        if name == "f8":
            exponent, fraction = (lanes >> 3 & 15).astype(int), (lanes & 7) / 8
            size = np.where(exponent, (1 + fraction) * 2.0 ** (exponent - 8), fraction * 2.0**-7)
            return np.where(lanes == 128, np.nan, np.where(lanes > 128, -size, size))
        return lanes.astype(float)


def last_place(values, name):
    """Return the distance between neighbouring numbers of a format, around each of `values`."""
    _, precision_bits, smallest, _ = FORMATS[name]
    return 2.0 ** (np.frexp(np.maximum(np.abs(values), smallest))[1] - precision_bits)


def random_bytes(random, name, rows):
    """Return rows of 256 bytes of finite numbers: over the whole range, and then of like sizes."""
    size_bytes = np.dtype(FORMATS[name].storage).itemsize
    pool = random.integers(0, 256, (1, 2**15 * size_bytes), np.uint8)
    sizes = np.abs(values_of(pool, name)[0])
    lanes = pool.reshape(-1, size_bytes)
    is_usable = (sizes > 2.0**-100) & (sizes < 2.0**100) if name == "qf32" else np.isfinite(sizes)
    is_modest = (sizes > 1 / 8) & (sizes < 300) | (name == "w")
    count = rows // 2 * 256 // size_bytes
    parts = [random.choice(lanes[chosen], count) for chosen in (is_usable, is_modest)]
    return np.concatenate(parts).reshape(rows, 256)
