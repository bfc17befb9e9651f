"""Runs a graph: checks its bindings, has the engine compute on the pages, and counts the cost."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from htpsim_device.core.api.calls import handles
from htpsim_device.core.call_context import ArgumentTransfer, Role
from htpsim_device.core.core import Core
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.core.reporting.format import format_bytes
from htpsim_device.fastrpc.address_space import Claim
from htpsim_device.memory import usage_table
from htpsim_device.memory.hazards import Agent, Use
from htpsim_device.memory.memory import Memory
from htpsim_device.memory.region import Tensor
from htpsim_device.qnn.contexts import Contexts
from htpsim_device.qnn.engines.base import Arrays, EngineError
from htpsim_device.qnn.execution import bindings
from htpsim_device.qnn.execution.bindings import Binder, Binding
from htpsim_device.qnn.execution.output_buffers import OutputBuffer, OutputBuffers
from htpsim_device.qnn.execution.run_cache import CachedRun, Key, key_of
from htpsim_device.qnn.graphs.calls import Execute, Executed, OutputInfo
from htpsim_device.qnn.graphs.graph import Graph
from htpsim_device.qnn.graphs.ports import Port
from htpsim_device.vtcm.manager import VtcmManager

# ONNX Runtime has no way to declare that an output may lie over an input, so that only warns.
_IN_PLACE_HINT = "Unless the model is made to be updated in place, give the output its own memory."


@dataclass(slots=True)
class _Destination:
    """Where an output goes: to the caller's binding, or else to a buffer of the graph's own."""

    tensor: Tensor
    binding: Binding | None
    slot: OutputBuffer | None

    def info(self, *, with_data: bool) -> OutputInfo:
        holder = self.binding or self.slot
        registration = holder.registration if holder else None
        tensor = self.tensor
        return OutputInfo(
            buffer=tensor.buffer.id,
            offset=tensor.offset,
            dtype=tensor.dtype,
            shape=tensor.shape,
            registration=registration.id if registration else None,
            data=tensor.array(Agent.CPU).tolist() if with_data else None,
        )


class Executor:
    """Handles `Execute`. A run with the same bindings as the last one skips their checks."""

    def __init__(
        self, core: Core, contexts: Contexts, own_outputs: OutputBuffers, vtcm: VtcmManager
    ) -> None:
        self._core = core
        self._contexts = contexts
        self._own_outputs = own_outputs
        self._vtcm = vtcm

    @handles(Execute)
    def execute(self, call: Execute) -> Executed:
        graph = self._core.objects.use(Graph, call.id)
        key, last = key_of(call), graph.context.cached_runs.get(graph)
        if last is not None and last.is_valid_for(key):
            return self._repeat(graph, last)
        graph.context.cached_runs.pop(graph, None)
        return self._bind_and_run(graph, call, key)

    def account_for_run(
        self, graph: Graph, every_binding: Sequence[Binding], *, copy_hint: str
    ) -> None:
        """Check and count a run that a native program computes itself, with every port bound."""
        inputs = [binding for binding in every_binding if binding.role == "input"]
        outputs = [binding for binding in every_binding if binding.role == "output"]
        try:
            bindings.overlapped_outputs(graph, inputs, outputs)
        except Violation as overlap:
            if overlap.data["tensors"][1] not in graph.inputs:
                raise
            overlap.severity, overlap.hint = "warning", _IN_PLACE_HINT
            self._core.record(overlap)
        self._check_access(every_binding)
        self._reserve_staging(graph, every_binding)
        self._start(graph)
        for binding in outputs:
            if binding.tensor:
                _note_written(binding.tensor)
        sized = ((binding, binding.size_bytes) for binding in every_binding)
        if copied := [(b, size) for b, size in sized if b.registration is None and size]:
            self._core.raise_or_record(_hidden_copy(graph, copied, copy_hint))
        transfers = [_transfer(graph, b.role, b.port.name, b, b.tensor) for b in every_binding]
        self._finish(graph, {}, transfers)

    def _repeat(self, graph: Graph, run: CachedRun) -> Executed:
        """Run a graph again on its cached bindings, without checking them."""
        self._run(graph, run.inputs, run.outputs)
        return self._finish(graph, run.reply, run.transfers)

    def _bind_and_run(self, graph: Graph, call: Execute, key: Key | None) -> Executed:
        """Check a run's bindings, place its outputs, run it, and cache the bindings if safe."""
        bindings.require_known_names(graph, call.inputs, call.outputs)
        binder = Binder(self._core, graph)
        inputs = [binder.bind_input(port, call.inputs[name]) for name, port in graph.inputs.items()]
        sizes = {**graph.bounds, **binder.sizes}
        shapes = {n: p.shape_with(sizes) for n, p in graph.outputs.items() if p.predictable}
        outputs = {
            name: binder.bind_output(graph.outputs[name], given, shapes.get(name))
            for name, given in call.outputs.items()
        }
        overlapped = bindings.overlapped_outputs(graph, inputs, outputs.values())
        if call.return_data:
            self._require_returnable(shapes.values())
        every_binding = [*inputs, *outputs.values()]
        self._check_access(every_binding)
        self._reserve_staging(graph, every_binding)

        busy = {binding.tensor.memory for binding in every_binding if binding.tensor}
        results = {
            name: self._place(binder, graph.outputs[name], shape, outputs.get(name), busy)
            for name, shape in shapes.items()
            if shape is not None
        }
        read = {binding.port.name: _array(binding) for binding in inputs}
        # A declared graph reads all it needs first; an operator may still be reading as it writes.
        written = {
            name: result.tensor.array(Agent.DSP)
            for name, result in results.items()
            if graph.declared or name not in overlapped
        }
        others = self._run(graph, read, written)
        if others:
            self._core.call_context.learned["shapes"] = {
                name: each.shape for name, each in others.items()
            }
        for name, array in others.items():
            if name not in results:
                port = graph.outputs[name]
                results[name] = self._place(binder, port, array.shape, outputs.get(name), busy)
        if call.return_data:
            self._require_returnable(result.tensor.shape for result in results.values())
        self._deliver(results, others, busy)

        self._report_copies(graph, inputs, results.values())
        reply = {name: results[name].info(with_data=call.return_data) for name in graph.outputs}
        transfers = [_transfer(graph, "input", b.port.name, b, b.tensor) for b in inputs]
        transfers += [
            _transfer(graph, "output", name, results[name].binding, results[name].tensor)
            for name in graph.outputs
        ]
        tensors = [b.tensor for b in inputs if b.tensor] + [r.tensor for r in results.values()]
        if key is not None and not others and not any(each.memory.hazards for each in tensors):
            graph.context.cached_runs[graph] = CachedRun(
                key, tensors, read, written, reply, transfers
            )
        return self._finish(graph, reply, transfers)

    def _finish(
        self, graph: Graph, outputs: dict[str, OutputInfo], transfers: list[ArgumentTransfer]
    ) -> Executed:
        """Count the run's bytes and time, and build its reply."""
        core, time, label = self._core, graph.plan.time, graph.name or graph.id
        core.call_context.transfers = transfers
        copied_bytes = 0
        for transfer in transfers:
            if transfer.copied:
                copied_bytes += transfer.size_bytes
            else:
                core.traffic.zero_copy_bytes += transfer.size_bytes
        core.traffic.copied_bytes += copied_bytes
        copy_us = core.clock.copy_us(copied_bytes)
        time_us = graph.plan.time_us + copy_us
        core.clock.advance(time_us)
        core.note_stages(
            ("fastrpc", "hidden copy", copy_us),
            ("fastrpc", "round trip", time.call_us),
            ("dma", label, time.dma_us),
            ("hvx", label, time.hvx_us),
            ("hmx", label, time.hmx_us),
            ("cpu", label, time.cpu_us),
        )
        return Executed(outputs=outputs, copied_bytes=copied_bytes, time_us=time_us)

    def _check_access(self, every_binding: Iterable[Binding]) -> None:
        """Sync the caches of each bound tensor, and check the run's access to it for hazards."""
        for binding in every_binding:
            if binding.tensor and binding.tensor.memory.hazards:
                binding.tensor.do_cache_work()  # QNN does its own (assumed).
                use = Use.READ if binding.role == "input" else Use.WRITE
                binding.tensor.check(self._core, Agent.DMA, use)

    def _reserve_staging(self, graph: Graph, every_binding: Iterable[Binding]) -> None:
        """Take addresses for each copied tensor, at the first run that copies it (assumed)."""
        claims = [
            Claim((graph, b.role, b.port.name), b.port.max_bytes or b.size_bytes, "staging", graph)
            for b in every_binding
            if b.registration is None
        ]
        charges = graph.session.space.charges
        if new := [claim for claim in claims if claim.size_bytes and claim.key not in charges]:
            self._contexts.charge(graph.context, graph, new)

    def _place(
        self,
        binder: Binder,
        port: Port,
        shape: tuple[int, ...],
        binding: Binding | None,
        busy: set[Memory],
    ) -> _Destination:
        """Choose where an output of this shape goes, avoiding the memory that is `busy`."""
        graph = binder.graph
        if not port.predictable:
            binder.require_within_bounds("output", port, shape)
        if binding and binding.tensor:
            bindings.require_room(graph, binding, shape)
            return _Destination(binding.tensor.reshaped(shape), binding, None)
        slot = self._own_outputs.slot_for(graph, port, shape, busy)
        tensor = slot.registration.tensor.reshaped(shape)
        tensor.check(self._core, Agent.DMA, Use.WRITE)
        return _Destination(tensor, None, slot)

    def _start(self, graph: Graph) -> None:
        self._vtcm.run_with(graph, graph.vtcm_bytes, graph.plan.vtcm_peak_bytes)
        graph.session.runs += 1

    def _run(self, graph: Graph, inputs: Arrays, in_place: Arrays) -> Arrays:
        """Compute the graph, and return those of its outputs that were not written `in_place`."""
        self._start(graph)
        try:
            others = graph.program.run(inputs, in_place)
        except EngineError as error:
            raise run_failed(graph, str(error)) from None
        if (watch := graph.overflow_watch) is None:
            return others
        if overflow := watch.first_overflow(graph, others[watch.output]):
            self._core.raise_or_record(overflow)
        return {name: array for name, array in others.items() if name != watch.output}

    def _deliver(self, results: dict[str, _Destination], others: Arrays, busy: set[Memory]) -> None:
        """Store the results that were not computed in place, and mark every output as written."""
        for name, result in results.items():
            tensor = result.tensor
            if name in others:
                tensor.array(Agent.DSP)[...] = others[name]
            if result.slot:
                self._own_outputs.commit(result.slot, tensor, busy)
            _note_written(tensor)

    def _report_copies(
        self, graph: Graph, inputs: Iterable[Binding], results: Iterable[_Destination]
    ) -> None:
        """Warn of the inputs and outputs that QNN would copy, as they are not registered."""
        sized = [(binding, binding.size_bytes) for binding in inputs]
        moved = [*sized, *((result.binding, result.tensor.size_bytes) for result in results)]
        if copied := [(b, size) for b, size in moved if b and b.registration is None and size]:
            self._core.raise_or_record(_hidden_copy(graph, copied))

    def _require_returnable(self, shapes: Iterable[tuple[int, ...] | None]) -> None:
        """Refuse results that have too many elements to be returned as JSON."""
        elements = sum(math.prod(filter(None, shape or ())) for shape in shapes)
        subject, advice = "the elements of 'return_data'", "read the outputs' buffers instead"
        self._core.limits.require("returned_elements", elements, subject, advice)


