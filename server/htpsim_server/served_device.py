"""The server's kind of device, which knows the calls that may run on the event loop.

Handing a call to a thread and back costs more than an allocation does, and much more on a busy
machine. The commonest calls are spared that, when no data of the client's can make them long.
Every other call gets a thread, so a new kind of call is safe without being named here.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from htpsim_device.control import calls as control
from htpsim_device.control.views.calls import (
    LATEST_CALLS,
    GetOverview,
    Overview,
    SaveJournal,
)
from htpsim_device.core.api.base_models import Record
from htpsim_device.core.api.calls import Call, Caller, Reply
from htpsim_device.core.api.kinds import Kind
from htpsim_device.core.reporting.findings import Finding, FindingCounts
from htpsim_device.core.reporting.format import MIB
from htpsim_device.core.reporting.journal import JournalEntry
from htpsim_device.device import SimulatedDevice
from htpsim_device.fastrpc import calls as fastrpc
from htpsim_device.memory import calls as memory
from htpsim_device.memory.buffer import Buffer
from htpsim_device.qnn import calls as qnn

QUICK_CALLS: frozenset[type[Call[Any]]] = frozenset(
    {
        *(memory.Alloc, memory.GetBuffer, memory.Free, memory.Share),
        *(memory.Write, memory.Read, memory.Sync),
        *(fastrpc.RegisterFastrpc, fastrpc.DeregisterFastrpc),
        *(fastrpc.Map, fastrpc.GetMapping, fastrpc.Unmap),
        *(qnn.Register, qnn.GetRegistration, qnn.Deregister),
        control.GetStats,
    }
)
MAX_OBJECTS = 1000  # A refusal may look at each one, to say what holds the memory.
MAX_BUFFER_BYTES = MIB  # A call may copy all of the buffer that it names, or give its pages back.
FINAL_CALLS_BYTES = 2 * MIB  # Of the arguments in a final state, so that closing stays quick.


class Closing(Record):
    """The calls that closing added to a device's journal, and all of its findings afterwards."""

    seq: int
    calls: list[JournalEntry]
    findings: list[Finding]
    dropped_findings: int


class FinalState(NamedTuple):
    """A device's state just before it was closed, and what closing changed."""

    before: Overview  # A `SavedJournal`, if the journal is short enough to keep whole.
    closing: Closing


class ServedDevice(SimulatedDevice):
    """A device, with what only a server needs of it."""

    def is_quick(self, call: Call[Any]) -> bool:
        """Return whether `call` takes a few milliseconds at most. The caller holds the lock."""
        objects, fields = self._core.objects, vars(call)
        named = objects.find(fields["id"]) if "id" in fields else None
        return (
            type(call) in QUICK_CALLS
            and not fields.get("scattered")  # Each block is placed on its own.
            and not (isinstance(named, Buffer) and named.size_bytes > MAX_BUFFER_BYTES)
            and not objects.count(Kind.FAULT)  # One may restart the DSP, and unload its graphs.
            and not objects.count(Kind.COPY)  # Touching a buffer may complete one.
            and objects.total <= MAX_OBJECTS
        )

    def watch_findings(self, watcher: Callable[[Finding], object]) -> None:
        """Have `watcher` called with each finding, even one that DSP code raises between calls."""
        self._core.findings.on_record = watcher

    def progress(self) -> tuple[int, FindingCounts]:
        """Return the number of the latest call, and the counts of findings, without the lock."""
        return self._core.journal.last_seq, self._core.findings.counts()

    def close_with_final_state(self, caller: Caller) -> tuple[Reply, FinalState]:
        """Close the device. Return the reply, and the state that the dashboard goes on showing."""
        journal, findings = self._core.journal, self._core.findings
        with self.lock:
            calls = journal.count_latest(LATEST_CALLS, FINAL_CALLS_BYTES)
            is_whole = journal.last_seq - calls < journal.first_seq
            before: Overview | None
            if is_whole:
                before = self.call(SaveJournal(), caller)
            else:
                before = self.call(GetOverview(calls=calls), caller)
            assert before is not None
            reply = self.call(control.Close(), caller)
            closing = Closing(
                seq=journal.last_seq,
                calls=journal.since(before.seq),
                findings=findings.select(0, None),
                dropped_findings=findings.dropped,
            )
        return reply, FinalState(before, closing)

    def discard_history(self) -> None:
        """Free a closed device's journal and findings now, without waiting for the collector."""
        with self.lock:
            self._core.journal.clear()
            self._core.findings.clear()
