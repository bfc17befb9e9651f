"""Shares out the chip's VTCM among reservations, graphs and kernels, by priority."""

from collections.abc import Callable, Iterable

from htpsim_device.core.api.calls import handles
from htpsim_device.core.core import Core
from htpsim_device.core.objects.base import DeviceObject
from htpsim_device.core.reporting.figures import Origin
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.core.reporting.format import MIB
from htpsim_device.core.reporting.timeline import VTCM
from htpsim_device.fastrpc.sessions import Session, Sessions
from htpsim_device.memory.buffer import Layout
from htpsim_device.memory.host import HostMemory
from htpsim_device.memory.ranges import RangeAllocator, Span, round_up
from htpsim_device.vtcm import sharing, violations
from htpsim_device.vtcm.calls import NORMAL_PRIORITY, Acquire, ReservationInfo, Reserve, VtcmUse
from htpsim_device.vtcm.dma.engine import finish_copies_of
from htpsim_device.vtcm.pools import CROUTON_BYTES, GRANULE_BYTES, AllocationRequest
from htpsim_device.vtcm.reservation import Reservation, VtcmBuffer
from htpsim_device.vtcm.uninitialized import UninitializedTracker

_TVM_LEAST_AVAILABLE_BYTES = MIB  # TVM's pool refuses to start with less.
_BORROWING = Reserve.model_construct(size=1)


