"""The calls on contexts and registrations."""

from typing import Literal, Self

from pydantic import Field, model_validator

from htpsim_device.core.api.calls import Create, Delete, Get, Info, ListAll
from htpsim_device.core.api.fields import Flag, Id, Positive, QueryNatural
from htpsim_device.core.api.kinds import Kind
from htpsim_device.memory.calls import TensorInfo, TensorRef

AUTO_SESSION = "auto"
MemType = Literal["custom", "ion"]


class ContextInfo(Info):
    """A QNN context."""

    session: str | None = Field(description="None for an `auto` context that is not yet placed.")
    spill_fill_group: str | None
    spill_fill_bytes: int | None
    reused_io_bytes: int | None = None


class OpenContext(Create[ContextInfo]):
    """Make a QNN context: the scope in which graphs share registrations."""

    call_name = "open_context"

    session: Id | None = Field(
        None,
        description="By default, the process's default session. With `auto`, the first default "
        "session that has room at the context's first use, or else a new one.",
    )
    spill_fill_bytes: Positive | None = Field(
        None, description="Start a spill-fill group, with a buffer of this size."
    )
    spill_fill_group: Id | None = Field(
        None, description="Join the group that this context started. It sets the size."
    )
    reused_io_bytes: Positive | None = Field(
        None, description="The input and output memory that its graphs really use together."
    )


class GetContext(Get[ContextInfo]):
    call_name, of = "get_context", Kind.CONTEXT


class ListContexts(ListAll[ContextInfo]):
    call_name, of = "list_contexts", Kind.CONTEXT


class CloseContext(Delete):
    """Free a context, with its graphs and registrations."""

    call_name, of = "close_context", Kind.CONTEXT


class RegistrationInfo(TensorInfo, Info):
    """A tensor that is registered in a context."""

    context: str
    mem_type: MemType
    references: int = Field(description="How many deletes it takes to end it.")
    reference: int = Field(description="The number of the newest of those references.")


class Register(TensorRef, Create[RegistrationInfo]):
    """`QnnMem_register`: let every graph of a context use a tensor in place."""

    call_name = "register"

    context: Id
    mem_type: MemType = Field(
        "custom", description="`ion` allows one handle for each fd, and no offset."
    )
    reuse: Flag = Field(False, description="Answer a duplicate with the handle that exists.")

    @model_validator(mode="after")
    def _ion_has_no_offset(self) -> Self:
        if self.mem_type == "ion" and self.offset:
            raise ValueError("mem_type 'ion' has no offset; use mem_type 'custom'")
        return self


class GetRegistration(Get[RegistrationInfo]):
    call_name, of = "get_registration", Kind.REGISTRATION


class ListRegistrations(ListAll[RegistrationInfo]):
    call_name, of = "list_registrations", Kind.REGISTRATION


class Deregister(Delete):
    """Give up one reference to a registration. It ends with the last."""

    call_name, of = "deregister", Kind.REGISTRATION

    reference: QueryNatural | None = Field(
        None, description="Which one, so that giving it up twice is caught. By default, the newest."
    )
