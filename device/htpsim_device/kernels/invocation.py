"""One call of a kernel, and all that it holds from its beginning to its end."""

import contextlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, cast

from htpsim_device.core.api.errors import InvalidRequest, NotFound
from htpsim_device.core.continuations import TakeTurn
from htpsim_device.core.objects import violations as lifetime_violations
from htpsim_device.core.objects.base import DeviceObject, FreedRecord
from htpsim_device.core.reporting.timeline import Unit
from htpsim_device.fastrpc.address_space import Claim
from htpsim_device.kernels.attribution import Step
from htpsim_device.kernels.kernel import DspServices, Kernel
from htpsim_device.memory.buffer import Buffer
from htpsim_device.memory.ranges import Span
from htpsim_device.memory.region import Tensor
from htpsim_device.vtcm.dma.engine import Copy, dma_in_flight, unfinished_copies
from htpsim_device.vtcm.pools import AllocationRequest
from htpsim_device.vtcm.reservation import Reservation, VtcmBuffer


@dataclass(slots=True)
class _Pause:
    """The state of the chip when other calls were let in."""

    now_us: float
    dma_bytes: int
    vtcm_gaps: list[Span]
    give_back_vtcm: Callable[[], None]


@dataclass(eq=False, repr=False, kw_only=True)
class Invocation(DeviceObject):
    """Owns a call's addresses, tiles and copies, and counts its time and its DMA.

    It is released when the call ends, or with its kernel if a restart or an exit comes first. No
    client can name it, so it has its kernel's id and is not in the object table.
    """

    is_call = True

    services: DspServices
    kernel: Kernel
    reservation: Reservation | None  # With none, it borrows VTCM when it first needs some.
    take_turn: TakeTurn | None = None  # Set if the kernel runs outside the device's lock.
    over: bool = False  # The kernel may not use the device any more.
    _tiles: dict[Buffer, None] = field(default_factory=dict)
    _copies: list[Copy] = field(default_factory=list)
    _mapped_fds: dict[int, None] = field(default_factory=dict)
    _pause: _Pause | None = None

    def __post_init__(self) -> None:
        core = self.core = self.services.core
        self.borrow_identity(self.kernel, core.call_context.event(self.kernel.id))
        # Both are moved on by what other calls add, so that only its own share is counted.
        self._start_us, self._start_dma_bytes = core.clock.now_us, core.traffic.dma_bytes
        self.pin(self.kernel)
        core.call_context.on_end.append(self.release)

    def __str__(self) -> str:
        return f"a call to {self.kernel}"

    @property
    def time_us(self) -> float:
        return self.core.clock.now_us - self._start_us

    @property
    def dma_bytes(self) -> int:
        return self.core.traffic.dma_bytes - self._start_dma_bytes

    def pin_buffer(self, buffer: Buffer) -> None:
        """Report any free of `buffer` during the call, and keep its pages even if it is freed."""
        self.pin(buffer)
        self.on_release(buffer.memory.hold())
        if isinstance(buffer, VtcmBuffer):
            self.pin(buffer.reservation)

    def step(self, action: str) -> AbstractContextManager[None]:
        """Return the context in which the kernel may do one thing to the device."""
        if self.take_turn is None:
            return self._attributed(action)
        return self._in_turn(self.take_turn, action)

    def allocate_tile(self, request: AllocationRequest, name: str | None) -> Buffer:
        """Allocate VTCM that is freed at the end of the call, if not before."""
        tile = self.services.vtcm.allocate(self.vtcm(), request, name, listed=False)
        tile.borrow_identity(self.kernel, self.core.current_event())
        self._tiles[tile] = None
        return tile

    def free_tile(self, tile: Buffer) -> None:
        """Free a tile, and report a second free or a copy that is still using it."""
        if tile.freed:
            self.core.raise_or_record(lifetime_violations.deleted_after_end(tile.freed))
            return
        for copy in unfinished_copies(tile):
            self.core.raise_or_record(dma_in_flight(copy, f"{tile.with_origin} is freed", tile))
        now = self.core.current_event()
        tile.freed = FreedRecord(
            tile.id, str(tile), tile.process, tile.created, now, None, (), None
        )
        del self._tiles[tile]
        tile.release()

    def vtcm(self) -> Reservation:
        """Return the reservation that tiles go into, borrowing one if the kernel has none."""
        if self.reservation is None:
            self.reservation = self.services.vtcm.lend(self, self.kernel.session)
        return self.reservation

    def start_copy(self, copy: Copy, *, wait: bool) -> None:
        """Start a prepared DMA copy, and remember it if it is left in flight."""
        copy.implicit = True
        copy.borrow_identity(self.kernel, self.core.current_event())
        self.services.dma.start(copy, wait=wait)
        if not wait:
            self._copies.append(copy)

    def use_mapping(self, fd: int) -> Buffer:
        """Return the buffer that the session has mapped under `fd`, and hold on to the mapping."""
        services, session = self.services, self.kernel.session
        mapping = services.mappings.require(session, fd, self.kernel)
        buffer = mapping.buffer
        if fd not in self._mapped_fds or self not in mapping.pinned_by:
            # A delayed mapping takes its addresses only now.
            self.on_release(services.sessions.charge(session, [Claim.for_buffer(buffer)]))
            self.pin(mapping)
            self.pin_buffer(buffer)
            self._mapped_fds[fd] = None
        return buffer

    def spend_time(self, unit: Unit, time_us: float) -> None:
        """Advance the clock, and show the unit as busy on the timeline."""
        core, name = self.core, self.kernel.definition.name
        core.journal.timeline.add_work(
            core.call_context.seq, unit, name, core.clock.now_us, time_us
        )
        core.clock.advance(time_us)

    def load_or_store(self, tensor: Tensor) -> None:
        """Count the time of the kernel's own access to a tensor, which goes through its cache."""
        core = self.core
        self.spend_time("hvx", core.clock.hvx_us(tensor.size_bytes))
        if tensor.buffer.buffer_kind != "vtcm":
            tensor.memory.enter_dsp_cache(
                core.current_event, keep_old_bytes=core.mode == "faithful"
            )

    def require_nothing_in_flight(self) -> None:
        """Report each copy that the kernel has not waited for, at the line that started it."""
        for copy in self._copies:
            if not copy.finished:
                self.core.call_context.step = copy.created
                with Step(self.core, self.kernel.definition, None):
                    self.core.raise_or_record(dma_in_flight(copy, f"{self.kernel} returns"))

    def require_not_cut_short(self) -> None:
        """Refuse to end normally if the kernel was lost or deleted while it ran."""
        self.core.objects.require_not_stale(self.kernel, unforeseeable=True)
        if gone := self.kernel.freed:  # Closing a session is a legal way to give up on a call.
            raise NotFound(
                f"{self} was cut short: the kernel was deleted with {gone.freed_with} "
                f"at {gone.ended.place}"
            )

    def pause(self) -> dict[str, Any]:
        """Keep its borrowed VTCM from the calls that come next, and return what it holds."""
        core, vtcm, loan = self.core, self.services.vtcm, self.reservation
        spans = loan.occupied_croutons() if loan and loan.implicit else []
        gaps = vtcm.ranges.gaps()
        give_back = vtcm.set_aside(self, self.kernel.session, spans)
        self._pause = _Pause(core.clock.now_us, core.traffic.dma_bytes, gaps, give_back)
        tiles = [span for tile in self._tiles for span in cast("VtcmBuffer", tile).taken]
        return {
            "vtcm": spans,
            "reserved_tiles": tiles if loan and not loan.implicit else [],
            "mapped_fds": list(self._mapped_fds),
        }

    def count_as_own(self, time_us: float, dma_bytes: int) -> None:
        """Count the work of a call that its own code has made while it is paused."""
        self._start_us -= time_us
        self._start_dma_bytes -= dma_bytes

    def resume(self) -> None:
        """Undo `pause`, and leave what other calls have added out of its counts."""
        core, chip, pause = self.core, self.services.vtcm.ranges, self._pause
        if pause is None:
            return
        self._pause = None
        self._start_us += core.clock.now_us - pause.now_us
        self._start_dma_bytes += core.traffic.dma_bytes - pause.dma_bytes
        pause.give_back_vtcm()
        if self.reservation and self.reservation.implicit and chip.gaps() != pause.vtcm_gaps:
            self.reservation.move_loan(chip)

    def leave_dsp(self) -> None:
        """End the kernel's part of the call: finish its copies, and free its tiles."""
        self.over = True
        for copy in self._copies:
            copy.finish()
        for tile in self._tiles:
            tile.release()
        self._copies, self._tiles = [], {}

    def release(self) -> None:
        self.leave_dsp()
        self.resume()
        super().release()

    def _attributed(self, action: str) -> Step:
        """Return a step that points findings at the kernel's line. Refuse one after the call."""
        if self.over:
            raise InvalidRequest("a kernel's `dsp` and tensors are good only during their call")
        return Step(self.core, self.kernel.definition, action)

    @contextlib.contextmanager
    def _in_turn(self, take_turn: TakeTurn, action: str) -> Iterator[None]:
        """Hold the device's lock for one step of a kernel that runs on its own thread."""
        with take_turn(), self._attributed(action):
            yield