class VtcmManager:
    """Grants ranges of VTCM, and evicts the holders that yield to a more urgent request."""

    def __init__(self, core: Core, host: HostMemory, sessions: Sessions) -> None:
        self._core = core
        self._sessions = sessions
        self.ranges = RangeAllocator(Span(0, core.settings.vtcm_bytes))
        self.held: dict[Reservation, None] = {}
        self.on_change: Callable[[], None] = lambda: None  # A waiting request may now fare better.
        self.memory = host.new_memory(core.settings.vtcm_bytes)
        self._uninitialized = UninitializedTracker(self.memory, core.seed)
        self.memory.hazards.append(self._uninitialized)
        self.close = self.memory.hold()

    def use(self) -> VtcmUse:
        ranges = self.ranges
        return VtcmUse(
            capacity_bytes=ranges.capacity,
            used_bytes=ranges.used_size,
            free_bytes=ranges.free_size,
            largest_gap_bytes=ranges.largest_gap,
            peak_bytes=self._core.usage.vtcm.peak_bytes,
        )

    @handles(Reserve)
    def reserve(self, call: Reserve) -> ReservationInfo:
        return self.grant(self._sessions.named_or_default(call.session), call).info()

    @handles(Acquire)
    def acquire(self, call: Acquire) -> ReservationInfo:
        reservation = self._core.objects.use(Reservation, call.id)
        self.take_back(reservation)
        return reservation.info()

    def grant(self, session: Session, call: Reserve) -> Reservation:
        """Make a reservation that holds its VTCM."""
        asker = f"process {session.process!r}"
        least_bytes = call.min_size or call.size
        if call.pool == "tvm" and least_bytes < _TVM_LEAST_AVAILABLE_BYTES:
            least_bytes = _TVM_LEAST_AVAILABLE_BYTES
            asker = f"TVM's pool in {asker}"
        span = self._choose(asker, call.size, least_bytes, call.priority, call.timeout_us)
        size_bytes = call.size if call.pool == "tvm" else round_up(call.size, GRANULE_BYTES)
        reservation = self._add(session, call, Span(span.start, min(span.size, size_bytes)))
        self._occupy(reservation)
        return reservation

    def place(self, session: Session, call: Reserve) -> Reservation:
        """Make a reservation that has a place, and holds nothing until `take_back`."""
        chip, least_bytes = Span(0, self.ranges.capacity), call.min_size or call.size
        if least_bytes > chip.size:
            raise self._refusal(f"process {session.process!r}", least_bytes, call.priority, 0)
        others = [each for each in self._core.objects.all(Reservation) if not each.stale_cause]
        wanted_bytes = round_up(call.size, GRANULE_BYTES)
        span = sharing.place_among([*self.held, *others], chip, wanted_bytes, least_bytes)
        reservation = self._add(session, call, span)
        reservation.yielded = reservation.created
        return reservation

    def give_up(self, reservation: Reservation) -> None:
        """Let a holder give its VTCM back of its own accord, and keep its place for `take_back`."""
        self._yield(reservation, None)

    def take_back(self, reservation: Reservation) -> None:
        """Make a reservation hold its VTCM again, if it has yielded."""
        if reservation.yielded:
            terms = reservation.terms
            rivals = self._holders_of(reservation.footprint)
            if not all(rival.yields_to(terms.priority) for rival in rivals):
                size_bytes = reservation.span.size
                raise self._refusal(
                    str(reservation), size_bytes, terms.priority, terms.timeout_us, rivals
                )
            self._occupy(reservation)
            reservation.yielded = None
            self._uninitialized.refresh(reservation.span)

    def run_with(self, graph: DeviceObject, size_bytes: int | None, planned_bytes: int) -> None:
        """Make room for one run of a graph, evicting holders that yield, and record the peak.

        The run needs `size_bytes` in one piece. With None it uses what is free, up to
        `planned_bytes`.
        """
        if size_bytes:
            try:
                span = self._choose(f"a run of {graph}", size_bytes, size_bytes, NORMAL_PRIORITY, 0)
            except Violation as violation:
                violation.objects = (graph.id, *violation.objects)
                raise
            self._evict(span, graph)
        used_bytes = size_bytes or min(planned_bytes, self.ranges.largest_gap)
        self._note_borrowed(graph, used_bytes, estimated=not size_bytes)

    def lend(self, borrower: DeviceObject, session: Session) -> Reservation:
        """Let a kernel place its tiles in the largest gap, for the length of one call.

        The loan itself takes nothing from the chip, so that two kernels can run side by side.
        Before any other call is answered, the borrower must `set_aside` what its tiles occupy.
        """
        size_bytes = self.ranges.largest_gap
        if size_bytes == 0:
            raise self._refusal(str(borrower), CROUTON_BYTES, NORMAL_PRIORITY, 0)
        span = Span(self.ranges.first_fit(size_bytes) or 0, size_bytes)
        return self._loan(borrower, session, span)

    def set_aside(
        self, borrower: DeviceObject, session: Session, spans: Iterable[Span]
    ) -> Callable[[], None]:
        """Grant `spans` to nobody else, until the function that this returns is called."""
        loans = [self._loan(borrower, session, span) for span in spans]
        for loan in loans:
            self._hold(loan)

        def give_back() -> None:
            for loan in loans:
                self._vacate(loan)

        return give_back

    def _add(self, session: Session, terms: Reserve, span: Span) -> Reservation:
        reservation = Reservation(
            name=terms.name, owner=session, session=session, terms=terms, span=span
        )
        self._core.objects.add(reservation)
        reservation.on_release(lambda: self._vacate(reservation))
        return reservation

    def _loan(self, borrower: DeviceObject, session: Session, span: Span) -> Reservation:
        """Make a reservation that stands for a kernel's use of `span`. It takes nothing yet."""
        loan = Reservation(implicit=True, session=session, terms=_BORROWING, span=span)
        loan.borrow_identity(borrower, borrower.created)
        return loan

    def allocate(
        self,
        reservation: Reservation,
        request: AllocationRequest,
        name: str | None,
        *,
        listed: bool,
    ) -> VtcmBuffer:
        """Place a buffer in a reservation's pool, and return it with no id yet.

        Pass `listed=False` for a kernel's tile, which will not be added to the object table.
        """
        if violation := reservation.used_while_yielded(reservation):
            raise violation
        self._core.limits.require("copy_pieces", request.blocks or 1, "the buffer's blocks")
        placement = reservation.pool.place(request)
        if placement is None:
            raise violations.in_pool(reservation, request)
        buffer = VtcmBuffer(
            name=name,
            owner=reservation if listed else None,
            implicit=not listed,
            buffer_kind="vtcm",
            memory=self.memory,
            layout=Layout(placement.starts, request.block_bytes),
            origin=reservation.span.start,
            reservation=reservation,
            taken=placement.taken,
        )

        def give_back() -> None:
            finish_copies_of(buffer)  # Or they would write to the next owner's bytes.
            reservation.pool.free(placement.taken)
            del reservation.buffers[buffer]

        reservation.buffers[buffer] = None
        buffer.on_release(give_back)
        for span in placement.taken:
            self._uninitialized.refresh(span)
        if reservation.implicit:
            tile_bytes = reservation.pool.ranges.used_size - reservation.others_bytes
            self._note_borrowed(reservation, tile_bytes)
        return buffer

    def _choose(
        self, asker: str, wanted_bytes: int, least_bytes: int, priority: int, timeout_us: int
    ) -> Span:
        """Choose a range that is free, or whose holders yield. The least urgent yield first."""
        ranges, wanted_bytes = self.ranges, round_up(wanted_bytes, CROUTON_BYTES)
        enough_bytes = max(wanted_bytes, least_bytes)
        if ranges.largest_gap < enough_bytes:
            ranges = RangeAllocator(Span(0, ranges.capacity))
            for holder in self.held:
                ranges.take(holder.footprint)
            willing = [holder for holder in self.held if holder.yields_to(priority)]
            willing.sort(key=lambda holder: holder.terms.priority)
            while willing and ranges.largest_gap < enough_bytes:
                ranges.give_back(willing.pop().footprint)
        if ranges.largest_gap < least_bytes:
            raise self._refusal(asker, least_bytes, priority, timeout_us)
        size_bytes = min(wanted_bytes, ranges.largest_gap)
        start = self.ranges.first_fit(size_bytes)
        return Span(ranges.first_fit(size_bytes) or 0 if start is None else start, size_bytes)

    def _refusal(
        self,
        asker: str,
        size_bytes: int,
        priority: int,
        timeout_us: int,
        rivals: Iterable[Reservation] | None = None,
    ) -> Violation:
        """Let the request's timeout pass on the clock, and return its violation."""
        self._core.clock.advance(timeout_us)
        # Loans go last, by place: their order in `held` is that of their threads' latest turns.
        holders = sorted(
            self.held if rivals is None else rivals,
            key=lambda holder: holder.span.start if holder.implicit else -1,
        )
        return violations.on_chip(
            asker,
            size_bytes,
            self.ranges,
            holders,
            priority=priority,
            timeout_us=timeout_us,
            fixed_place=rivals is not None,
        )

    def _holders_of(self, span: Span) -> list[Reservation]:
        return [holder for holder in self.held if holder.footprint.overlaps(span)]

    def _evict(self, span: Span, winner: DeviceObject) -> None:
        """Make every holder of `span` yield to `winner`, after finishing its copies."""
        for holder in self._holders_of(span):
            self._yield(holder, winner)

    def _yield(self, holder: Reservation, winner: DeviceObject | None) -> None:
        for buffer in holder.buffers:
            finish_copies_of(buffer)
        self._vacate(holder)
        holder.yielded = self._core.call_context.event((winner or holder).id)
        holder.yielded_to = str(winner) if winner else None

    def _occupy(self, reservation: Reservation) -> None:
        """Take a reservation's range on the chip, evicting whoever holds it."""
        self._evict(reservation.footprint, reservation)
        self._hold(reservation)
        self._core.usage.vtcm.note_peak()
        self._note_level(0)

    def _hold(self, reservation: Reservation) -> None:
        self.ranges.take(reservation.footprint)
        self.held[reservation] = None
        self._core.usage.vtcm.add(_origin(reservation), reservation.footprint.size)

    def _vacate(self, reservation: Reservation) -> None:
        """Give a reservation's range back to the chip, if it holds it."""
        if reservation in self.held:
            del self.held[reservation]
            self.ranges.give_back(reservation.footprint)
            self._core.usage.vtcm.add(_origin(reservation), -reservation.footprint.size)
            self.on_change()

    def _note_borrowed(
        self, borrower: DeviceObject, size_bytes: int, *, estimated: bool = False
    ) -> None:
        """Count VTCM that no reservation holds towards the peak and the level, for a moment."""
        gauge = self._core.usage.vtcm
        if gauge.would_peak(size_bytes, estimated=estimated):
            origin = _origin(borrower)._replace(estimated=estimated)
            gauge.add(origin, size_bytes)
            gauge.note_peak()
            gauge.add(origin, -size_bytes)
        self._note_level(size_bytes)

    def _note_level(self, borrowed_bytes: int) -> None:
        """Put VTCM's level on the timeline, with `borrowed_bytes` that no reservation holds."""
        core, used_bytes = self._core, self.ranges.used_size + borrowed_bytes
        core.journal.timeline.set_level(core.call_context.seq, core.clock.now_us, VTCM, used_bytes)


def _origin(holder: DeviceObject) -> Origin:
    """Describe a graph or a reservation for the figures. A loan has its borrower's identity."""
    if not isinstance(holder, Reservation):
        return Origin.of(holder, "a run")
    origin = Origin.of(holder)
    return origin._replace(purpose="tiles", kind="kernel") if holder.implicit else origin
