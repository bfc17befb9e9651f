"""The buffers in which a graph keeps the outputs that the caller left unbound.

Each output has one buffer, reused from run to run. A second takes turns with it when a result is
fed back as an input, and a buffer is replaced when a result outgrows it.
"""

from collections.abc import Container
from dataclasses import dataclass

from htpsim_device.core.core import Core
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Event, Subject, Violation
from htpsim_device.memory.buffer import Buffer
from htpsim_device.memory.hazards import Access, Use
from htpsim_device.memory.host import HostMemory
from htpsim_device.memory.memory import Memory
from htpsim_device.memory.region import Tensor, tensor_bytes
from htpsim_device.qnn.graphs.graph import Graph
from htpsim_device.qnn.graphs.ports import Port
from htpsim_device.qnn.registrations import Registration, Registrations


@dataclass(eq=False)
class OutputBuffer:
    """A buffer that a graph owns. Once a later result lies elsewhere, reading it is a hazard."""

    graph: Graph
    output: str
    buffer: Buffer
    registration: Registration
    superseded: Event | None = None

    def inspect(self, access: Access) -> list[Violation]:
        return [] if access.use is Use.WRITE else [self.stale(access.buffer)]

    def note(self, access: Access) -> None:
        """Do nothing: only another run can make the buffer current again."""

    def stale(self, read: Subject) -> Violation:
        """Return the violation for reading this buffer after it was superseded."""
        assert self.superseded is not None
        return Violation(
            catalogue.STALE_OUTPUT,
            f"{read.id} held an earlier result of output {self.output!r} of {self.graph}. "
            f"The run at {self.superseded.place} put the new one elsewhere.",
            read,
            self.graph,
            events=[self.superseded],
            output=self.output,
        )

    @property
    def wanted_by_client(self) -> bool:
        """Whether the client has registered or mapped the buffer itself."""
        return len(self.buffer.pinned_by) > 1 or bool(self.registration.references)


class OutputBuffers:
    """Allocates, reuses and replaces the buffers of unbound outputs."""

    def __init__(self, core: Core, host: HostMemory, registrations: Registrations) -> None:
        self._core = core
        self._host = host
        self._registrations = registrations
        # By graph and output. The buffer with the latest result comes first.
        self._buffers: dict[Graph, dict[str, list[OutputBuffer]]] = {}

    def _buffers_of(self, graph: Graph) -> dict[str, list[OutputBuffer]]:
        if graph not in self._buffers:
            self._buffers[graph] = {}
            graph.on_release(lambda: self._buffers.pop(graph))
        return self._buffers[graph]

    def slot_for(
        self, graph: Graph, port: Port, shape: tuple[int, ...], busy: Container[Memory]
    ) -> OutputBuffer:
        """Return a buffer for a result of this shape, allocating one if none is free.

        Memory that is `busy` is avoided. Earlier results stay valid until `commit`.
        """
        size_bytes = tensor_bytes(port.dtype, shape)
        for slot in self._buffers_of(graph).get(port.name, ()):
            if slot.buffer.memory not in busy and slot.buffer.size_bytes >= size_bytes:
                return slot
        name = f"{graph.name or graph.id}.{port.name}"
        room_bytes = max(size_bytes, port.max_bytes or 0, 1)
        buffer = self._host.allocate(room_bytes, "rpcmem", name, owner=graph)
        tensor = Tensor(buffer, 0, port.dtype, shape)
        registration = self._registrations.add(graph.context, tensor, "custom", name, owner=graph)
        return OutputBuffer(graph, port.name, buffer, registration)

    def commit(self, slot: OutputBuffer, result: Tensor, busy: Container[Memory]) -> None:
        """Record that `slot` holds the latest result, and mark the other buffers stale."""
        self._registrations.set_tensor(slot.registration, result)
        slots = self._buffers_of(slot.graph).get(slot.output, [])
        if slots and slots[0] is slot:
            return
        if slot.superseded:
            slot.superseded = None
            slot.buffer.memory.hazards.remove(slot)
        kept = [slot]
        for other in slots:
            if other is slot:
                continue
            if other.superseded is None:
                other.superseded = self._core.call_context.event(slot.graph.id)
                other.buffer.memory.hazards.append(other)
            outgrown = other.buffer.size_bytes < result.size_bytes
            if outgrown and other.buffer.memory not in busy and not other.wanted_by_client:
                self._core.objects.end(other.registration, on_use_after_free=other.stale)
                self._core.objects.end(other.buffer, on_use_after_free=other.stale)
            else:
                kept.append(other)
        self._buffers_of(slot.graph)[slot.output] = kept
