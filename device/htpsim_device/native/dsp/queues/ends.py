"""Finds the queue that a call names, and tells the host's end from the DSP's."""

from htpsim_device.core.api.calls import Delete
from htpsim_device.core.api.errors import NotFound
from htpsim_device.core.api.kinds import Kind
from htpsim_device.core.core import Core
from htpsim_device.core.objects import violations as lifetime_violations
from htpsim_device.fastrpc.sessions import Mapping
from htpsim_device.native.calls import Result
from htpsim_device.native.dsp.calls import DspResult
from htpsim_device.native.dsp.process import DspProcess, DspProcesses
from htpsim_device.native.dsp.queues import violations
from htpsim_device.native.dsp.queues.calls import ImportQueue, OnDsp, QueueCall, QueueClosing, Side
from htpsim_device.native.dsp.queues.queue import FIRST_EXPORTED_ID, Queue
from htpsim_device.native.dsp.services.mappings import MappingHandlers

QueueReply = Result | DspResult


def reply_to(
    call: QueueCall, *, status: int = 0, value: int = 0, payload: bytes = b""
) -> QueueReply:
    """Build the kind of reply that the caller's side expects."""
    reply_type = Result if call.side is Side.HOST else DspResult
    return reply_type(status=status, value=value, payload=memoryview(payload))


class _DeleteQueue(Delete):
    of = Kind.QUEUE


class QueueEnds:
    """Checks that a caller has its end of a queue open, and locates buffers for either side."""

    def __init__(self, core: Core, processes: DspProcesses, dsp_mappings: MappingHandlers) -> None:
        self._core = core
        self._processes = processes
        self._dsp_mappings = dsp_mappings

    def find(self, call: QueueCall) -> Queue:
        """Return the queue on which the caller has an end. For the host it may be stale."""
        closing = isinstance(call, QueueClosing)
        if not isinstance(call, OnDsp):
            return self._of_process(call.queue, closing=closing)
        process = self._processes.caller(call)
        queue = self._of_process(call.queue)
        if not queue.dsp_end or queue.dsp_end.importer is not process:
            raise violations.closed_on_dsp(queue, queue.dsp_closed, closing=closing)
        return queue

    def for_import(self, call: ImportQueue) -> tuple[DspProcess, Queue]:
        """Return the process that imports a queue, and that queue, which must be its session's."""
        process = self._processes.caller(call)
        queue = self._of_process(call.queue)
        if queue.session is not process.session:
            raise violations.of_another_session(queue, process.session)
        return process, queue

    def locate(self, side: Side, queue: Queue, mapping: Mapping, offset: int) -> int:
        """Return a byte's address on the host. For the DSP, return its region's number, or 0."""
        if side is Side.HOST:
            return (mapping.host_range.start + offset) % 2**64
        region = queue.dsp_end and self._dsp_mappings.region_of(queue.dsp_end.importer, mapping)
        return region.number if region else 0

    def _of_process(self, exported_id: int, *, closing: bool = False) -> Queue:
        objects, process = self._core.objects, self._core.call_context.process
        queue_id = f"{Kind.QUEUE}-{exported_id - FIRST_EXPORTED_ID}"
        try:
            if closing:
                objects.deletable(_DeleteQueue(id=queue_id))
            queue = objects.inspect(Kind.QUEUE, queue_id)
        except NotFound:
            raise violations.unknown_queue(exported_id) from None
        if queue.process != process:
            raise lifetime_violations.foreign(queue, process)
        assert isinstance(queue, Queue)
        return queue
