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
        """The pool's gaps, as they are now."""
        return self.info().free

    @property
    def yielded(self) -> bool:
        return self.info().yielded

    def alloc(self, size: int, *, align: int | None = None, name: str | None = None) -> Buffer:
        """A flat buffer, which holds junk."""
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
        """Equal blocks: in one strided allocation, or if `scattered` each in its own."""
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
        """Take it back after it had to yield. Its buffers then hold junk."""
        self._link.call(calls.Acquire, id=self.id)


class CopyOptions(TypedDict, total=False):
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
        return self.info().finished

    def wait(self) -> None:
        self._link.call(calls.WaitCopy, id=self.id)
