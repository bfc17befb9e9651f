"""VTCM reservations and DMA copies."""

from typing import TypedDict

from htpsim.handle import Handle
from htpsim.memory import Buffer
from htpsim_device.memory.calls import Alloc, Extent
from htpsim_device.vtcm import calls


class Reservation(Handle[calls.ReservationInfo]):
    """A range of VTCM, with a pool to allocate buffers from."""

    _get, _delete = calls.GetReservation, calls.Release

    session: str
    offset: int
    size: int
    priority: int
    yieldable: bool
    timeout_us: int
    pool: calls.PoolName

    @property
    def free(self) -> list[Extent]:
        """The ranges of the pool that are free now, as offsets from the reservation's start."""
        return self.info().free

    @property
    def yielded(self) -> bool:
        """Whether it had to give its VTCM to another client, and needs `acquire()` again."""
        return self.info().yielded

    def alloc(self, size: int, *, align: int | None = None, name: str | None = None) -> Buffer:
        """Allocate a contiguous buffer from the pool. It holds junk until it is written."""
        made = self._link.call(
            Alloc, kind="vtcm", reservation=self.id, size=size, align=align, name=name
        )
        return Buffer(self._link, made)

    def alloc_2d(
        self,
        blocks: int,
        block_size: int,
        scattered: bool = False,
        *,
        align: int | None = None,
        name: str | None = None,
    ) -> Buffer:
        """Allocate a buffer of equal blocks.

        They share one strided allocation, or with `scattered` each has an allocation of its own.
        """
        made = self._link.call(
            Alloc,
            kind="vtcm",
            reservation=self.id,
            blocks=blocks,
            block_size=block_size,
            scattered=scattered,
            align=align,
            name=name,
        )
        return Buffer(self._link, made)

    def acquire(self) -> None:
        """Take the VTCM back after the reservation has yielded. Its buffers then hold junk."""
        self._link.call(calls.Acquire, id=self.id)


class CopyOptions(TypedDict, total=False):
    """The keywords of `Device.copy`. Offsets and strides are in bytes."""

    src_offset: int
    dst_offset: int
    rows: int
    src_stride: int | None
    dst_stride: int | None
    bypass: bool
    wait: bool
    name: str | None


class Copy(Handle[calls.CopyInfo]):
    """A DMA copy. Once it has finished, it need not be closed."""

    _get, _delete = calls.GetCopy, calls.DeleteCopy

    src: str
    dst: str
    pieces: list[calls.PieceInfo]
    time_us: float

    @property
    def finished(self) -> bool:
        """Whether all of the bytes have arrived."""
        return self.info().finished

    def wait(self) -> None:
        """Let virtual time pass until the copy has finished."""
        self._link.call(calls.WaitCopy, id=self.id)
