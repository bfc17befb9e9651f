"""The base classes of calls. Each call is one typed request, which names the type of its reply."""

from collections.abc import Callable
from functools import cache
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from pydantic import Field, TypeAdapter

from htpsim_device.core.api.base_models import Record, Request, build_models_in
from htpsim_device.core.api.fields import Id, Name
from htpsim_device.core.api.kinds import Kind
from htpsim_device.core.reporting.findings import Finding

ReplyT = TypeVar("ReplyT")
InfoT = TypeVar("InfoT", bound="Info")
HandlerT = TypeVar("HandlerT", bound=Callable[..., Any])


class Caller(NamedTuple):
    """The process that makes a call, and the line that it calls from.

    With no process, the caller is taken to be the owner of the first object that the call names.
    """

    process: str | None = None
    site: str | None = None


class Reply(Record):
    """The answer to a call that changes state, with the findings that the call raised."""

    findings: list[Finding] = Field(default_factory=list)


class Info(Reply):
    """The fields that the description of every object has."""

    id: str
    name: str | None
    process: str
    owner: str | None
    site: str | None
    stale: bool


class Call(Request, Generic[ReplyT]):
    """One operation of the device."""

    call_name: ClassVar[str]
    # For a C function: the SDK's call that does the same, by which rules and faults know it.
    counts_as: ClassVar[str | None] = None
    inspects: ClassVar[bool] = False  # It changes nothing, so faults and the journal ignore it.
    saves_journal: ClassVar[bool] = False  # Calls under way must be in the journal first.
    users_data: ClassVar[dict[str, Any] | None] = None  # Fields that the journal leaves out.
    _type_argument: ClassVar[Any]

    def __class_getitem__(cls, argument: Any) -> Any:
        """Remember the `X` of `Call[X]`, since pydantic has no public way to read it back."""
        parametrized: Any = super().__class_getitem__(argument)
        if not isinstance(argument, TypeVar):
            parametrized._type_argument = argument
        return parametrized

    @classmethod
    def reply_type(cls) -> Any:
        """Return the type of the reply to this call."""
        return cls._type_argument


class Create(Call[InfoT], Generic[InfoT]):
    """The base of the calls that make an object."""

    name: Name | None = Field(None, description="What findings call the object.")


class Get(Call[InfoT], Generic[InfoT]):
    """The base of the calls that describe one object."""

    inspects = True
    of: ClassVar[Kind]

    id: Id


class ListAll(Call[list[InfoT]], Generic[InfoT]):
    """The base of the calls that describe every live object of a kind."""

    inspects = True
    of: ClassVar[Kind]

    @classmethod
    def reply_type(cls) -> Any:
        return list[super().reply_type()]  # type: ignore[misc]


class Delete(Call[Reply]):
    """The base of the calls that end an object, and all that it owns."""

    of: ClassVar[Kind]

    id: Id
    missing_ok: bool = Field(False, description="It is no mistake if the object has gone already.")


class ContinueCall(Call[Reply]):
    """A journal's entry for a later part of a call, after other calls were answered."""

    call_name = "continue_call"

    began: int = Field(description="The `seq` of the call's first entry.")


class EndCall(ContinueCall):
    """A journal's entry for the last part of a call that overlapped others, with its outcome."""

    call_name = "end_call"


@cache
def reply_codec(call_type: type[Call[Any]]) -> TypeAdapter[Any]:
    """Return the adapter that converts this call's reply to and from JSON."""
    reply_type = call_type.reply_type()
    build_models_in(reply_type)  # Else the adapter may lack their setting for NaN.
    return TypeAdapter(reply_type)


def handles(call_type: type[Call[Any]]) -> Callable[[HandlerT], HandlerT]:
    """Mark a subsystem's method as the handler of a call, and of its subclasses."""

    def mark(method: HandlerT) -> HandlerT:
        vars(method)["call_type"] = call_type
        return method

    return mark
