"""Read an ExecuTorch program (.pte), with neither torch nor ExecuTorch installed.

The field numbers are those of ExecuTorch's open schemas, schema/program.fbs and
backends/qualcomm/serialization/qc_compiler_spec.fbs.
"""

import mmap
import struct
from collections.abc import Sequence
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from htpsim_device.check.flatbuffer import OutOfRange, Table
from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.api.fields import DTypeName
from htpsim_device.core.reporting.format import format_bytes, format_size
from htpsim_device.qnn.compiler.precompiled import PrecompiledModel
from htpsim_device.qnn.compiler.violations import NodeOnCpu
from htpsim_device.qnn.files.paths import measure_file
from htpsim_device.qnn.graphs.plan import ContextBinary
from htpsim_device.qnn.graphs.ports import Port
from htpsim_device.qnn.graphs.targets import Target


class _ProgramField(IntEnum):
    METHODS = 1
    CONSTANT_BUFFERS = 2
    INLINE_DELEGATE_DATA = 3
    SEGMENTS = 4
    CONSTANT_SEGMENT = 5


class _MethodField(IntEnum):
    NAME = 0
    VALUES = 2
    INPUTS = 3
    OUTPUTS = 4
    CHAINS = 5
    OPERATORS = 6
    DELEGATES = 7
    ARENA_SIZES = 8


class _OptionsField(IntEnum):
    SOC = 0
    BACKEND = 1
    LIBRARY_PATH = 2
    ONLINE_PREPARE = 4
    SHARED_BUFFER = 7
    SEVERAL_TARGETS = 13


# After the FlatBuffers identifier: a magic word, a length, the program's size, the segments' start.
_EXTENDED_HEADER = struct.Struct("<8x4sIQQ")
_UNION_TYPE, _UNION_VALUE = 0, 1
_TENSOR_VALUE, _KERNEL_CALL, _DELEGATE_CALL = 5, 1, 2
_HTP_BACKEND = 2
# By torch's ScalarType. A type that NumPy lacks is shown as the unsigned integer of its width.
_DTYPES: dict[int, DTypeName] = {
    **dict.fromkeys((0, 13, 16, 17, 23, 24, 25, 26), "uint8"),
    **dict.fromkeys((1, 12), "int8"),
    **dict.fromkeys((15, 22, 27), "uint16"),
    **dict.fromkeys((3, 14), "int32"),
    2: "int16",
    4: "int64",
    5: "float16",
    6: "float32",
    7: "float64",
    11: "bool",
    28: "uint32",
    29: "uint64",
}
_LEARN_SPILL_FILL = (
    "A .pte gives its spill-fill as 0 unless it was exported with use_multi_contexts=True and "
    "ExecuTorch's update_spill_fill_size. Export it so."
)
_LEARN_TARGET = "A .pte names its target if it was exported with a soc_model."
_LEARN_COMPILED_SIZE = (
    "A .pte that was exported with online_prepare holds a graph for the phone to compile. "
    "Export it without that option to see the compiled size."
)


class Method(NamedTuple):
    """One entry point of a program, such as `forward`."""

    name: str
    model: PrecompiledModel
    notes: list[str]


class _HtpSpec(NamedTuple):
    """The options with which one delegate was compiled for HTP. None means unknown."""

    targets: Sequence[Target]  # Several, if it was compiled for several chips.
    spill_fill_bytes: int
    online_prepare: bool | None
    shared_buffer: bool | None


def read_pte(path: Path) -> list[Method]:
    """Read an ExecuTorch program, and return those of its methods that compute something.

    Exporters add other methods, which only return a constant. A file that is corrupt, or has no
    method that computes, raises `InvalidRequest`.
    """
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as raw:
        try:
            methods = _Reader(raw, str(measure_file(path).id)).methods()
        except (OutOfRange, IndexError, struct.error):
            raise InvalidRequest(
                f"the ExecuTorch program ({format_bytes(len(raw))}) is cut off or corrupt"
            ) from None
    if not methods:
        raise InvalidRequest("the ExecuTorch program has no method that computes anything")
    return methods