def run_failed(graph: Graph, cause: str) -> Violation:
    """Build the violation for a run in which an operator could not compute."""
    detail = f"{graph} failed while it ran, and its outputs are undefined: {cause}"
    return Violation(catalogue.GRAPH_FAILED, detail, graph)


def _note_written(tensor: Tensor) -> None:
    """Record that DMA wrote a run's output, and invalidate the CPU's cache so the host sees it."""
    if tensor.memory.hazards:
        tensor.note(Agent.DMA, Use.WRITE)
        tensor.invalidate_cache()


def _transfer(
    graph: Graph, role: Role, port: str, binding: Binding | None, tensor: Tensor | None
) -> ArgumentTransfer:
    """Describe how one port's data travelled in a run.

    Inline data has no `tensor`, and an output that the graph holds itself has no `binding`.
    """
    sized = tensor if role == "output" and tensor else binding
    assert sized is not None
    buffer_id, name = (tensor.buffer.id, tensor.buffer.name) if tensor else (None, None)
    copied = binding is not None and binding.registration is None
    return ArgumentTransfer(
        graph.id, graph.name, role, port, buffer_id, name, copied, sized.size_bytes
    )


def _array(binding: Binding) -> NDArray[Any]:
    if binding.tensor is not None:
        return binding.tensor.array(Agent.DSP)
    assert binding.inline is not None
    return binding.inline


