"""What a graph is expected to take of the chip."""

from typing import Any, Literal

from pydantic import Field

from htpsim_device.core.api.base_models import Record


class TimeSplit(Record):
    """The parts of a run, which add up to its time."""

    call_us: float = Field(0.0, description="Going to the DSP and back, once for each partition.")
    dma_us: float = Field(0.0, description="Waiting for DMA. The rest of it hides behind work.")
    hvx_us: float = Field(0.0, description="With the layout of inputs and outputs.")
    hmx_us: float = 0.0
    cpu_us: float = Field(0.0, description="Nodes that fall back, and moving their tensors.")


class NodeCost(Record):
    name: str
    op: str
    time_us: float
    bound_by: Literal["dma", "hvx", "hmx", "cpu"]


class PlannedTensor(Record):
    name: str
    type: str = Field(description="As the model has it, such as `float32[1, 64, 56, 56]`.")
    size_bytes: int = Field(description="As HTP holds it, with floating point as float16.")


class Plan(Record):
    """What a graph takes. All of it is htpsim's estimate, not the output of Qualcomm's compiler."""

    estimate: Literal[True] = True
    weights_bytes: int
    cpu_weights_bytes: int = Field(
        0, description="The part of the weights that only the CPU reads. No session holds it."
    )
    vtcm_peak_bytes: int = 0
    spill_fill_bytes: int = Field(0, description="The most that is spilled at one time.")
    spills: list[PlannedTensor] = Field([], description="The largest tensors that leave VTCM.")
    largest_tensors: list[PlannedTensor] = Field([], description="Weights aside.")
    partitions: int = Field(1, description="The parts that run on HTP, with the CPU between them.")
    cpu_nodes: list[str] = Field([], description="The nodes that HTP cannot run.")
    fallback_bytes: int = Field(0, description="What crosses to and from those nodes in a run.")
    unsized_nodes: list[str] = Field(
        [], description="Nodes whose results have no size before a run, and so count for nothing."
    )
    time_us: float = Field(description="One run at the largest shapes, with nothing copied.")
    time: TimeSplit
    costliest_nodes: list[NodeCost] = Field([], description="The dearest first.")

    @property
    def dsp_weights_bytes(self) -> int:
        return self.weights_bytes - self.cpu_weights_bytes

    def figures(self) -> dict[str, Any]:
        """Without the lists, which name the model's nodes and tensors."""
        return {key: value for key, value in self if not isinstance(value, list)}
