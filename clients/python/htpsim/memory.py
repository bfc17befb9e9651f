"""Buffers, and tensors, which give a range of a buffer a type and a shape."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray
from pydantic import ValidationError

from htpsim.handle import Handle
from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.reporting.findings import Finding
from htpsim_device.fastrpc.calls import DeregisterFastrpc, KnownRange, RegisterFastrpc
from htpsim_device.memory import calls
from htpsim_device.memory.convert import converted
from htpsim_device.memory.pages import Pages

ShapeLike = Sequence[int] | int


class Buffer(Handle[calls.BufferInfo]):
    """One simulated process's handle on a block of host memory or VTCM."""

    _get, _delete = calls.GetBuffer, calls.Free
    _pages: Pages | None = None  # Kept so that the next view need not map them again.

    kind: calls.BufferKind
    size: int
    fd: int | None
    address: int | None
    extents: list[calls.Extent]

    def tensor(self, dtype: DTypeLike, shape: ShapeLike, offset: int = 0) -> "Tensor":
        """Describe a range of the buffer as a tensor. The device checks the range at each use."""
        fields: dict[str, Any] = {
            "dtype": dtype,
            "shape": (shape,) if isinstance(shape, int | np.integer) else shape,
        }
        try:
            ref = calls.TensorRef(buffer=self.id, offset=offset, **fields)
        except ValidationError as error:
            raise InvalidRequest.from_validation(error.errors()) from None
        return Tensor(self, ref.offset, ref.dtype, ref.shape)

    def write(self, data: bytes | bytearray | memoryview | NDArray[Any], offset: int = 0) -> None:
        """Write bytes, or an array's raw bytes, starting `offset` bytes into the buffer."""
        if isinstance(data, np.ndarray):
            payload = np.ascontiguousarray(data).reshape(-1).view(np.uint8).data
        else:
            payload = memoryview(data)
            payload = payload.cast("B") if payload.c_contiguous else memoryview(payload.tobytes())
        self._link.call(calls.Write, id=self.id, offset=offset, payload=payload)

    def read(self, offset: int = 0, size: int | None = None) -> bytes:
        """Return a copy of `size` bytes from `offset`, or by default of all up to the end."""
        return bytes(self._read(offset, size))

    @property
    def array(self) -> NDArray[np.uint8]:
        """The buffer's own bytes as an array, with no copy. It is not available over HTTP."""
        return self._view(0, self.size)

    def share(self, process: str, *, name: str | None = None) -> "Buffer":
        """Give the simulated process `process` its own handle on this memory, and return that."""
        made = self._link.call(calls.Share, id=self.id, process=process, name=name)
        return Buffer(replace(self._link, process=process), made)

    def sync(self, direction: calls.Direction) -> None:
        """Flush the CPU's cache after a write (`to_device`), or invalidate it (`to_cpu`)."""
        self._link.call(calls.Sync, id=self.id, direction=direction)

    def register_fastrpc(
        self, attributes: Iterable[str] = (), *, offset: int = 0, size: int | None = None
    ) -> KnownRange:
        """Register it with FastRPC (`remote_register_buf`), so kernel calls do not copy it."""
        names: Any = (attributes,) if isinstance(attributes, str) else tuple(attributes)
        return self._link.call(
            RegisterFastrpc, id=self.id, attributes=names, offset=offset, size=size
        )

    def deregister_fastrpc(self, *, offset: int = 0, size: int | None = None) -> list[Finding]:
        """Undo `register_fastrpc` for the same range."""
        return self._link.call(DeregisterFastrpc, id=self.id, offset=offset, size=size).findings

    def _close(self, *, missing_ok: bool) -> list[Finding]:
        findings = super()._close(missing_ok=missing_ok)
        self._pages = None
        return findings

    def _read(self, offset: int, size: int | None) -> memoryview:
        return self._link.call(calls.Read, id=self.id, offset=offset, size=size).payload

    def _view(self, offset: int, size: int) -> NDArray[np.uint8]:
        """Return a range of the buffer's own pages, mapped into this process."""
        shared = self._link.call(calls.View, id=self.id, offset=offset, size=size)
        assert shared.pages is not None
        self._pages = shared.pages
        return shared.pages.bytes[shared.start : shared.start + size]


class Tensor:
    """A densely packed array in a buffer. If it has a `registration`, graphs use it in place."""

    def __init__(
        self,
        buffer: Buffer,
        offset: int,
        dtype: str,
        shape: tuple[int, ...],
        registration: str | None = None,
        data: Any = None,
    ) -> None:
        self.buffer = buffer
        self.offset = offset
        self.dtype = dtype
        self.shape = shape
        self.registration = registration
        self.data = data  # The values as nested lists, if a run with `return_data` made it.

    @property
    def size_bytes(self) -> int:
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize

    @property
    def array(self) -> NDArray[Any]:
        """The tensor's own elements as an array, with no copy. It is not available over HTTP."""
        return self.buffer._view(self.offset, self.size_bytes).view(self.dtype).reshape(self.shape)

    def read(self) -> NDArray[Any]:
        """Return a copy of the elements."""
        raw = self.buffer._read(self.offset, self.size_bytes)
        return np.frombuffer(raw, self.dtype).reshape(self.shape).copy()

    def write(self, array: ArrayLike) -> None:
        """Write the elements.

        An array of a smaller shape is packed densely from the start, where `shaped` expects it.
        """
        self.buffer.write(converted(array, self.dtype, self.shape), self.offset)

    def shaped(self, shape: ShapeLike) -> "Tensor":
        """Return this tensor with a smaller shape, for one run of a graph whose shapes vary."""
        shape = self.buffer.tensor(self.dtype, shape).shape
        return Tensor(self.buffer, self.offset, self.dtype, shape, self.registration)

    def __repr__(self) -> str:
        return f"<Tensor {self.dtype}{list(self.shape)} at {self.offset} of {self.buffer}>"

    def _ref(self) -> dict[str, Any]:
        """Describe the tensor as the REST API does."""
        return {
            "buffer": self.buffer.id,
            "offset": self.offset,
            "dtype": self.dtype,
            "shape": self.shape,
        }


def tensor_ref(given: Tensor | Buffer | Mapping[str, Any]) -> Mapping[str, Any]:
    """Describe a tensor as the REST API does. A buffer counts as a tensor of all its bytes."""
    if isinstance(given, Buffer):
        return given.tensor("uint8", given.size)._ref()
    if not isinstance(given, Tensor | Mapping):
        raise InvalidRequest(
            f"a kernel takes tensors in buffers, not a {type(given).__name__}: "
            "write it to a buffer, and pass buffer.tensor(dtype, shape)"
        )
    return given._ref() if isinstance(given, Tensor) else given
