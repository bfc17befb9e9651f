"""Loading a graph: compile it, check that it fits, and charge its memory."""

from collections.abc import Iterable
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
from htpsim_device.qnn.graphs.graph import Graph
from htpsim_device.qnn.graphs.models import Model
from htpsim_device.qnn.graphs.plan import Plan, TimeSplit
from htpsim_device.qnn.graphs.ports import Dimensions, Port, ports_of, require_rank
from htpsim_device.qnn.graphs.targets import Target


class Prepared(NamedTuple):
    inputs: list[Port]
    outputs: list[Port]
    plan: Plan
    program: Program
    overflow_watch: OverflowWatch | None = None
    warnings: Iterable[Violation] = ()


class Loader:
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
            self._core.call_context.learned.update(
                inputs=prepared.inputs, outputs=prepared.outputs, plan=prepared.plan.figures()
            )
        else:
            prepared = self._declare(call, call.weights_bytes)
        graph = Graph(
            name=name,
            owner=context,
            context=context,
            inputs={port.name: port for port in prepared.inputs},
            outputs={port.name: port for port in prepared.outputs},
            bounds=call.bounds,
            aliases=call.aliases,
            plan=prepared.plan,
            program=prepared.program,
            declared=call.weights_bytes is not None,
            weights_key=call.weights,
            vtcm_bytes=call.vtcm_bytes or None,
            precision=call.precision,
            overflow_watch=prepared.overflow_watch,
        )
        _check_aliases(graph)
        context.add_graph(self._core.objects.add(graph))
        graph.weight_claims = _weight_claims(graph)
        claims = [*graph.weight_claims, *_spill_fill_claims(graph)]
        graph.session = self._contexts.charge(context, graph, claims)
        for warning in prepared.warnings:
            self._core.raise_or_record(_about(graph, warning))
        self._core.clock.advance(self._core.clock.round_trip_us(graph.plan.dsp_weights_bytes))
        return graph.info()

    def compile(self, call: Load, model: Model | None, target: Target, label: str) -> Prepared:
        from htpsim_device.qnn.compiler.analysis import analysed
        from htpsim_device.qnn.compiler.compile import Compilation, Options
        from htpsim_device.qnn.compiler.fp16 import in_half_precision
        from htpsim_device.qnn.compiler.reading.builder import build

        limits = self._core.limits
        if model is None:
            source = build(*self._ports(call), call.nodes or (), call.constants, limits)
        else:
            source = model.onnx
        dimensions = Dimensions(call.dims, call.bounds)
        analysis = analysed(source, dimensions, limits, trust_author=bool(model))
        options = Options(target.vtcm_bytes, call.precision, call.cpu_fallback)
        compiled = Compilation(analysis.network, self._core.settings, options)
        violations = list(compiled.violations(label))
        if violations and violations[0].severity == "error":
            raise violations[0]
        proto, watch = source.proto, None
        if call.precision == "fp16":
            proto, watch = in_half_precision(proto, analysis.inference, compiled.on_htp)
        try:
            program = self._engine.load(proto.SerializeToString())
        except EngineError as error:
            raise InvalidRequest(f"ONNX Runtime cannot load the graph: {error}") from None
        ports = analysis.inputs, analysis.outputs
        return Prepared(*ports, compiled.plan, program, watch, violations)

    def _declare(self, call: Load, weights_bytes: int) -> Prepared:
        inputs, outputs = self._ports(call)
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
        return Prepared(
            dimensions.bounded(inputs, "input"),
            [replace(port, predictable=True) for port in dimensions.bounded(outputs, "output")],
            plan,
            DeclaredProgram(self._core.seed),
        )

    def _ports(self, call: Load) -> tuple[list[Port], list[Port]]:
        inputs, outputs = (
            ports_of(call.inputs or (), "input"),
            ports_of(call.outputs or (), "output"),
        )
        require_rank([*inputs, *outputs], self._core.limits)
        return inputs, outputs


def _about(graph: Graph, warning: Violation) -> Violation:
    """The compiler speaks before there is a graph to name among a finding's objects."""
    return Violation(warning.rule, warning.detail, graph, hint=warning.hint, **warning.data)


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
    others = [g.weight_claims for g in graph.context.graphs if g.weights_key == key] if key else []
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
    members = [each for context in group.members for each in context.graphs]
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
