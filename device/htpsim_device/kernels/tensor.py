"""A tensor as a kernel sees it: an argument, a tile in VTCM, or a part of one."""

import math
import operator
from typing import Any, Self, SupportsIndex, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.api.fields import ELEMENT_BYTES, DTypeName
from htpsim_device.core.objects import violations as lifetime_violations
from htpsim_device.core.reporting.format import join_words, tensor_type
from htpsim_device.kernels.invocation import Invocation
from htpsim_device.memory.convert import converted
from htpsim_device.memory.hazards import Agent, Use
from htpsim_device.memory.pages import Bytes
from htpsim_device.memory.region import Tensor, tensor_bytes

ShapeLike = tuple[SupportsIndex, ...] | list[int] | SupportsIndex


def dtype_name(dtype: DTypeLike) -> DTypeName:
    """Return the name of a NumPy type, and refuse a type that htpsim does not support."""
    name = dtype if isinstance(dtype, str) and dtype in ELEMENT_BYTES else np.dtype(dtype).name
    if name not in ELEMENT_BYTES:
        raise InvalidRequest(f"the type {name} is none of {join_words(ELEMENT_BYTES, most=16)}")
    return cast("DTypeName", name)


def shape_of(given: ShapeLike) -> tuple[int, ...]:
    """Return a size or a sequence of sizes as a shape, and refuse a negative size."""
    shape = tuple(map(operator.index, given if isinstance(given, (tuple, list)) else [given]))
    if shape and min(shape) < 0:
        raise InvalidRequest(f"the shape {shape} has a negative size")
    return shape


class DspTensor:
    """A typed range of memory that a kernel can reach.

    `read` and `write` are checked. `array` and `blocks` are raw views, which count as a write.
    """

    def __init__(self, invocation: Invocation, room: Tensor, *, is_output: bool = False) -> None:
        self._invocation = invocation
        self._room = room
        self._is_output = is_output
        self.tensor = room

    @property
    def dtype(self) -> DTypeName:
        return self.tensor.dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return self.tensor.shape

    @property
    def size(self) -> int:
        """The number of its elements."""
        return math.prod(self.shape)

    @property
    def size_bytes(self) -> int:
        return self.tensor.size_bytes

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"<DspTensor {self.tensor}>"

    def view(self, dtype: DTypeLike, shape: ShapeLike, offset: int = 0) -> "DspTensor":
        """Return another tensor in the same bytes, starting `offset` bytes in."""
        name, sizes = dtype_name(dtype), shape_of(shape)
        whole = self.tensor
        if (name, sizes, offset) == (whole.dtype, whole.shape, 0):
            return DspTensor(self._invocation, whole, is_output=self._is_output)
        with self._invocation.step("view"):
            whole.require_covers(offset, tensor_bytes(name, sizes), "a view")
            part = Tensor(whole.buffer, whole.offset + operator.index(offset), name, sizes)
            part.require_aligned()
        return DspTensor(self._invocation, part, is_output=self._is_output)

    def reshape(self, *shape: Any) -> "DspTensor":
        """Return the same elements in another shape, as NumPy does."""
        return self.view(self.dtype, np.broadcast_to(False, self.shape).reshape(*shape).shape)

    def __getitem__(self, rows: int | slice) -> "DspTensor":
        """Return a row, or a run of rows, of the first axis."""
        chosen, inner = range(len(self))[rows], self.shape[1:]
        row_bytes = tensor_bytes(self.dtype, inner)
        if isinstance(chosen, int):
            return self.view(self.dtype, inner, chosen * row_bytes)
        if chosen.step != 1:
            raise InvalidRequest("a tensor is dense, so a slice has no step; copy with a stride")
        return self.view(self.dtype, (len(chosen), *inner), chosen.start * row_bytes)

    def resize(self, shape: ShapeLike) -> None:
        """Set an output's shape. Its elements are packed from the start of the space given."""
        room, sizes = self._room, shape_of(shape)
        with self._invocation.step("resize"):
            if sizes != room.shape:
                what = f"a result {tensor_type(self.dtype, sizes)}"
                room.require_covers(0, tensor_bytes(self.dtype, sizes), what)
        self.tensor = room.reshaped(sizes)

    def read(self) -> NDArray[Any]:
        """Return a copy of the elements."""
        return self.peek().copy()

    def peek(self) -> NDArray[Any]:
        """Read with no copy. The result is valid only until the bytes are next written."""
        with self._invocation.step("read"):
            raw = self._accessed().read(self._invocation.core, Agent.DSP)
        return raw.view(self.dtype).reshape(self.shape)

    def write(self, array: ArrayLike) -> None:
        """Store an array at the tensor's start, or fill the tensor with a scalar."""
        given = np.asarray(array)
        given = np.broadcast_to(given, self.shape) if given.ndim == 0 else given
        data = np.ascontiguousarray(converted(given, self.dtype, given.shape)).reshape(-1)
        with self._invocation.step("write"):
            whole = self._accessed()
            whole.require_covers(0, data.nbytes, "a write")
            part = whole if data.nbytes == whole.size_bytes else whole.reshaped(data.shape)
            part.write(self._invocation.core, Agent.DSP, data.view(np.uint8))

    @property
    def blocks(self) -> list[Bytes]:
        """The raw bytes, as one view for each block of the buffer that the tensor lies in."""
        with self._invocation.step("view"):
            tensor = self._accessed()
            tensor.note(Agent.DSP, Use.VIEW)
            if self._is_output:  # A view of anything else may well be only for reading.
                tensor.note(Agent.DSP, Use.WRITE)
            return tensor.views(Agent.DSP)

    @property
    def array(self) -> NDArray[Any]:
        """The elements, as a view that is not checked. The tensor must be contiguous."""
        if self.tensor.contiguous_span() is None:
            raise InvalidRequest(
                f"{self.tensor.buffer} is discontiguous, so no one array can show it. "
                "Use `blocks`, or read() and write()."
            )
        if not self.blocks:
            return np.empty(self.shape, self.dtype)
        with self._invocation.step("view"):
            return self.tensor.array(Agent.DSP)

    def alive(self) -> Tensor:
        """Return its range of memory, or report `use-after-free` for a tile that was freed."""
        buffer = self.tensor.buffer
        if buffer.implicit and buffer.freed:
            raise lifetime_violations.used_after_end(buffer.freed)
        return self.tensor

    def _accessed(self) -> Tensor:
        """Return its range of memory for a load or a store, and count the time that takes."""
        tensor = self.alive()
        self._invocation.load_or_store(tensor)
        return tensor


class Tile(DspTensor):
    """A tensor that a kernel allocated in VTCM. `close`, `with` or the call's end frees it."""

    def close(self) -> None:
        """Free the tile's VTCM. Closing it a second time is a `double-free`."""
        with self._invocation.step("free"):
            self._invocation.free_tile(self.tensor.buffer)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failed: object, *_: object) -> None:
        if failed is None and self.tensor.buffer.freed is None:
            self.close()
