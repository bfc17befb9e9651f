"""Load a graph: compile it, check that it fits, and charge its memory to a session."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

from htpsim_device.core.api.calls import handles
from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.core import Core
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.core.reporting.format import format_bytes, quoted
from htpsim_device.fastrpc.address_space import Claim
from htpsim_device.memory import usage_table
from htpsim_device.qnn.contexts import Context, Contexts, SpillFillGroup
from htpsim_device.qnn.engines.base import Engine, EngineError, Program
from htpsim_device.qnn.engines.declared import DeclaredProgram
from htpsim_device.qnn.execution.fp16_overflow import OverflowWatch
from htpsim_device.qnn.graphs.calls import GraphInfo, Load, Precision
from htpsim_device.qnn.graphs.compiling import CompiledGraph, compile_graph
from htpsim_device.qnn.graphs.graph import Graph, graphs_of
from htpsim_device.qnn.graphs.models import Model
from htpsim_device.qnn.graphs.plan import Plan, transfer_time
from htpsim_device.qnn.graphs.ports import Dimensions, declared_ports
from htpsim_device.qnn.graphs.targets import Target
from htpsim_device.qnn.graphs.weights import assign_weight_claims


class Prepared(NamedTuple):
    """A compiled graph, together with the program that computes it."""

    compiled: CompiledGraph
    program: Program
    overflow_watch: OverflowWatch | None = None
    release: Callable[[], None] = lambda: None  # Ends the engine's count of its real memory.


class Loader:
    """Handles loads. A replay and `htpsim check` override `compile`, and keep the rest."""

    def __init__(self, core: Core, contexts: Contexts, engine: Engine) -> None:
        self._core = core
        self._contexts = contexts
        self._engine = engine

    @handles(Load)
    def load(self, call: Load) -> GraphInfo:
        context = self._core.objects.use(Context, call.context)
        model = self._core.objects.use(Model, call.model) if call.model else None
        name = call.name or (model.name if model else None)
        label = f"graph {name!r}" if name else "the graph"
        target = Target.named(call.target, call.vtcm_bytes, self._core.settings)
        if violation := target.violation_of_build(self._core.settings, label):
            self._core.raise_or_record(violation)
        if call.weights_bytes is None:
            prepared = self.compile(call, model, target, label)
            self._core.call_context.learned.update(prepared.compiled.for_journal())
        else:
            prepared = self._declare(call, call.weights_bytes)
        return self.add_graph(
            context,
            name,
            prepared,
            weights_key=call.weights,
            precision=call.precision,
            vtcm_bytes=call.vtcm_bytes,
            bounds=call.bounds,
            aliases=call.aliases,
            declared=call.weights_bytes is not None,
        ).info()

    def add_graph(
        self,
        context: Context,
        name: str | None,
        prepared: Prepared,
        *,
        weights_key: str | None,
        precision: Precision,
        vtcm_bytes: int | None = None,
        bounds: Mapping[str, int] | None = None,
        aliases: Mapping[str, str] | None = None,
        declared: bool = False,
        expects_common_weights: bool = True,
    ) -> Graph:
        """Put a prepared graph in a context, and charge its memory. The options are `Load`'s.

        Without `expects_common_weights`, it is no finding if its key's graphs have none in common.
        """
        compiled = prepared.compiled
        vtcm_bytes = compiled.vtcm_bytes or vtcm_bytes or 0
        graph = Graph(
            name=name,
            owner=context,
            context=context,
            inputs={port.name: port for port in compiled.inputs},
            outputs={port.name: port for port in compiled.outputs},
            bounds=bounds or {},
            aliases=aliases or {},
            plan=compiled.plan,
            program=prepared.program,
            declared=declared or compiled.plan.source == "file",
            weights_key=weights_key,
            weight_sizes=compiled.weight_sizes,
            io_bytes=compiled.io_bytes,
            # It can be more than the chip's only where that size is assumed.
            vtcm_bytes=min(vtcm_bytes, self._core.settings.vtcm_bytes) or None,
            precision=precision,
            overflow_watch=prepared.overflow_watch,
        )
        graph.on_release(prepared.release)
        _check_aliases(graph)
        context.add_graph(self._core.objects.add(graph))
        self._charge(graph, expects_common_weights)
        for warning in compiled.violations:
            self._core.raise_or_record(_about(graph, warning))
        self._core.clock.advance(self._core.clock.round_trip_us(graph.plan.dsp_weights_bytes))
        for figure, part in graph.plan.unknown_parts(
            own_spill_fill=context.group is None, vtcm_stated=bool(vtcm_bytes)
        ):
            self._core.usage.note_unknown(figure, f"{part} of {graph}")
        return graph

    def _charge(self, graph: Graph, expects_common_weights: bool) -> None:
        """Take address space for the graph's weights and spill-fill."""
        context, plan, group = graph.context, graph.plan, graph.context.group
        mismatch, too_small = assign_weight_claims(graph), None
        claims, estimate = graph.weight_claims, None
        if group is None and plan.source == "estimate":
            estimate = _spill_fill_claim(graph, plan.spill_fill_bytes)._replace(estimated=True)
        elif group is None:
            graph.spill_fill_claims = _stated_spill_fill_claims(graph)
            claims = [*claims, *graph.spill_fill_claims]
        elif plan.spill_fill_bytes > group.size_bytes:
            too_small = _group_too_small(graph, group)
            if too_small.severity == "error":
                raise too_small
        # A claim on shared weights may still name the graph that loaded them first.
        claims = [claim._replace(holder=graph) for claim in claims]
        graph.session = self._contexts.charge(context, graph, claims, estimate)
        mismatch = mismatch if expects_common_weights else None
        for warning in filter(None, (mismatch, too_small, _io_overestimated(graph))):
            self._core.record(warning)

    def compile(self, call: Load, model: Model | None, target: Target, label: str) -> Prepared:
        """Plan a model or a list of nodes, and load it into the engine."""
        core, raw = self._core, model.raw if model else b""
        try:
            compiled, executable = self._engine.apply(
                compile_graph, raw, call, core.settings, target, core.limits, label
            )
        except EngineError as error:
            raise InvalidRequest(f"{label} cannot be analysed: {error}") from None
        if errors := [each for each in compiled.violations if each.severity == "error"]:
            raise errors[0]
        if compiled.plan.source == "file":
            return Prepared(compiled, DeclaredProgram(core.seed))
        raw = executable.rewritten or raw
        # A server keeps the model, to load it again after a crash, and its worker has the weights.
        release = self._engine.reserve(len(raw) + compiled.constant_bytes)
        core.call_context.undo.append(release)
        try:
            program = self._engine.load(raw)
        except EngineError as error:
            raise InvalidRequest(f"ONNX Runtime cannot load the graph: {error}") from None
        return Prepared(compiled, program, executable.overflow_watch, release)

    def _declare(self, call: Load, weights_bytes: int) -> Prepared:
        """Prepare a declared graph, whose plan is the sizes that the call gives."""
        inputs, outputs = declared_ports(call, self._core.limits)
        dimensions = Dimensions(call.dims, call.bounds)
        dimensions.require_named_in([*inputs, *outputs])
        time = transfer_time(self._core.clock, weights_bytes, call.spill_fill_bytes)
        plan = Plan(
            source="declared",
            weights_bytes=weights_bytes,
            spill_fill_bytes=call.spill_fill_bytes,
            time_us=time.total_us,
            time=time,
        )
        compiled = CompiledGraph(
            dimensions.bounded(inputs, "input"),
            [replace(port, predictable=True) for port in dimensions.bounded(outputs, "output")],
            plan,
        )
        return Prepared(compiled, DeclaredProgram(self._core.seed))


