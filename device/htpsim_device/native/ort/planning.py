"""Hands outlines to the compiler, and describes what comes back.

As for any client's model, a server runs the compiler in a worker process. So the jobs' arguments
and results are plain data, and they import onnx only once they are called.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from pydantic import TypeAdapter

from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.api.fields import Natural
from htpsim_device.core.core import Core
from htpsim_device.core.limits import Limits
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.core.settings import Settings
from htpsim_device.native.ort.options import ProviderOptions
from htpsim_device.qnn.engines.base import ArgumentsT, Engine, EngineError, ResultT
from htpsim_device.qnn.execution.fp16_overflow import OverflowWatch
from htpsim_device.qnn.graphs.compiling import CompiledGraph

ON_CPU = -1


@dataclass(frozen=True)
class CompiledPartition:
    """A partition as it is planned for the chip, before any memory is charged for it."""

    graph: CompiledGraph
    # The size of a spill-fill buffer for it to share with other graphs, or 0 for one of its own.
    group_bytes: int = 0
    id_in_binary: str = ""  # Tells it from the other graphs of one of Qualcomm's binaries.
    executable: bytes = b""  # The model that computes it, less its large weights.
    overflow_watch: OverflowWatch | None = None

    def for_journal(self) -> dict[str, Any]:
        """Return what a replay needs in order to charge the partition without its outline."""
        own = {"group_bytes": self.group_bytes, "id_in_binary": self.id_in_binary}
        return self.graph.for_journal() | own

    @classmethod
    def from_journal(cls, learned: Mapping[str, Any]) -> Self:
        """Invert `for_journal`."""
        group_bytes = TypeAdapter(Natural).validate_python(learned["group_bytes"])
        return cls(CompiledGraph.from_journal(learned), group_bytes, str(learned["id_in_binary"]))


@dataclass(frozen=True)
class ModelPlacement:
    """How a model is divided between HTP and the CPU."""

    partition_of_node: Sequence[int] = ()  # `ON_CPU`, or the number of a partition.
    violations: Sequence[Violation] = ()
    ports: frozenset[str] = frozenset()  # The model's own inputs and outputs.
    # The partitions that Qualcomm's compiler built, each by the name of its first output.
    precompiled: Mapping[str, CompiledPartition] = field(default_factory=dict)
    saved_group_bytes: int | None = None  # As `group_bytes`, if htpsim saved the partitions.

    @property
    def partitions(self) -> int:
        return max(self.partition_of_node, default=ON_CPU) + 1


@dataclass(frozen=True)
class PlanningInputs:
    """All that the compiler needs besides an outline."""

    options: ProviderOptions
    chip: Settings
    limits: Limits
    label: str  # What findings call the model or the partition.


class OutlinePlanner:
    """Does the steps that need a program's model or its values. A replay has a stub for it."""

    def __init__(self, core: Core, engine: Engine) -> None:
        self._core = core
        self._engine = engine

    def place(self, outline: memoryview, options: ProviderOptions, label: str) -> ModelPlacement:
        """Divide a model between HTP and the CPU."""
        inputs = PlanningInputs(options, self._core.settings, self._core.limits, label)
        return self._apply(label, _place, outline, inputs)

    def compile(
        self, outline: memoryview, placement: ModelPlacement, options: ProviderOptions, label: str
    ) -> CompiledPartition:
        """Plan one of the partitions of `placement`."""
        inputs = PlanningInputs(options, self._core.settings, self._core.limits, label)
        return self._apply(label, _compile, outline, placement, inputs)

    def report(self, violations: Sequence[Violation]) -> None:
        """Report violations that were found in a model, or in the values of a run."""
        for violation in violations:
            self._core.raise_or_record(violation)

    def _apply(
        self,
        label: str,
        job: Callable[[bytes, *ArgumentsT], ResultT],
        outline: memoryview,
        *rest: *ArgumentsT,
    ) -> ResultT:
        try:
            return self._engine.apply(job, bytes(outline), *rest)
        except (EngineError, InvalidRequest) as error:
            # A finding, because many programs fall back to the CPU on an error, and then pass.
            raise Violation(
                catalogue.BAD_ARGUMENT,
                f"{label} cannot be loaded: {error}.",
                hint="`htpsim check` reads a model as this does, and needs no program.",
            ) from None


def _place(outline: bytes, inputs: PlanningInputs) -> ModelPlacement:
    from htpsim_device.native.ort.compiler.placement import place

    return place(outline, inputs)


def _compile(
    outline: bytes, placement: ModelPlacement, inputs: PlanningInputs
) -> CompiledPartition:
    from htpsim_device.native.ort.compiler.partition import compile_partition

    return compile_partition(outline, placement, inputs)
