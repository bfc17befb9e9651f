"""One call of a skel's entry point, which runs in the DSP process while the device answers on."""

import contextlib
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic

from htpsim_device.core.api.calls import Caller, ReplyT
from htpsim_device.core.api.errors import DeviceError, RuleBroken
from htpsim_device.core.continuations import TakeTurn, UnlockedWork
from htpsim_device.kernels.invocation import Invocation
from htpsim_device.native.dsp.calls import TimedOut
from htpsim_device.native.dsp.link import Dispatch, PendingCall, Returned, SkelRequest
from htpsim_device.native.dsp.process import DspProcess, HostCall


@dataclass(eq=False)
class SkelWork(UnlockedWork[ReplyT], Generic[ReplyT]):
    """Waits for the DSP process to return, crash or run out of time."""

    invocation: Invocation
    process: DspProcess
    host_call: HostCall
    request: SkelRequest
    end_with: Callable[[Returned], ReplyT]
    dispatch: Dispatch
    limit_seconds: float

    def __post_init__(self) -> None:
        self._pending: PendingCall | None = None
        self._returned: Returned | None = None
        self._released = threading.Event()
        self.process.host_calls[self.request.host_call] = self.host_call
        self.process.cause = self.invocation.created
        self.process.regions.follow_cpu_caches()
        self.invocation.on_release(self._release)

    def start(self, take_turn: TakeTurn) -> None:
        self._deadline_s = time.monotonic() + self.limit_seconds
        self._pending = self.process.link.call(self.request)

    def wait(self, timeout_s: float) -> bool:
        """Wait up to `timeout_s`, and tell whether the skel has returned or its session ended."""
        assert self._pending is not None
        try:
            self._returned = self._pending.wait(timeout_s)
        except ConnectionError:  # The link's own thread reports why, which releases the call.
            return self._released.wait(timeout_s)
        if self._returned is None and time.monotonic() > self._deadline_s:
            self._time_out()
        return self._returned is not None or self._released.is_set()

    def pause(self) -> dict[str, Any]:
        return self.invocation.pause()

    def resume(self) -> None:
        self.invocation.resume()

    def end(self) -> ReplyT:
        """Return the call's reply, or raise the refusal that one of the skel's mistakes earned."""
        context = self.invocation.core.call_context
        context.findings |= self.host_call.findings
        if self._returned is not None:
            context.learned["status"] = self._returned.status
        if refusal := self.host_call.refusal:
            raise RuleBroken(refusal.detail, refusal)
        self.invocation.require_not_cut_short()
        assert self._returned is not None
        self.process.regions.follow_cpu_caches()
        return self.end_with(self._returned)

    def _time_out(self) -> None:
        """End the session with `kernel-timeout`, unless someone is looking at it in a debugger."""
        link, host_call = self.process.link, self.request.host_call
        if link.is_debugged():
            self._deadline_s = time.monotonic() + self.limit_seconds
            return
        stacks = link.stacks(host_call)
        call = TimedOut(
            dsp_process=self.process.number,
            host_call=host_call,
            limit_seconds=self.limit_seconds,
            stacks=tuple(stacks),
        )
        site = stacks[0].sites[0] if stacks else None
        with contextlib.suppress(DeviceError):  # The session has ended meanwhile.
            self.dispatch(call, Caller(self.invocation.process, site))

    def _release(self) -> None:
        """Forget the call. C cannot be stopped half-way, so giving up on it ends its session."""
        del self.process.host_calls[self.request.host_call]
        self._released.set()
        invocation = self.invocation
        kernel = invocation.kernel
        if self._pending and self._returned is None and not (kernel.freed or kernel.stale_cause):
            invocation.core.call_context.learned["abandoned"] = True
            cause = f"{invocation} was abandoned"
            invocation.services.sessions.kill(kernel.session, cause, noticed=True)