def _about(graph: Graph, warning: Violation) -> Violation:
    """Add the graph to the objects of a warning that was made before the graph existed."""
    return Violation(
        warning.rule,
        warning.detail,
        graph,
        hint=warning.hint,
        case=warning.case,
        severity=warning.severity,
        **warning.data,
    )


def _check_aliases(graph: Graph) -> None:
    for output, of_input in graph.aliases.items():
        for name, role, ports in (
            (output, "output", graph.outputs),
            (of_input, "input", graph.inputs),
        ):
            if name not in ports:
                raise InvalidRequest(
                    f"'aliases' is {{output: input}}, but the graph has no {role} {name!r}; "
                    f"it has {quoted(ports)}"
                )


def _spill_fill_claim(graph: Graph, size_bytes: int) -> Claim:
    return Claim((graph, "spill-fill"), size_bytes, "spill-fill", graph)


def _stated_spill_fill_claims(graph: Graph) -> list[Claim]:
    """Return a graph's claims for spill-fill. Graphs on the same binaries share the largest."""
    shared: list[Claim] = []
    if graph.plan.binaries:
        binaries = [claim.key for claim in graph.weight_claims]
        held = (
            other.spill_fill_claims
            for other in graphs_of(graph.context)
            if [claim.key for claim in other.weight_claims] == binaries
        )
        shared = max(held, key=len)  # Each list extends the one before it.
    extra_bytes = graph.plan.spill_fill_bytes - sum(claim.size_bytes for claim in shared)
    return [*shared, _spill_fill_claim(graph, extra_bytes)] if extra_bytes > 0 else shared


