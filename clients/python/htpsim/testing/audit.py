"""A transport that remembers what a device's end would otherwise take with it."""

from collections.abc import Callable
from typing import Any, cast

from htpsim.transports import Transport
from htpsim_device.control.calls import (
    Close,
    DeleteFault,
    ExitProcess,
    FaultInfo,
    GetFindings,
    ListFaults,
    Reset,
)
from htpsim_device.core.api.calls import Call, Caller, Reply, ReplyT
from htpsim_device.core.reporting.findings import Finding

_ENDINGS = {call.call_name for call in (Close, Reset, ExitProcess, DeleteFault)}


class Audit:
    """The code under test may reset or close its device, and must not escape judgement by it."""

    def __init__(self, inner: Transport) -> None:
        self._inner = inner
        self.device_id, self.url = inner.device_id, inner.url
        self._findings: dict[str, Finding] = {}
        self._faults: dict[str, FaultInfo] = {}
        self._ended = False
        self.on_call: Callable[[Call[Any], Caller], None] = lambda call, caller: None

    def call(self, call: Call[ReplyT], caller: Caller) -> ReplyT:
        self.on_call(call, caller)
        if call.call_name not in _ENDINGS:
            return self._inner.call(call, caller)
        self.findings()
        self.unfired_faults()
        reply = self._inner.call(call, caller)
        self._findings |= {leak.id: leak for leak in cast("Reply", reply).findings}
        self._ended = isinstance(call, Close)
        return reply

    def disconnect(self) -> None:
        self._inner.disconnect()

    def findings(self) -> list[Finding]:
        """All that there have been."""
        if not self._ended:
            self._findings |= {each.id: each for each in self._inner.call(GetFindings(), Caller())}
        return list(self._findings.values())

    def unfired_faults(self) -> list[FaultInfo]:
        """Those that were deleted too."""
        if not self._ended:
            self._faults |= {each.id: each for each in self._inner.call(ListFaults(), Caller())}
        return [fault for fault in self._faults.values() if not fault.fired]
