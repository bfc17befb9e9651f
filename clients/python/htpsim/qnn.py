"""Contexts, registrations and graphs."""

import os
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from htpsim.handle import Handle
from htpsim.link import Link
from htpsim.memory import Buffer, ShapeLike, Tensor
from htpsim.model_files import read_model
from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.qnn import calls
from htpsim_device.qnn.files.paths import measure_binary, model_name
from htpsim_device.qnn.graphs import calls as graph_calls
from htpsim_device.qnn.graphs.plan import Plan

Spec = Mapping[str, Any]  # A JSON object of the REST API, such as `{name, dtype, shape}`.
Binding = Tensor | ArrayLike | Spec


class GraphOptions(TypedDict, total=False):
    """The options that `load`, `build` and `declare` all take."""

    name: str | None
    dims: Mapping[str, int]
    bounds: Mapping[str, int]
    aliases: Mapping[str, str]
    weights: str | None
    target: str | None
    vtcm_bytes: int | None
    precision: graph_calls.Precision
    cpu_fallback: bool


class Registration(Handle[calls.RegistrationInfo], Tensor):
    """A tensor that every graph of its context can use in place."""

    _get, _delete = calls.GetRegistration, calls.Deregister

    context: str
    mem_type: calls.MemType
    reference: int

    def __init__(self, link: Link, made: calls.RegistrationInfo, buffer: Buffer) -> None:
        Handle.__init__(self, link, made)
        Tensor.__init__(self, buffer, made.offset, made.dtype, made.shape, made.id)

    @cached_property
    def _whole(self) -> graph_calls.RegistrationRef:
        """The binding of the whole registration, built once since runs repeat it."""
        return graph_calls.RegistrationRef(registration=self.id)

    def _which(self) -> dict[str, Any]:
        return {"reference": self.reference}


class RunResult(Mapping[str, Tensor]):
    """A run's outputs by name, each with its actual shape."""

    def __init__(self, link: Link, reply: graph_calls.Executed) -> None:
        self.copied_bytes = reply.copied_bytes
        self.time_us = reply.time_us
        self.findings = reply.findings
        self.outputs = {
            name: Tensor(
                Buffer(link, o.buffer), o.offset, o.dtype, o.shape, o.registration, _numbers(o)
            )
            for name, o in reply.outputs.items()
        }

    def __getitem__(self, name: str) -> Tensor:
        return self.outputs[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.outputs)

    def __len__(self) -> int:
        return len(self.outputs)

    def __repr__(self) -> str:
        return f"<RunResult {self.outputs}, copied_bytes={self.copied_bytes}>"


class Graph(Handle[graph_calls.GraphInfo]):
    """A model that is loaded in a context, ready to run."""

    _get, _delete = graph_calls.GetGraph, graph_calls.Unload

    context: str
    session: str
    inputs: list[graph_calls.PortInfo]
    outputs: list[graph_calls.PortInfo]
    bounds: dict[str, int]
    aliases: dict[str, str]
    weights: str | None
    vtcm_bytes: int | None
    precision: graph_calls.Precision
    plan: Plan

    def run(
        self,
        inputs: Mapping[str, Binding],
        outputs: Mapping[str, Tensor | Spec] | None = None,
        *,
        return_data: bool = False,
    ) -> RunResult:
        """Run the graph once.

        Registrations and earlier outputs are used in place; other tensors and arrays are copied.
        An output that is not bound goes to a buffer that the graph owns, until its next run.
        """
        reply = self._link.call(
            graph_calls.Execute,
            id=self.id,
            inputs=_bindings("inputs", inputs),
            outputs={} if outputs is None else _bindings("outputs", outputs),
            return_data=return_data,
        )
        return RunResult(self._link, reply)