class _Reader:
    """Reads a program's methods. Making one checks that the file is not cut off."""

    def __init__(self, raw: mmap.mmap, file_id: str) -> None:
        self._file_id = file_id
        self._program = program = Table.root(raw)
        magic, _, needed_bytes, segments_start = _EXTENDED_HEADER.unpack_from(raw)
        extended = magic.startswith(b"eh")
        if extended:
            _require_length(raw, needed_bytes)
        segments = [
            (s.number(0, "Q"), s.number(1, "Q")) for s in program.tables(_ProgramField.SEGMENTS)
        ]
        ends = [segments_start + offset + size for offset, size in segments if size and extended]
        _require_length(raw, max(ends, default=0))
        self._segment_sizes = [size for _, size in segments]
        self._inline_sizes = [
            t.size_bytes(0) for t in program.tables(_ProgramField.INLINE_DELEGATE_DATA)
        ]
        self._constant_bytes = sum(
            t.size_bytes(0) for t in program.tables(_ProgramField.CONSTANT_BUFFERS)
        )
        constants = program.table(_ProgramField.CONSTANT_SEGMENT)
        if segments and constants.numbers(1, "Q"):
            self._constant_bytes += self._segment_sizes[constants.number(0, "I")]

    def methods(self) -> list[Method]:
        return list(filter(None, map(self._method, self._program.tables(_ProgramField.METHODS))))

    def _method(self, method: Table) -> Method | None:
        """Describe one method, or return None if it calls no operator and no delegate."""
        operators, delegates = (
            method.tables(_MethodField.OPERATORS),
            method.tables(_MethodField.DELEGATES),
        )
        values = method.tables(_MethodField.VALUES)
        steps = [step for chain in method.tables(_MethodField.CHAINS) for step in chain.tables(2)]
        binaries: dict[str | None, ContextBinary] = {}
        specs, on_cpu = [], []
        used_on_htp: set[int] = set()
        used_on_cpu: set[int] = set()
        for index, step in enumerate(steps):
            kind, call = step.number(_UNION_TYPE, "B"), step.table(_UNION_VALUE)
            if kind == _KERNEL_CALL:
                op, reason = operators[call.number(0, "i")].text(0), "it was not delegated"
            elif kind != _DELEGATE_CALL:
                continue
            elif spec := _htp_spec(delegate := delegates[call.number(0, "i")]):
                binary = self._binary(delegate.table(1))
                binaries[binary.id] = binary
                specs.append(spec)
                used_on_htp.update(call.numbers(1, "i"))
                continue
            else:
                op, reason = delegate.text(0), "it was delegated to a backend other than HTP"
            on_cpu.append(NodeOnCpu(f"{op}_{index}", op, reason))
            used_on_cpu.update(call.numbers(1, "i"))
        if not specs and not on_cpu:
            return None
        crossing = _ports(values, sorted(used_on_htp & used_on_cpu), "tensor")
        # Every delegate must load, so the most demanding one decides.
        targets = max((spec.targets for spec in specs), key=_least_need, default=())
        model = PrecompiledModel(
            _ports(values, method.numbers(_MethodField.INPUTS, "i"), "input"),
            _ports(values, method.numbers(_MethodField.OUTPUTS, "i"), "output"),
            list(binaries.values()),
            partitions=len(specs),
            spill_fill_bytes=max((spec.spill_fill_bytes for spec in specs), default=0),
            targets=targets,
            cpu_nodes=on_cpu,
            cpu_weights_bytes=self._constant_bytes,
            fallback_bytes=sum(port.max_bytes or 0 for port in crossing),
            unknown=_unknown(specs),
        )
        arena_bytes = sum(
            method.numbers(_MethodField.ARENA_SIZES, "q")[1:]
        )  # The first is reserved.
        notes = [f"Its arenas take {format_size(arena_bytes)} of the CPU's memory."]
        if any(spec.shared_buffer is False for spec in specs):
            notes.append("It was exported without shared_buffer, so QNN copies its tensors.")
        return Method(method.text(_MethodField.NAME), model, notes)

    def _binary(self, reference: Table) -> ContextBinary:
        """Return the context binary that a delegate refers to, in a segment or inline."""
        in_segment, index = reference.number(0, "b"), reference.number(1, "I")
        size_bytes = (self._segment_sizes if in_segment else self._inline_sizes)[index]
        if not size_bytes:
            raise InvalidRequest("a context binary in the ExecuTorch program is empty")
        return ContextBinary(id=f"{self._file_id}-{in_segment}-{index}", size_bytes=size_bytes)


