"""Find the memory for each of a run's inputs and outputs, and check that it suits the graph."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, NamedTuple

from numpy.typing import NDArray

from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.call_context import Role
from htpsim_device.core.core import Core
from htpsim_device.core.objects import violations as lifetime_violations
from htpsim_device.core.objects.base import DeviceObject
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.core.reporting.format import format_bytes, plural, quoted, tensor_type
from htpsim_device.memory.calls import TensorRef
from htpsim_device.memory.convert import fits_within
from htpsim_device.memory.memory import Memory
from htpsim_device.memory.region import Tensor, tensor_bytes
from htpsim_device.qnn.execution.inline_values import array_of
from htpsim_device.qnn.graphs.calls import Dim, RegistrationRef, Values
from htpsim_device.qnn.graphs.graph import Graph
from htpsim_device.qnn.graphs.ports import Port
from htpsim_device.qnn.registrations import Registration


@dataclass(slots=True)
class Binding:
    """One of a graph's ports, with the memory that this run uses for it."""

    role: Role
    port: Port
    dtype: str
    shape: tuple[int, ...]
    tensor: Tensor | None = None
    registration: Registration | None = None
    inline: NDArray[Any] | None = None
    why_copied: str | None = None  # Given for a tensor that stays in a native program's memory.

    def __str__(self) -> str:
        return f"{self.role} {self.port.name!r}"

    @property
    def size_bytes(self) -> int:
        return tensor_bytes(self.dtype, self.shape)

    @property
    def objects(self) -> list[DeviceObject]:
        return [obj for obj in (self.registration, self.tensor and self.tensor.buffer) if obj]

    @property
    def source(self) -> str:
        """Where the data comes from, as a message would say it."""
        if self.registration:
            return self.registration.with_origin
        return str(self.tensor.buffer) if self.tensor else "the data given"


class _Axis(NamedTuple):
    """An axis on which a binding differs from its port. A size of None means no such axis."""

    number: int
    expected_size: int | str | None
    actual_size: int | None

    def __str__(self) -> str:
        sizes = self.actual_size, self.expected_size
        actual, expected = ("absent" if size is None else size for size in sizes)
        return f"axis {self.number} is {actual}, not {expected}"


def _wrong_axes(dims: Sequence[Dim], shape: tuple[int, ...]) -> list[_Axis]:
    pairs = zip_longest(("any size" if dim is None else dim for dim in dims), shape)
    return [
        _Axis(number, dim, size)
        for number, (dim, size) in enumerate(pairs)
        if size is None or (dim != size and not isinstance(dim, str))
    ]


def require_known_names(graph: Graph, inputs: Iterable[str], outputs: Iterable[str]) -> None:
    """Refuse a run that names a port which the graph lacks, or that leaves an input out."""
    for role, names, ports in (("input", inputs, graph.inputs), ("output", outputs, graph.outputs)):
        if unknown := [name for name in names if name not in ports]:
            raise InvalidRequest(f"{graph} has no {role} {quoted(unknown)}; it has {quoted(ports)}")
    if missing := [name for name in graph.inputs if name not in inputs]:
        raise InvalidRequest(f"{graph} is missing input {quoted(missing)}")


