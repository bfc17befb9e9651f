"""The DMA engine: it runs every copy, and detects accesses to the bytes of an unfinished one."""

from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count, product
from typing import Any

from htpsim_device.core.api.kinds import Kind
from htpsim_device.core.core import Core
from htpsim_device.core.objects.base import DeviceObject
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.memory.buffer import Buffer
from htpsim_device.memory.hazards import Access, Agent, Piece, Use
from htpsim_device.memory.memory import Memory
from htpsim_device.memory.ranges import Span
from htpsim_device.memory.region import Region
from htpsim_device.vtcm.calls import CopyInfo, CopyShape, PieceInfo
from htpsim_device.vtcm.dma import plan
from htpsim_device.vtcm.dma.span_index import SpanIndex
from htpsim_device.vtcm.dma.violations import StartedCopy, before_wait
from htpsim_device.vtcm.reservation import VtcmBuffer

# An access that races with more copies than this gets findings for only so many of them.
_MOST_COPIES_BLAMED = 8


class _Rows(Region):
    """One side of a copy: rows of equal size, whose starts are a stride apart."""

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
        """Return the rows as pieces, split wherever they cross a block of the buffer."""
        (size, rows, stride), cut = self._geometry, self.buffer.layout.cut
        return [piece for row in range(rows) for piece in cut(self.offset + row * stride, size)]


def _plan(sources: list[Piece], targets: list[Piece]) -> list[plan.Move]:
    """Return the fewest contiguous moves that take the sources' bytes to the targets."""
    if len(sources) == len(targets) == 1:
        return [plan.Move(sources[0].span.start, *targets[0].span)]
    return plan.merged(plan.cut((span for _, span in sources), (span for _, span in targets)))


@dataclass(eq=False, repr=False, kw_only=True)
class Copy(DeviceObject):
    """One DMA copy.

    Its bytes move only when its time is up, so a program that reads them too early gets the old
    values, as it would on a device.
    """

    kind = Kind.COPY

    core: Core
    engine: "DmaEngine"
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

    def finish(self) -> None:
        """Wait for the copy, and lift the checks on its bytes."""
        self.release()
        self.complete()

    def move_bytes(self) -> None:
        """Do the actual copying, unless that has been done."""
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

    def complete(self) -> None:
        """Advance the clock to the copy's end, move its bytes, and mark it finished."""
        # A restart loses a copy whose time was not yet up.
        arrives = self.stale_cause is None or self.core.clock.now_us >= self.end_us
        if arrives and not self.finished:
            self.core.clock.advance_to(self.end_us)
            self.engine.catch_up()
            self.move_bytes()
        self.finished = True
        # Drop the lists, since thousands of finished copies are kept, each with many rows.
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
    """Runs copies one at a time, in the order in which they were started."""

    def __init__(self, core: Core) -> None:
        self._core = core
        self._latest: Copy | None = None
        self._unmoved: OrderedDict[Copy, None] = OrderedDict()  # In flight, oldest first.
        self._watched: dict[Memory, _CopiesInFlight] = {}

    def prepare(self, src: Region, dst: Region, shape: CopyShape) -> Copy:
        """Check a copy and return it. It has no id yet, and nothing changes until `start`."""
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
        return Copy(
            core=core, engine=self, src=src, dst=dst, agent=agent, moves=moves, time_us=time_us
        )

    def start(self, copy: Copy, *, wait: bool) -> None:
        """Queue a prepared copy behind the others, and either wait for it or leave it running."""
        core = self._core
        if copy.moves:  # Creating pages can fail, so do it now and not in a later `wait`.
            copy.src.memory.seen_by(copy.agent)
            copy.dst.memory.seen_by(copy.agent)
        ahead = self._latest
        start_us = max(core.clock.now_us, ahead.end_us if ahead and not ahead.finished else 0)
        copy.end_us, self._latest = start_us + copy.time_us, copy
        self._count("copy", copy.src.size_bytes, start_us, copy.time_us)
        if wait:
            copy.finish()
        else:
            self._leave_in_flight(copy)

    def count_finished(self, copies: int, size_bytes: int) -> None:
        """Count copies that a DSP process has made by itself, and let their time pass."""
        clock, name = self._core.clock, "copy" if copies == 1 else f"{copies} copies"
        time_us = clock.dma_us(size_bytes)
        self._count(name, size_bytes, clock.now_us, time_us)
        clock.advance(time_us)

    def _count(self, name: str, size_bytes: int, start_us: float, time_us: float) -> None:
        core = self._core
        core.journal.timeline.add_work(core.call_context.seq, "dma", name, start_us, time_us)
        core.traffic.dma_bytes += size_bytes

    def catch_up(self) -> None:
        """Move the bytes of every copy whose time is up, oldest first."""
        now_us, due = self._core.clock.now_us, []
        # Take them all first, because moving bytes is an access, and each access calls this.
        while self._unmoved and next(iter(self._unmoved)).end_us <= now_us:
            due.append(self._unmoved.popitem(last=False)[0])
        for copy in due:
            copy.move_bytes()

    def _leave_in_flight(self, copy: Copy) -> None:
        """Pin a copy's buffers and check each access to its bytes, until it is released."""
        # Mark the target as written, so that an early read is not an uninitialized-read too.
        copy.dst.note(copy.agent, Use.VIEW)
        self._unmoved[copy] = None
        for side in (copy.src, copy.dst):
            copy.pin(side.buffer)
            copy.on_release(side.memory.hold())
        keys = self._watch(copy, copy.src), self._watch(copy, copy.dst)
        copy.on_release(partial(self._end_flight, copy, *keys))

    def _end_flight(self, copy: Copy, src_key: int, dst_key: int) -> None:
        self._unwatch(copy.dst, dst_key)
        self._unwatch(copy.src, src_key)
        copy.complete()
        self._unmoved.pop(copy, None)

    def _watch(self, copy: Copy, side: Region) -> int:
        """Check every access to one side of a copy for a race. Return the key that ends that."""
        memory = side.memory
        hazard = self._watched.get(memory)
        if hazard is None:
            hazard = self._watched[memory] = _CopiesInFlight(self)
            memory.hazards.insert(0, hazard)  # First, as it is the cause of any other hazard.
        return hazard.add(copy, side)

    def _unwatch(self, side: Region, key: int) -> None:
        hazard = self._watched[side.memory]
        hazard.remove(side, key)
        if hazard.is_empty:  # Memory that has no hazard is faster to access.
            side.memory.hazards.remove(self._watched.pop(side.memory))


