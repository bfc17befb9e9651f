"""Load planned models onto a simulated device, to see whether they fit one chip together."""

from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self, cast

from pydantic import Field, InstanceOf, model_validator

from htpsim_device.control.calls import Close, GetFindings, GetStats
from htpsim_device.core.api.calls import Caller
from htpsim_device.core.api.errors import RuleBroken
from htpsim_device.core.reporting.figures import Figure
from htpsim_device.core.reporting.findings import Finding
from htpsim_device.device import SimulatedDevice
from htpsim_device.memory.calls import Alloc
from htpsim_device.profiles.profile import Profile
from htpsim_device.profiles.spec import DeviceSpec
from htpsim_device.qnn.calls import AUTO_SESSION, OpenContext, Register
from htpsim_device.qnn.engines.declared import DeclaredProgram
from htpsim_device.qnn.graphs.calls import Load
from htpsim_device.qnn.graphs.compiling import CompiledGraph
from htpsim_device.qnn.graphs.loader import Loader, Prepared
from htpsim_device.qnn.graphs.models import Model
from htpsim_device.qnn.graphs.targets import Target
from htpsim_device.qnn.graphs.weights import common_share, weights_mismatch

# Unrelated models have a few constants in common, such as ones and zeros. Putting them in one
# context for less than this share of their weights would only tie them to one session.
_LEAST_SHARE_TO_JOIN = 0.1


class GraphToLoad(NamedTuple):
    name: str
    site: str  # Where findings say that it was loaded: its path.
    graph: CompiledGraph


class Fit(NamedTuple):
    """The outcome of loading some graphs together on one chip."""

    sessions: int
    fullest_session: Figure
    findings: list[Finding]
    shared_bytes: list[int]  # For each graph, what an earlier one has been charged for already.


def fit(graphs: Sequence[GraphToLoad], profile: Profile, *, auto_sessions: bool) -> Fit:
    """Load each graph and register its inputs and outputs. A refusal does not stop the rest."""
    groups: list[_SharedContext] = []
    homes, shared_bytes = [], []
    for each in graphs:
        group = max(groups, key=lambda group: group.overlap(each.graph), default=None)
        if group is None or not group.overlap(each.graph):
            groups.append(group := _SharedContext())
        shared_bytes.append(group.add(each.graph))
        homes.append(group)
    sharing = [each for each in graphs if each.graph.weight_sizes]
    device = _CheckDevice(DeviceSpec(profile=profile))
    for each, group in zip(graphs, homes, strict=True):
        if each.graph.weight_sizes and group.members == 1 and len(sharing) > 1:
            each = _with_mismatch(each, sharing)
        with suppress(RuleBroken):  # The device keeps its finding.
            _load(device, each, group, auto_sessions=auto_sessions)
    stats = device.call(GetStats(), Caller())
    findings = device.call(GetFindings(), Caller())
    device.call(Close(), Caller())
    return Fit(stats.live.sessions, stats.figures["address_space_bytes"], findings, shared_bytes)


@dataclass(eq=False)
class _SharedContext:
    """Graphs that go into one context, because they share weights or a context binary."""

    context: str | None = None
    members: int = 0
    weights: dict[str, int] = field(default_factory=dict)  # Sizes, by digest.
    binaries: set[Hashable] = field(default_factory=set)
    spill_fills: dict[Hashable, int] = field(default_factory=dict)  # The largest, by binaries.

    def overlap(self, graph: CompiledGraph) -> float:
        """Return the share of weights that `graph` and the group have in common, or 0 if small."""
        if any(binary.id in self.binaries for binary in graph.plan.binaries if binary.id):
            return 1
        sizes: Mapping[str, int] = graph.weight_sizes or {}
        share = max(common_share(sizes, self.weights), common_share(self.weights, sizes))
        return share if share >= _LEAST_SHARE_TO_JOIN else 0

    def add(self, graph: CompiledGraph) -> int:
        """Add a member, and return how many of its bytes the group holds already."""
        plan, sizes = graph.plan, graph.weight_sizes or {}
        ids = tuple(binary.id for binary in plan.binaries)
        shared_bytes = round(plan.dsp_weights_bytes * common_share(sizes, self.weights))
        shared_bytes += sum(each.size_bytes for each in plan.binaries if each.id in self.binaries)
        if ids and all(ids):
            held_bytes = self.spill_fills.get(ids, 0)
            shared_bytes += min(plan.spill_fill_bytes, held_bytes)
            self.spill_fills[ids] = max(plan.spill_fill_bytes, held_bytes)
        self.members += 1
        self.weights |= sizes
        self.binaries.update(filter(None, ids))
        return shared_bytes


def _with_mismatch(alone: GraphToLoad, sharing: Sequence[GraphToLoad]) -> GraphToLoad:
    """Return `alone` with a warning that it has too few weights in common with the others."""
    others = [each for each in sharing if each is not alone]
    graph, weights_bytes = alone.graph, alone.graph.plan.dsp_weights_bytes
    held = {digest for each in others for digest in each.graph.weight_sizes or ()}
    warning = weights_mismatch(
        repr(alone.name),
        list(dict.fromkeys(repr(each.name) for each in others)),
        round(weights_bytes * common_share(graph.weight_sizes or {}, held)),
        weights_bytes,
        outcome="That is too little to share, so it is charged in full.",
    )
    warning.hint = "Only equal weights are shared. Export the models from one checkpoint."
    return alone._replace(graph=replace(graph, violations=[*graph.violations, warning]))


def _load(
    device: SimulatedDevice, each: GraphToLoad, group: _SharedContext, *, auto_sessions: bool
) -> None:
    """Load a graph into its group's context, and register a buffer for its inputs and outputs."""
    caller = Caller(site=each.site)
    if group.context is None:
        opening = OpenContext(session=AUTO_SESSION if auto_sessions else None)
        group.context = device.call(opening, caller).id
    key = "shared" if each.graph.weight_sizes else None
    load = _LoadPlanned(context=group.context, name=each.name, weights=key, graph=each.graph)
    device.call(load, caller)
    if size := each.graph.io_bytes:
        buffer = device.call(Alloc(size=size, name="inputs and outputs"), caller).id
        register = Register(context=group.context, buffer=buffer, dtype="uint8", shape=(size,))
        device.call(register, caller)


class _LoadPlanned(Load):
    """A load of a graph that has been planned already."""

    graph: InstanceOf[CompiledGraph] = Field(exclude=True)

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        """Skip the check of `Load`, since this call has no model, nodes or declared size."""
        return self


class _PlannedLoader(Loader):
    """Charges a graph as any load does, but carries on after the compiler's errors."""

    def compile(self, call: Load, model: Model | None, target: Target, label: str) -> Prepared:
        graph = cast("_LoadPlanned", call).graph
        for violation in graph.violations:
            self._core.record(violation)
        return Prepared(replace(graph, violations=()), DeclaredProgram(self._core.seed))


class _CheckDevice(SimulatedDevice):
    loader_type = _PlannedLoader