class Binder:
    """Resolves one run's bindings, and learns the sizes of named dimensions as it goes."""

    def __init__(self, core: Core, graph: Graph) -> None:
        self._core = core
        self.graph = graph
        self.sizes: dict[str, int] = {}
        self._sized_by: dict[str, Binding] = {}

    def bind_input(self, port: Port, given: RegistrationRef | TensorRef | Values) -> Binding:
        """Resolve an input, and check its type and shape against the port's."""
        if isinstance(given, Values):
            array = array_of(given, port.dtype, f"input {port.name!r}")
            binding = Binding("input", port, array.dtype.name, array.shape, inline=array)
        else:
            binding = self._resolve("input", port, given)
        if binding.dtype != port.dtype or binding.shape != port.shape:
            self._match(binding, port.shape)
            self._learn_sizes(binding)
        return self._narrowed(binding)

    def bind_output(
        self, port: Port, given: RegistrationRef | TensorRef, shape: tuple[int, ...] | None
    ) -> Binding:
        """Resolve an output. `shape` is the result's, if that is known before the run.

        If the result's shape can vary, the binding need only be large enough for it.
        """
        binding = self._resolve("output", port, given)
        if port.predictable and port.shape == shape:
            self._match(binding, shape)
        else:
            self._match(binding, None if port.shape is None else (None,) * len(port.shape))
        binding = self._narrowed(binding)
        if shape is not None:
            require_room(self.graph, binding, shape)
        return binding

    def require_exact(self, binding: Binding) -> None:
        """Refuse a binding that does not have the very type and shape of its port."""
        if binding.dtype != binding.port.dtype or binding.shape != binding.port.shape:
            self._match(binding, binding.port.shape)

    def _resolve(self, role: Role, port: Port, given: RegistrationRef | TensorRef) -> Binding:
        if isinstance(given, TensorRef):
            tensor = Tensor.named_by(self._core, given)
            tensor.buffer.require_host("bound to a graph")
            tensor.require_aligned()
            return Binding(role, port, tensor.dtype, tensor.shape, tensor)
        registration = self._core.objects.use(Registration, given.registration)
        tensor = registration.tensor
        if registration.context is not self.graph.context:
            raise _wrong_context(self.graph, f"{role} {port.name!r}", registration)
        if freed := tensor.buffer.freed:
            self._core.raise_or_record(
                lifetime_violations.used_after_end(freed, case="still-mapped")
            )
        shape = tensor.shape if given.shape is None else given.shape
        return Binding(role, port, tensor.dtype, shape, tensor, registration)

    def _narrowed(self, binding: Binding) -> Binding:
        """Return the binding with its tensor reduced to the shape that the caller asked for."""
        tensor, shape = binding.tensor, binding.shape
        if tensor is not None and shape != tensor.shape:
            if not fits_within(shape, tensor.shape):
                raise _beyond_registration(self.graph, binding, tensor)
            binding.tensor = tensor.reshaped(shape)
        return binding

    def _match(self, binding: Binding, dims: Sequence[Dim] | None) -> None:
        """Refuse a binding whose type is not the port's, or whose shape does not fit `dims`."""
        port, shape = binding.port, binding.shape
        differences = []
        if binding.dtype != port.dtype:
            differences.append(f"the type is {binding.dtype}, not {port.dtype}")
        if dims is not None and len(dims) != len(shape):
            differences.append(f"the rank is {len(shape)}, not {len(dims)}")
        wrong = [] if dims is None else _wrong_axes(dims, shape)
        if differences or wrong:
            cause = "; ".join([*differences, *map(str, wrong[: 1 if differences else None])])
            raise _mismatch(self.graph, binding, cause, wrong[0] if wrong else None)

    def _learn_sizes(self, binding: Binding) -> None:
        """Record the size of each named dimension, and refuse inputs that disagree on one."""
        self.require_within_bounds(binding.role, binding.port, binding.shape)
        for axis, dim in enumerate(binding.port.shape or ()):
            if not isinstance(dim, str):
                continue
            size, first = binding.shape[axis], self._sized_by.setdefault(dim, binding)
            if self.sizes.setdefault(dim, size) != size:
                cause = f"{dim!r} is {size} on axis {axis}, but {self.sizes[dim]} in {first}"
                raise _mismatch(self.graph, binding, cause, _Axis(axis, self.sizes[dim], size))

    def require_within_bounds(self, role: Role, port: Port, shape: tuple[int, ...]) -> None:
        """Refuse a shape that exceeds the bounds which the graph was loaded with."""
        for axis, (dim, size) in enumerate(zip(port.shape or (), shape, strict=False)):
            # Exporters often reuse an input's dimension name for an output axis of another size.
            if not isinstance(dim, str) or (role == "output" and dim in self.sizes):
                continue
            if size > (bound := self.graph.bounds.get(dim, size)):
                raise Violation(
                    catalogue.SHAPE_EXCEEDS_BOUND,
                    f"axis {axis} ({dim!r}) of {role} {port.name!r} is {size}, "
                    f"but {self.graph.with_origin} bounds it at {bound}.",
                    self.graph,
                    hint=f"Load the graph with a bound of at least {size} on {dim!r}.",
                    tensor=port.name,
                    axis=axis,
                    dimension=dim,
                    size=size,
                    bound=bound,
                )


def require_room(graph: Graph, binding: Binding, shape: tuple[int, ...]) -> None:
    """Refuse an output binding that is too small for a result of this shape."""
    needed_bytes = tensor_bytes(binding.dtype, shape)
    if needed_bytes > binding.size_bytes:
        result = tensor_type(binding.dtype, shape)
        raise Violation(
            catalogue.OUT_OF_BOUNDS,
            f"{binding} of {graph} is {result}, {format_bytes(needed_bytes)}, "
            f"but {binding.source} has room for {format_bytes(binding.size_bytes)}.",
            graph,
            *binding.objects,
            hint=f"Bind room for {result}, or leave the output unbound for the graph to hold.",
            tensor=binding.port.name,
            shape=list(shape),
            needed_bytes=needed_bytes,
            room_bytes=binding.size_bytes,
        )


