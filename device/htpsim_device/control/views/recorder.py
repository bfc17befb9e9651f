"""What is noted after each call, for the timeline, the dashboard and a replay."""

from collections import OrderedDict
from collections.abc import Hashable, Iterable
from copy import copy
from typing import Any, NamedTuple, cast

from htpsim_device.control.calls import Reset
from htpsim_device.control.views.calls import Flow
from htpsim_device.core.api.calls import Call
from htpsim_device.core.api.kinds import Kind
from htpsim_device.core.call_context import ArgumentTransfer
from htpsim_device.core.core import Core
from htpsim_device.core.objects.base import DeviceObject
from htpsim_device.core.reporting.timeline import VTCM, Lifetime, Stage
from htpsim_device.fastrpc.sessions import Sessions
from htpsim_device.kernels.kernel import Kernel
from htpsim_device.memory.buffer import Buffer
from htpsim_device.memory.calls import TensorRef
from htpsim_device.memory.region import tensor_bytes
from htpsim_device.qnn.graphs.calls import Execute, Executed, RegistrationRef, Values
from htpsim_device.qnn.graphs.graph import Graph
from htpsim_device.qnn.registrations import Registration
from htpsim_device.vtcm.manager import VtcmManager

_MOST_FLOWS = 2000
# The calls that spend all of their time in FastRPC.
_ROUND_TRIPS = {"map", "register", "load", "open_kernel", "fastrpc_mmap", "remote_handle_open"}


class _Use(NamedTuple):
    """A passage, with no hold on the objects or on their pages."""

    key: Hashable
    blank: Flow
    size_bytes: int


class _Run(NamedTuple):
    outputs: object
    uses: list[_Use]
    stages: tuple[Stage, ...]


class Recorder:
    def __init__(self, core: Core, sessions: Sessions, vtcm: VtcmManager) -> None:
        self._core = core
        self._sessions = sessions
        self._vtcm = vtcm
        self.flows: OrderedDict[Hashable, Flow] = OrderedDict()
        self._latest_runs: dict[str, _Run] = {}  # By graph.

    def note(self, call: Call[Any], reply: object) -> None:
        core, call_context, call_type = self._core, self._core.call_context, type(call)
        timeline = core.journal.timeline
        if call_type is Execute:
            run = cast("Execute", call)
            if inline := {n: _shape(v) for n, v in run.inputs.items() if type(v) is Values}:
                call_context.learned["inline"] = inline
            if reply is not None:
                self._note_run(run, cast("Executed", reply))
        elif call_context.transfers is not None:
            self._note_invocation(call_context.transfers)
        elif call_context.call in _ROUND_TRIPS:
            self._lay_out(("fastrpc", call_context.call, core.clock.now_us - call_context.start_us))

        # Ids are never reused, not even those of a refused call or of the time before a reset.
        if call_type is Reset or (reply is None and call_context.added):
            call_context.learned["issued"] = core.objects.issued
        if call_type is Reset:
            self.flows.clear()
        else:
            for obj in call_context.ended:
                if isinstance(obj, Buffer) and obj.created.seq < call_context.seq:
                    timeline.freed.append(lifetime(obj, call_context.seq))

        used_bytes = {s.id: s.space.ranges.used_size for s in self._sessions.open_in(None)}
        used_bytes[VTCM] = self._vtcm.ranges.used_size
        timeline.set_levels(call_context.seq, core.clock.now_us, used_bytes)

    def _note_run(self, call: Execute, reply: Executed) -> None:
        graph = cast("Graph", self._core.objects.inspect(Kind.GRAPH, call.id))
        cached_runs, run = graph.context.cached_runs.get(graph), self._latest_runs.get(graph.id)
        # A run that repeats the last one has the very same outputs, and needs no new account.
        if not (cached_runs and run and run.outputs is cached_runs.reply):
            run = self._account(graph, call, reply, cached_runs.reply if cached_runs else None)
            if len(self._latest_runs) >= _MOST_FLOWS:
                self._latest_runs.clear()
            self._latest_runs[graph.id] = run
        self._count(run.uses)
        self._lay_out(*run.stages)

    def _account(self, graph: Graph, call: Execute, reply: Executed, outputs: object) -> _Run:
        find, transfers = self._core.objects.find, []
        for name, given in call.inputs.items():
            if isinstance(given, RegistrationRef):
                tensor = cast("Registration", find(given.registration)).tensor
                buffer: DeviceObject | None = tensor.buffer
                shape = tensor.shape if given.shape is None else given.shape
            elif isinstance(given, TensorRef):
                buffer, shape = find(given.buffer), given.shape
            else:
                buffer, shape = None, _shape(given)
            size_bytes = tensor_bytes(graph.inputs[name].dtype, shape)
            copied = not isinstance(given, RegistrationRef)
            transfers.append(ArgumentTransfer(graph, "input", name, buffer, size_bytes, copied))
        for name, out in reply.outputs.items():
            size_bytes, copied = tensor_bytes(out.dtype, out.shape), out.registration is None
            transfers.append(
                ArgumentTransfer(graph, "output", name, find(out.buffer), size_bytes, copied)
            )
        time, label = graph.plan.time, graph.name or graph.id
        stages: tuple[Stage, ...] = (
            ("fastrpc", "hidden copy", self._core.clock.copy_us(reply.copied_bytes)),
            ("fastrpc", "round trip", time.call_us),
            ("dma", label, time.dma_us),
            ("hvx", label, time.hvx_us),
            ("hmx", label, time.hmx_us),
            ("cpu", label, time.cpu_us),
        )
        return _Run(outputs, list(map(_use, transfers)), stages)

    def _note_invocation(self, transfers: list[ArgumentTransfer]) -> None:
        self._count(map(_use, transfers))
        clock = self._core.clock
        copied_bytes = sum(transfer.size_bytes for transfer in transfers if transfer.copied)
        self._lay_out(
            ("fastrpc", "round trip", clock.round_trip_us()),
            ("fastrpc", "hidden copy", clock.copy_us(copied_bytes)),
        )

    def _lay_out(self, *stages: Stage) -> None:
        core, call_context = self._core, self._core.call_context
        core.journal.timeline.add_stages(
            call_context.seq, stages, call_context.start_us, core.clock.now_us
        )

    def _count(self, uses: Iterable[_Use]) -> None:
        flows = self.flows
        for key, blank, size_bytes in uses:
            if flow := flows.get(key):
                flows.move_to_end(key)
            else:
                flow = flows[key] = copy(blank)
            flow.runs += 1
            flow.total_bytes += size_bytes
        while len(flows) > _MOST_FLOWS:
            flows.popitem(last=False)


def _use(transfer: ArgumentTransfer) -> _Use:
    user, role, port, buffer, size_bytes, copied = transfer
    buffer_id, buffer_name = (buffer.id, buffer.name) if buffer else (None, None)
    name = user.name or (user.definition.name if isinstance(user, Kernel) else None)
    blank = Flow(user.id, name, role, port, buffer_id, buffer_name, copied)
    return _Use((user.id, role, port, buffer_id, copied), blank, size_bytes)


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
