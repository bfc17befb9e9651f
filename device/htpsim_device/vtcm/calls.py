"""The calls on VTCM reservations and DMA copies."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from htpsim_device.core.api.base_models import Record, Request
from htpsim_device.core.api.calls import Call, Create, Delete, Get, Info, ListAll
from htpsim_device.core.api.fields import Flag, Id, Natural, NumpyInteger, Positive
from htpsim_device.core.api.kinds import Kind
from htpsim_device.core.reporting.format import MIB
from htpsim_device.memory.calls import Extent

PoolName = Literal["best-fit", "tvm"]
NORMAL_PRIORITY = 192  # Of a FastRPC thread, and of a QNN graph.


class VtcmUse(Record):
    capacity_bytes: int
    used_bytes: int = Field(description="Held by reservations.")
    free_bytes: int
    largest_gap_bytes: int
    peak_bytes: int = Field(description="What calls have borrowed counts too.")


class ReservationInfo(Info):
    session: str
    offset: int = Field(description="From the start of VTCM.")
    size: int = Field(description="What was granted.")
    priority: int
    yieldable: bool
    yielded: bool = Field(description="It has given way, and must be acquired again.")
    timeout_us: int
    pool: PoolName
    free: list[Extent] = Field(description="The pool's gaps, from the reservation's start.")


class Reserve(Create[ReservationInfo]):
    """Acquire one contiguous range of VTCM, with a pool to allocate buffers from."""

    call_name = "reserve_vtcm"

    size: Positive
    min_size: Positive | None = Field(None, description="The least that will do. By default, all.")
    session: Id | None = None
    priority: Annotated[int, Field(strict=True, ge=1, le=255), NumpyInteger] = Field(
        NORMAL_PRIORITY, description="A smaller number wins."
    )
    yieldable: Flag = Field(False, description="Give way to a smaller priority number.")
    timeout_us: Natural = Field(0, description="How long to wait before a refusal.")
    pool: PoolName = "best-fit"

    @model_validator(mode="after")
    def _floor_is_below(self) -> Self:
        if (self.min_size or 0) > self.size:
            raise ValueError(f"'min_size' is {self.min_size}, above 'size', {self.size}")
        return self


class GetReservation(Get[ReservationInfo]):
    call_name, of = "get_reservation", Kind.RESERVATION


class ListReservations(ListAll[ReservationInfo]):
    call_name, of = "list_reservations", Kind.RESERVATION


class Release(Delete):
    """Give VTCM back, with the buffers in it."""

    call_name, of = "release_vtcm", Kind.RESERVATION


class Acquire(Call[ReservationInfo]):
    """Take back a reservation that had to yield. Its buffers keep their places, and hold junk."""

    call_name = "acquire_vtcm"

    id: Id


class CopyShape(Request):
    """Which bytes a copy moves, and how."""

    size: Natural | None = Field(None, description="Bytes in a row. By default, all of the source.")
    src_offset: Natural = 0
    dst_offset: Natural = 0
    rows: Positive = 1
    src_stride: Natural | None = Field(None, description="Between rows. By default, `size`.")
    dst_stride: Natural | None = None
    bypass: Flag = Field(False, description="Go round the DSP's cache.")
    wait: Flag = Field(True, description="If false, its bytes are out of bounds until `wait`.")

    @model_validator(mode="after")
    def _rows_are_apart(self) -> Self:
        if self.rows > 1 and self.size is None:
            raise ValueError("'rows' needs 'size', the bytes in one row")
        if self.rows > 1 and self.dst_stride is not None and self.dst_stride < (self.size or 0):
            raise ValueError(f"a 'dst_stride' of {self.dst_stride} makes the rows overlap")
        return self


class PieceInfo(Record):
    """Offsets count from a host buffer's start, or from that of a VTCM buffer's reservation."""

    src: int
    dst: int
    size: int


class CopyInfo(Info):
    src: str
    dst: str
    pieces: list[PieceInfo]
    finished: bool
    time_us: float = Field(description="How long the engine takes. An estimate.")


class StartCopy(CopyShape, Create[CopyInfo]):
    """Copy by DMA between any two buffers."""

    call_name = "copy"

    src: Id
    dst: Id

    @property
    def slow(self) -> bool:
        return self.size is None or self.size * self.rows > MIB or self.rows > 256


class GetCopy(Get[CopyInfo]):
    call_name, of = "get_copy", Kind.COPY


class ListCopies(ListAll[CopyInfo]):
    call_name, of = "list_copies", Kind.COPY


class DeleteCopy(Delete):
    """Forget a copy. One that has not finished is waited for."""

    call_name, of = "delete_copy", Kind.COPY


class WaitCopy(Call[CopyInfo]):
    """Let virtual time pass until the copy has finished."""

    call_name = "wait"

    id: Id

    @property
    def slow(self) -> bool:
        return True