def _why_copied(binding: Binding) -> str:
    if binding.tensor is None:
        return binding.why_copied or "it is plain data, in no buffer"
    buffer = binding.tensor.buffer
    if buffer.fd is None:
        return f"{buffer} is heap memory"
    return f"{buffer} is bound as a raw tensor, not through a registration"


def _hidden_copy(graph: Graph, copied: Sequence[tuple[Binding, int]], hint: str = "") -> Violation:
    copied_bytes = sum(size for _, size in copied)
    causes = usage_table.table((size, f"{b}: {_why_copied(b)}") for b, size in copied)
    all_have_fds = all(b.tensor and b.tensor.buffer.fd is not None for b, _ in copied)
    first_step = "Register" if all_have_fds else "Keep the data in an 'rpcmem' buffer, register"
    return Violation(
        catalogue.HIDDEN_COPY,
        f"a run of {graph} copies {format_bytes(copied_bytes)}:{causes}",
        graph,
        *(obj for binding, _ in copied for obj in binding.objects),
        hint=hint or f"{first_step} the tensor once in {graph.context}, and bind the registration.",
        copied_bytes=copied_bytes,
        tensors=[
            {"name": b.port.name, "role": b.role, "copied_bytes": size, "reason": _why_copied(b)}
            for b, size in copied
        ],
    )
