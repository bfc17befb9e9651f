"""The jobs that hand a client's model to ONNX's native code, and what they return.

A model can crash that code, so a server runs these functions in a worker process. Their arguments
and results are therefore plain data, and they import onnx only once they are called.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from pydantic import TypeAdapter

from htpsim_device.core.limits import Limits
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.core.settings import Settings
from htpsim_device.qnn.execution.fp16_overflow import OverflowWatch
from htpsim_device.qnn.graphs.calls import Load
from htpsim_device.qnn.graphs.plan import Plan
from htpsim_device.qnn.graphs.ports import Port
from htpsim_device.qnn.graphs.targets import Target


@dataclass(frozen=True)
class ModelSummary:
    """What an uploaded model says of itself."""

    inputs: list[Port]
    outputs: list[Port]


@dataclass(frozen=True)
class CompiledGraph:
    """A graph as it is planned for one chip, before any memory is charged for it."""

    inputs: list[Port]
    outputs: list[Port]
    plan: Plan
    violations: Sequence[Violation] = ()  # Errors come first.
    constant_bytes: int = 0  # The real memory that its weights take in the engine.

    def for_journal(self) -> dict[str, Any]:
        """Return what a replay needs in order to charge the graph without its model."""
        return {"inputs": self.inputs, "outputs": self.outputs, "plan": self.plan.figures()}

    @classmethod
    def from_journal(cls, learned: Mapping[str, Any]) -> Self:
        ports = TypeAdapter(list[Port]).validate_python
        return cls(
            ports(learned["inputs"]),
            ports(learned["outputs"]),
            Plan.model_validate(learned["plan"]),
        )


@dataclass(frozen=True)
class Executable:
    """What the engine must load to compute a graph."""

    rewritten: bytes | None = None  # None if the model runs as it was uploaded.
    overflow_watch: OverflowWatch | None = None


def summarize(model: bytes, limits: Limits) -> ModelSummary:
    """Validate an uploaded model, and return its inputs and outputs."""
    from htpsim_device.qnn.compiler import pipeline

    return pipeline.summarize(model, limits)


def compile_graph(
    model: bytes, call: Load, chip: Settings, target: Target, limits: Limits, label: str
) -> tuple[CompiledGraph, Executable]:
    """Plan the graph that `call` loads. `model` is empty if the call gives `nodes`."""
    from htpsim_device.qnn.compiler import pipeline

    return pipeline.compile_graph(model, call, chip, target, limits, label)
