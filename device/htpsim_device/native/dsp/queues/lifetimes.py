"""Handles the calls that create, import and close queues."""

from htpsim_device.core.api.calls import handles
from htpsim_device.core.continuations import Answer
from htpsim_device.core.core import Core
from htpsim_device.core.reporting.format import MIB, format_bytes
from htpsim_device.fastrpc.address_space import Claim
from htpsim_device.fastrpc.sessions import Session, Sessions
from htpsim_device.native.calls import Result
from htpsim_device.native.cdsprpc import domains
from htpsim_device.native.cdsprpc.domains import Domains
from htpsim_device.native.cdsprpc.violations import rejected
from htpsim_device.native.dsp.calls import DspResult
from htpsim_device.native.dsp.process import DspProcess
from htpsim_device.native.dsp.queues import violations
from htpsim_device.native.dsp.queues.calls import (
    CreateQueue,
    DspClose,
    ExportQueue,
    HostClose,
    ImportQueue,
    QueueClosing,
)
from htpsim_device.native.dsp.queues.ends import QueueEnds
from htpsim_device.native.dsp.queues.queue import DspEnd, Queue
from htpsim_device.native.dsp.queues.ring import Ring
from htpsim_device.native.process.table import ProcessTable

_DEFAULT_REQUEST_BYTES, _DEFAULT_RESPONSE_BYTES = 65536, 16384
_MOST_RING_BYTES = 16 * MIB
_MOST_QUEUES = 64  # In one session.


class QueueLifetimes:
    """Creates and closes queues. Like a handle, a queue starts its session and keeps it open."""

    def __init__(
        self,
        core: Core,
        processes: ProcessTable,
        domains: Domains,
        sessions: Sessions,
        ends: QueueEnds,
    ) -> None:
        self._core = core
        self._processes = processes
        self._domains = domains
        self._sessions = sessions
        self._ends = ends
        self._importers: set[DspProcess] = set()

    @handles(CreateQueue)
    def create(self, call: CreateQueue) -> Answer[Result]:
        process = self._processes.caller
        if not call.has_result:
            raise rejected("a queue is created with a NULL result pointer.")
        state = process.domain_state(domains.current(call, call.domain))

        def create_in(session: Session) -> Result:
            self._core.objects.require_not_stale(session)
            _check_creation(call, session)
            rings = (
                Ring(call.request_bytes or _DEFAULT_REQUEST_BYTES),
                Ring(call.response_bytes or _DEFAULT_RESPONSE_BYTES),
            )
            queue = Queue(owner=session, session=session, domain=state.domain, rings=rings)
            self._core.objects.add(queue)
            claim = Claim(queue, sum(ring.size_bytes for ring in rings), "rings", queue)
            queue.on_release(self._sessions.charge(session, [claim]))
            self._core.clock.advance(self._core.clock.map_us(claim.size_bytes))
            self._domains.announce(process, state, session)
            return Result(value=queue.exported_id, domain=state.domain, pages=queue.counters.pages)

        return self._domains.with_session(process, state, create_in)

    @handles(ExportQueue)
    def export(self, call: ExportQueue) -> Result:
        self._ends.find(call)
        return Result()

    @handles(ImportQueue)
    def import_queue(self, call: ImportQueue) -> DspResult:
        importer, queue = self._ends.for_import(call)
        if not call.has_result:
            raise rejected("a queue is imported with a NULL result pointer.")
        if queue.dsp_end:
            raise violations.imported_twice(queue, queue.dsp_end)
        queue.dsp_end = DspEnd(queue, self._core.current_event(), importer)
        if importer not in self._importers:
            self._importers.add(importer)
            importer.on_end.append(lambda: self._close_ends_of(importer))
        return DspResult(value=queue.exported_id, pages=queue.counters.pages)

    @handles(DspClose)
    def close_on_dsp(self, call: DspClose) -> DspResult:
        queue = self._ends.find(call)
        _refuse_from_callback(call, queue)
        if call.only_cancels:
            self._cancel_waits(queue)
        else:
            queue.close_dsp_end()
            queue.dsp_closed = self._core.current_event()
        return DspResult()

    @handles(HostClose)
    def close(self, call: HostClose) -> Result:
        process = self._processes.caller
        queue = self._ends.find(call)
        _refuse_from_callback(call, queue)
        if call.only_cancels:
            self._core.objects.require_unused(queue)
            self._cancel_waits(queue)
        else:
            self._core.objects.delete(queue)
            self._domains.close_if_unused(process.domain_state(queue.domain), queue.session)
        return Result()

    def _cancel_waits(self, queue: Queue) -> None:
        self._core.call_context.changed_nothing = True
        queue.counters.wake_all()

    def _close_ends_of(self, importer: DspProcess) -> None:
        """Close the ends that a DSP process left open. They are leaks if it could close them."""
        self._importers.remove(importer)
        for queue in self._core.objects.all(Queue):
            if queue.dsp_end and queue.dsp_end.importer is importer:
                if importer.was_closed:
                    self._core.record(violations.left_imported(queue, queue.dsp_end))
                queue.close_dsp_end()


def _check_creation(call: CreateQueue, session: Session) -> None:
    if sum(isinstance(child, Queue) for child in session.children) >= _MOST_QUEUES:
        raise rejected(f"{session} has {_MOST_QUEUES} queues, and may have no more.", session)
    if call.flags:
        raise rejected(f"a queue is created with the flags {call.flags:#x}, which must be 0.")
    if (ring_bytes := max(call.request_bytes, call.response_bytes)) > _MOST_RING_BYTES:
        raise rejected(
            f"a queue is created with a ring of {format_bytes(ring_bytes)}, and the limit is "
            f"{format_bytes(_MOST_RING_BYTES)}."
        )


def _refuse_from_callback(call: QueueClosing, queue: Queue) -> None:
    if call.from_callback:
        raise rejected(
            f"{queue} is closed by its own callback, whose thread the close must wait for.",
            queue,
            code="AEE_ERPC",
            hint="Have the callback tell another thread to close the queue.",
        )
