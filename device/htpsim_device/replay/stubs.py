"""The stubs that replace the models, files, kernels and bytes that a journal does not hold."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from pydantic import TypeAdapter

from htpsim_device.control.views.calls import OwnKernel
from htpsim_device.core.api.calls import EndCall, Info, handles
from htpsim_device.core.api.kinds import Kind
from htpsim_device.core.objects.base import DeviceObject
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.kernels.definition import KernelDefinition
from htpsim_device.kernels.dsp import Dsp
from htpsim_device.kernels.skel import Skel
from htpsim_device.memory.buffer import Buffer
from htpsim_device.memory.hazards import Access, Use
from htpsim_device.memory.memory import Memory
from htpsim_device.memory.ranges import Span
from htpsim_device.native.ort.options import ProviderOptions
from htpsim_device.native.ort.planning import CompiledPartition, ModelPlacement, OutlinePlanner
from htpsim_device.native.process.open_files import FileFacts, OpenFiles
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
    """Gives an uploaded model its id, though it has no bytes."""

    @handles(UploadModel)
    def upload_nothing(self, call: UploadModel) -> Info:
        return self._core.objects.add(_AbsentModel(name=call.name)).info()


class RecordedLoader(Loader):
    """Loads a graph from its recorded ports and plan, and charges its memory as usual."""

    def compile(self, call: Load, model: Model | None, target: Target, label: str) -> Prepared:
        core = cast("ReplayCore", self._core)
        recorded, learned = core.recorded, core.recorded.entry.learned
        what = "the operators, ports and plans of graphs"
        if "plan" not in learned:
            recorded.trust_refusal(what)
        recorded.trust(what, set(recorded.entry.rules) - {recorded.refused_by})
        compiled = CompiledGraph.from_journal(learned)
        return Prepared(compiled, _RecordedProgram(core, compiled.outputs))


class RecordedPlanner(OutlinePlanner):
    """Takes the plans of ONNX Runtime's partitions, and their findings, from the journal."""

    _WHAT = "the placement, plans and values of ONNX Runtime's models"

    def place(self, outline: memoryview, options: ProviderOptions, label: str) -> ModelPlacement:
        self.report(())
        return ModelPlacement()

    def compile(
        self, outline: memoryview, placement: ModelPlacement, options: ProviderOptions, label: str
    ) -> CompiledPartition:
        recorded = cast("ReplayCore", self._core).recorded
        if "plan" not in recorded.entry.learned:
            recorded.trust_refusal(self._WHAT)
        recorded.trust(self._WHAT, set(recorded.entry.rules) - {recorded.refused_by})
        return CompiledPartition.from_journal(recorded.entry.learned)

    def report(self, violations: Sequence[Violation]) -> None:
        recorded = cast("ReplayCore", self._core).recorded
        if recorded.entry.error:
            recorded.trust_refusal(self._WHAT)
        recorded.trust(self._WHAT, recorded.entry.rules)


class _RecordedProgram:
    """Runs in place of a graph, and gives zeros in the recorded shapes."""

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


class RecordedFiles(OpenFiles):
    """Takes the facts of each descriptor from the journal, and gives each file new pages."""

    def facts(self, descriptor: int | None) -> FileFacts | None:
        recorded = cast("ReplayCore", self._core).recorded.entry.learned.get("file")
        return FileFacts(**recorded) if recorded else None

    def _rpcmem_facts(self, buffer: Buffer) -> FileFacts:
        # A call that was refused recorded nothing, and the replay will show that as a difference.
        return self.facts(None) or FileFacts(0, 0, buffer.size_bytes)

    def _adopt(self, descriptor: int | None, size_bytes: int) -> Memory:
        return self._host.new_memory(size_bytes)


def overlapped(kernel: str) -> str:
    """Say what a replay cannot check of a kernel's call that overlapped other calls."""
    return f"what kernel {kernel!r} did while other calls were answered"


def absent_kernel(own: OwnKernel) -> KernelDefinition:
    """Make a stub for a user's kernel, which gets its arguments and then ends as recorded."""
    if own.skel:
        return KernelDefinition.of_skel(Skel(own.skel))

    def run(dsp: Dsp, *arguments: Any, **params: Any) -> None:
        recorded = cast("ReplayCore", dsp.core).recorded
        what = _why_not_runnable(own.name, recorded)
        what = what or f"what kernel {own.name!r} did (give --kernels to run it)"
        if recorded.refused_by in (catalogue.KERNEL_CRASHED.id, catalogue.KERNEL_TIMEOUT.id):
            recorded.trust_whole_call(what)
            raise RuntimeError("this crash ends the kernel's session, as the recorded call did")
        if recorded.entry.error:
            recorded.trust_refusal(what)
        recorded.trust(what, set(recorded.entry.rules) - {catalogue.HIDDEN_COPY.id})
        for output in arguments[-1]:
            output.blocks  # noqa: B018 (taking the view marks it as written)

    return KernelDefinition(own.name, run, own.raw)


def run_where_possible(own: KernelDefinition) -> KernelDefinition:
    """Wrap a user's kernel, so that a stub replaces it in calls that timed out or overlapped."""
    stub = absent_kernel(OwnKernel(name=own.name, raw=own.raw))

    @functools.wraps(own.function)
    def run(dsp: Dsp, *arguments: Any, **params: Any) -> int | None:
        recorded = cast("ReplayCore", dsp.core).recorded
        chosen = stub if _why_not_runnable(own.name, recorded) else own
        return chosen.function(dsp, *arguments, **params)

    return replace(own, function=run)


def _why_not_runnable(kernel: str, recorded: RecordedCall) -> str | None:
    """Return what cannot be checked if a recorded call timed out or overlapped, else None."""
    if recorded.refused_by == catalogue.KERNEL_TIMEOUT.id:
        return f"how long kernel {kernel!r} ran"
    return overlapped(kernel) if recorded.entry.call == EndCall.call_name else None


def ignore_value_errors(builtin: KernelDefinition) -> KernelDefinition:
    """Wrap a built-in kernel, so that it fails on its values only where the journal says it did."""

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
    """While an entry is repeated, refuse the read that was refused for the buffer's contents.

    The made-up bytes might otherwise let that read pass.
    """
    recorded = core.recorded
    original = recorded.findings.get(recorded.entry.findings[-1]) if recorded.refused_by else None
    buffer = core.objects.find(original.objects[0]) if original and original.objects else None
    if original is None or original.rule not in RULES_OF_CONTENTS or not isinstance(buffer, Buffer):
        yield
        return
    span = Span(0, buffer.size_bytes)
    if original.seq == recorded.entry.seq:  # Else the numbers are those of a later repeat.
        span = Span(original.data["offset"], original.data["size"])
    hazard = _RefusedRead(recorded, RULES_OF_CONTENTS[original.rule], buffer.id, span)
    buffer.memory.hazards.append(hazard)  # Last, so that the real hazards are checked first.
    try:
        yield
    finally:
        buffer.memory.hazards.remove(hazard)


@dataclass(eq=False)
class _RefusedRead:
    """A hazard that ends the present call, as recorded, when it reads `span` of one buffer."""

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
        """Do nothing, as this hazard keeps no state."""
