"""The jobs that hand a client's model to ONNX's native code, and what they return.

A model can crash that code, so a server runs these functions in a worker process. Their arguments
and results are therefore plain data, and they import onnx only once they are called.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from pydantic import TypeAdapter

from htpsim_device.core.api.fields import Natural, Positive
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
    """An uploaded model's inputs and outputs, and the context binaries that it names."""

    inputs: list[Port]
    outputs: list[Port]
    binary_files: list[str]


@dataclass(frozen=True)
class CompiledGraph:
    """A graph as it is planned for one chip, before any memory is charged for it."""

    inputs: list[Port]
    outputs: list[Port]
    plan: Plan
    violations: Sequence[Violation] = ()  # Errors come first.
    constant_bytes: int = 0  # The real memory that its weights take in the engine.
    vtcm_bytes: int | None = None  # What a compiled file says that it was built for.
    # The size of each weight on HTP, by a digest of its contents. Only if it may be shared.
    weight_sizes: Mapping[str, int] | None = None

    @property
    def io_bytes(self) -> int:
        return sum(port.max_bytes or 0 for port in (*self.inputs, *self.outputs))

    def for_journal(self) -> dict[str, Any]:
        """Return what a replay needs in order to charge the graph without its model."""
        learned = {"inputs": self.inputs, "outputs": self.outputs, "plan": self.plan.figures()}
        optional = {"vtcm_bytes": self.vtcm_bytes, "weight_sizes": self.weight_sizes}
        return learned | {key: value for key, value in optional.items() if value is not None}

    @classmethod
    def from_journal(cls, learned: Mapping[str, Any]) -> Self:
        """Invert `for_journal`."""
        ports = TypeAdapter(list[Port]).validate_python
        return cls(
            ports(learned["inputs"]),
            ports(learned["outputs"]),
            # The first release recorded no source, and let every figure refuse a load.
            Plan.model_validate({"source": "declared"} | learned["plan"]),
            vtcm_bytes=TypeAdapter(Positive | None).validate_python(learned.get("vtcm_bytes")),
            weight_sizes=TypeAdapter(dict[str, Natural] | None).validate_python(
                learned.get("weight_sizes")
            ),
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