class Context(Handle[calls.ContextInfo]):
    """A QNN context, which holds graphs and the registrations that they share."""

    _get, _delete = calls.GetContext, calls.CloseContext

    spill_fill_group: str | None
    spill_fill_bytes: int | None
    reused_io_bytes: int | None

    @property
    def session(self) -> str | None:
        """The id of its session. With `session="auto"`, this is None until it is first used."""
        return self.info().session

    def register(
        self,
        buffer: Buffer | Tensor,
        dtype: DTypeLike | None = None,
        shape: ShapeLike | None = None,
        offset: int = 0,
        *,
        mem_type: calls.MemType = "custom",
        reuse: bool = False,
        name: str | None = None,
    ) -> Registration:
        """Let this context's graphs use memory in place, as `QnnMem_register` does.

        Give a buffer with a type and a shape, or a tensor alone, such as a run's output.
        """
        if isinstance(buffer, Buffer) and dtype is not None and shape is not None:
            tensor = buffer.tensor(dtype, shape, offset)
        elif isinstance(buffer, Tensor) and dtype is None and shape is None and not offset:
            tensor = buffer
        else:
            raise InvalidRequest("register a buffer with a dtype and a shape, or a tensor alone")
        made = self._link.call(
            calls.Register,
            context=self.id,
            mem_type=mem_type,
            reuse=reuse,
            name=name,
            **tensor._ref(),
        )
        return Registration(self._link, made, tensor.buffer)

    def load(self, model: str | os.PathLike[str] | bytes, **options: Unpack[GraphOptions]) -> Graph:
        """Load a graph from an ONNX model, given its path or its bytes.

        An EPContext model is already compiled, so it is charged the size of its context binaries
        and runs as a declared graph does.
        """
        path = None
        if isinstance(model, str | os.PathLike):
            path = Path(model)
            model = read_model(path)
        elif not isinstance(model, bytes | bytearray | memoryview):
            raise InvalidRequest(
                f"load takes a model's path or its bytes, not a {type(model).__name__}; "
                "a ModelProto gives its bytes with SerializeToString()"
            )
        name = model_name(path) if path else None
        upload = self._link.call(graph_calls.UploadModel, name=name, payload=memoryview(model))
        try:
            files = {each: measure_binary(path, each) for each in upload.binaries} if path else {}
            return self._load(model=upload.id, binaries=files, **options)
        finally:
            self._link.call(graph_calls.DeleteModel, id=upload.id, missing_ok=True)

    def build(
        self,
        inputs: Iterable[Spec],
        outputs: Iterable[Spec],
        nodes: Iterable[Spec],
        constants: Mapping[str, ArrayLike | Spec] | None = None,
        **options: Unpack[GraphOptions],
    ) -> Graph:
        """Build a graph from ONNX operators, each `{op, inputs, outputs, attributes}`."""
        packed = {name: _values(given) for name, given in (constants or {}).items()}
        return self._load(inputs=inputs, outputs=outputs, nodes=nodes, constants=packed, **options)

    def declare(
        self,
        inputs: Iterable[Spec],
        outputs: Iterable[Spec],
        weights_bytes: int,
        spill_fill_bytes: int = 0,
        **options: Unpack[GraphOptions],
    ) -> Graph:
        """Declare a graph that takes memory and checks its bindings, but has no model."""
        sizes = {"weights_bytes": weights_bytes, "spill_fill_bytes": spill_fill_bytes}
        return self._load(inputs=inputs, outputs=outputs, **sizes, **options)

    def _load(self, **fields: Any) -> Graph:
        given = {key: value for key, value in fields.items() if value is not None}
        return Graph(self._link, self._link.call(graph_calls.Load, context=self.id, **given))


def _bindings(role: str, given: Mapping[str, Binding]) -> dict[str, Any]:
    if not hasattr(given, "items"):
        raise InvalidRequest(f"give the {role} as {{name: tensor}}, not a {type(given).__name__}")
    return {name: _binding(each) for name, each in given.items()}


def _binding(given: Binding) -> Any:
    """Convert a run's input or output to its form in the REST API."""
    if isinstance(given, Registration):
        return given._whole
    if isinstance(given, Tensor):
        in_place = {"registration": given.registration, "shape": given.shape}
        return in_place if given.registration else given._ref()
    return _values(given)


def _values(given: object) -> Any:
    """Convert an array, a list or a number to inline values, as the REST API takes them."""
    if isinstance(given, Mapping):
        data = given.get("data")
        return dict(given) if data is None else {**given, "data": _plain(data)}
    if isinstance(given, list | tuple | int | float) and not isinstance(given, np.generic):
        return {"data": _plain(given)}
    if isinstance(given, Handle):
        raise InvalidRequest(f"{given!r} has no type or shape: register it, or call its tensor()")
    array = np.asarray(given)
    native = array.astype(array.dtype.newbyteorder("="), copy=False)
    return {"base64": native.tobytes(), "dtype": array.dtype.name, "shape": array.shape}


def _plain(data: object) -> object:
    """Convert NumPy's arrays and numbers, at any depth, to Python's lists and numbers."""
    if isinstance(data, list | tuple):
        return list(map(_plain, data))
    return data.tolist() if isinstance(data, np.ndarray | np.generic) else data


def _numbers(output: graph_calls.OutputInfo) -> Any:
    """Return an output's data as numbers. In JSON, NaN and the infinities arrive as strings."""
    return None if output.data is None else np.array(output.data, output.dtype).tolist()
