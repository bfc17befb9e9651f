"""Buffers, and the tensors that lie in them."""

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
    """One process's handle on memory."""

    _get, _delete = calls.GetBuffer, calls.Free
    _pages: Pages | None = None  # Kept so that the next view need not map them again.

    kind: calls.BufferKind
    size: int
    fd: int | None
    address: int | None
    extents: list[calls.Extent]

    def tensor(self, dtype: DTypeLike, shape: ShapeLike, offset: int = 0) -> "Tensor":
        """Name a range of the buffer. The device checks it when it is used."""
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
        """Write raw bytes, or those of an array."""
        if isinstance(data, np.ndarray):
            payload = np.ascontiguousarray(data).reshape(-1).view(np.uint8).data
        else:
            payload = memoryview(data)
            payload = payload.cast("B") if payload.c_contiguous else memoryview(payload.tobytes())
        self._link.call(calls.Write, id=self.id, offset=offset, payload=payload)

    def read(self, offset: int = 0, size: int | None = None) -> bytes:
        """A copy of the bytes; by default, up to the end."""
        return bytes(self._read(offset, size))

    @property
    def array(self) -> NDArray[np.uint8]:
        """A view of the device's own pages. Plain HTTP has none."""
        return self._view(0, self.size)

    def share(self, process: str, *, name: str | None = None) -> "Buffer":
        """That process's own handle on the same memory."""
        made = self._link.call(calls.Share, id=self.id, process=process, name=name)
        return Buffer(replace(self._link, process=process), made)

    def sync(self, direction: calls.Direction) -> None:
        """Do the cache work: `to_device` after the CPU writes, `to_cpu` before it reads."""
        self._link.call(calls.Sync, id=self.id, direction=direction)

    def register_fastrpc(
        self, attributes: Iterable[str] = (), *, offset: int = 0, size: int | None = None
    ) -> KnownRange:
        """`remote_register_buf`: from now on, kernel calls do not copy it."""
        names: Any = (attributes,) if isinstance(attributes, str) else tuple(attributes)
        return self._link.call(
            RegisterFastrpc, id=self.id, attributes=names, offset=offset, size=size
        )

    def deregister_fastrpc(self, *, offset: int = 0, size: int | None = None) -> list[Finding]:
        return self._link.call(DeregisterFastrpc, id=self.id, offset=offset, size=size).findings

    def _close(self, *, missing_ok: bool) -> list[Finding]:
        findings = super()._close(missing_ok=missing_ok)
        self._pages = None
        return findings

    def _read(self, offset: int, size: int | None) -> memoryview:
        return self._link.call(calls.Read, id=self.id, offset=offset, size=size).payload

    def _view(self, offset: int, size: int) -> NDArray[np.uint8]:
        shared = self._link.call(calls.View, id=self.id, offset=offset, size=size)
        assert shared.pages is not None
        self._pages = shared.pages
        return shared.pages.bytes[shared.start : shared.start + size]


class Tensor:
    """Densely packed elements in a buffer. With a `registration`, a graph uses it in place."""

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
        self.data = data  # Nested lists, in an output of a run with `return_data`.

    @property
    def size_bytes(self) -> int:
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize

    @property
    def array(self) -> NDArray[Any]:
        """A view of the device's own pages. Plain HTTP has none."""
        return self.buffer._view(self.offset, self.size_bytes).view(self.dtype).reshape(self.shape)

    def read(self) -> NDArray[Any]:
        """A copy of the elements."""
        raw = self.buffer._read(self.offset, self.size_bytes)
        return np.frombuffer(raw, self.dtype).reshape(self.shape).copy()

    def write(self, array: ArrayLike) -> None:
        """An array of a smaller shape is packed densely from the start, as `shaped` reads it."""
        self.buffer.write(converted(array, self.dtype, self.shape), self.offset)

    def shaped(self, shape: ShapeLike) -> "Tensor":
        """The same start and registration with a smaller shape, for one run of a dynamic graph."""
        shape = self.buffer.tensor(self.dtype, shape).shape
        return Tensor(self.buffer, self.offset, self.dtype, shape, self.registration)

    def __repr__(self) -> str:
        return f"<Tensor {self.dtype}{list(self.shape)} at {self.offset} of {self.buffer}>"

    def _ref(self) -> dict[str, Any]:
        return {
            "buffer": self.buffer.id,
            "offset": self.offset,
            "dtype": self.dtype,
            "shape": self.shape,
        }


def tensor_ref(given: Tensor | Buffer | Mapping[str, Any]) -> Mapping[str, Any]:
    """As REST names a tensor. A buffer stands for all of its bytes."""
    if isinstance(given, Buffer):
        return given.tensor("uint8", given.size)._ref()
    if not isinstance(given, Tensor | Mapping):
        raise InvalidRequest(
            f"a kernel takes tensors in buffers, not a {type(given).__name__}: "
            "write it to a buffer, and pass buffer.tensor(dtype, shape)"
        )
    return given._ref() if isinstance(given, Tensor) else given
