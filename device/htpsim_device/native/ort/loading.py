"""Loads a session's partitions, each in the context that the real provider would use."""

from functools import partial

from htpsim_device.core.api.calls import handles
from htpsim_device.core.continuations import DriverCall
from htpsim_device.core.core import Core
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.native.calls import Result
from htpsim_device.native.ort.calls import LoadedPartition, OrtLoad
from htpsim_device.native.ort.planning import CompiledPartition, OutlinePlanner
from htpsim_device.native.ort.sessions import OrtSessions
from htpsim_device.native.ort.state import OrtSession
from htpsim_device.qnn.contexts import Context, Contexts
from htpsim_device.qnn.engines.declared import DeclaredProgram
from htpsim_device.qnn.graphs.graph import Graph
from htpsim_device.qnn.graphs.loader import Loader, Prepared

_WEIGHTS_KEY = "ep.share_ep_contexts"


class PartitionLoader:
    """Gives each binary a context, and all the graphs that a session builds itself another."""

    def __init__(
        self,
        core: Core,
        sessions: OrtSessions,
        planner: OutlinePlanner,
        contexts: Contexts,
        loader: Loader,
    ) -> None:
        self._core = core
        self._sessions = sessions
        self._planner = planner
        self._contexts = contexts
        self._loader = loader
        self._has_warned_of_placeholders = False

    @handles(OrtLoad)
    def load(self, call: OrtLoad) -> DriverCall[Result]:
        session = self._sessions.session_of(call)
        label = f"graph {session.next_graph_name!r}"
        partition = self._planner.compile(call.payload, session.placement, session.options, label)
        if errors := [each for each in partition.graph.violations if each.severity == "error"]:
            raise session.about_model(errors[0])
        self._core.call_context.learned.update(partition.for_journal())
        binary = _binary_of(partition)
        context = session.backend.usable_context(binary)
        is_taken = partition.id_in_binary in session.backend.taken.get(binary, ())
        if context and not (binary and is_taken):
            return self._load_into(session, partition, context)
        return DriverCall(
            partial(self._open_context, session, partition),
            then=partial(self._load_into, session, partition),
            counts_as="open_context",
        )

    def _open_context(self, session: OrtSession, partition: CompiledPartition) -> Context:
        """Open a context, which joins the backend's spill-fill group if it needs one."""
        backend = session.backend
        others = filter(None, map(backend.usable_context, backend.contexts))
        group = next((other.group for other in others if other.group), None)
        return self._contexts.open(
            session.name,
            session=None,
            group=group if partition.group_bytes else None,
            spill_fill_bytes=partition.group_bytes or None,
            reused_io_bytes=session.options.reused_io_bytes or None,
        )

    def _load_into(
        self, session: OrtSession, partition: CompiledPartition, context: Context
    ) -> DriverCall[Result]:
        return DriverCall(partial(self._add_graph, session, partition, context), [context])

    def _add_graph(
        self, session: OrtSession, partition: CompiledPartition, context: Context
    ) -> Result:
        self._core.objects.require_not_stale(context)
        compiled = partition.graph
        # The program computes the results, so the device never runs this one.
        prepared = Prepared(compiled, DeclaredProgram(self._core.seed), partition.overflow_watch)
        try:
            graph = self._loader.add_graph(
                context,
                session.next_graph_name,
                prepared,
                weights_key=None if compiled.weight_sizes is None else _WEIGHTS_KEY,
                precision="fp16" if partition.overflow_watch else "exact",
                expects_common_weights=False,
            )
        except Violation as violation:
            if violation.rule is catalogue.SPILL_FILL_TOO_SMALL:
                violation.hint = "Make the session of the model with the largest need first."
            raise
        session.graphs.append(graph)
        backend, binary = session.backend, _binary_of(partition)
        if backend.contexts.get(binary) is not context:
            backend.contexts[binary], backend.taken[binary] = context, set()
        backend.taken[binary].add(partition.id_in_binary)
        if binary and not self._has_warned_of_placeholders:
            self._has_warned_of_placeholders = True
            self._core.record(_placeholders(graph))
        return LoadedPartition(
            value=len(session.graphs) - 1,
            payload=memoryview(partition.executable),
            spill_fill_bytes=compiled.plan.spill_fill_bytes * session.options.states_spill_fill,
        )


def _binary_of(partition: CompiledPartition) -> str | None:
    """Return the id of the context binary that holds a partition, if one of Qualcomm's does."""
    return next((binary.id for binary in partition.graph.plan.binaries), None)


def _placeholders(graph: Graph) -> Violation:
    return Violation(
        catalogue.UNSUPPORTED_CALL,
        f"{graph} comes from a context binary, which only Qualcomm's hardware can run. Its memory "
        "is checked, but its outputs are placeholders, all zero. So are those of any other binary.",
        graph,
        hint="For real results, run the model that it was compiled from.",
    )
