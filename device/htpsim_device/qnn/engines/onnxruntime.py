"""ONNX Runtime's CPU provider in this process, bound straight onto the device's pages."""

import re
from collections.abc import Callable
from typing import Any

from htpsim_device.qnn.engines.base import (
    ArgumentsT,
    Arrays,
    BoundArrays,
    EngineError,
    EngineOutOfMemory,
    ResultT,
)

_FATAL_ONLY = 4
# ONNX Runtime's messages name its status, its own source files and its C++ signatures.
_NOISE = re.compile(
    r"\[ONNXRuntimeError\] : \d+ : \w+ : "
    r"|\S+\.(?:cc|cpp|h):\d+ (?:[^\n]*?\)(?: const)?(?: \[with [^\n]*?\])? |\w+ )?"
)
# A thread fails to start when there is no memory for its stack.
_NO_MEMORY = re.compile(r"std::bad_alloc|Failed to allocate memory|pthread_create failed")


def plain_message(message: str) -> str:
    """Strip the internal details from one of ONNX Runtime's messages."""
    return " ".join(_NOISE.sub("", message).split())[:1000]


def _plain(error: Exception) -> EngineError:
    """Convert one of ONNX Runtime's errors to ours, without its internal details."""
    text = plain_message(str(error))
    out_of_memory = isinstance(error, MemoryError) or _NO_MEMORY.search(text)
    return EngineOutOfMemory(text) if out_of_memory else EngineError(text)


class OrtEngine:
    """Runs everything in the caller's process, with no limits."""

    def apply(
        self, function: Callable[[bytes, *ArgumentsT], ResultT], model: bytes, *rest: *ArgumentsT
    ) -> ResultT:
        return function(model, *rest)

    def reserve(self, size_bytes: int) -> Callable[[], None]:
        return lambda: None

    def load(self, model: bytes) -> "OrtProgram":
        import onnxruntime  # It takes longer to import than all the rest.

        options = onnxruntime.SessionOptions()
        options.log_severity_level = _FATAL_ONLY
        options.add_session_config_entry("session.load_model_format", "ONNX")
        # Between runs, its threads would otherwise spin and slow every other graph.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        try:
            session = onnxruntime.InferenceSession(
                model, options, providers=["CPUExecutionProvider"], enable_fallback=0
            )
        except Exception as error:  # Its exceptions share no narrower base.
            raise _plain(error) from None
        return OrtProgram(session)


class OrtProgram:
    """An ONNX Runtime session."""

    def __init__(self, session: Any) -> None:
        self._session = session
        self._output_names = list(dict.fromkeys(port.name for port in session.get_outputs()))
        # Binding costs more than a small graph's run, so it is kept for the very same arrays.
        self._bound: BoundArrays | None = None
        self._binding: Any = None

    def run(self, inputs: Arrays, outputs: Arrays) -> Arrays:
        same = self._bound is not None and self._bound.are(inputs, outputs)
        others = [] if same else [name for name in self._output_names if name not in outputs]
        try:
            binding = self._binding if same else self._bind(inputs, outputs, others)
            self._session.run_with_iobinding(binding)
        except Exception as error:
            raise _plain(error) from None
        if not others:
            if not same:
                self._bound, self._binding = BoundArrays(inputs, outputs), binding
            return {}
        results = zip(others, binding.get_outputs()[len(outputs) :], strict=True)
        # An output that is an input comes back as that very memory, which a move may overwrite.
        return {name: inputs[name].copy() if name in inputs else r.numpy() for name, r in results}

    def _bind(self, inputs: Arrays, outputs: Arrays, others: list[str]) -> Any:
        """Bind the arrays in place, and leave the `others` for ONNX Runtime to allocate."""
        binding = self._session.io_binding()
        for name, array in inputs.items():
            binding.bind_input(name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)
        for name, array in outputs.items():
            binding.bind_output(name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)
        for name in others:
            binding.bind_output(name)
        return binding
