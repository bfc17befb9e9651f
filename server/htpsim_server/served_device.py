"""The server's kind of device, which knows the calls that may run on the event loop.

Handing a call to a thread and back costs more than an allocation does, and much more on a busy
machine. The commonest calls are spared that, when no data of the client's can make them long.
Every other call gets a thread, so a new kind of call is safe without being named here.
"""

from typing import Any

from htpsim_device.control import calls as control
from htpsim_device.core.api.calls import Call
from htpsim_device.core.api.kinds import Kind
from htpsim_device.core.reporting.format import MIB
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
_KINDS = tuple(Kind)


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
            and sum(map(objects.count, _KINDS)) <= MAX_OBJECTS
        )

    def discard_history(self) -> None:
        """Free a closed device's journal and findings now, without waiting for the collector."""
        with self.lock:
            self._core.journal.clear()
            self._core.findings.clear()
