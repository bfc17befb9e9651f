"""A call is a value: one typed request, which names the type of its reply."""

from collections.abc import Callable
from functools import cache
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from pydantic import Field, TypeAdapter

from htpsim_device.core.api.base_models import Record, Request
from htpsim_device.core.api.fields import Id, Name
from htpsim_device.core.api.kinds import Kind
from htpsim_device.core.reporting.findings import Finding

ReplyT = TypeVar("ReplyT")
InfoT = TypeVar("InfoT", bound="Info")
HandlerT = TypeVar("HandlerT", bound=Callable[..., Any])


class Caller(NamedTuple):
    """Who makes a call. With no process, it is the owner of what the call names."""

    process: str | None = None
    site: str | None = None


class Reply(Record):
    """The answer to a call that changes state, with the findings that the call raised."""

    findings: list[Finding] = Field(default_factory=list)


class Info(Reply):
    """What is true of every object."""

    id: str
    name: str | None
    process: str
    owner: str | None
    site: str | None
    stale: bool


class Call(Request, Generic[ReplyT]):
    """One operation of the device."""

    call_name: ClassVar[str]
    inspects: ClassVar[bool] = False  # It only looks, so faults and the journal pass it by.
    users_data: ClassVar[dict[str, Any] | None] = None  # Fields that the journal leaves out.
    _type_argument: ClassVar[Any]

    @property
    def slow(self) -> bool:
        """Whether it may take long enough to deserve a thread."""
        return False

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
    """Makes an object."""

    name: Name | None = Field(None, description="What findings call the object.")


class Get(Call[InfoT], Generic[InfoT]):
    """Describes one object."""

    inspects = True
    of: ClassVar[Kind]

    id: Id


class ListAll(Call[list[InfoT]], Generic[InfoT]):
    """Describes every live object of a kind."""

    inspects = True
    of: ClassVar[Kind]

    @classmethod
    def reply_type(cls) -> Any:
        return list[super().reply_type()]  # type: ignore[misc]


class Delete(Call[Reply]):
    """Ends an object, and all that it owns."""

    of: ClassVar[Kind]

    id: Id
    missing_ok: bool = Field(False, description="It is no mistake if the object has gone already.")


@cache
def reply_codec(call_type: type[Call[Any]]) -> TypeAdapter[Any]:
    """What turns the reply to such a call into JSON and back."""
    return TypeAdapter(call_type.reply_type())


def handles(call_type: type[Call[Any]]) -> Callable[[HandlerT], HandlerT]:
    """Mark a subsystem's method as the handler of a call, and of its subclasses."""

    def mark(method: HandlerT) -> HandlerT:
        vars(method)["call_type"] = call_type
        return method

    return mark
