"""The requests and replies of the calls on VTCM reservations and DMA copies."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from htpsim_device.core.api.base_models import Record, Request
from htpsim_device.core.api.calls import Call, Create, Delete, Get, Info, ListAll
from htpsim_device.core.api.fields import Flag, Id, Natural, NumpyInteger, Positive
from htpsim_device.core.api.kinds import Kind
from htpsim_device.memory.calls import Extent

PoolName = Literal["best-fit", "tvm"]
NORMAL_PRIORITY = 192  # The default for a FastRPC thread, and for a QNN graph.


class VtcmUse(Record):
    """How much of the chip's VTCM is in use."""

    capacity_bytes: int
    used_bytes: int = Field(description="Held by reservations.")
    free_bytes: int
    largest_gap_bytes: int
    peak_bytes: int = Field(description="The most ever used, including VTCM that calls borrowed.")


class ReservationInfo(Info):
    """A reservation, and the free gaps of its pool."""

    session: str
    offset: int = Field(description="From the start of VTCM.")
    size: int = Field(description="The bytes that were granted.")
    priority: int
    yieldable: bool
    yielded: bool = Field(description="It gave up its VTCM, and must be acquired again.")
    timeout_us: int
    pool: PoolName
    free: list[Extent] = Field(description="The pool's gaps, as offsets in the reservation.")


class Reserve(Create[ReservationInfo]):
    """Acquire one contiguous range of VTCM, with a pool to allocate buffers from."""

    call_name = "reserve_vtcm"

    size: Positive
    min_size: Positive | None = Field(None, description="The least to accept. By default, `size`.")
    session: Id | None = None
    priority: Annotated[int, Field(strict=True, ge=1, le=255), NumpyInteger] = Field(
        NORMAL_PRIORITY, description="A smaller number wins."
    )
    yieldable: Flag = Field(False, description="Give up the VTCM to a smaller priority number.")
    timeout_us: Natural = Field(0, description="How long to wait for VTCM before failing.")
    pool: PoolName = "best-fit"

    @model_validator(mode="after")
    def _check_min_size(self) -> Self:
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
    """Take back VTCM that was yielded. Its buffers keep their offsets, but not their contents."""

    call_name = "acquire_vtcm"

    id: Id


class CopyShape(Request):
    """Which bytes a copy moves, and how."""

    size: Natural | None = Field(None, description="Bytes in a row. By default, all of the source.")
    src_offset: Natural = 0
    dst_offset: Natural = 0
    rows: Positive = 1
    src_stride: Natural | None = Field(
        None, description="From one row's start to the next. By default, `size`."
    )
    dst_stride: Natural | None = None
    bypass: Flag = Field(False, description="Bypass the DSP's cache.")
    wait: Flag = Field(True, description="If false, its bytes must not be used until `wait`.")

    @model_validator(mode="after")
    def _check_rows(self) -> Self:
        if self.rows > 1 and self.size is None:
            raise ValueError("'rows' needs 'size', the bytes in one row")
        if self.rows > 1 and self.dst_stride is not None and self.dst_stride < (self.size or 0):
            raise ValueError(f"a 'dst_stride' of {self.dst_stride} makes the rows overlap")
        return self


class PieceInfo(Record):
    """One contiguous part of a copy. In VTCM, offsets count from the start of the reservation."""

    src: int
    dst: int
    size: int


class CopyInfo(Info):
    """A DMA copy, with the contiguous pieces that it moves."""

    src: str
    dst: str
    pieces: list[PieceInfo]
    finished: bool
    time_us: float = Field(description="An estimate of how long the DMA engine takes.")


class StartCopy(CopyShape, Create[CopyInfo]):
    """Copy by DMA between any two buffers."""

    call_name = "copy"

    src: Id
    dst: Id


class GetCopy(Get[CopyInfo]):
    call_name, of = "get_copy", Kind.COPY


class ListCopies(ListAll[CopyInfo]):
    call_name, of = "list_copies", Kind.COPY


class DeleteCopy(Delete):
    """Delete a copy. If it has not finished, wait for it first."""

    call_name, of = "delete_copy", Kind.COPY


class WaitCopy(Call[CopyInfo]):
    """Let virtual time pass until the copy has finished."""

    call_name = "wait"

    id: Id
