"""A range of VTCM that a session holds, and the buffers in it."""

from dataclasses import dataclass, field

from htpsim_device.core.api.kinds import Kind
from htpsim_device.core.objects.base import DeviceObject
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Event, Violation
from htpsim_device.fastrpc.sessions import Session
from htpsim_device.memory.buffer import Buffer
from htpsim_device.memory.calls import Extent
from htpsim_device.memory.ranges import Span, round_up
from htpsim_device.vtcm.calls import ReservationInfo, Reserve
from htpsim_device.vtcm.pools import CROUTON_BYTES, BestFitPool, TvmPool


@dataclass(eq=False, repr=False, kw_only=True)
class Reservation(DeviceObject):
    kind = Kind.RESERVATION
    on_dsp = True

    session: Session
    terms: Reserve
    span: Span
    buffers: "dict[VtcmBuffer, None]" = field(default_factory=dict)  # A kernel's tiles too.
    yielded: Event | None = None
    yielded_to: str | None = None

    def __post_init__(self) -> None:
        self.pool = (TvmPool if self.terms.pool == "tvm" else BestFitPool)(self.span)
        # Grants start on whole croutons (assumed), so that a pool's offsets keep their alignment.
        self.footprint = Span(self.span.start, round_up(self.span.size, CROUTON_BYTES))

    def __str__(self) -> str:
        return f"the VTCM that {self.id} borrowed" if self.implicit else super().__str__()

    def yields_to(self, priority: int) -> bool:
        return self.terms.yieldable and priority < self.terms.priority

    def used_while_yielded(self, used: DeviceObject) -> Violation | None:
        if self.yielded is None:
            return None
        return Violation(
            catalogue.VTCM_YIELDED,
            f"{used} is used, but {self} gave way to {self.yielded_to} at {self.yielded.place}.",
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
    on_dsp = True

    reservation: Reservation
    taken: list[Span]  # With what rounding adds.

    @property
    def taken_bytes(self) -> int:
        return sum(span.size for span in self.taken)

    def __str__(self) -> str:
        if not self.implicit:
            return super().__str__()
        return f"tile {self.name!r} of {self.id}" if self.name else f"a tile of {self.id}"
