"""Ends the session of DSP code that has crashed or hung, and says where the code was."""

from collections.abc import Iterable

from htpsim_device.core.api.calls import handles
from htpsim_device.core.core import Core
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.fastrpc.sessions import Sessions
from htpsim_device.kernels.kernel import Kernel
from htpsim_device.native.dsp.calls import Crashed, DspCall, DspResult, Stack, TimedOut
from htpsim_device.native.dsp.process import DspProcess, DspProcesses

_NO_FRAME_OF_THE_USERS = (
    "No line of your code was found on the stack. Unless the process was killed from outside, look "
    "for a store past the end of a local array, a global or a block of the heap, and for a leak."
)


class CrashHandlers:
    """Records the finding, fails the host's calls with it, and kills the session."""

    def __init__(self, core: Core, sessions: Sessions, processes: DspProcesses) -> None:
        self._core = core
        self._sessions = sessions
        self._processes = processes

    @handles(Crashed)
    def crashed(self, call: Crashed) -> DspResult:
        process = self._processes.caller(call)
        kernel, reason = _kernel_of(process, call), call.reason
        if call.place and (region := process.regions.find(call.place.region)):
            reason += f" (offset {call.place.offset} of {region})"
        site = self._core.call_context.site
        text = _lines([site, *reversed(call.callers)] if site else [])
        violation = Violation(
            catalogue.KERNEL_CRASHED,
            f"{kernel} ({process.skel.facts.file}) crashed: {reason}, and {process.session} died "
            f"with it.{text}",
            kernel,
            process.session,
            hint=None if site else _NO_FRAME_OF_THE_USERS,
            reason=reason,
            traceback=text.lstrip("\n"),
        )
        return self._kill(process, violation, f"{kernel} crashed")

    @handles(TimedOut)
    def timed_out(self, call: TimedOut) -> DspResult:
        process = self._processes.caller(call)
        kernel = _kernel_of(process, call)
        text = "".join(_heading(*each) + _lines(each[1].sites) for each in enumerate(call.stacks))
        violation = Violation(
            catalogue.KERNEL_TIMEOUT,
            f"{kernel} ({process.skel.facts.file}) had not returned after {call.limit_seconds:g} "
            f"s, so {process.session} was ended.{text}",
            kernel,
            process.session,
            limit_seconds=call.limit_seconds,
            traceback=text.lstrip(),
        )
        return self._kill(process, violation, f"{kernel} timed out")

    def _kill(self, process: DspProcess, violation: Violation, cause: str) -> DspResult:
        finding = self._core.record(violation)
        for host_call in process.host_calls.values():
            host_call.findings[finding.id] = host_call.refusal = finding
        self._sessions.kill(process.session, cause, noticed=bool(process.host_calls))
        return DspResult()


def _kernel_of(process: DspProcess, call: DspCall) -> Kernel:
    host_call = process.host_call_of(call)
    return host_call.invocation.kernel if host_call else process.oldest_kernel


def _heading(position: int, stack: Stack) -> str:
    if position == 0:
        return " The kernel was at:"
    return (
        "\nAnother thread was at:" if stack.threads == 1 else f"\n{stack.threads} threads were at:"
    )


def _lines(sites: Iterable[str]) -> str:
    return "".join(f"\n  {site}" for site in sites)
