"""Models `HAP_mmap` and `HAP_mmap_get`, by which DSP code reaches a buffer through its fd."""

from dataclasses import dataclass, field
from functools import partial
from typing import cast
from weakref import WeakKeyDictionary

from htpsim_device.core.api.calls import handles
from htpsim_device.core.objects.base import DeviceObject
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.core.reporting.format import format_bytes
from htpsim_device.fastrpc.address_space import Claim
from htpsim_device.fastrpc.sessions import Mapping
from htpsim_device.kernels.kernel import DspServices
from htpsim_device.memory.buffer import Buffer
from htpsim_device.memory.ranges import PAGE_BYTES, Span, round_up
from htpsim_device.native.dsp.calls import DspResult
from htpsim_device.native.dsp.process import DspProcess, DspProcesses
from htpsim_device.native.dsp.regions import DspRegion
from htpsim_device.native.dsp.services import calls

_UNDONE_BY = {"HAP_mmap": "HAP_munmap", "HAP_mmap_get": "HAP_mmap_put"}


@dataclass(eq=False, repr=False, kw_only=True)
class _FdReference(DeviceObject):
    """Keeps the host from unmapping or freeing a buffer, until DSP code has done with it."""

    pin_hint = "First have the DSP code call `HAP_munmap`, or `HAP_mmap_put` once for each get."

    function: str
    fd: int

    def __str__(self) -> str:
        return f"the DSP's {self.function} of fd {self.fd}"


@dataclass(eq=False)
class _FdView:
    """A buffer, or a part of one, at an address in a DSP process."""

    fd: int
    source: Mapping | Buffer  # A dma handle has no mapping.
    region: DspRegion
    mmap: _FdReference | None = None  # Set if `HAP_mmap` made it.
    gets: list[_FdReference] = field(default_factory=list)


class MappingHandlers:
    """Gives DSP code the buffers that the host has mapped, or has passed as dma handles."""

    def __init__(self, services: DspServices, processes: DspProcesses) -> None:
        self._services = services
        self._core = services.core
        self._processes = processes
        self._views: dict[DspProcess, list[_FdView]] = {}
        # By fd. A dma handle outlasts its call, until the DSP lets go of it.
        self._kept_handles: WeakKeyDictionary[DspProcess, dict[int, Buffer]] = WeakKeyDictionary()
        self._followed: set[DeviceObject] = set()  # The sources whose release will end views.

    @handles(calls.MeasureFd)
    def measure(self, call: calls.MeasureFd) -> DspResult:
        source = self._source(self._processes.caller(call), call.fd)
        return DspResult(value=_buffer_of(source).size_bytes)

    @handles(calls.HapMmap)
    def mmap(self, call: calls.HapMmap) -> DspResult:
        process = self._processes.caller(call)
        source = self._source(process, call.fd)
        buffer = _buffer_of(source)
        _require_within(buffer, call)
        span = Span(call.offset, min(call.size, buffer.size_bytes - call.offset))
        # A delayed mapping takes its addresses only now.
        give_back = self._services.sessions.charge(process.session, [Claim.for_buffer(buffer)])
        view = self._add_view(process, call.fd, source, span, read_only=not call.writable)
        view.mmap = self._reference(process, view, "HAP_mmap")
        view.mmap.on_release(give_back)
        self._core.clock.advance(span.size / self._core.settings.map_bytes_per_us)
        return DspResult(value=view.region.number)

    @handles(calls.HapMunmap)
    def munmap(self, call: calls.HapMunmap) -> DspResult:
        process = self._processes.caller(call)
        region = process.regions.find(call.place.region)
        view = next((each for each in self._views_in(process) if each.region is region), None)
        if view is None or view.mmap is None or call.place.offset:
            raise _bad_munmap(region, call.place.offset)
        self._end_view(process, view, "was unmapped")
        return DspResult()

    @handles(calls.HapMmapGet)
    def get(self, call: calls.HapMmapGet) -> DspResult:
        process = self._processes.caller(call)
        source = self._source(process, call.fd)
        view = self._view_of(process, call.fd, source)
        if view is None:
            raise _still_delayed(process, cast("Mapping", source))
        view.gets.append(self._reference(process, view, "HAP_mmap_get"))
        return DspResult(value=view.region.number)

    @handles(calls.HapMmapPut)
    def put(self, call: calls.HapMmapPut) -> DspResult:
        process = self._processes.caller(call)
        held = (each for each in self._views_in(process) if each.fd == call.fd and each.gets)
        if (view := next(held, None)) is None:
            raise Violation(
                catalogue.BAD_FREE,
                f"{process} puts fd {call.fd}, but holds no reference to it.",
                hint="Call `HAP_mmap_put` once for each `HAP_mmap_get` that succeeded.",
            )
        view.gets.pop().release()
        if isinstance(view.source, Buffer) and not (view.gets or view.mmap):
            self._end_view(process, view, "lost its last reference")
        return DspResult()

    def region_of(self, process: DspProcess, mapping: Mapping) -> DspRegion | None:
        """Return a mapping's region, or None if it is delayed and has had no `HAP_mmap`."""
        view = self._view_of(process, mapping.fd, mapping)
        return view.region if view else None

    def _views_in(self, process: DspProcess) -> list[_FdView]:
        if process not in self._views:
            self._views[process] = []
            process.on_end.append(partial(self._end_views_in, process))
        return self._views[process]

    def _view_of(self, process: DspProcess, fd: int, source: Mapping | Buffer) -> _FdView | None:
        """Return a source's first view. One is made if it needs no `HAP_mmap`."""
        view = next((each for each in self._views_in(process) if each.source is source), None)
        if view or (isinstance(source, Mapping) and source.address is None):
            return view
        return self._add_view(process, fd, source, Span(0, _buffer_of(source).size_bytes))

    def _source(self, process: DspProcess, fd: int) -> Mapping | Buffer:
        """Return the session's mapping of an fd, or else the buffer of a dma handle."""
        mappings, kept = self._services.mappings, self._kept_handles.setdefault(process, {})
        buffer = process.dma_handle(fd) or kept.get(fd)
        if buffer and not buffer.freed and not mappings.find(process.session, fd):
            kept[fd] = buffer
            return buffer
        return mappings.require(process.session, fd, process.oldest_kernel)

    def _add_view(
        self,
        process: DspProcess,
        fd: int,
        source: Mapping | Buffer,
        part: Span,
        *,
        read_only: bool = False,
    ) -> _FdView:
        buffer = _buffer_of(source)
        span = Span(buffer.layout.starts[0] + part.start, part.size)
        label, subjects = f"fd {fd} ({buffer})", dict.fromkeys((buffer, source))
        region = process.regions.add(
            "mapping", label, buffer.memory, span, *subjects, read_only=read_only
        )
        view = _FdView(fd, source, region)
        if isinstance(source, Mapping):  # A dma handle was counted as its call's argument.
            self._core.traffic.zero_copy_bytes += part.size
        self._views_in(process).append(view)
        if source not in self._followed:
            self._followed.add(source)
            source.on_release(partial(self._end_views_of, source))
        return view

    def _reference(self, process: DspProcess, view: _FdView, function: str) -> _FdReference:
        reference = _FdReference(implicit=True, function=function, fd=view.fd)
        reference.borrow_identity(process.oldest_kernel, self._core.current_event())
        reference.pin(view.source)
        return reference

    def _end_view(self, process: DspProcess, view: _FdView, how: str) -> None:
        self._views[process].remove(view)
        process.regions.end(view.region, how)
        if not any(each.source is view.source for each in self._views[process]):
            self._kept_handles.get(process, {}).pop(view.fd, None)
        for reference in filter(None, (view.mmap, *view.gets)):
            reference.release()

    def _end_views_of(self, source: Mapping | Buffer) -> None:
        self._followed.remove(source)
        how = "the host unmapped" if isinstance(source, Mapping) else "the host freed"
        for process, views in self._views.items():
            for view in [each for each in views if each.source is source]:
                self._end_view(process, view, how)

    def _end_views_in(self, process: DspProcess) -> None:
        """End the views of a process that has ended. If its skel was closed, references leak."""
        for view in list(self._views[process]):
            if process.was_closed:
                for reference in filter(None, (view.mmap, *view.gets[-1:])):
                    self._core.record(_leaked(reference))
            self._end_view(process, view, "was unmapped")
        del self._views[process]