def _io_overestimated(graph: Graph) -> Violation | None:
    """Warn if QNN's own estimate of a context would not fit, though its real use may.

    QNN adds up the inputs and outputs of all the graphs, unless it is told that they share buffers.
    """
    context, space = graph.context, graph.session.space
    sizes = [each.io_bytes for each in graphs_of(context)]
    summed_bytes, reused_bytes, capacity_bytes = sum(sizes), max(sizes), space.ranges.capacity
    if context.reused_io_bytes or space.ranges.used_size + summed_bytes <= capacity_bytes:
        return None
    claims = (charge.claim for charge in space.charges.values())
    other_bytes = sum(c.charged_bytes for c in claims if c.purpose in ("weights", "spill-fill"))
    if not other_bytes + reused_bytes <= capacity_bytes < other_bytes + summed_bytes:
        return None
    rows = [
        (other_bytes + summed_bytes, "QNN's estimate, with the session's weights and spill-fill"),
        (other_bytes + reused_bytes, "the real use, if the graphs reuse one set of buffers"),
        (capacity_bytes, f"the address space of {graph.session}"),
    ]
    return Violation(
        catalogue.IO_OVERESTIMATED,
        f"QNN adds up the inputs and outputs of all {len(sizes)} graphs of {context}, "
        f"{format_bytes(summed_bytes)}, and would find no room for it:{usage_table.table(rows)}",
        context,
        hint=f"If the graphs reuse their buffers, make the context with reused_io_bytes="
        f"{reused_bytes}. In ONNX Runtime, that is the provider's option htp_reused_io_limit_mb.",
        estimated_bytes=other_bytes + summed_bytes,
        real_bytes=other_bytes + reused_bytes,
        summed_io_bytes=summed_bytes,
        reused_io_bytes=reused_bytes,
        capacity_bytes=capacity_bytes,
    )


def _group_too_small(graph: Graph, group: SpillFillGroup) -> Violation:
    """Build the violation for a graph that needs more spill-fill than its group has."""
    need_bytes = graph.plan.spill_fill_bytes
    estimated = graph.plan.source == "estimate"
    members = [each for context in group.members for each in graphs_of(context)]
    return Violation(
        catalogue.SPILL_FILL_TOO_SMALL,
        f"{graph} needs {'an estimated ' * estimated}{format_bytes(need_bytes)} of spill-fill, but "
        f"{group.first.with_origin} sized the group's buffer at {format_bytes(group.size_bytes)}. "
        "The members need:"
        + usage_table.table((g.plan.spill_fill_bytes, f"{g} in {g.context}") for g in members),
        graph.context,
        group.first,
        hint=f"Make the first context with spill_fill_bytes={need_bytes}, the largest need.",
        severity="warning" if estimated else "error",
        needed_bytes=need_bytes,
        group_bytes=group.size_bytes,
        members=[
            {"context": g.context.id, "name": g.name, "needed_bytes": g.plan.spill_fill_bytes}
            for g in members
        ],
    )
