"""The state that the real provider would keep for each of a program's sessions."""

from dataclasses import dataclass, field

from htpsim_device.core.reporting.findings import Violation
from htpsim_device.native.ort.options import ProviderOptions
from htpsim_device.native.ort.planning import ModelPlacement
from htpsim_device.qnn.contexts import Context
from htpsim_device.qnn.graphs.graph import Graph


@dataclass(eq=False)
class QnnBackend:
    """The contexts of one session, or of all the sessions of a process that share theirs."""

    # By the id of the binary that each was loaded from. None is for graphs that were built here.
    contexts: dict[str | None, Context] = field(default_factory=dict)
    # The graphs of each binary that a session has taken. None can be taken twice.
    taken: dict[str | None, set[str]] = field(default_factory=dict)

    def usable_context(self, binary: str | None) -> Context | None:
        """Return a binary's context, unless it has been freed or lost in a restart."""
        context = self.contexts.get(binary)
        return context if context and not (context.freed or context.stale_cause) else None


@dataclass(eq=False)
class OrtSession:
    """One of a program's ONNX Runtime sessions. It is not one of the DSP's sessions."""

    number: int
    process: str
    options: ProviderOptions
    backend: QnnBackend
    model: str = ""  # The name of its file, if it has one.
    placement: ModelPlacement = field(default_factory=ModelPlacement)
    graphs: list[Graph] = field(default_factory=list)  # One for each partition.

    @property
    def name(self) -> str:
        """What findings call it, and its context and graphs."""
        return f"{self.model or 'a model in memory'}, session {self.number}"

    def about_model(self, violation: Violation) -> Violation:
        """Make the model a violation's object, so that it merges with no other model's."""
        violation.objects = (f"onnx:{self.model or self.number}",)
        return violation

    @property
    def next_graph_name(self) -> str:
        is_only_one = self.placement.partitions == 1 and not self.graphs
        return self.name if is_only_one else f"{self.name}, partition {len(self.graphs) + 1}"
