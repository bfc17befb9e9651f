"""What a graph is expected to take of the chip."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import Field

from htpsim_device.core.api.base_models import Record
from htpsim_device.core.clock import Clock
from htpsim_device.core.reporting.figures import FigureName

# For each of a plan's unknowns that a budget needs: its name in a sentence, and what it is part of.
_PARTS_OF_FIGURES: dict[str, tuple[str, tuple[FigureName, ...]]] = {
    "weights_bytes": ("the compiled size", ("weights_bytes", "address_space_bytes")),
    "spill_fill_bytes": ("the spill-fill", ("spill_fill_bytes", "address_space_bytes")),
    "io_bytes": ("the inputs and outputs", ("address_space_bytes",)),
    "vtcm_peak_bytes": ("the VTCM", ("vtcm_bytes",)),
}


class TimeSplit(Record):
    """The parts of a run, which add up to its time."""

    call_us: float = Field(0.0, description="Going to the DSP and back, once for each partition.")
    dma_us: float = Field(0.0, description="Waiting for DMA. Other DMA overlaps with work.")
    hvx_us: float = Field(0.0, description="With the layout of inputs and outputs.")
    hmx_us: float = 0.0
    cpu_us: float = Field(0.0, description="Nodes that fall back, and moving their tensors.")

    @property
    def total_us(self) -> float:
        return self.call_us + self.dma_us + self.hvx_us + self.hmx_us + self.cpu_us


class NodeCost(Record):
    """One node's time, and the unit that limits it."""

    name: str
    op: str
    time_us: float
    bound_by: Literal["dma", "hvx", "hmx", "cpu"]


class PlannedTensor(Record):
    """A tensor of the model, with its size on HTP."""

    name: str
    type: str = Field(description="As the model has it, such as `float32[1, 64, 56, 56]`.")
    size_bytes: int = Field(description="As HTP holds it, with floating point as float16.")


class ContextBinary(Record):
    """A QNN context that Qualcomm's compiler has already built. It is mostly weights."""

    file: str | None = Field(None, description="Its file, unless it is inside the model.")
    id: str | None = Field(None, description="Graphs of one context share binaries of equal id.")
    size_bytes: int


class Plan(Record):
    """What a graph takes of a chip's memory and time."""

    estimate: Literal[True] = Field(True, description="The time is always an estimate.")
    source: Literal["estimate", "compiler", "file", "declared"] = Field(
        "estimate",
        description="Where the weights, spill-fill and placement come from: htpsim's estimate, "
        "Qualcomm's compiler, a compiled file, or the client's declaration.",
    )
    unknown: dict[str, str] = Field(
        {}, description="What the source does not state, with how to learn it. It counts as 0."
    )
    binaries: list[ContextBinary] = Field([], description="A compiled file's context binaries.")
    weights_bytes: int
    cpu_weights_bytes: int = Field(
        0, description="The part of the weights that only the CPU reads. No session holds it."
    )
    vtcm_peak_bytes: int = 0
    spill_fill_bytes: int = Field(0, description="The most that is spilled at one time.")
    spills: list[PlannedTensor] = Field([], description="The largest tensors that leave VTCM.")
    largest_tensors: list[PlannedTensor] = Field([], description="Weights are not included.")
    partitions: int = Field(1, description="The parts that run on HTP, with the CPU between them.")
    cpu_nodes: list[str] = Field([], description="The nodes that HTP cannot run.")
    fallback_bytes: int = Field(0, description="What crosses to and from those nodes in a run.")
    unsized_nodes: list[str] = Field(
        [], description="Nodes whose results have no size before a run, and so count for nothing."
    )
    time_us: float = Field(description="One run at the largest shapes, with nothing copied.")
    time: TimeSplit
    costliest_nodes: list[NodeCost] = Field([], description="The slowest first.")

    @property
    def dsp_weights_bytes(self) -> int:
        """The weights that a session must hold: all but those that only the CPU reads."""
        return self.weights_bytes - self.cpu_weights_bytes

    def unknown_parts(
        self, *, own_spill_fill: bool = True, vtcm_stated: bool = False
    ) -> Iterator[tuple[FigureName, str]]:
        """Yield each figure that depends on one of its unknowns, with a name for that unknown.

        Pass `own_spill_fill=False` if the graph uses a group's buffer, whose size is known. Pass
        `vtcm_stated=True` if each run takes a stated amount of VTCM, however much of it is used.
        """
        irrelevant = {"spill_fill_bytes": not own_spill_fill, "vtcm_peak_bytes": vtcm_stated}
        for unknown, (part, figures) in _PARTS_OF_FIGURES.items():
            if unknown in self.unknown and not irrelevant.get(unknown):
                yield from ((figure, part) for figure in figures)

    def figures(self) -> dict[str, Any]:
        """Return the fields for a journal, which must not name a model's nodes or files."""
        figures = {key: value for key, value in self if not isinstance(value, list)}
        return figures | {"binaries": [each.model_dump(exclude={"file"}) for each in self.binaries]}


def transfer_time(clock: Clock, weights_bytes: int, spill_fill_bytes: int) -> TimeSplit:
    """Estimate a graph whose operators are unknown, as one call plus moving its memory."""
    moved_bytes = weights_bytes + 2 * spill_fill_bytes  # Scratch goes out and comes back.
    return TimeSplit(call_us=clock.round_trip_us(), dma_us=clock.dma_us(moved_bytes))
