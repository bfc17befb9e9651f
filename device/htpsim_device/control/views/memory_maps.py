"""Maps that show which object holds each range of VTCM and of each address space."""

from collections.abc import Iterable

from htpsim_device.control.views.calls import Block, MemoryMap
from htpsim_device.core.objects.base import DeviceObject
from htpsim_device.core.reporting.timeline import VTCM
from htpsim_device.fastrpc.sessions import Session
from htpsim_device.memory.ranges import RangeAllocator, Span
from htpsim_device.vtcm.manager import VtcmManager
from htpsim_device.vtcm.reservation import Reservation


def vtcm_map(vtcm: VtcmManager) -> MemoryMap:
    """Return a map of the chip's VTCM, with a block for each reservation."""
    return MemoryMap(
        id=VTCM,
        start=0,
        size_bytes=vtcm.ranges.capacity,
        blocks=_in_order(_block(each.footprint, "reservation", each) for each in vtcm.held),
        gaps=list(vtcm.ranges.gaps()),
    )


def pool_map(reservation: Reservation) -> MemoryMap:
    """Return a map of a reservation's pool, with the blocks of its buffers."""
    blocks = (
        _block(span, "buffer", buffer) for buffer in reservation.buffers for span in buffer.taken
    )
    pool = _map(reservation, reservation.pool.ranges, blocks)
    pool.yielded = reservation.yielded is not None
    return pool


def address_map(session: Session) -> MemoryMap:
    """Return a map of a session's address space, with a block for each range in use."""
    blocks = (
        _block(charge.span, charge.as_held.purpose, *charge.holders)
        for charge in session.space.charges.values()
    )
    return _map(session, session.space.ranges, blocks)


def _map(owner: DeviceObject, ranges: RangeAllocator, blocks: Iterable[Block]) -> MemoryMap:
    used, gaps = _in_order(blocks), list(ranges.gaps())
    return MemoryMap(
        id=owner.id,
        name=owner.name,
        process=owner.process,
        start=min([each.start for each in used[:1]] + [gap.start for gap in gaps[:1]], default=0),
        size_bytes=ranges.capacity,
        blocks=used,
        gaps=gaps,
    )


def _block(span: Span, purpose: str, holder: DeviceObject, *others: DeviceObject) -> Block:
    freed, shared_with = holder.freed is not None, tuple(map(str, others))
    return Block(span.start, span.size, purpose, holder.id, holder.name, freed, shared_with)


def _in_order(blocks: Iterable[Block]) -> list[Block]:
    return sorted(blocks, key=lambda block: block.start)
