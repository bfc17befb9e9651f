"""The DSP processes of a device: one for each skel that is open in a session."""

import weakref
from collections.abc import Callable
from dataclasses import dataclass, field

from htpsim_device.core.api.calls import Caller
from htpsim_device.core.api.errors import NotFound
from htpsim_device.core.core import Core
from htpsim_device.core.dispatcher import Dispatcher
from htpsim_device.core.reporting.findings import Event, Finding
from htpsim_device.fastrpc.sessions import Session
from htpsim_device.kernels.invocation import Invocation
from htpsim_device.kernels.kernel import Kernel
from htpsim_device.kernels.skel import Skel
from htpsim_device.memory.buffer import Buffer
from htpsim_device.native.dsp.calls import DspCall, DspResult
from htpsim_device.native.dsp.link import Link, LinkTerms
from htpsim_device.native.dsp.regions import Regions


@dataclass(eq=False)
class HostCall:
    """A call from the host that the process is running, with what the DSP code has done in it."""

    invocation: Invocation
    dma_handles: dict[int, Buffer] = field(default_factory=dict)  # By fd.
    findings: dict[str, Finding] = field(default_factory=dict)
    refusal: Finding | None = None


@dataclass(eq=False)
class DspProcess:
    """The process in which a skel runs for one session, until its last handle is closed."""

    number: int
    session: Session
    skel: Skel
    link: Link
    regions: Regions
    # The host's latest call, or whatever else last gave the process work. Findings name it when
    # no call is under way.
    cause: Event
    handles: dict[Kernel, int] = field(default_factory=dict)  # What the skel's `open` gave.
    host_calls: dict[int, HostCall] = field(default_factory=dict)  # Under way, by their `seq`.
    on_end: list[Callable[[], object]] = field(default_factory=list)
    is_unloading: bool = False  # Its last handle is being closed, so it takes no new one.
    was_closed: bool = False  # It ended with the close of its last handle, and so could clean up.

    def __str__(self) -> str:
        return f"{self.skel.facts.file} in {self.session}"

    @property
    def oldest_kernel(self) -> Kernel:
        """The handle that findings name when no call from the host is under way."""
        return next(iter(self.handles))

    def host_call_of(self, call: DspCall) -> HostCall | None:
        """Return the call that a thread works for. The skel's own threads work for the latest."""
        latest = next(reversed(self.host_calls.values()), None)
        return self.host_calls.get(call.host_call, latest)

    def dma_handle(self, fd: int) -> Buffer | None:
        """Return the buffer that a call under way has passed as a dma handle with this fd."""
        passed = (each.dma_handles.get(fd) for each in self.host_calls.values())
        return next(filter(None, passed), None)


class DspProcesses:
    """Starts and ends DSP processes, and finds the one that makes the present call."""

    def __init__(
        self, core: Core, device: Dispatcher, make_link: Callable[[LinkTerms], Link]
    ) -> None:
        self._core = core
        self._make_link = make_link
        self._running: dict[int, DspProcess] = {}
        # A link's thread must not keep alive a device that was dropped without being closed.
        weak_device = weakref.ref(device)

        def dispatch(call: DspCall, caller: Caller) -> DspResult:
            if (alive := weak_device()) is None:
                raise NotFound("the device has gone")
            return alive.call(call, caller)

        self.dispatch = dispatch

    def in_session(self, session: Session) -> list[DspProcess]:
        return [each for each in self._running.values() if each.session is session]

    def running(self, kernel: Kernel) -> DspProcess:
        """Return the process of a kernel that is open, and not stale."""
        return next(each for each in self._running.values() if kernel in each.handles)

    def caller(self, call: DspCall) -> DspProcess:
        """Return the process that makes `call`. Each handler of a `DspCall` asks once, first.

        It also ties the call to the host's: findings name that call, and come back in its reply.
        """
        process = self._running.get(call.dsp_process)
        context = self._core.call_context
        if process is None:
            context.changed_nothing = True
            raise NotFound("the DSP process has ended")
        host_call = process.host_call_of(call)
        context.causes = [
            host_call.invocation.created if host_call else process.cause,
            *(Event(call="call", site=site, seq=context.seq) for site in call.callers),
        ]
        if host_call:
            self._charge_to(host_call, is_report=call.is_report)
        return process

    def _charge_to(self, host_call: HostCall, *, is_report: bool) -> None:
        """Give a host's call the findings, the time and the DMA of the present call of its code."""
        core, context = self._core, self._core.call_context
        start_dma_bytes = core.traffic.dma_bytes

        def charge() -> None:
            host_call.findings.update(context.findings)
            host_call.invocation.count_as_own(
                core.clock.now_us - context.start_us, core.traffic.dma_bytes - start_dma_bytes
            )

        def refuse_too() -> None:
            latest = next(reversed(context.findings.values()), None)
            host_call.refusal = host_call.refusal or latest

        context.on_end.append(charge)
        if is_report:
            context.undo.append(refuse_too)

    def load(self, kernel: Kernel, skel: Skel) -> DspProcess:
        """Return the process for a new handle: the session's one for this skel, or a new one."""
        same = (each for each in self.in_session(kernel.session) if each.skel.facts == skel.facts)
        process = next((each for each in same if not each.is_unloading), None)
        process = process or self._add(kernel, skel)
        process.handles[kernel] = 0
        kernel.on_release(lambda: self._unload(process, kernel))
        return process

    def _add(self, kernel: Kernel, skel: Skel) -> DspProcess:
        number = self._core.call_context.seq  # A count would differ if a replay skipped an open.
        hide_folders = kernel.definition.hide_folders
        link = self._make_link(LinkTerms(skel, number, kernel.process, self.dispatch, hide_folders))
        regions = Regions(self._core, link)
        process = DspProcess(number, kernel.session, skel, link, regions, kernel.created)
        process.on_end.append(weakref.finalize(process, link.stop))
        self._running[number] = process
        return process

    def _unload(self, process: DspProcess, kernel: Kernel) -> None:
        """Forget a handle. With the last one the process ends, as a device unloads the skel."""
        del process.handles[kernel]
        if not process.handles:
            del self._running[process.number]
            freed = kernel.freed
            process.was_closed = bool(freed and not (freed.freed_with or kernel.stale_cause))
            for hook in process.on_end:
                hook()
