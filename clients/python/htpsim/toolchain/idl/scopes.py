"""IDL's nested scopes, and the C names of what is declared in them."""

from dataclasses import dataclass, field
from typing import NamedTuple

from htpsim_device.kernels.idl.interface import IdlMethod
from htpsim_device.kernels.idl.types import Type

_C_KEYWORDS = frozenset(
    """auto break case char const continue default do double else enum extern float for goto if
    inline int long register restrict return short signed sizeof static struct switch typedef union
    unsigned void volatile while""".split()  # noqa: SIM905
)


class Text(NamedTuple):
    """A character or a string, as its literal is spelled."""

    spelling: str


class Label(NamedTuple):
    """One of an enum's labels."""

    name: str
    number: int


Value = bool | int | float | Text | Label


@dataclass(frozen=True)
class Constant:
    name: str
    type: Type
    value: Value


@dataclass
class Scope:
    """The whole file, a module or an interface."""

    parent: "Scope | None" = None
    prefix: str = ""  # What its members' C names start with.
    members: dict[str, "Entity"] = field(default_factory=dict)
    base: "Scope | None" = None
    methods: list[IdlMethod] | None = None  # Only an interface has them.
    has_handles: bool = False

    def c_name(self, name: str) -> str:
        return c_identifier(self.prefix + name)

    def member(self, name: str) -> "Entity | None":
        """Look a name up in this scope, and in the interfaces that it inherits from."""
        scope: Scope | None = self
        while scope and name not in scope.members:
            scope = scope.base
        return scope.members[name] if scope else None

    def outwards(self) -> list["Scope"]:
        """List this scope and those around it, innermost first."""
        return [self, *self.parent.outwards()] if self.parent else [self]


Entity = Type | Constant | Scope | IdlMethod


def c_identifier(name: str) -> str:
    """Return a name as it stands in C, where a keyword gets the prefix that qaic's manual gives."""
    return f"_cxx_{name}" if name in _C_KEYWORDS else name
