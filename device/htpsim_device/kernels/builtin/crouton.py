"""Packing and unpacking croutons: the blocks of 2048 bytes in which HMX reads activations.

The layouts are those of apache/tvm's ops/conv2d.h. Edges are filled with zeros.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from htpsim_device.core.api.fields import ELEMENT_BYTES
from htpsim_device.kernels.builtin.signature import builtin, expect, expect_dtype
from htpsim_device.kernels.builtin.tiling import Matrix, room_bytes, runs, tiles
from htpsim_device.kernels.dsp import Dsp
from htpsim_device.kernels.tensor import DspTensor
from htpsim_device.vtcm.pools import CROUTON_BYTES

_HEIGHT, _DEPTH = 8, 32
_DTYPES = ("uint8", "int8", "uint16", "int16", "float16")
# Transposes (y, block of x, pair of x, x in pair, block of c, c) into the order in memory.
_PACKED_AXES = (1, 4, 0, 2, 5, 3)


class _Patch(NamedTuple):
    """Croutons that follow each other in the packed tensor, and the pixels that they hold."""

    first: int
    grid: tuple[int, int]  # How many croutons it has along the width, and along the channels.
    ys: range  # Rows of pixels, counted through all images of the batch.
    xs: range
    channels: range

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.ys), len(self.xs), len(self.channels)

    @property
    def pixels(self) -> tuple[slice, ...]:
        return tuple(map(slice, self.shape))


class _Tiling:
    """Divides a plain [..., H, W, C] tensor into patches of croutons that fit VTCM."""

    def __init__(self, dsp: Dsp, name: str, plain: DspTensor) -> None:
        expect_dtype(name, plain, *_DTYPES)
        expect(len(plain.shape) >= 3, name, plain, "a shape [..., H, W, C]")
        self._dsp, self._plain = dsp, plain
        *batch, self._h, self._w, self._c = plain.shape
        self._images = math.prod(batch)
        self._paired = ELEMENT_BYTES[plain.dtype]  # 16-bit pixels are interleaved in twos.
        self._width = 8 // self._paired
        self._grid = -(-self._h // _HEIGHT), -(-self._w // self._width), -(-self._c // _DEPTH)
        self.elements = CROUTON_BYTES // self._paired
        self.packed_shape = (*batch, *self._grid, self.elements)

    def patches(self) -> Iterator[tuple[_Patch, DspTensor]]:
        """Yield each patch, with the VTCM tile to stage it in.

        A patch has all the channels of its pixels if they fit, and otherwise only some of them.
        """
        down, across, deep = self._grid
        if not self._plain.size:
            return
        fitting = max(1, room_bytes(self._dsp) // CROUTON_BYTES)
        wide, thick = min(across, max(1, fitting // deep)), min(deep, fitting)
        (tile,) = tiles(self._dsp, [(self._plain.dtype, (wide * thick * self.elements,))])
        for band in range(self._images * down):
            image, top = band // down * self._h, band % down * _HEIGHT
            ys = range(image + top, image + min(top + _HEIGHT, self._h))
            for columns in runs(across, wide):
                xs = range(self._w)[columns.start * self._width : columns.stop * self._width]
                for layers in runs(deep, thick):
                    channels = range(self._c)[layers.start * _DEPTH : layers.stop * _DEPTH]
                    first = (band * across + columns.start) * deep + layers.start
                    yield _Patch(first, (len(columns), len(layers)), ys, xs, channels), tile

    def boxes(self, patch: _Patch) -> Iterator[tuple[Matrix, range, range, slice]]:
        """Yield the 2-D copies that move a patch.

        Each is a matrix, the rows and columns to copy of it, and the rows of the patch that they
        fill.
        """
        c, xs = self._c, patch.xs
        if len(patch.channels) == c:
            lines = Matrix(self._dsp, self._plain, self._w * c)
            yield lines, patch.ys, range(xs.start * c, xs.stop * c), slice(None)
            return
        pixels = Matrix(self._dsp, self._plain, c)
        for row, y in enumerate(patch.ys):
            line = range(y * self._w + xs.start, y * self._w + xs.stop)
            yield pixels, line, patch.channels, slice(row, row + 1)

    def padded(self, patch: _Patch) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return two views of one zeroed array: the patch as pixels, and as packed croutons."""
        across, deep = patch.grid
        padded = np.zeros((_HEIGHT, across * self._width, deep * _DEPTH), self._plain.dtype)
        split = padded.reshape(_HEIGHT, across, -1, self._paired, deep, _DEPTH)
        return padded[patch.pixels], split.transpose(_PACKED_AXES)


@builtin("x", "y")
def crouton_pack(dsp: Dsp, x: DspTensor, y: DspTensor) -> None:
    """Pack x[..., H, W, C] into y[..., rows, columns, layers, elements of a crouton].

    A crouton is 8 x 8 x 32 elements of 8 bits, or 8 x 4 x 32 elements of 16 bits.
    """
    tiling = _Tiling(dsp, "x", x)
    expect_dtype("y", y, x.dtype)
    y.resize(tiling.packed_shape)
    for patch, tile in tiling.patches():
        pixels, croutons = tiling.padded(patch)
        for matrix, rows, columns, part in tiling.boxes(patch):
            pixels[part] = matrix.load(rows, columns, tile).peek().reshape(pixels[part].shape)
        tile.write(croutons)
        dsp.copy(tile, y, croutons.nbytes, dst_offset=patch.first * CROUTON_BYTES)


@builtin("x", "y")
def crouton_unpack(dsp: Dsp, x: DspTensor, y: DspTensor) -> None:
    """Undo `crouton_pack`. The shape of y says how much of the edges is padding."""
    tiling = _Tiling(dsp, "y", y)
    expect_dtype("x", x, y.dtype)
    shape = tiling.packed_shape
    expect(x.size == math.prod(shape), "x", x, f"the croutons of {y.tensor.type}, {list(shape)}")
    for patch, tile in tiling.patches():
        pixels, croutons = tiling.padded(patch)
        dsp.copy(x, tile, croutons.nbytes, src_offset=patch.first * CROUTON_BYTES)
        croutons[...] = tile.view(y.dtype, croutons.shape).peek()
        for matrix, rows, columns, part in tiling.boxes(patch):
            matrix.store(rows, columns, pixels[part], tile)
