"""What takes the place of the models, kernels and bytes that a journal does not hold."""

import contextlib
import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from pydantic import TypeAdapter

from htpsim_device.control.views.calls import OwnKernel
from htpsim_device.core.api.calls import Info, handles
from htpsim_device.core.api.kinds import Kind
from htpsim_device.core.objects.base import DeviceObject
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.kernels.definition import KernelDefinition
from htpsim_device.kernels.dsp import Dsp
from htpsim_device.memory.buffer import Buffer
from htpsim_device.memory.hazards import Access, Use
from htpsim_device.memory.ranges import Span
from htpsim_device.qnn.engines.base import Arrays
from htpsim_device.qnn.graphs.calls import Load, UploadModel
from htpsim_device.qnn.graphs.compiling import CompiledGraph
from htpsim_device.qnn.graphs.loader import Loader, Prepared
from htpsim_device.qnn.graphs.models import Model, Models
from htpsim_device.qnn.graphs.ports import Port
from htpsim_device.qnn.graphs.targets import Target
from htpsim_device.replay.recorded_call import RULES_OF_CONTENTS, RecordedCall, ReplayCore

_SHAPES = TypeAdapter(dict[str, tuple[int, ...]])


@dataclass(eq=False, repr=False, kw_only=True)
class _AbsentModel(DeviceObject):
    kind = Kind.MODEL
    any_process = True

    @property
    def leaks(self) -> bool:
        return False


class AbsentModels(Models):
    @handles(UploadModel)
    def upload_nothing(self, call: UploadModel) -> Info:
        return self._core.objects.add(_AbsentModel(name=call.name)).info()


class RecordedLoader(Loader):
    """It charges and checks a graph as ever, but the compiler's verdict is the journal's."""

    def compile(self, call: Load, model: Model | None, target: Target, label: str) -> Prepared:
        core = cast("ReplayCore", self._core)
        recorded, learned = core.recorded, core.recorded.entry.learned
        what = "the operators, ports and plans of graphs"
        if "plan" not in learned:
            recorded.trust_refusal(what)
        recorded.trust(what, set(recorded.entry.rules) - {recorded.refused_by})
        compiled = CompiledGraph.from_journal(learned)
        return Prepared(compiled, _RecordedProgram(core, compiled.outputs))


class _RecordedProgram:
    def __init__(self, core: ReplayCore, outputs: list[Port]) -> None:
        self._core = core
        self._dtypes = {port.name: port.dtype for port in outputs}

    def run(self, inputs: Arrays, outputs: Arrays) -> Arrays:
        recorded, what = self._core.recorded, "the values and shapes that graphs computed"
        if recorded.refused_by == catalogue.GRAPH_FAILED.id:
            recorded.trust_refusal(what)
        recorded.trust(what, {catalogue.FP16_OVERFLOW.id})
        shapes = _SHAPES.validate_python(recorded.entry.learned.get("shapes", {}))
        return {
            name: np.broadcast_to(np.zeros((), self._dtypes[name]), shape)
            for name, shape in shapes.items()
        }


def absent_kernel(own: OwnKernel) -> KernelDefinition:
    """Its arguments still travel as they did, and it ends as it did."""

    def run(dsp: Dsp, *arguments: Any, **params: Any) -> None:
        recorded = cast("ReplayCore", dsp.core).recorded
        what = f"what kernel {own.name!r} did (give --kernels to run it)"
        if recorded.refused_by == catalogue.KERNEL_CRASHED.id:
            recorded.trust_whole_call(what)
            raise RuntimeError("the kernel crashed, which takes its session along")
        if recorded.refused_by:
            recorded.trust_refusal(what)
        recorded.trust(what, set(recorded.entry.rules) - {catalogue.HIDDEN_COPY.id})
        for output in arguments[-1]:
            output.blocks  # noqa: B018 (taking the view marks it as written)

    return KernelDefinition(own.name, run, own.raw)


def ignore_value_errors(builtin: KernelDefinition) -> KernelDefinition:
    """It runs on stand-in bytes, so whether it can compute with its values is the journal's say."""

    @functools.wraps(builtin.function)
    def run(dsp: Dsp, *arguments: Any, **params: Any) -> None:
        recorded = cast("ReplayCore", dsp.core).recorded
        what = f"whether kernel {builtin.name!r} could compute with its values"
        if recorded.refused_by == catalogue.KERNEL_FAILED.id:
            recorded.trust_refusal(what)
        try:
            builtin.function(dsp, *arguments, **params)
        except Violation as violation:
            if violation.rule is not catalogue.KERNEL_FAILED:
                raise
            if recorded.refused_by:
                recorded.trust_refusal(what)
            recorded.trust(what)

    return replace(builtin, function=run)


@contextlib.contextmanager
def missing_bytes(core: ReplayCore) -> Iterator[None]:
    """Refuse the read that was refused for its bytes, if the stand-in bytes do not."""
    recorded = core.recorded
    told = recorded.findings.get(recorded.entry.findings[-1]) if recorded.refused_by else None
    buffer = core.objects.find(told.objects[0]) if told and told.objects else None
    if told is None or told.rule not in RULES_OF_CONTENTS or not isinstance(buffer, Buffer):
        yield
        return
    span = Span(0, buffer.size_bytes)
    if told.seq == recorded.entry.seq:  # Else the numbers are those of a later repeat.
        span = Span(told.data["offset"], told.data["size"])
    hazard = _RefusedRead(recorded, RULES_OF_CONTENTS[told.rule], buffer.id, span)
    buffer.memory.hazards.append(hazard)  # Last, so that the real ones speak first.
    try:
        yield
    finally:
        buffer.memory.hazards.remove(hazard)


@dataclass(eq=False)
class _RefusedRead:
    recorded: RecordedCall
    what: str
    buffer_id: str
    span: Span

    def inspect(self, access: Access) -> tuple[()]:
        read = (Span(offset, span.size) for offset, span in access.pieces)
        ours = access.use is not Use.WRITE and access.buffer.id == self.buffer_id
        if ours and any(map(self.span.overlaps, read)):
            self.recorded.trust_refusal(self.what)
        return ()

    def note(self, access: Access) -> None:
        """It keeps no state."""