def _buffer_of(source: Mapping | Buffer) -> Buffer:
    return source.buffer if isinstance(source, Mapping) else source


def _require_within(buffer: Buffer, call: calls.HapMmap) -> None:
    """Refuse a range that is empty, or that leaves the buffer's pages."""
    starts_within = 0 <= call.offset < buffer.size_bytes
    if starts_within and 0 < call.size <= round_up(buffer.size_bytes, PAGE_BYTES) - call.offset:
        return
    raise Violation(
        catalogue.BAD_MAP_ARGUMENT,
        f"`HAP_mmap` is asked for {call.size} bytes at offset {call.offset} of {buffer}, "
        f"which holds {format_bytes(buffer.size_bytes)}.",
        buffer,
        hint="`HAP_mmap` takes less than 2 GiB. Use `HAP_mmap2`."
        if call.size < 0
        else "Map a range that lies within the buffer.",
        fd=call.fd,
        offset=call.offset,
        size=call.size,
    )


def _bad_munmap(region: DspRegion | None, offset: int) -> Violation:
    if region and region.kind == "mapping" and region.ending and offset == 0:
        how, event = region.ending.how, region.ending.event
        return Violation(
            catalogue.DOUBLE_FREE,
            f"`HAP_munmap` is given {region}, which {how} at {event.place}.",
            *region.subjects,
            events=[region.made, event],
        )
    where = f" It is at offset {offset} of {region}." if region else ""
    return Violation(
        catalogue.BAD_FREE,
        f"`HAP_munmap` is given an address that `HAP_mmap` did not return.{where}",
        *(region.subjects if region else ()),
    )


def _still_delayed(process: DspProcess, mapping: Mapping) -> Violation:
    return Violation(
        catalogue.NOT_MAPPED,
        f"{process} asks for fd {mapping.fd}, but {mapping.with_origin} has the flag "
        f"{mapping.flag!r}, and no `HAP_mmap` has given it an address.",
        mapping,
        hint="Call `HAP_mmap` on the DSP, or map the buffer with FASTRPC_MAP_FD.",
        fd=mapping.fd,
    )


def _leaked(reference: _FdReference) -> Violation:
    return Violation(
        catalogue.LEAK,
        f"{reference.with_origin} had no `{_UNDONE_BY[reference.function]}` by the time its skel "
        "was closed.",
        hint="Undo it in the skel's `close`, if not before.",
        events=[reference.created],
        kind="mapping",
        process=reference.process,
    )
