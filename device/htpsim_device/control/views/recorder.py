"""Records after each call what the timeline, the dashboard and a replay need."""

from collections import OrderedDict
from collections.abc import Hashable, Iterable
from typing import Any, cast

from htpsim_device.control.calls import Reset
from htpsim_device.control.views.calls import Flow
from htpsim_device.core.api.calls import Call
from htpsim_device.core.call_context import ArgumentTransfer
from htpsim_device.core.core import Core
from htpsim_device.core.reporting.timeline import VTCM, Lifetime
from htpsim_device.fastrpc.sessions import Sessions
from htpsim_device.memory.buffer import Buffer
from htpsim_device.qnn.graphs.calls import Execute, Values
from htpsim_device.vtcm.manager import VtcmManager

_MOST_FLOWS = 2000
# The calls that spend all of their time in FastRPC.
_ROUND_TRIPS = {"map", "register", "load", "open_kernel"}


class Recorder:
    """Keeps the flows, and adds memory levels and freed buffers to the timeline."""

    def __init__(self, core: Core, sessions: Sessions, vtcm: VtcmManager) -> None:
        self._core = core
        self._sessions = sessions
        self._vtcm = vtcm
        self.flows: OrderedDict[Hashable, Flow] = OrderedDict()

    def note(self, call: Call[Any], answer: object) -> None:
        """Record what a call has done. `answer` is None if it was refused."""
        core, context, call_type = self._core, self._core.call_context, type(call)
        timeline = core.journal.timeline
        if call_type is Execute:
            inputs = cast("Execute", call).inputs
            if inline := {n: _shape(v) for n, v in inputs.items() if type(v) is Values}:
                context.learned["inline"] = inline
        elif (call.counts_as or call.call_name) in _ROUND_TRIPS:
            core.note_stages(("fastrpc", call.call_name, core.clock.now_us - context.start_us))
        if context.transfers:
            self._count(context.transfers)

        # Ids are never reused, not even those of a refused call or of the time before a reset.
        if call_type is Reset or (answer is None and context.added):
            context.learned["issued"] = core.objects.issued
        if call_type is Reset:
            self.flows.clear()
        else:
            for obj in context.ended:
                if isinstance(obj, Buffer) and obj.created.seq < context.seq:
                    timeline.freed.append(lifetime(obj, context.seq))

        used_bytes = {s.id: s.space.ranges.used_size for s in self._sessions.open_in(None)}
        used_bytes[VTCM] = self._vtcm.ranges.used_size
        timeline.set_levels(context.seq, core.clock.now_us, used_bytes)

    def _count(self, transfers: Iterable[ArgumentTransfer]) -> None:
        """Add each transfer to its flow's totals, and drop the flows that were used longest ago."""
        flows = self.flows
        for transfer in transfers:
            route = transfer[:-1]  # All but its size.
            if flow := flows.get(route):
                flows.move_to_end(route)
            else:
                flow = flows[route] = Flow(*route)
            flow.runs += 1
            flow.total_bytes += transfer.size_bytes
        while len(flows) > _MOST_FLOWS:
            flows.popitem(last=False)


def lifetime(buffer: Buffer, freed_seq: int | None = None) -> Lifetime:
    """Describe a buffer for the timeline, with the call that freed it if one has."""
    made = buffer.created
    kind, size_bytes = buffer.buffer_kind, buffer.size_bytes
    return Lifetime(
        buffer.id, buffer.name, kind, size_bytes, buffer.process, made.site, made.seq, freed_seq
    )


def _shape(values: Values) -> tuple[int, ...]:
    """Return the shape of inline values: the one given, or else that of their nested lists."""
    if values.shape is not None:
        return values.shape
    sizes, rows = [], values.data
    while isinstance(rows, list | tuple):
        sizes.append(len(rows))
        rows = rows[0] if rows else None
    return tuple(sizes)
