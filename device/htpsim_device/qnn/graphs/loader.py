"""Load a graph: compile it, check that it fits, and charge its memory to a session."""

from collections.abc import Callable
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
from htpsim_device.qnn.graphs.calls import GraphInfo, Load
from htpsim_device.qnn.graphs.compiling import CompiledGraph, compile_graph
from htpsim_device.qnn.graphs.graph import Graph, graphs_of
from htpsim_device.qnn.graphs.models import Model
from htpsim_device.qnn.graphs.plan import Plan, TimeSplit
from htpsim_device.qnn.graphs.ports import Dimensions, declared_ports
from htpsim_device.qnn.graphs.targets import Target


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
        target.require_loadable_on(self._core.settings, label)
        if call.weights_bytes is None:
            prepared = self.compile(call, model, target, label)
            self._core.call_context.learned.update(prepared.compiled.for_journal())
        else:
            prepared = self._declare(call, call.weights_bytes)
        compiled = prepared.compiled
        graph = Graph(
            name=name,
            owner=context,
            context=context,
            inputs={port.name: port for port in compiled.inputs},
            outputs={port.name: port for port in compiled.outputs},
            bounds=call.bounds,
            aliases=call.aliases,
            plan=compiled.plan,
            program=prepared.program,
            declared=call.weights_bytes is not None,
            weights_key=call.weights,
            vtcm_bytes=call.vtcm_bytes or None,
            precision=call.precision,
            overflow_watch=prepared.overflow_watch,
        )
        graph.on_release(prepared.release)
        _check_aliases(graph)
        context.add_graph(self._core.objects.add(graph))
        graph.weight_claims = _weight_claims(graph)
        claims = [*graph.weight_claims, *_spill_fill_claims(graph)]
        graph.session = self._contexts.charge(context, graph, claims)
        for warning in compiled.violations:
            self._core.raise_or_record(_about(graph, warning))
        self._core.clock.advance(self._core.clock.round_trip_us(graph.plan.dsp_weights_bytes))
        return graph.info()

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
        inputs, outputs = declared_ports(call, self._core.limits)
        dimensions, clock = Dimensions(call.dims, call.bounds), self._core.clock
        dimensions.require_named_in([*inputs, *outputs])
        # All that is known of its work: it reads its weights, and spills and fills its scratch.
        time = TimeSplit(
            call_us=clock.round_trip_us(),
            dma_us=clock.dma_us(weights_bytes + 2 * call.spill_fill_bytes),
        )
        plan = Plan(
            weights_bytes=weights_bytes,
            spill_fill_bytes=call.spill_fill_bytes,
            time_us=time.call_us + time.dma_us,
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


def _weight_claims(graph: Graph) -> list[Claim]:
    """Those of the largest graph that has the same key, and whatever more this one needs."""

    def total(claims: list[Claim]) -> int:
        return sum(claim.size_bytes for claim in claims)

    key = graph.weights_key
    others = (
        [g.weight_claims for g in graphs_of(graph.context) if g.weights_key == key] if key else []
    )
    shared = max(others, key=total, default=[])
    extra_bytes = max(0, graph.plan.dsp_weights_bytes - total(shared))
    return [*shared, Claim((graph, "weights"), extra_bytes, "weights", graph)]


def _spill_fill_claims(graph: Graph) -> list[Claim]:
    group, need_bytes = graph.context.group, graph.plan.spill_fill_bytes
    if group is None:
        return [Claim((graph, "spill-fill"), need_bytes, "spill-fill", graph)]
    if need_bytes > group.size_bytes:
        raise _group_too_small(graph, group)
    return []


def _group_too_small(graph: Graph, group: SpillFillGroup) -> Violation:
    need_bytes = graph.plan.spill_fill_bytes
    members = [each for context in group.members for each in graphs_of(context)]
    return Violation(
        catalogue.SPILL_FILL_TOO_SMALL,
        f"{graph} needs {format_bytes(need_bytes)} of spill-fill, but {group.first.with_origin} "
        "sized "
        f"the group's buffer at {format_bytes(group.size_bytes)}. The members need:"
        + usage_table.table((g.plan.spill_fill_bytes, f"{g} in {g.context}") for g in members),
        graph.context,
        group.first,
        hint=f"Make the first context with spill_fill_bytes={need_bytes}, the largest need.",
        needed_bytes=need_bytes,
        group_bytes=group.size_bytes,
        members=[
            {"context": g.context.id, "name": g.name, "needed_bytes": g.plan.spill_fill_bytes}
            for g in members
        ],
    )
