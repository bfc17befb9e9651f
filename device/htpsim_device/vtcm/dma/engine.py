"""The one copy routine, and the danger of a copy that has not been waited for."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from htpsim_device.core.api.kinds import Kind
from htpsim_device.core.core import Core
from htpsim_device.core.objects.base import DeviceObject
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.memory.buffer import Buffer
from htpsim_device.memory.hazards import Access, Agent, Piece, Use
from htpsim_device.memory.ranges import Span
from htpsim_device.memory.region import Region
from htpsim_device.vtcm.calls import CopyInfo, CopyShape, PieceInfo
from htpsim_device.vtcm.dma import plan


class _Rows(Region):
    """Equal runs of bytes, a stride apart."""

    def __init__(
        self, core: Core, room: Region, offset: int, size: int, rows: int, stride: int
    ) -> None:
        if stride == size:
            size, rows = size * rows, 1
        room.require_covers(offset, (rows - 1) * stride + size, "a copy")
        self.buffer, self.memory = room.buffer, room.memory
        self.offset, self.size_bytes = room.offset + offset, size * rows
        self._geometry = size, rows, stride
        blocks = -(-size // room.buffer.layout.block_bytes)
        core.limits.require("copy_pieces", rows * blocks, "a copy's pieces")
        self.pieces = self.cut()

    def cut(self) -> list[Piece]:
        (size, rows, stride), cut = self._geometry, self.buffer.layout.cut
        return [piece for row in range(rows) for piece in cut(self.offset + row * stride, size)]


def _plan(sources: list[Piece], targets: list[Piece]) -> list[plan.Move]:
    if len(sources) == len(targets) == 1:
        return [plan.Move(sources[0].span.start, *targets[0].span)]
    return plan.merged(plan.cut((span for _, span in sources), (span for _, span in targets)))


@dataclass(eq=False, repr=False, kw_only=True)
class Copy(DeviceObject):
    """Its bytes move when it finishes, so a side that is touched early shows it."""

    kind = Kind.COPY

    core: Core
    src: _Rows
    dst: _Rows
    agent: Agent
    moves: list[plan.Move]
    time_us: float
    end_us: float = 0.0
    bytes_moved: bool = False
    finished: bool = False

    def __str__(self) -> str:
        return f"a copy of {self.id}" if self.implicit else super().__str__()

    @property
    def on_dsp(self) -> bool:  # type: ignore[override]
        return not self.finished

    @property
    def leaks(self) -> bool:
        return not (self.finished or self.implicit)

    def start_async(self) -> None:
        """Leave it in flight: its bytes are pinned and watched until `finish`."""
        self.dst.note(self.agent, Use.VIEW)  # An early reader is told one thing, not two.
        for side in (self.src, self.dst):
            self.pin(side.buffer)
            self.on_release(side.memory.hold())
            hazard = _InFlight(self, side)
            side.memory.hazards.insert(0, hazard)  # First, as it is the cause of any other.
            self.on_release(partial(side.memory.hazards.remove, hazard))
        self.on_release(self._complete)

    def finish(self) -> None:
        self.release()
        self._complete()

    def move_bytes(self) -> None:
        if self.bytes_moved or not self.moves:
            return
        self.bytes_moved = True
        source, target = self.src.memory, self.dst.memory.seen_by(self.agent)
        self.src.note(self.agent, Use.READ)
        chunks = [source.load(self.agent, Span(src, size)) for src, _, size in self.moves]
        if source is self.dst.memory and len(chunks) > 1:  # One piece may overwrite the next.
            chunks = [chunk.copy() for chunk in chunks]
        self.dst.note(self.agent, Use.WRITE)
        for (_, dst, size), chunk in zip(self.moves, chunks, strict=True):
            target[dst : dst + size] = chunk

    def _complete(self) -> None:
        arrives = self.stale_cause is None or self.core.clock.now_us >= self.end_us
        if arrives and not self.finished:
            self.move_bytes()
            self.core.clock.advance_to(self.end_us)
        self.finished = True
        # Thousands of finished copies are kept, and each may have had thousands of rows.
        self.src.pieces, self.dst.pieces, self.moves = [], [], []

    def info(self) -> CopyInfo:
        src, dst = self.src.buffer, self.dst.buffer
        return CopyInfo(
            **self.identity(),
            src=src.id,
            dst=dst.id,
            pieces=[
                PieceInfo(src=move.src - src.origin, dst=move.dst - dst.origin, size=move.size)
                for move in self.moves or _plan(self.src.cut(), self.dst.cut())
            ],
            finished=self.finished,
            time_us=self.time_us,
        )


class DmaEngine:
    """Takes one copy at a time, in the order in which they are started."""

    def __init__(self, core: Core) -> None:
        self._core = core
        self._latest: Copy | None = None

    def prepare(self, src: Region, dst: Region, shape: CopyShape) -> Copy:
        """A checked copy, which has no identity yet and has changed nothing."""
        core, rows = self._core, shape.rows
        size = max(0, src.size_bytes - shape.src_offset) if shape.size is None else shape.size
        strides = [size if each is None else each for each in (shape.src_stride, shape.dst_stride)]
        plan.Geometry(size, rows, *strides).require_fits(core.settings.arch, src.buffer, dst.buffer)
        src = _Rows(core, src, shape.src_offset, size, rows, strides[0])
        dst = _Rows(core, dst, shape.dst_offset, size, rows, strides[1])
        agent = Agent.DMA_BYPASS if shape.bypass else Agent.DMA
        src.check(core, agent, Use.READ)
        dst.check(core, agent, Use.WRITE)
        moves = _plan(src.pieces, dst.pieces)
        time_us = core.clock.dma_us(src.size_bytes)
        return Copy(core=core, src=src, dst=dst, agent=agent, moves=moves, time_us=time_us)

    def start(self, copy: Copy, *, wait: bool) -> None:
        core = self._core
        if copy.moves:  # Pages can be refused, which must not happen at some later `wait`.
            copy.src.memory.seen_by(copy.agent)
            copy.dst.memory.seen_by(copy.agent)
        ahead = self._latest
        start_us = max(core.clock.now_us, ahead.end_us if ahead and not ahead.finished else 0)
        copy.end_us, self._latest = start_us + copy.time_us, copy
        core.journal.timeline.add_work(core.call_context.seq, "dma", "copy", start_us, copy.time_us)
        core.traffic.dma_bytes += copy.src.size_bytes
        if wait:
            copy.finish()
        else:
            copy.start_async()


def unfinished_copies(buffer: Buffer) -> list[Copy]:
    return [user for user in buffer.pinned_by if isinstance(user, Copy)]


def finish_copies_of(buffer: Buffer) -> None:
    for copy in unfinished_copies(buffer):
        copy.finish()


def dma_in_flight(copy: Copy, action: str, *subjects: DeviceObject, **data: Any) -> Violation:
    early_us = copy.end_us - copy.core.clock.now_us
    timing = (
        f"It needs about {early_us:.3g} us more."
        if early_us > 0
        else "It may have finished by luck; only a wait makes that sure."
    )
    return Violation(
        catalogue.DMA_IN_FLIGHT,
        f"{action}, but nobody has waited for {copy}, which was started at {copy.created.place} "
        f"from {copy.src.buffer} to {copy.dst.buffer}. {timing}",
        *subjects,
        copy,
        started_at=copy.created.site,
        remaining_us=max(0.0, early_us),
        **data,
    )


class _InFlight:
    """The hazard on one side of a copy."""

    def __init__(self, copy: Copy, side: Region) -> None:
        self._copy = copy
        self._is_source = side is copy.src
        self._ranges = side.ranges()

    def inspect(self, access: Access) -> Violation | None:
        writes = access.use is Use.WRITE
        if self._is_source and not writes:
            return None
        for piece in access.pieces:
            for part in self._ranges.within(piece.span):
                offset = piece.offset_of(part)
                action = (
                    f"bytes {offset} to {offset + part.size} of {access.buffer} are "
                    f"{'written' if writes else 'read'}"
                )
                return dma_in_flight(
                    self._copy, action, access.buffer, offset=offset, size=part.size
                )
        return None

    def note(self, access: Access) -> None:
        if self._copy.core.clock.now_us >= self._copy.end_us:
            self._copy.move_bytes()
