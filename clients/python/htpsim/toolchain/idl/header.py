"""Writes the header that the host's program and the DSP's code share."""

from htpsim.toolchain.idl.c_mapping import (
    c_members,
    c_variable,
    call_text,
    sequence_members,
    signature,
)
from htpsim.toolchain.idl.declarations import Declaration, Typedef, Unit
from htpsim.toolchain.idl.file_parts import banner, support
from htpsim.toolchain.idl.parameter_names import with_free_parameter_names
from htpsim.toolchain.idl.scopes import Constant, Label, Text, c_identifier
from htpsim_device.kernels.idl.interface import Interface
from htpsim_device.kernels.idl.types import Enum, Member, Number, Sequence, Struct

_STANDARD_FILES = ("AEEStdDef", "remote")  # Every header includes their headers.
_SUFFIXES = {"uint32": "u", "int64": "ll", "uint64": "ull"}


def header(unit: Unit) -> str:
    """Return the text of `NAME.h`."""
    guard = "_" + "".join(c if c.isalnum() and c.isascii() else "_" for c in unit.name).upper()
    includes = [f'#include "{name}.h"' for name in unit.included if name not in _STANDARD_FILES]
    parts = [
        f"{banner(unit)}\n#ifndef {guard}_H\n#define {guard}_H",
        support("header.h"),
        "\n".join(includes),
        '#ifdef __cplusplus\nextern "C" {\n#endif',
        *(_declaration(unit, each) for each in unit.declarations),
        "#ifdef __cplusplus\n}\n#endif",
        "#endif",
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _declaration(unit: Unit, declaration: Declaration) -> str:
    name = declaration.name
    match declaration:
        case Constant():
            return f"#define {name} {_literal(declaration)}"
        case Enum():
            # The last label makes the enum 32 bits wide on a compiler that would make it narrower.
            labels = "".join(f"    {c_identifier(label)},\n" for label in declaration.labels)
            last = f"    _32BIT_PLACEHOLDER_{name} = 0x7fffffff\n"
            return f"typedef enum {name} {{\n{labels}{last}}} {name};"
        case Struct():
            return _struct(name, declaration.members)
        case Sequence():  # Another header, or this one, may declare the same.
            struct = _struct(name, sequence_members(declaration))
            return f"#ifndef {name}_DEFINED\n#define {name}_DEFINED\n{struct}\n#endif"
        case Typedef(type=Sequence(name="") as sequence):
            return _struct(name, sequence_members(sequence))
        case Typedef():
            return f"typedef {c_variable(declaration.type, name)};"
        case Interface():
            return _functions(with_free_parameter_names(declaration, unit.c_names))


def _literal(constant: Constant) -> str:
    match constant.value:
        case Text(spelling):
            return spelling
        case Label(name):
            return c_identifier(name)
        case bool(truth):
            return str(truth).upper()
    assert isinstance(constant.type, Number)
    value, suffix = constant.value, _SUFFIXES.get(constant.type.dtype, "")
    if type(value) is int and value in (-(2**31), -(2**63)):  # Their magnitudes need a wider type.
        return f"({value + 1}{suffix} - 1)"
    return f"({value}{suffix})" if str(value).startswith("-") else f"{value}{suffix}"


def _struct(name: str, members: tuple[Member, ...]) -> str:
    lines = "".join(f"    {variable};\n" for member in members for variable in c_members(member))
    return f"typedef struct {name} {{\n{lines}}} {name};"


def _functions(interface: Interface) -> str:
    name = interface.name
    lines = []
    if interface.has_handles:
        lines += [
            f'#ifndef {name}_URI\n#define {name}_URI "{interface.uri}"\n#endif\n',
            f"int {name}_open(const char *_uri, remote_handle64 *_h);",
            f"int {name}_close(remote_handle64 _h);",
        ]
    lines += [
        call_text(f"{method.result} {name}_{method.name}", signature(interface, method), end=";")
        for method in interface.methods
    ]
    return "\n".join(lines)
