"""Counts the DMA of DSP code, and words what its process finds about copies, caches and junk."""

from htpsim_device.core.api.calls import handles
from htpsim_device.core.core import Core
from htpsim_device.core.objects.base import DeviceObject
from htpsim_device.core.reporting.findings import Event, Violation
from htpsim_device.memory.caches.dsp_cache import stale_read
from htpsim_device.memory.hazards import Agent
from htpsim_device.memory.ranges import Span
from htpsim_device.native.dsp.calls import DspResult, Place
from htpsim_device.native.dsp.process import DspProcess, DspProcesses
from htpsim_device.native.dsp.regions import OWN_MEMORY
from htpsim_device.native.dsp.services import calls
from htpsim_device.vtcm.dma.engine import DmaEngine
from htpsim_device.vtcm.dma.violations import StartedCopy, before_wait
from htpsim_device.vtcm.uninitialized import uninitialized_read

_ONLY_A_WAIT = "Only `dmwait`, or polling until its descriptor is done, guarantees its end."
_CACHE_OPERATIONS = {"dma": "QURT_MEM_CACHE_FLUSH", "dsp": "QURT_MEM_CACHE_INVALIDATE"}


class DmaHandlers:
    """Turns a process's reports into the figures and the findings that a Python kernel gets."""

    def __init__(self, core: Core, dma: DmaEngine, processes: DspProcesses) -> None:
        self._core = core
        self._dma = dma
        self._processes = processes

    @handles(calls.CountDma)
    def count(self, call: calls.CountDma) -> DspResult:
        self._processes.caller(call)
        self._dma.count_finished(call.copies, call.size)
        return DspResult()

    @handles(calls.DmaInFlight)
    def in_flight(self, call: calls.DmaInFlight) -> DspResult:
        process = self._processes.caller(call)
        touched, source, target = (
            _label(process, place) for place in (call.place, call.source, call.target)
        )
        offset, is_access = call.place.offset, call.action in ("read", "write")
        if is_access and call.place.region:
            touched = f"bytes {offset} to {offset + call.size} of {touched}"
        elif is_access:
            touched = f"{call.size} bytes of {touched}"
        action = {
            "read": f"{touched} are read",
            "write": f"{touched} are written",
            "release": f"{touched} is released",
            "unmap": f"{touched} is unmapped",
            "return": f"a call to {process} returns",
            "thread exit": f"a thread of {process} ends",
        }[call.action]
        started = self._event("copy", call.started_site)
        violation = before_wait(
            StartedCopy("a copy", started, source, target),
            action,
            _ONLY_A_WAIT,
            *_subjects(process, call.source, call.target),
            **({"offset": offset, "size": call.size} if is_access else {}),
        )
        violation.events.append(started)
        return self._report(violation)

    @handles(calls.StaleCache)
    def stale_cache(self, call: calls.StaleCache) -> DspResult:
        process, by_dma = self._processes.caller(call), call.reader == "dma"
        violation = stale_read(
            Span(call.place.offset, call.size),
            _label(process, call.place),
            Agent.DMA_BYPASS if by_dma else Agent.DSP,
            self._event("write" if by_dma else "copy", call.written_site),
            *_subjects(process, call.place),
        )
        violation.hint = (
            f"Call `qurt_mem_cache_clean` with {_CACHE_OPERATIONS[call.reader]} on the range in "
            "between, or clear the descriptor's bypass bit."
        )
        return self._report(violation)

    @handles(calls.UninitializedRead)
    def uninitialized(self, call: calls.UninitializedRead) -> DspResult:
        reservation, *_ = _subjects(self._processes.caller(call), call.place)
        return self._report(uninitialized_read(reservation, [Span(call.place.offset, call.size)]))

    def _event(self, action: str, site: str | None) -> Event:
        """Describe an earlier step of the DSP code, which the device hears of only now."""
        return Event(call=action, site=site, seq=self._core.call_context.seq)

    def _report(self, violation: Violation) -> DspResult:
        self._core.raise_or_record(violation)
        return DspResult()


def _label(process: DspProcess, place: Place) -> str:
    return str(process.regions.find(place.region) or OWN_MEMORY)


def _subjects(process: DspProcess, *places: Place) -> list[DeviceObject]:
    regions = (process.regions.find(place.region) for place in places)
    return list(dict.fromkeys(each for region in regions if region for each in region.subjects))
