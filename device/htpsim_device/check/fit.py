"""Whether some models fit one chip together."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, cast

from pydantic import Field

from htpsim_device.check.outline import read_outline
from htpsim_device.control.calls import Close, GetStats
from htpsim_device.core.api.base_models import Record
from htpsim_device.core.api.calls import Caller
from htpsim_device.core.api.errors import RuleBroken
from htpsim_device.core.limits import Limits
from htpsim_device.core.reporting.findings import Event, Finding, FindingLog
from htpsim_device.device import SimulatedDevice
from htpsim_device.memory.calls import Alloc
from htpsim_device.profiles.accuracy import FITTED, Accuracy, measured_accuracy
from htpsim_device.profiles.profile import Profile
from htpsim_device.profiles.spec import DeviceSpec
from htpsim_device.qnn.calls import AUTO_SESSION, OpenContext, Register
from htpsim_device.qnn.compiler.analysis import Analysis, analysed
from htpsim_device.qnn.compiler.compile import Compilation, Options
from htpsim_device.qnn.compiler.pipeline import compiled_graph
from htpsim_device.qnn.compiler.reading.model import OnnxModel
from htpsim_device.qnn.files.paths import model_name
from htpsim_device.qnn.graphs.calls import Load, PortInfo, PortSpec, Precision
from htpsim_device.qnn.graphs.plan import Plan
from htpsim_device.qnn.graphs.ports import Dimensions, dimension_names

_ANY_OUTPUT = PortSpec(name="output", dtype="uint8", shape=())


class ModelReport(Record):
    path: str
    name: str
    inputs: list[PortInfo]
    outputs: list[PortInfo]
    io_bytes: int
    plan: Plan
    notes: list[str]

    @property
    def address_space_bytes(self) -> int:
        return self.plan.dsp_weights_bytes + self.plan.spill_fill_bytes + self.io_bytes


class ChipReport(Record):
    profile: str
    arch: str
    vtcm_bytes: int
    address_space_bytes: int
    needed_bytes: int
    sessions: int
    rates_fitted: bool = Field(description="False where no latency is published for the chip.")
    models: list[ModelReport]
    findings: list[Finding]
    fits: bool


class Report(Record):
    """What `--json` prints."""

    version: Literal[1] = 1
    fits: bool
    chips: list[ChipReport]
    time_accuracy: Accuracy = Field(default_factory=measured_accuracy)


@dataclass(frozen=True)
class Choices:
    precision: Precision
    cpu_fallback: bool
    auto_sessions: bool


class ModelToCheck:
    """A model to check, read without its weights."""

    def __init__(self, path: Path) -> None:
        self.path = str(path).encode(errors="replace").decode()
        self.name = model_name(path)
        proto, missing_files = read_outline(path)
        self._model = OnnxModel.of(proto, Limits())
        self.dimension_names = dimension_names([*self._model.inputs, *self._model.outputs])
        self.input_dimensions = dimension_names(self._model.inputs)
        self.notes = [f"Its weights are in {file!r}, which is missing." for file in missing_files]

    def analyse(self, given: Dimensions) -> Analysis:
        """Of the dimensions that are given, it takes those that it has."""
        fixed, bounds = (
            {name: size for name, size in sizes.items() if name in self.dimension_names}
            for sizes in (given.fixed, given.bounds)
        )
        analysis = analysed(self._model, Dimensions(fixed, bounds), Limits())
        for node, cause in list(analysis.inference.failures.items())[:1]:
            self.notes.append(f"At these sizes, ONNX rejects the inputs of node {node!r}: {cause}")
        return analysis


def checked(
    models: Sequence[tuple[ModelToCheck, Analysis]], profile: Profile, choices: Choices
) -> ChipReport:
    chip = profile.settings
    options = Options(chip.vtcm_bytes, choices.precision, choices.cpu_fallback)
    log, reports = FindingLog(Limits().findings), []
    for seq, (candidate, analysis) in enumerate(models, 1):
        compilation = Compilation(analysis.network, chip, options)
        compiled = compiled_graph(analysis, compilation, repr(candidate.name))
        for violation in compiled.violations:
            log.record(violation, Event(call="load", site=candidate.path, seq=seq), "load")
        reports.append(
            ModelReport(
                path=candidate.path,
                name=candidate.name,
                inputs=[port.info() for port in analysis.inputs],
                outputs=[port.info() for port in analysis.outputs],
                io_bytes=sum(port.max_bytes or 0 for port in (*analysis.inputs, *analysis.outputs)),
                plan=compiled.plan,
                notes=candidate.notes,
            )
        )
    sessions, refusals = _placed(reports, profile, auto_sessions=choices.auto_sessions)
    findings = [
        finding.model_copy(update={"id": f"finding-{number}"})
        for number, finding in enumerate((*log.select(0, None), *refusals), 1)
    ]
    return ChipReport(
        profile=profile.model,
        arch=chip.arch,
        vtcm_bytes=chip.vtcm_bytes,
        address_space_bytes=chip.address_space_bytes,
        needed_bytes=sum(report.address_space_bytes for report in reports),
        sessions=sessions,
        rates_fitted=FITTED in profile.sources.values(),
        models=reports,
        findings=findings,
        fits=all(finding.severity != "error" for finding in findings),
    )


def _placed(
    models: Sequence[ModelReport], profile: Profile, *, auto_sessions: bool
) -> tuple[int, list[Finding]]:
    """Declare each on a device, with its inputs and outputs registered: sessions, and refusals."""
    device = SimulatedDevice(DeviceSpec(profile=profile))
    refusals = []
    for model in models:
        caller = Caller(site=model.path)
        try:
            opening = OpenContext(session=AUTO_SESSION if auto_sessions else None)
            context = device.call(opening, caller).id
            load = Load(
                context=context,
                name=model.name,
                inputs=(),
                outputs=(_ANY_OUTPUT,),
                weights_bytes=model.plan.dsp_weights_bytes,
                spill_fill_bytes=model.plan.spill_fill_bytes,
            )
            device.call(load, caller)
            size = max(model.io_bytes, 1)
            buffer = device.call(Alloc(size=size, name="inputs and outputs"), caller).id
            device.call(
                Register(context=context, buffer=buffer, dtype="uint8", shape=(size,)), caller
            )
        except RuleBroken as refusal:
            refusals.append(cast("Finding", refusal.finding))
    sessions = device.call(GetStats(), Caller()).live.sessions
    device.call(Close(), Caller())
    return sessions, refusals
