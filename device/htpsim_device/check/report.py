"""The result of a check. `htpsim check --json` prints it, so it may only gain fields."""

from typing import Literal

from pydantic import Field

from htpsim_device.core.api.base_models import Record
from htpsim_device.core.reporting.figures import Figure
from htpsim_device.core.reporting.findings import Finding
from htpsim_device.profiles.accuracy import Accuracy, measured_accuracy
from htpsim_device.qnn.graphs.calls import PortInfo
from htpsim_device.qnn.graphs.plan import Plan


class ModelReport(Record):
    """One model on one chip."""

    path: str
    name: str
    inputs: list[PortInfo]
    outputs: list[PortInfo]
    io_bytes: int
    plan: Plan
    notes: list[str]
    built_for: list[str] = Field([], description="The chips that a compiled file names.")
    stated_vtcm_bytes: int | None = Field(None, description="What a compiled file was built for.")
    htp_nodes: int | None = Field(None, description="None if they are inside a context binary.")
    shared_bytes: int = Field(0, description="What an earlier model has been charged for already.")

    @property
    def address_space_bytes(self) -> int:
        """The addresses that this model adds to a session, beyond what earlier models hold."""
        own_bytes = self.plan.dsp_weights_bytes + self.plan.spill_fill_bytes - self.shared_bytes
        return own_bytes + self.io_bytes

    @property
    def runs_on_cpu_alone(self) -> bool:
        return bool(self.plan.cpu_nodes) and not self.plan.partitions


class ChipReport(Record):
    """All the models together on one chip."""

    profile: str
    arch: str
    vtcm_bytes: int
    address_space_bytes: int
    needed_bytes: int
    sessions: int
    rates_fitted: bool = Field(description="False where no latency is published for the chip.")
    models: list[ModelReport]
    findings: list[Finding]
    fits: bool = Field(description="There is a verdict, and it has no error.")
    htp_share: float | None = Field(
        None, description="The share of nodes on HTP. None if a context binary hides their number."
    )
    rests_on: list[str] = Field([], description="The sources and assumptions behind the verdict.")
    complete: bool = Field(True, description="False if the verdict leaves out something unknown.")
    no_verdict: str | None = Field(None, description="Why Qualcomm's compiler gave no answer.")
    fullest_session: Figure | None = Field(
        None, description="The address space of the fullest session, if there are several."
    )


class Report(Record):
    """The models on each chip that was asked for."""

    version: Literal[1] = 1
    fits: bool
    chips: list[ChipReport]
    time_accuracy: Accuracy = Field(default_factory=measured_accuracy)
