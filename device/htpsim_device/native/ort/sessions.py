"""Handles the opening, the partitioning and the release of ONNX Runtime's sessions."""

from array import array
from functools import partial

from htpsim_device.core.api.calls import handles
from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.core import Core
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.core.reporting.format import printable
from htpsim_device.native.calls import Result
from htpsim_device.native.ort.calls import (
    InSession,
    OfPartition,
    OrtClose,
    OrtOpen,
    OrtPartition,
    OrtReportPlacement,
)
from htpsim_device.native.ort.options import ProviderOptions
from htpsim_device.native.ort.planning import ModelPlacement, OutlinePlanner
from htpsim_device.native.ort.state import OrtSession, QnnBackend
from htpsim_device.native.process.table import ProcessTable
from htpsim_device.qnn.graphs.graph import Graph

_MOST_NAME_CHARACTERS = 200


class OrtSessions:
    """Numbers the sessions of all processes, so that a forked child's use of one is recognized."""

    def __init__(self, core: Core, processes: ProcessTable, planner: OutlinePlanner) -> None:
        self._core = core
        self._processes = processes
        self._planner = planner
        self._open: dict[int, OrtSession] = {}
        self._shared_backends: dict[str, QnnBackend] = {}  # By process.
        self._opened = 0

    def session_of(self, call: InSession) -> OrtSession:
        """Return the session that a call names. It may be a parent process's."""
        if call.session not in self._open:
            raise Violation(
                catalogue.WRONG_PROCESS,
                f"process {self._processes.caller.name!r} uses ONNX Runtime's session "
                f"{call.session}, which another process made, and which has ended there.",
                hint="Make the session in the process that uses it, after any fork.",
            )
        return self._open[call.session]

    def graph_of(self, call: OfPartition) -> Graph:
        """Return a partition's graph. Refuse one that is freed, stale or another process's."""
        graphs = self.session_of(call).graphs
        if call.partition >= len(graphs):
            raise InvalidRequest(f"session {call.session} has no partition {call.partition}")
        return self._core.objects.use(Graph, graphs[call.partition].id)

    @handles(OrtOpen)
    def open(self, call: OrtOpen) -> Result:
        process, options = self._processes.caller, ProviderOptions.parse(call.options)
        self._core.limits.require("objects", len(self._open) + 1, "ONNX Runtime's sessions")
        backend = QnnBackend()
        if options.shares_contexts or options.shares_resources:
            backend = self._shared_backends.setdefault(process.name, backend)
            if options.stops_sharing:  # This session is the last to join the others.
                del self._shared_backends[process.name]
        self._opened += 1
        self._open[self._opened] = OrtSession(self._opened, process.name, options, backend)
        process.on_exit["ort-sessions"] = partial(self._forget, process.name)
        if options.backend != "htp":
            self._core.record(_other_backend(options.backend))
        return Result(value=self._opened)

    @handles(OrtPartition)
    def partition(self, call: OrtPartition) -> Result:
        session = self.session_of(call)
        file_name = call.model.encode("latin-1", "replace").decode(errors="replace")
        session.model = printable(file_name)[:_MOST_NAME_CHARACTERS]
        session.placement = ModelPlacement()
        if session.options.backend == "htp":
            label = repr(session.name)
            try:
                session.placement = self._planner.place(call.payload, session.options, label)
            except Violation as violation:
                raise session.about_model(violation) from None
        numbers = array("i", session.placement.partition_of_node)
        return Result(value=session.placement.partitions, payload=memoryview(numbers.tobytes()))

    @handles(OrtReportPlacement)
    def report_placement(self, call: OrtReportPlacement) -> Result:
        session = self.session_of(call)
        self._planner.report(list(map(session.about_model, session.placement.violations)))
        return Result()

    @handles(OrtClose)
    def close(self, call: OrtClose) -> Result:
        """Unload the session's graphs, and free each context in which no other has any."""
        objects, session = self._core.objects, self._open.get(call.session)
        if session is None:  # A child releases its copy of a session that its parent has ended.
            return Result()
        for graph in session.graphs:
            objects.require_own(graph.context)
        for graph in session.graphs:
            objects.end(graph)
            if not any(isinstance(child, Graph) for child in graph.context.children):
                objects.end(graph.context)
        if session.process == self._processes.caller.name:
            del self._open[session.number]
        return Result()

    def _forget(self, process: str) -> None:
        self._open = {n: each for n, each in self._open.items() if each.process != process}
        self._shared_backends.pop(process, None)


def _other_backend(backend: str) -> Violation:
    return Violation(
        catalogue.UNSUPPORTED_CALL,
        f"the session asks for QNN's backend {backend!r:.40}, and htpsim models only HTP. The CPU "
        "provider runs the whole model, and nothing is checked.",
        hint="Give the provider backend_type=htp, or the path of libQnnHtp.so.",
        backend=backend[:_MOST_NAME_CHARACTERS],
    )