def overlapped_outputs(
    graph: Graph, inputs: Iterable[Binding], outputs: Iterable[Binding]
) -> set[str]:
    """Return the outputs that legally share memory with an input. Refuses any other overlap."""
    by_memory: defaultdict[Memory, list[Binding]] = defaultdict(list)
    overlapped = set()
    for binding in (*inputs, *outputs):
        if binding.tensor is None:
            continue
        neighbours = by_memory[binding.tensor.memory]
        for other in neighbours if binding.role == "output" else ():
            if other.tensor and (shared_bytes := binding.tensor.shared_bytes(other.tensor)):
                if not _may_overlap(graph.aliases, binding, other):
                    raise _overlap(graph, binding, other, shared_bytes)
                overlapped.add(binding.port.name)
        neighbours.append(binding)
    return overlapped


def _may_overlap(aliases: Mapping[str, str], output: Binding, other: Binding) -> bool:
    """Tell whether an output may share bytes with `other`: a staged or aliased input."""
    # A staged input is read before the run and a staged output written after it.
    staged = output.registration is None or other.registration is None
    return other.role == "input" and (staged or aliases.get(output.port.name) == other.port.name)


def _overlap(graph: Graph, output: Binding, other: Binding, shared_bytes: int) -> Violation:
    """Build the violation for an output that shares bytes with another binding."""
    names = output.port.name, other.port.name
    hint = "Give each output bytes of its own."
    if other.role == "input":
        hint = "Give the output bytes of its own, or load the graph with aliases={{{!r}: {!r}}}."
    return Violation(
        catalogue.OVERLAPPING_BINDINGS,
        f"{output} of {graph} ({output.tensor}) shares {format_bytes(shared_bytes)} with {other} "
        f"({other.tensor}).",
        graph,
        *output.objects,
        *other.objects,
        hint=hint.format(*names),
        tensors=list(names),
        overlap_bytes=shared_bytes,
    )


def _wrong_context(graph: Graph, port: str, registration: Registration) -> Violation:
    return Violation(
        catalogue.WRONG_CONTEXT,
        f"{port} of {graph} in {graph.context} is bound to {registration.with_origin}, "
        f"which belongs to {registration.context}.",
        graph,
        registration,
        graph.context,
        registration.context,
        hint=f"Register {registration.tensor.buffer} in {graph.context} too, and bind that handle.",
        graph_context=graph.context.id,
        registration_context=registration.context.id,
    )


def _mismatch(graph: Graph, binding: Binding, cause: str, axis: _Axis | None) -> Violation:
    """Build the violation for a binding whose type or shape is not its port's."""
    port = binding.port
    hint = None if binding.registration else f"Pass it as {port.type}."
    if binding.registration and binding.size_bytes == port.max_bytes:
        size = plural(binding.size_bytes, "byte")
        cause += f". Both take {size}, but a handle has only one type and shape"
    elif axis is not None and binding.dtype == port.dtype:
        hint = (
            f"Shapes are fixed at load. Load the graph for {list(binding.shape)}, with `bounds` "
            f"on an axis that varies, or else bind {port.type}."
        )
    return Violation(
        catalogue.TENSOR_MISMATCH,
        f"{binding} of {graph} is {port.type}, but {binding.source} is "
        f"{tensor_type(binding.dtype, binding.shape)}: {cause}.",
        graph,
        *binding.objects,
        hint=hint,
        tensor=port.name,
        axis=axis and axis.number,
        expected_size=axis and axis.expected_size,
        actual_size=axis and axis.actual_size,
        expected_dtype=port.dtype,
        actual_dtype=binding.dtype,
        expected_shape=None if port.shape is None else list(port.shape),
        actual_shape=list(binding.shape),
    )


def _beyond_registration(graph: Graph, binding: Binding, registered: Tensor) -> Violation:
    """Build the violation for a binding whose shape exceeds that of its registration."""
    too_large = binding.size_bytes > registered.size_bytes
    asked = tensor_type(binding.dtype, binding.shape)
    return Violation(
        catalogue.OUT_OF_BOUNDS if too_large else catalogue.TENSOR_MISMATCH,
        f"{binding} of {graph} is bound as {asked}, {format_bytes(binding.size_bytes)}, which is "
        f"not within {binding.source}: {registered.type}, {format_bytes(registered.size_bytes)}.",
        graph,
        *binding.objects,
        hint=f"A binding may only shrink its registration's axes. Register {asked}.",
        tensor=binding.port.name,
        shape=list(binding.shape),
        registered_shape=list(registered.shape),
    )
