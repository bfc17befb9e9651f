"""Handles allocation, the deletion of any object, and the end of a process or of the device."""

from htpsim_device.control.calls import AdvanceClock, Close, ExitProcess, Reset, Restart, Time
from htpsim_device.control.inspection import Inspection
from htpsim_device.core.api.calls import Delete, Reply, handles
from htpsim_device.core.api.errors import NotFound
from htpsim_device.core.core import Core, Traffic
from htpsim_device.core.reporting.format import quoted
from htpsim_device.fastrpc.sessions import Sessions
from htpsim_device.memory.calls import Alloc, BufferInfo
from htpsim_device.memory.host import HostMemory
from htpsim_device.vtcm.manager import VtcmManager
from htpsim_device.vtcm.pools import AllocationRequest
from htpsim_device.vtcm.reservation import Reservation


class Lifecycle:
    """Handles the calls that need more than one subsystem."""

    def __init__(
        self,
        core: Core,
        host: HostMemory,
        sessions: Sessions,
        vtcm: VtcmManager,
        inspection: Inspection,
    ) -> None:
        self._vtcm = vtcm
        self._core = core
        self._host = host
        self._sessions = sessions
        self._inspection = inspection

    @handles(Alloc)
    def alloc(self, call: Alloc) -> BufferInfo:
        size_bytes = call.size or call.block_size
        assert size_bytes is not None
        if call.reservation is None:
            return self._host.allocate(size_bytes, call.kind, call.name).info()
        objects = self._core.objects
        reservation = objects.use(Reservation, call.reservation)
        request = AllocationRequest(size_bytes, call.blocks, call.align, call.scattered)
        return objects.add(self._vtcm.allocate(reservation, request, call.name, listed=True)).info()

    @handles(Delete)
    def delete(self, call: Delete) -> Reply:
        if obj := self._core.objects.deletable(call):
            self._core.objects.delete(obj)
        return Reply()

    @handles(ExitProcess)
    def exit_process(self, call: ExitProcess) -> Reply:
        running = self._core.objects.processes
        if call.name not in running:
            raise NotFound(f"no process is named {call.name!r}; there is {quoted(sorted(running))}")
        self._core.objects.end_process(call.name, f"process {call.name!r}")
        return Reply()

    @handles(Restart)
    def restart(self, call: Restart) -> Reply:
        self._sessions.restart("the DSP restarted")
        return Reply()

    @handles(Reset)
    def reset(self, call: Reset) -> Reply:
        core = self._core
        core.objects.end_process(None, "the device's reset")
        core.findings.clear()
        core.journal.clear()
        core.traffic = Traffic()
        core.clock.now_us = 0.0
        self._inspection.forget_peaks()
        return Reply()

    @handles(Close)
    def close(self, call: Close) -> Reply:
        self._core.objects.end_process(None, "the device")
        self._vtcm.close()
        self._core.closed = True
        return Reply()

    @handles(AdvanceClock)
    def advance_clock(self, call: AdvanceClock) -> Time:
        self._core.clock.advance(call.advance_us)
        return Time(now_us=self._core.clock.now_us)
