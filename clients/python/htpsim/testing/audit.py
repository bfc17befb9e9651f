"""A transport that keeps a device's findings and faults after the device has forgotten them."""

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

_ERASING_CALLS = {call.call_name for call in (Close, Reset, ExitProcess, DeleteFault)}


class Audit:
    """Wraps a transport, and saves the findings and faults before any call that would erase them.

    Otherwise the code under test could hide its mistakes by resetting or closing its device.
    `on_call` is run before every call.
    """

    def __init__(self, inner: Transport) -> None:
        self._inner = inner
        self.device_id, self.url = inner.device_id, inner.url
        self._findings: dict[str, Finding] = {}
        self._faults: dict[str, FaultInfo] = {}
        self._closed = False
        self.on_call: Callable[[Call[Any], Caller], None] = lambda call, caller: None

    def call(self, call: Call[ReplyT], caller: Caller) -> ReplyT:
        self.on_call(call, caller)
        if call.call_name not in _ERASING_CALLS:
            return self._inner.call(call, caller)
        self.findings()
        self.unfired_faults()
        reply = self._inner.call(call, caller)
        self._findings |= {leak.id: leak for leak in cast("Reply", reply).findings}
        self._closed = isinstance(call, Close)
        return reply

    def disconnect(self) -> None:
        self._inner.disconnect()

    def findings(self) -> list[Finding]:
        """Return every finding so far, including those from before a reset or a close."""
        if not self._closed:
            self._findings |= {each.id: each for each in self._inner.call(GetFindings(), Caller())}
        return list(self._findings.values())

    def unfired_faults(self) -> list[FaultInfo]:
        """Return the faults that never fired, including those that have been deleted."""
        if not self._closed:
            self._faults |= {each.id: each for each in self._inner.call(ListFaults(), Caller())}
        return [fault for fault in self._faults.values() if not fault.fired]
