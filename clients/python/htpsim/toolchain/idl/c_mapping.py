"""How IDL's parameters and members are declared in C, which is as qaic declares them."""

from typing import NamedTuple

from htpsim.toolchain.idl.scopes import c_identifier
from htpsim_device.kernels.idl.interface import IdlMethod, IdlParameter, Interface
from htpsim_device.kernels.idl.types import Array, DmaHandleType, Member, Sequence, Struct, Type


class Variable(NamedTuple):
    """A C declaration, in its parts: `const char *`, `name` and `[4]`."""

    type: str
    name: str
    lengths: str = ""

    def __str__(self) -> str:
        return f"{self.type}{'' if self.type.endswith('*') else ' '}{self.name}{self.lengths}"


def c_variable(type_: Type, name: str) -> Variable:
    """Declare one variable that holds a whole value."""
    lengths = ""
    while isinstance(type_, Array) and not type_.name:
        lengths += f"[{type_.length}]"
        type_ = type_.element
    return Variable(type_.name, name, lengths)


def c_members(member: Member) -> list[Variable]:
    """Declare a struct's member. A sequence or a string is two: a pointer and a length."""
    name = c_identifier(member.name)
    if isinstance(member.type, Sequence):
        return [Variable(f"{member.type.element.name} *", name), Variable("int", f"{name}Len")]
    return [c_variable(member.type, name)]


def sequence_members(sequence: Sequence) -> tuple[Member, ...]:
    """Return the members of the struct that stands for a sequence as a typedef or an element."""
    return (Member("data", sequence),)


def c_parameters(parameter: IdlParameter) -> list[Variable]:
    """Declare a method's parameter, which may take up to three of C's."""
    name, type_ = c_identifier(parameter.name), parameter.type
    const = "const " if parameter.direction == "in" else ""
    match type_:
        case Sequence(is_string=True) if const:
            return [Variable(f"const {type_.element.name} *", name)]
        case Sequence():
            return [Variable(f"{const}{type_.element.name} *", name), Variable("int", f"{name}Len")]
        case DmaHandleType():
            range_ = [Variable("uint32_t", f"{name}{part}") for part in ("Offset", "Len")]
            return [Variable("int", name), *range_]
        case Array():
            return [Variable(const + type_.name, name)]
    return [Variable(f"{const}{type_.name} *" if is_pointer(parameter) else type_.name, name)]


def is_pointer(parameter: IdlParameter) -> bool:
    """Tell whether C passes the address of a value in place of the value."""
    if isinstance(parameter.type, Sequence | DmaHandleType | Array):
        return False
    return parameter.direction != "in" or isinstance(parameter.type, Struct)


def signature(interface: Interface, method: IdlMethod) -> list[str]:
    """Return the C parameters of a method's function."""
    handle = ["remote_handle64 _h"] if interface.has_handles else []
    own = [str(variable) for each in method.parameters for variable in c_parameters(each)]
    return handle + own or ["void"]


def call_text(function: str, arguments: list[str], *, indent: int = 0, end: str = "") -> str:
    """Write a call or a function's head, in lines of at most 100 columns where that can be."""
    lines = [f"{function}("]
    margin = " " * min(len(lines[0]), 40)
    for index, argument in enumerate(arguments):
        text = argument + (f"){end}" if index == len(arguments) - 1 else ",")
        if not index:
            lines[-1] += text
        elif indent + len(lines[-1]) + 1 + len(text) > 100:
            lines.append(margin + text)
        else:
            lines[-1] += f" {text}"
    return "\n".join(lines) if arguments else f"{function}(){end}"
