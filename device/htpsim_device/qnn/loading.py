"""Loading a graph: compile it, check that it fits, and charge its memory."""

from dataclasses import replace
from typing import NamedTuple

from htpsim_device.core import catalogue
from htpsim_device.core.calls import handles
from htpsim_device.core.errors import InvalidRequest
from htpsim_device.core.findings import Violation
from htpsim_device.core.state import Core
from htpsim_device.core.wording import exact, quoted
from htpsim_device.fastrpc.address_space import Claim
from htpsim_device.memory import holders
from htpsim_device.qnn.contexts import Context, Contexts, SpillFillGroup
from htpsim_device.qnn.declared import DeclaredProgram
from htpsim_device.qnn.engine import Engine, EngineError, Program
from htpsim_device.qnn.graph import Graph
from htpsim_device.qnn.graph_calls import GraphInfo, Load, Plan
from htpsim_device.qnn.models import Model
from htpsim_device.qnn.ports import Dimensions, Port, ports_of


class _Prepared(NamedTuple):
    inputs: list[Port]
    outputs: list[Port]
    plan: Plan
    program: Program


class Loader:
    def __init__(self, core: Core, contexts: Contexts, engine: Engine) -> None:
        self._core = core
        self._contexts = contexts
        self._engine = engine

    @handles(Load)
    def load(self, call: Load) -> GraphInfo:
        context = self._core.objects.use(Context, call.context)
        model = self._core.objects.use(Model, call.model) if call.model else None
        dimensions = Dimensions(call.dims, call.bounds)
        if call.weights_bytes is None:
            prepared = self._compile(call, model, dimensions)
        else:
            prepared = self._declare(call, call.weights_bytes, dimensions)
        graph = Graph(
            name=call.name or (model.name if model else None),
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
        )
        _check_aliases(graph)
        self._core.objects.add(graph)
        graph.weight_claims = _weight_claims(graph)
        claims = [*graph.weight_claims, *_spill_fill_claims(graph)]
        graph.session = self._contexts.charge(context, graph, claims)
        self._core.clock.advance(self._core.clock.round_trip_us(graph.plan.weights_bytes))
        return graph.info()

    def _compile(self, call: Load, model: Model | None, dimensions: Dimensions) -> _Prepared:
        from htpsim_device.qnn.compiler.builder import build
        from htpsim_device.qnn.compiler.compile import compile_model

        source = model.onnx if model else build(*_ports(call), call.nodes or (), call.constants)
        dimensions.require_named_in([*source.inputs, *source.outputs])
        dimensions.bounded(source.inputs, "input")  # A cheap refusal, before the slow part.
        try:
            program = self._engine.load(source.proto.SerializeToString())
        except EngineError as error:
            raise InvalidRequest(f"ONNX Runtime cannot load the graph: {error}") from None
        compiled = compile_model(source, dimensions, self._core.clock, trust_author=bool(model))
        return _Prepared(compiled.inputs, compiled.outputs, compiled.plan, program)

    def _declare(self, call: Load, weights_bytes: int, dimensions: Dimensions) -> _Prepared:
        inputs, outputs = _ports(call)
        dimensions.require_named_in([*inputs, *outputs])
        # All that is known of its work: it reads its weights, and spills and fills its scratch.
        time_us = self._core.clock.dma_us(weights_bytes + 2 * call.spill_fill_bytes)
        return _Prepared(
            dimensions.bounded(inputs, "input"),
            [replace(port, predictable=True) for port in dimensions.bounded(outputs, "output")],
            Plan(
                weights_bytes=weights_bytes, spill_fill_bytes=call.spill_fill_bytes, time_us=time_us
            ),
            DeclaredProgram(self._core.seed),
        )


def _ports(call: Load) -> tuple[list[Port], list[Port]]:
    return ports_of(call.inputs or (), "input"), ports_of(call.outputs or (), "output")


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


def _graphs_of(context: Context) -> list[Graph]:
    return [child for child in context.children if isinstance(child, Graph)]


def _weight_claims(graph: Graph) -> list[Claim]:
    """Those of the largest graph that has the same key, and whatever more this one needs."""

    def total(claims: list[Claim]) -> int:
        return sum(claim.size_bytes for claim in claims)

    key = graph.weights_key
    others = (
        [g.weight_claims for g in _graphs_of(graph.context) if g.weights_key == key] if key else []
    )
    shared = max(others, key=total, default=[])
    extra_bytes = max(0, graph.plan.weights_bytes - total(shared))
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
    members = [each for context in group.members for each in _graphs_of(context)]
    return Violation(
        catalogue.SPILL_FILL_TOO_SMALL,
        f"{graph} needs {exact(need_bytes)} of spill-fill, but {group.first.with_origin} sized "
        f"the group's buffer at {exact(group.size_bytes)}. The members need:"
        + holders.table((g.plan.spill_fill_bytes, f"{g} in {g.context}") for g in members),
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
