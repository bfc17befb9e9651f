"""A transport that keeps a device's findings, faults and figures after it has forgotten them."""

from collections.abc import Callable
from typing import Any, cast

from htpsim.transports import Transport
from htpsim_device.control.calls import (
    Close,
    DeleteFault,
    ExitProcess,
    FaultInfo,
    GetFindings,
    GetStats,
    ListFaults,
    Reset,
)
from htpsim_device.core.api.calls import Call, Caller, Reply, ReplyT
from htpsim_device.core.reporting.figures import Figure, largest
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
        self._figures: dict[str, Figure] = {}  # As of the latest reset, or of the close.
        self._closed = False
        self.on_call: Callable[[Call[Any], Caller], None] = lambda call, caller: None

    def call(self, call: Call[ReplyT], caller: Caller) -> ReplyT:
        self.on_call(call, caller)
        if call.call_name not in _ERASING_CALLS:
            return self._inner.call(call, caller)
        self.findings()
        self.unfired_faults()
        figures = self.figures() if isinstance(call, Close | Reset) else self._figures
        reply = self._inner.call(call, caller)
        self._figures = figures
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

    def figures(self) -> dict[str, Figure]:
        """Return the figures of the device's whole life. An older server has none."""
        if self._closed:
            return self._figures
        now = self._inner.call(GetStats(), Caller()).figures
        return now | {name: _joined(name, each, now[name]) for name, each in self._figures.items()}

    def unfired_faults(self) -> list[FaultInfo]:
        """Return the faults that never fired, including those that have been deleted."""
        if not self._closed:
            self._faults |= {each.id: each for each in self._inner.call(ListFaults(), Caller())}
        return [fault for fault in self._faults.values() if not fault.fired]


def _joined(name: str, earlier: Figure, later: Figure) -> Figure:
    """Join a figure from before a reset with the one since. Copies add up, and peaks do not."""
    if name != "copied_bytes":
        return Figure.highest_of([earlier, later])
    return Figure(
        size_bytes=earlier.size_bytes + later.size_bytes,
        contributors=largest([*earlier.contributors, *later.contributors]),
    )
