"""What is noted after each call, for the timeline, the dashboard and a replay."""

from collections import OrderedDict
from typing import Any, cast

from htpsim_device.control.calls import Reset
from htpsim_device.control.view_calls import Flow
from htpsim_device.core.calls import Call
from htpsim_device.core.frame import Passage
from htpsim_device.core.state import Core
from htpsim_device.core.timeline import VTCM, Lifetime, Unit
from htpsim_device.fastrpc.sessions import Sessions
from htpsim_device.kernels.handle import Kernel
from htpsim_device.memory.buffer import Buffer
from htpsim_device.memory.calls import TensorRef
from htpsim_device.memory.region import tensor_bytes
from htpsim_device.qnn.graph import Graph
from htpsim_device.qnn.graph_calls import Execute, Executed, RegistrationRef, Values
from htpsim_device.qnn.registrations import Registration
from htpsim_device.vtcm.arbiter import Vtcm

_MOST_FLOWS = 2000
# The calls that spend all of their time in FastRPC.
_ROUND_TRIPS = {"map", "register", "load", "open_kernel", "fastrpc_mmap", "remote_handle_open"}


class Activity:
    def __init__(self, core: Core, sessions: Sessions, vtcm: Vtcm) -> None:
        self._core = core
        self._sessions = sessions
        self._vtcm = vtcm
        self.flows: OrderedDict[tuple[object, ...], Flow] = OrderedDict()

    def note(self, call: Call[Any], reply: object) -> None:
        core, frame, call_type = self._core, self._core.frame, type(call)
        timeline = core.journal.timeline
        if call_type is Execute:
            self._note_run(cast("Execute", call), cast("Executed | None", reply))
        elif frame.passages is not None:
            self._note_invocation(frame.passages)
        elif frame.call in _ROUND_TRIPS:
            self._lay_out(("fastrpc", frame.call, core.clock.now_us - frame.start_us))

        # Ids are never reused, not even those of a refused call or of the time before a reset.
        if call_type is Reset or (reply is None and frame.added):
            frame.learned["issued"] = core.objects.issued
        if call_type is Reset:
            self.flows.clear()
        else:
            for obj in frame.ended:
                if isinstance(obj, Buffer) and obj.created.seq < frame.seq:
                    timeline.freed.append(lifetime(obj, frame.seq))

        used_bytes = {s.id: s.space.ranges.used_size for s in self._sessions.open_in(None)}
        used_bytes[VTCM] = self._vtcm.ranges.used_size
        timeline.set_levels(frame.seq, core.clock.now_us, used_bytes)

    def _note_run(self, call: Execute, reply: Executed | None) -> None:
        core, find = self._core, self._core.objects.find
        inline = {name: _shape(v) for name, v in call.inputs.items() if type(v) is Values}
        if inline:
            core.frame.learned["inline"] = inline
        if reply is None:
            return
        graph = cast("Graph", find(call.id))
        for name, given in call.inputs.items():
            shape, shared = inline.get(name, given.shape), type(given) is RegistrationRef
            buffer = find(given.buffer) if type(given) is TensorRef else None
            if type(given) is RegistrationRef:
                tensor = cast("Registration", find(given.registration)).tensor
                buffer, shape = tensor.buffer, tensor.shape if shape is None else shape
            size_bytes = tensor_bytes(graph.inputs[name].dtype, shape or ())
            self._count(Passage(graph, "input", name, buffer, size_bytes, not shared))
        for name, out in reply.outputs.items():
            size_bytes, copied = tensor_bytes(out.dtype, out.shape), out.registration is None
            self._count(Passage(graph, "output", name, find(out.buffer), size_bytes, copied))
        time, label = graph.plan.time, graph.name or graph.id
        self._lay_out(
            ("fastrpc", "hidden copy", core.clock.copy_us(reply.copied_bytes)),
            ("fastrpc", "round trip", time.call_us),
            ("dma", label, time.dma_us),
            ("hvx", label, time.hvx_us),
            ("hmx", label, time.hmx_us),
            ("cpu", label, time.cpu_us),
        )

    def _note_invocation(self, passages: list[Passage]) -> None:
        for passage in passages:
            self._count(passage)
        clock = self._core.clock
        copied_bytes = sum(passage.size_bytes for passage in passages if passage.copied)
        self._lay_out(
            ("fastrpc", "round trip", clock.round_trip_us()),
            ("fastrpc", "hidden copy", clock.copy_us(copied_bytes)),
        )

    def _lay_out(self, *parts: tuple[Unit, str, float]) -> None:
        """One after another, so that the last ends as the call does."""
        core = self._core
        start_us = core.clock.now_us - sum([time_us for _, _, time_us in parts])
        start_us = max(start_us, core.frame.start_us)
        for unit, name, time_us in parts:
            core.journal.timeline.add_work(core.frame.seq, unit, name, start_us, time_us)
            start_us += time_us

    def _count(self, passage: Passage) -> None:
        user, role, port, buffer, size_bytes, copied = passage
        buffer_id, buffer_name = (buffer.id, buffer.name) if buffer else (None, None)
        key = user.id, role, port, buffer_id, copied
        flow = self.flows.get(key)
        if flow is None:
            name = user.name or (user.definition.name if isinstance(user, Kernel) else None)
            flow = self.flows[key] = Flow(user.id, name, role, port, buffer_id, buffer_name, copied)
            if len(self.flows) > _MOST_FLOWS:
                self.flows.popitem(last=False)
        self.flows.move_to_end(key)
        flow.runs += 1
        flow.total_bytes += size_bytes


def lifetime(buffer: Buffer, freed_seq: int | None = None) -> Lifetime:
    made = buffer.created
    kind, size_bytes = buffer.buffer_kind, buffer.size_bytes
    return Lifetime(
        buffer.id, buffer.name, kind, size_bytes, buffer.process, made.site, made.seq, freed_seq
    )


def _shape(values: Values) -> tuple[int, ...]:
    if values.shape is not None:
        return values.shape
    sizes, rows = [], values.data
    while isinstance(rows, list | tuple):
        sizes.append(len(rows))
        rows = rows[0] if rows else None
    return tuple(sizes)