def _require_length(raw: mmap.mmap, needed_bytes: int) -> None:
    if len(raw) < needed_bytes:
        raise InvalidRequest(
            f"the ExecuTorch program is cut off at {len(raw)} bytes of at least {needed_bytes}"
        )


def _htp_spec(delegate: Table) -> _HtpSpec | None:
    """Return a delegate's options, or None if it does not run on HTP."""
    if delegate.text(0) != "QnnBackend":
        return None
    specs = [spec.data(1) for spec in delegate.tables(2) if spec.text(0) == "qnn_compile_spec"]
    if not specs:
        return _HtpSpec([], 0, None, None)
    options = Table.root(specs[0])
    backend = options.table(_OptionsField.BACKEND)
    if backend.number(0, "i") != _HTP_BACKEND:
        return None
    socs = [each.table(0) for each in options.table(_OptionsField.SEVERAL_TARGETS).tables(0)]
    targets = list(map(_target, socs or [options.table(_OptionsField.SOC)]))
    # Older releases had a graph's name in this place, which shifted the fields after it. Only
    # an empty text here shows the current layout for sure.
    current = not options.size_bytes(_OptionsField.LIBRARY_PATH)
    return _HtpSpec(
        list(filter(None, targets)) if all(targets) else [],
        backend.table(1).number(0, "I"),
        bool(options.number(_OptionsField.ONLINE_PREPARE, "B")) if current else None,
        bool(options.number(_OptionsField.SHARED_BUFFER, "B")) if current else None,
    )


def _target(soc: Table) -> Target | None:
    htp = soc.table(1)
    return Target.stated(soc.number(0, "I"), arch=htp.number(0, "I"), vtcm_mib=htp.number(1, "I"))


def _least_need(targets: Sequence[Target]) -> tuple[str, int]:
    """Return the architecture and VTCM of the least demanding of a delegate's targets."""
    return min(((target.arch, target.vtcm_bytes) for target in targets), default=("", 0))


def _unknown(specs: Sequence[_HtpSpec]) -> dict[str, str]:
    """Return the figures that the delegates do not state, each with how to learn it."""
    unknown = {}
    if any(spec.online_prepare for spec in specs):
        unknown["weights_bytes"] = _LEARN_COMPILED_SIZE
    if not all(spec.spill_fill_bytes for spec in specs):
        unknown["spill_fill_bytes"] = _LEARN_SPILL_FILL
    if not all(spec.targets for spec in specs):
        unknown["target"] = _LEARN_TARGET
    return unknown


def _ports(values: Sequence[Table], indices: Sequence[int], role: str) -> list[Port]:
    """Return a port for each tensor among the `values` at `indices`.

    A tensor whose shape varies is given its largest sizes.
    """
    ports = []
    for position, index in enumerate(indices):
        if values[index].number(_UNION_TYPE, "B") != _TENSOR_VALUE:
            continue
        tensor, name = values[index].table(_UNION_VALUE), f"{role}_{position}"
        scalar_type, shape = tensor.number(0, "b"), tensor.numbers(2, "i")
        if scalar_type not in _DTYPES or min(shape, default=0) < 0:
            raise InvalidRequest(f"{name} has the scalar type {scalar_type} and the shape {shape}")
        ports.append(Port(name, _DTYPES[scalar_type], shape, shape))
    return ports