def unfinished_copies(buffer: Buffer) -> list[Copy]:
    """Return the copies from or to a buffer that have not been waited for."""
    return [user for user in buffer.pinned_by if isinstance(user, Copy)]


def finish_copies_of(buffer: Buffer) -> None:
    for copy in unfinished_copies(buffer):
        copy.finish()


def dma_in_flight(copy: Copy, action: str, *subjects: DeviceObject, **data: Any) -> Violation:
    """Build the violation for `action`, which came before the wait for `copy`."""
    early_us = copy.end_us - copy.core.clock.now_us
    timing = (
        f"It needs about {early_us:.3g} us more."
        if early_us > 0
        else "It may have finished by now, but only a wait guarantees that."
    )
    started = StartedCopy(str(copy), copy.created, str(copy.src.buffer), str(copy.dst.buffer))
    return before_wait(
        started, action, timing, *subjects, copy, remaining_us=max(0.0, early_us), **data
    )


class _CopiesInFlight:
    """The hazard on a memory that unfinished copies read or write.

    One hazard serves all of those copies, so an access costs about the same however many there are.
    """

    def __init__(self, engine: DmaEngine) -> None:
        self._engine = engine
        self._sources = SpanIndex()
        self._targets = SpanIndex()
        self._copies: dict[int, Copy] = {}  # By the key that one of its sides has in an index.
        self._keys = count()

    @property
    def is_empty(self) -> bool:
        return not self._copies

    def add(self, copy: Copy, side: Region) -> int:
        """Check accesses to one side of a copy, and return the key by which to remove it."""
        key, index = next(self._keys), self._index_of(copy, side)
        self._copies[key] = copy
        for span in side.ranges():
            index.add(span, key)
        return key

    def remove(self, side: Region, key: int) -> None:
        index = self._index_of(self._copies.pop(key), side)
        for span in side.ranges():
            index.remove(span, key)

    def _index_of(self, copy: Copy, side: Region) -> SpanIndex:
        return self._sources if side is copy.src else self._targets

    def inspect(self, access: Access) -> Iterator[Violation]:
        if isinstance(access.buffer, VtcmBuffer) and access.buffer.reservation.yielded:
            return  # These copies belong to the new holder. This access is `vtcm-yielded`.
        verb = "written" if access.use is Use.WRITE else "read"
        for part, key in sorted(self._conflicts(access)):
            action = f"bytes {part.start} to {part.end} of {access.buffer} are {verb}"
            yield dma_in_flight(
                self._copies[key], action, access.buffer, offset=part.start, size=part.size
            )

    def _conflicts(self, access: Access) -> list[tuple[Span, int]]:
        """Find the copies that an access races with, and a range of its buffer for each."""
        # Reading a copy's source does no harm.
        indexes = (self._targets, self._sources) if access.use is Use.WRITE else (self._targets,)
        found: dict[int, Span] = {}
        for piece, index in product(access.pieces, indexes):
            for part, key in index.overlaps(piece.span):
                if key not in found and len(found) == _MOST_COPIES_BLAMED:
                    break
                in_buffer = Span(piece.offset_of(part), part.size)
                found[key] = min(in_buffer, found.get(key, in_buffer))
        return [(part, key) for key, part in found.items()]

    def note(self, access: Access) -> None:
        self._engine.catch_up()
