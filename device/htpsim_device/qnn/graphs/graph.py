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
    kind = Kind.GRAPH
    on_dsp = True

    context: Context
    inputs: dict[str, Port]
    outputs: dict[str, Port]
    bounds: Mapping[str, int]
    aliases: Mapping[str, str]
    plan: Plan
    program: Program
    declared: bool
    weights_key: str | None
    vtcm_bytes: int | None
    precision: Precision
    overflow_watch: OverflowWatch | None

    session: Session = field(init=False)
    weight_claims: list[Claim] = field(default_factory=list)

    def __post_init__(self) -> None:
        # Other objects may remember this one for long, and a program holds real weights.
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
