"""A range of VTCM that a session holds, and the buffers in it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import chain

from htpsim_device.core.api.kinds import Kind
from htpsim_device.core.objects.base import DeviceObject
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Event, Violation
from htpsim_device.fastrpc.sessions import Session
from htpsim_device.memory.buffer import Buffer
from htpsim_device.memory.calls import Extent
from htpsim_device.memory.ranges import RangeAllocator, RangeSet, Span, round_up
from htpsim_device.vtcm.calls import ReservationInfo, Reserve
from htpsim_device.vtcm.pools import CROUTON_BYTES, BestFitPool, TvmPool


@dataclass(eq=False, repr=False, kw_only=True)
class Reservation(DeviceObject):
    """A range of VTCM with a pool of buffers. An implicit one is a loan to a kernel's call."""

    kind = Kind.RESERVATION
    on_dsp = True

    session: Session
    terms: Reserve
    span: Span
    buffers: "dict[VtcmBuffer, None]" = field(default_factory=dict)  # A kernel's tiles too.
    yielded: Event | None = None
    yielded_to: str | None = None
    ask_to_release: Callable[[], None] | None = None  # Calls DSP code's release callback.
    others_bytes: int = 0  # The part of a loan's pool that other holders have. See `move_loan`.

    def __post_init__(self) -> None:
        self.pool = (TvmPool if self.terms.pool == "tvm" else BestFitPool)(self.span)
        # Grants start on whole croutons (assumed), so that a pool's offsets keep their alignment.
        self.footprint = Span(self.span.start, round_up(self.span.size, CROUTON_BYTES))

    def __str__(self) -> str:
        return f"the VTCM that {self.id} borrowed" if self.implicit else super().__str__()

    def yields_to(self, priority: int) -> bool:
        """Tell whether it would give way now. It never does while a kernel runs in it."""
        return self.terms.yieldable and priority < self.terms.priority and not self.pinned_by

    @property
    def never_gives_way(self) -> bool:
        """Tell whether it holds its VTCM, and nothing can make it yield or ask it to."""
        return not (self.implicit or self.yielded or self.terms.yieldable or self.ask_to_release)

    def can_be_asked(self, priority: int) -> bool:
        """Tell whether a request of this priority would set off its release callback."""
        return self.ask_to_release is not None and priority < self.terms.priority

    def occupied_croutons(self) -> list[Span]:
        """List the ranges that its buffers lie in, widened to the unit in which VTCM is granted."""
        croutons = RangeSet()
        for span in (span for buffer in self.buffers for span in buffer.taken):
            start = span.start // CROUTON_BYTES * CROUTON_BYTES
            croutons.add(Span(start, round_up(span.end, CROUTON_BYTES) - start))
        return list(croutons.within(self.footprint))

    def move_loan(self, chip: RangeAllocator) -> None:
        """Rebuild a loan's pool from what is free on the chip now, keeping its own tiles.

        The pool then spans all of VTCM, with other holders' ranges marked as taken.
        """
        self.span = self.footprint = Span(0, chip.capacity)
        self.pool, self.others_bytes, free = BestFitPool(self.span), chip.used_size, RangeSet()
        for gap in chip.gaps():
            free.add(gap)
        for span in chain(free.outside(self.span), *(buffer.taken for buffer in self.buffers)):
            self.pool.ranges.take(span)

    def used_while_yielded(self, used: DeviceObject) -> Violation | None:
        """Return the violation for using `used` now, if the reservation has given way."""
        if self.yielded is None:
            return None
        to_whom = f" to {self.yielded_to}" if self.yielded_to else ""
        return Violation(
            catalogue.VTCM_YIELDED,
            f"{used} is used, but {self} yielded{to_whom} at {self.yielded.place}.",
            used,
            self,
            hint=f"Acquire {self.id} again first. Its buffers will then hold junk.",
            events=[self.yielded],
            priority=self.terms.priority,
        )

    def info(self) -> ReservationInfo:
        origin = self.span.start
        return ReservationInfo(
            **self.identity(),
            **self.terms.model_dump(include={"priority", "yieldable", "timeout_us", "pool"}),
            session=self.session.id,
            offset=origin,
            size=self.span.size,
            yielded=self.yielded is not None,
            free=[Extent(offset=at - origin, size=size) for at, size in self.pool.ranges.gaps()],
        )


@dataclass(eq=False, repr=False, kw_only=True)
class VtcmBuffer(Buffer):
    """A buffer in a reservation's pool. An implicit one is a kernel's tile."""

    on_dsp = True

    reservation: Reservation
    taken: list[Span]  # Its ranges in the pool, with the bytes that rounding adds.

    @property
    def taken_bytes(self) -> int:
        return sum(span.size for span in self.taken)

    def __str__(self) -> str:
        if not self.implicit:
            return super().__str__()
        return f"tile {self.name!r} of {self.id}" if self.name else f"a tile of {self.id}"
