"""The requests and replies of the calls on buffers."""

from typing import Literal, Self

from pydantic import ConfigDict, Field, model_validator

from htpsim_device.core.api.base_models import Record, Request
from htpsim_device.core.api.calls import Call, Create, Delete, Get, Info, ListAll, Reply
from htpsim_device.core.api.fields import (
    DType,
    DTypeName,
    Flag,
    Id,
    Name,
    Natural,
    Payload,
    Positive,
    QueryNatural,
    Shape,
)
from htpsim_device.core.api.kinds import Kind
from htpsim_device.memory.pages import Pages

BufferKind = Literal["rpcmem", "ion", "heap", "vtcm"]
Direction = Literal["to_device", "to_cpu"]


class TensorRef(Request):
    """Names a tensor: elements that are densely packed from an offset of a buffer."""

    buffer: Id
    offset: Natural = 0
    dtype: DType
    shape: Shape


class TensorInfo(Record):
    """A tensor's place in a buffer, with its type and shape."""

    buffer: str
    offset: int
    dtype: DTypeName
    shape: tuple[int, ...]


class Extent(Record):
    """A range of bytes."""

    offset: int
    size: int


class BufferInfo(Info):
    """A buffer. `extents` has one range for each of its blocks."""

    kind: BufferKind
    size: int
    fd: int | None
    address: int | None
    extents: list[Extent]


class Alloc(Create[BufferInfo]):
    """Allocate a buffer. Host memory starts zeroed, and costs nothing until it is touched."""

    call_name = "alloc"

    kind: BufferKind = Field(
        "rpcmem",
        description="`rpcmem`: ION memory that FastRPC knows. `ion`: allocated elsewhere, as by a "
        "camera. `heap`: plain memory, with no fd. `vtcm`: scratch memory, from a reservation.",
    )
    size: Positive | None = Field(None, description="In bytes. Not for a 2-D VTCM buffer.")
    reservation: Id | None = None
    blocks: Positive | None = None
    block_size: Positive | None = None
    scattered: Flag = Field(False, description="Place each block of a 2-D buffer on its own.")
    align: Positive | None = Field(None, description="A power of two. By default, the pool's.")

    @model_validator(mode="after")
    def _check_fields_for_kind(self) -> Self:
        two_d = (self.blocks, self.block_size, self.scattered or None)
        if self.kind != "vtcm" and any((self.reservation, self.align, *two_d)):
            raise ValueError("'reservation', 'align' and blocks go with kind 'vtcm'")
        if self.kind == "vtcm" and self.reservation is None:
            raise ValueError("kind 'vtcm' needs a 'reservation'")
        if any(two_d) and (self.size or not (self.blocks and self.block_size)):
            raise ValueError("a 2-D buffer takes 'blocks' and 'block_size', and no 'size'")
        if not (self.size or self.blocks):
            raise ValueError("missing field 'size'")
        if self.align and self.align.bit_count() != 1:
            raise ValueError(f"'align' must be a power of two (got {self.align})")
        return self


class GetBuffer(Get[BufferInfo]):
    call_name, of = "get_buffer", Kind.BUFFER


class ListBuffers(ListAll[BufferInfo]):
    call_name, of = "list_buffers", Kind.BUFFER


class Free(Delete):
    """Free a buffer. Its memory lives on while another process has a handle on it."""

    call_name, of = "free", Kind.BUFFER


class Share(Create[BufferInfo]):
    """Give a process its own handle on the same memory, as passing the fd would."""

    call_name = "share"

    id: Id
    process: Name


class Sync(Call[Reply]):
    """Clean or invalidate the CPU's cache for a buffer. An IO-coherent chip does not need this."""

    call_name = "sync"

    id: Id
    direction: Direction


class Written(Reply):
    size: int


class Write(Call[Written]):
    """Write raw bytes, as the CPU."""

    call_name = "write"

    id: Id
    offset: QueryNatural = 0
    size: QueryNatural | None = Field(None, description="If given, the body must be this long.")
    payload: Payload

    @model_validator(mode="after")
    def _check_body_size(self) -> Self:
        if self.size not in (None, self.payload.nbytes):
            raise ValueError(f"'size' is {self.size}, but the body has {self.payload.nbytes} bytes")
        return self


class Data(Reply):
    payload: Payload


class Read(Call[Data]):
    """Read raw bytes, as the CPU. With no size, to the end."""

    call_name = "read"

    id: Id
    offset: QueryNatural = 0
    size: QueryNatural | None = None


class SharedPages(Reply):
    """The pages of a memory, and where a range starts in them. The transport shares the pages."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    memory: int
    memory_size: int
    start: int
    pages: Pages | None = Field(None, exclude=True)


class View(Call[SharedPages]):
    """Get the pages behind a range of a buffer, so that the client can map them."""

    call_name = "view"

    id: Id
    offset: Natural
    size: Natural
