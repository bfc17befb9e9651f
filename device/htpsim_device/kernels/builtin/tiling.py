"""Cutting work into tiles that fit whatever VTCM there is."""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from numpy.typing import NDArray

from htpsim_device.core.api.fields import ELEMENT_BYTES
from htpsim_device.core.reporting.format import MIB
from htpsim_device.kernels.dsp import Dsp
from htpsim_device.kernels.tensor import DspTensor
from htpsim_device.memory.ranges import round_up
from htpsim_device.memory.region import tensor_bytes
from htpsim_device.vtcm.dma.plan import Geometry
from htpsim_device.vtcm.pools import CROUTON_BYTES, GRANULE_BYTES

# An alias, because annotating a nested function with NDArray[Any] is slow in each call.
Array = NDArray[Any]
_MOST_TILE_BYTES = 4 * MIB  # Larger tiles gain nothing, and one DMA descriptor holds this.


def room_bytes(dsp: Dsp) -> int:
    """Return the bytes that a kernel's tiles may take together.

    That is a whole number of croutons if possible, because TVM's pool tries only its highest gap
    for any other size.
    """
    free_bytes = min(dsp.vtcm_free_bytes, _MOST_TILE_BYTES)
    granule = CROUTON_BYTES if free_bytes >= CROUTON_BYTES else GRANULE_BYTES
    return free_bytes // granule * granule


Wanted = Sequence[tuple[str, tuple[int, ...]]]  # The type and shape of each tile.


def padded_bytes(wanted: Wanted) -> int:
    """Return the bytes that these tiles take, each rounded up to whole HVX vectors."""
    return sum(round_up(tensor_bytes(*tile), GRANULE_BYTES) for tile in wanted)


def tiles(dsp: Dsp, wanted: Wanted) -> list[DspTensor]:
    """Allocate the tiles as one block of VTCM, which is freed when the kernel's call ends."""
    *offsets, size_bytes = accumulate((padded_bytes([tile]) for tile in wanted), initial=0)
    if room_bytes(dsp) >= (in_croutons := round_up(size_bytes, CROUTON_BYTES)):
        size_bytes = in_croutons
    arena = dsp.vtcm("uint8", size_bytes)
    return [arena.view(*tile, offset) for tile, offset in zip(wanted, offsets, strict=True)]


def runs(total: int, step: int) -> Iterator[range]:
    """Split `range(total)` into consecutive ranges of at most `step`."""
    return (range(start, min(start + step, total)) for start in range(0, total, max(1, step)))


def stream(
    dsp: Dsp, compute: Callable[..., Array], sources: Sequence[DspTensor], target: DspTensor
) -> None:
    """Fill `target` with `compute(*sources)`, one VTCM tile at a time. All are equally long."""
    dtypes = [source.dtype for source in sources]
    if target.dtype != dtypes[-1]:  # Otherwise the result reuses the last source's tile.
        dtypes.append(target.dtype)
    widths = [ELEMENT_BYTES[dtype] for dtype in dtypes]
    lanes = GRANULE_BYTES // min(widths)
    vectors = room_bytes(dsp) // padded_bytes([(dtype, (lanes,)) for dtype in dtypes])
    # If there is no room for that many elements of each, use tiles of at most one vector.
    step = max(1, min(vectors * lanes or GRANULE_BYTES // max(widths), target.size))
    whole_tiles = tiles(dsp, [(dtype, (step,)) for dtype in dtypes])
    for run in runs(target.size, step):
        used = whole_tiles if len(run) == step else [tile[: len(run)] for tile in whole_tiles]
        for source, tile, width in zip(sources, used, widths, strict=False):
            dsp.copy(source, tile, tile.size_bytes, src_offset=run.start * width)
        used[-1].write(compute(*(tile.peek() for tile in used[: len(sources)])))
        dsp.copy(used[-1], target, dst_offset=run.start * widths[-1])


class Matrix(NamedTuple):
    """A dense tensor, read as rows of `width` elements."""

    dsp: Dsp
    tensor: DspTensor
    width: int

    def load(self, rows: range, columns: range, into: DspTensor) -> DspTensor:
        """Copy some rows and columns into the tile `into`, and return them, densely packed."""
        box = into.view(self.tensor.dtype, (len(rows), len(columns)))
        self._move(rows, columns, box, inward=True)
        return box

    def store(self, rows: range, columns: range, values: Array, by: DspTensor) -> None:
        """Write `values` to some rows and columns, by way of the tile `by`."""
        box = by.view(self.tensor.dtype, (len(rows), len(columns)))
        box.write(values)
        self._move(rows, columns, box, inward=False)

    def _move(self, rows: range, columns: range, box: DspTensor, *, inward: bool) -> None:
        """Copy by DMA between the matrix and a dense tile. `inward` means into the tile."""
        element_bytes = ELEMENT_BYTES[self.tensor.dtype]
        size, stride, count = len(columns) * element_bytes, self.width * element_bytes, len(rows)
        start = rows.start * stride + columns.start * element_bytes
        src, dst = (self.tensor, box) if inward else (box, self.tensor)
        far, near = ("src", "dst") if inward else ("dst", "src")
        if size == stride:
            self.dsp.copy(src, dst, size * count, **{f"{far}_offset": start})
            return
        # If a 2-D descriptor cannot hold the copy, copy row by row, as llama.cpp does.
        too_large = Geometry(size, count, stride, size).overflow(self.dsp.core.settings.arch)
        for run in runs(count, 1 if too_large else count):
            places = {
                f"{far}_offset": start + run.start * stride,
                f"{far}_stride": stride,
                f"{near}_offset": run.start * size,
            }
            self.dsp.copy(src, dst, size, rows=len(run), **places)
