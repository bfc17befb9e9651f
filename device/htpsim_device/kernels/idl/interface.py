"""An IDL interface, as `htpsim idl` describes it in a skeleton and as the device reads it back."""

from dataclasses import dataclass
from functools import cache
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.kernels.idl.types import Type

SECTION = ".htpsim.idl"  # The ELF section of a skel that holds the description, as JSON.

# The scalars word has 5 bits for the method. A method from this number up is called as this one,
# and its own number comes first among its scalars.
EXTENDED_METHOD = 31
MAX_BUFFERS, MAX_HANDLES = 255, 15  # Each way, as the scalars word counts them.

Direction = Literal["in", "rout", "inrout"]


@dataclass(frozen=True)
class IdlParameter:
    name: str
    direction: Direction
    type: Type


@dataclass(frozen=True)
class IdlMethod:
    name: str
    number: int
    parameters: tuple[IdlParameter, ...]
    result: str  # The C type of its status.


@dataclass(frozen=True)
class Interface:
    """An interface's methods, with the inherited ones, but without `open` and `close`."""

    name: str
    uri: str
    has_handles: bool
    methods: tuple[IdlMethod, ...]
    format_version: Literal[1] = 1

    def to_json(self) -> str:
        return _adapter().dump_json(self).decode()

    @staticmethod
    def from_description(description: object) -> "Interface":
        """Check and convert the parsed JSON of a skel's section."""
        try:
            return _adapter().validate_python(description)
        except ValidationError as error:
            subject = "a skel's description of its methods is not one that this htpsim writes"
            raise InvalidRequest.from_validation(error.errors(), subject) from None


@cache
def _adapter() -> TypeAdapter[Interface]:
    return TypeAdapter(Interface)
