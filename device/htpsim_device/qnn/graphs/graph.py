"""A graph that is loaded on the DSP."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from htpsim_device.core.api.kinds import Kind
from htpsim_device.core.objects.base import DeviceObject
from htpsim_device.fastrpc.address_space import Claim
from htpsim_device.fastrpc.sessions import Session
from htpsim_device.qnn.contexts import Context
from htpsim_device.qnn.engines.base import Program
from htpsim_device.qnn.execution.fp16_overflow import OverflowWatch
from htpsim_device.qnn.graphs.calls import GraphInfo, Precision
from htpsim_device.qnn.graphs.plan import Plan
from htpsim_device.qnn.graphs.ports import Port


@dataclass(eq=False, repr=False, kw_only=True)
class Graph(DeviceObject):
    """A model that is loaded in a context, with its plan and the program that computes it."""

    kind = Kind.GRAPH
    on_dsp = True

    context: Context
    inputs: dict[str, Port]
    outputs: dict[str, Port]
    bounds: Mapping[str, int]
    aliases: Mapping[str, str]
    plan: Plan
    program: Program
    declared: bool  # It has no operators that the engine could run.
    weights_key: str | None
    weight_sizes: Mapping[str, int] | None  # As in `CompiledGraph`.
    io_bytes: int
    vtcm_bytes: int | None
    precision: Precision
    overflow_watch: OverflowWatch | None

    session: Session = field(init=False)
    weight_claims: list[Claim] = field(default_factory=list)
    spill_fill_claims: list[Claim] = field(default_factory=list)  # Unless it is only estimated.
    # For each of `weight_sizes`, the claim that holds that weight. It may be another graph's.
    claim_by_weight: dict[str, Claim] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # Other objects may keep a freed graph alive for a long time, so drop its real weights.
        self.on_release(lambda: delattr(self, "program"))
        self.on_release(lambda: self.context.cached_runs.pop(self, None))

    def info(self) -> GraphInfo:
        return GraphInfo(
            **self.identity(),
            context=self.context.id,
            session=self.session.id,
            inputs=[port.info() for port in self.inputs.values()],
            outputs=[port.info() for port in self.outputs.values()],
            bounds=dict(self.bounds),
            aliases=dict(self.aliases),
            weights=self.weights_key,
            vtcm_bytes=self.vtcm_bytes,
            precision=self.precision,
            plan=self.plan,
        )


def graphs_of(context: Context) -> list[Graph]:
    """Return a context's live graphs, oldest first."""
    return [graph for graph in context.graphs if isinstance(graph, Graph)]
