"""A graph's inputs and outputs, and their named dimensions."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.api.fields import MAX_NUMBER, DTypeName
from htpsim_device.core.limits import Limits
from htpsim_device.core.reporting.format import join_words, quoted, tensor_type
from htpsim_device.memory.region import tensor_bytes
from htpsim_device.qnn.graphs.calls import Dim, Load, PortInfo, PortSpec, Quantization


@dataclass(frozen=True, slots=True)
class Port:
    """One named input or output of a graph."""

    name: str
    dtype: DTypeName
    shape: tuple[Dim, ...] | None
    max_shape: tuple[int, ...] | None = None
    # Its shape is certain once the inputs' shapes are known, so it can be written in place.
    predictable: bool = False
    quantization: Quantization | None = None

    @property
    def type(self) -> str:
        return tensor_type(self.dtype, self.shape)

    @property
    def max_bytes(self) -> int | None:
        return None if self.max_shape is None else tensor_bytes(self.dtype, self.max_shape)

    def shape_with(self, sizes: Mapping[str, int]) -> tuple[int, ...] | None:
        """Return the shape when named dimensions have these sizes, or None if any is unknown."""
        if self.shape is None:
            return None
        shape = [sizes.get(dim) if isinstance(dim, str) else dim for dim in self.shape]
        known = tuple(size for size in shape if size is not None)
        return known if len(known) == len(shape) else None

    def info(self) -> PortInfo:
        return PortInfo(
            name=self.name,
            dtype=self.dtype,
            shape=self.shape,
            max_shape=self.max_shape,
            quantization=self.quantization,
        )


def declared_ports(call: Load, limits: Limits) -> tuple[list[Port], list[Port]]:
    """Return the inputs and outputs that a load with no model gives."""
    inputs, outputs = _ports(call.inputs or (), "input"), _ports(call.outputs or (), "output")
    require_rank([*inputs, *outputs], limits)
    return inputs, outputs


def _ports(specs: Iterable[PortSpec], role: str) -> list[Port]:
    ports = [
        Port(spec.name, spec.dtype, spec.shape, quantization=spec.quantization) for spec in specs
    ]
    if repeated := [name for name, n in Counter(port.name for port in ports).items() if n > 1]:
        raise InvalidRequest(f"more than one {role} is named {quoted(repeated)}")
    return ports


def require_rank(ports: Iterable[Port], limits: Limits) -> None:
    for port in ports:
        limits.require("rank", len(port.shape or ()), f"the rank of {port.name!r}")


@dataclass(frozen=True)
class Dimensions:
    """The client's sizes for named dimensions: `fixed` ones, and `bounds` of those that vary."""

    fixed: Mapping[str, int]
    bounds: Mapping[str, int]

    def require_named_in(self, ports: Iterable[Port]) -> None:
        """Refuse a size for a dimension that none of the ports has."""
        names = dimension_names(ports)
        if both := [name for name in self.fixed if name in self.bounds]:
            raise InvalidRequest(f"{quoted(both)} cannot be in both 'dims' and 'bounds'")
        if unknown := [name for name in (*self.fixed, *self.bounds) if name not in names]:
            raise InvalidRequest(
                f"no dimension is named {quoted(unknown)}; the graph has {quoted(names)}"
            )

    def applied(self, port: Port) -> Port:
        """Return the port with its fixed sizes filled in, and its largest shape if known."""
        if port.shape is None:
            return port
        shape = tuple(self.fixed.get(d, d) if isinstance(d, str) else d for d in port.shape)
        port = replace(port, shape=shape)
        port = replace(port, max_shape=port.shape_with(self.bounds))
        if tensor_bytes(port.dtype, tuple(filter(None, port.max_shape or ()))) > MAX_NUMBER:
            raise InvalidRequest(f"the size of {port.name!r}, {port.type}, overflows")
        return port

    def bounded(self, ports: Sequence[Port], role: str) -> list[Port]:
        """Apply the sizes to each port, and refuse a dimension that has neither size nor bound."""
        ports = [self.applied(port) for port in ports]
        open_dims = [
            f"{dim!r} (axis {axis} of {role} {port.name!r})"
            for port in ports
            for axis, dim in enumerate(port.shape or ())
            if not isinstance(dim, int) and dim not in self.bounds
        ]
        if open_dims:
            raise InvalidRequest(
                "HTP sets memory aside at load, so each dimension needs a size in 'dims' or a "
                f"maximum in 'bounds'. These have neither: {join_words(open_dims)}"
            )
        return ports


def dimension_names(ports: Iterable[Port]) -> list[str]:
    """Return the names of the ports' dimensions, each once and in order."""
    dims = (dim for port in ports for dim in port.shape or ())
    return list(dict.fromkeys(dim for dim in dims if isinstance(dim, str)))
