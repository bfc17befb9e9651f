"""Handles a partition's runs: which tensors are shared, which are copied, and what went wrong."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from htpsim_device.core.api.calls import handles
from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.api.fields import MAX_NAME_CHARACTERS
from htpsim_device.core.call_context import Role
from htpsim_device.core.continuations import DriverCall
from htpsim_device.core.core import Core
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.native.calls import Result
from htpsim_device.native.ort.calls import OrtCheckPeaks, OrtRun, OrtRunFailed
from htpsim_device.native.ort.planning import OutlinePlanner
from htpsim_device.native.ort.sessions import OrtSessions
from htpsim_device.native.ort.shared_tensors import SharedTensors
from htpsim_device.qnn.engines.onnxruntime import plain_message
from htpsim_device.qnn.execution.bindings import Binder, Binding
from htpsim_device.qnn.execution.executor import Executor, run_failed
from htpsim_device.qnn.graphs.graph import Graph
from htpsim_device.qnn.graphs.ports import Port

_NOT_SHARED = "it is not from the QnnHtpShared allocator"
_CROSSES = "it passes between HTP and a node on the CPU"
_HINTS = {
    _NOT_SHARED: "Set enable_htp_shared_memory_allocator=1, allocate each input and output once "
    "from QnnHtpShared, and bind them all.",
    _CROSSES: "ONNX Runtime keeps what passes between providers in plain memory. Keep those nodes "
    "on HTP: for a first Quantize or a last Dequantize, set offload_graph_io_quantization=0.",
}
_RESHAPE = "HTP's shapes are settled at load. Correct the shape that the model declares."


class PartitionRunner:
    """Checks and accounts for the runs that the provider computes in the program."""

    def __init__(
        self,
        core: Core,
        sessions: OrtSessions,
        planner: OutlinePlanner,
        shared: SharedTensors,
        executor: Executor,
    ) -> None:
        self._core = core
        self._sessions = sessions
        self._planner = planner
        self._shared = shared
        self._executor = executor

    @handles(OrtRun)
    def run(self, call: OrtRun) -> DriverCall[Result]:
        graph = self._sessions.graph_of(call)
        ports: list[tuple[Role, Port]] = [("input", port) for port in graph.inputs.values()]
        ports += [("output", port) for port in graph.outputs.values()]
        if len(call.tensors) != len(ports):
            raise InvalidRequest(f"{graph} has {len(ports)} inputs and outputs")
        model_ports = self._sessions.session_of(call).placement.ports
        binder, bindings = Binder(self._core, graph), []
        for (role, port), given in zip(ports, call.tensors, strict=True):
            binding = Binding(role, port, port.dtype, given.shape)
            try:
                binder.require_exact(binding)
            except Violation as mismatch:
                mismatch.hint = _RESHAPE
                raise
            if given.shared_at is None or not binding.size_bytes:
                binding.why_copied = _NOT_SHARED if port.name in model_ports else _CROSSES
            else:
                binding.tensor = self._shared.tensor_at(given.shared_at, graph, binding)
            bindings.append(binding)
        return self._next_step(graph, bindings, iter(bindings))

    @handles(OrtRunFailed)
    def fail(self, call: OrtRunFailed) -> Result:
        raise run_failed(self._sessions.graph_of(call), plain_message(call.message))

    @handles(OrtCheckPeaks)
    def check_peaks(self, call: OrtCheckPeaks) -> Result:
        graph = self._sessions.graph_of(call)
        watch, overflow = graph.overflow_watch, None
        if watch and call.payload.nbytes == len(watch.probes) * np.float32().itemsize:
            overflow = watch.first_overflow(graph, np.frombuffer(call.payload, np.float32))
        self._planner.report([overflow] if overflow else [])
        return Result()

    def _next_step(
        self, graph: Graph, bindings: list[Binding], unchecked: Iterator[Binding]
    ) -> DriverCall[Result]:
        """Register the next shared tensor that is new to the context. After the last, run."""
        for binding in unchecked:
            if binding.tensor is None:
                continue
            binding.registration = self._shared.cached(graph, binding, binding.tensor)
            if binding.registration is None:
                return DriverCall(
                    partial(self._register, graph, binding),
                    [graph.context, binding.tensor.buffer],
                    then=lambda _: self._next_step(graph, bindings, unchecked),
                    counts_as="register",
                )
        involved = [graph, *(obj for binding in bindings for obj in binding.objects)]
        return DriverCall(partial(self._execute, graph, bindings), involved)

    def _register(self, graph: Graph, binding: Binding) -> None:
        assert binding.tensor is not None
        name = binding.port.name[:MAX_NAME_CHARACTERS]
        binding.registration = self._shared.register(graph.context, binding.tensor, name)

    def _execute(self, graph: Graph, bindings: list[Binding]) -> Result:
        self._core.objects.require_not_stale(graph)
        reasons = dict.fromkeys(each.why_copied for each in bindings if each.size_bytes)
        hint = " ".join(_HINTS[reason] for reason in reasons if reason)
        self._executor.account_for_run(graph, bindings, copy_hint=hint)
        return Result()
