"""The calls on kernels."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field, JsonValue
from pydantic_core import to_json

from htpsim_device.core.api.base_models import Record
from htpsim_device.core.api.calls import Call, Create, Delete, Get, Info, ListAll, Reply
from htpsim_device.core.api.fields import Id, Name, NumpyInteger
from htpsim_device.core.api.kinds import Kind
from htpsim_device.fastrpc.calls import ArgumentInfo
from htpsim_device.memory.calls import TensorInfo, TensorRef

# FastRPC's scalars word has 8 bits for each count of arguments, and 5 for the method.
_Arguments = Annotated[tuple[TensorRef, ...], Field(max_length=255)]
Method = Annotated[int, Field(strict=True, ge=0, le=31), NumpyInteger]


def _require_text(params: dict[str, JsonValue]) -> dict[str, JsonValue]:
    """Refuse half a surrogate pair, which JSON can spell but no reply or journal can hold."""
    to_json(params)
    return params


class Parameter(Record):
    name: str
    type: str
    required: bool


class MethodParameter(Record):
    name: str
    direction: Literal["in", "rout", "inrout"]
    type: str = Field(description="Such as `int32`, `sequence<float32>` or a struct's name.")


class MethodDescription(Record):
    """A method of a skel's IDL interface."""

    name: str
    number: int
    parameters: list[MethodParameter]


class KernelDescription(Record):
    """A kernel that can be opened."""

    name: str
    description: str
    builtin: bool
    raw: bool = Field(description="It takes a method number and plain bytes.")
    inputs: list[str] | None = Field(description="A user's kernel takes any number.")
    outputs: list[str] | None
    constants: list[str] | None = Field(description="An optional one ends in `?`.")
    params: list[Parameter]
    methods: list[MethodDescription] | None = Field(None, description="Those that `call` takes.")


class KernelInfo(Info):
    kernel: str
    session: str
    reservation: str | None
    constants_bytes: int


class OpenKernel(Create[KernelInfo]):
    """`remote_handle64_open`: open a kernel. Its constants are copied to the DSP."""

    call_name = "open_kernel"

    kernel: Name
    session: Id | None = Field(None, description="By default, the reservation's, or the default.")
    reservation: Id | None = Field(None, description="With none, each call borrows what is free.")
    params: Annotated[dict[Name, JsonValue], AfterValidator(_require_text)] = Field(
        default_factory=dict
    )
    constants: dict[Name, TensorRef] = Field(default_factory=dict)


class GetKernel(Get[KernelInfo]):
    call_name, of = "get_kernel", Kind.KERNEL


class ListKernels(ListAll[KernelInfo]):
    call_name, of = "list_kernels", Kind.KERNEL


class CloseKernel(Delete):
    """`remote_handle64_close`: close a kernel's handle."""

    call_name, of = "close_kernel", Kind.KERNEL


class Invoked(Reply):
    outputs: list[TensorInfo] = Field(description="With the shapes that were used.")
    arguments: list[ArgumentInfo] = Field(description="The inputs, and then the outputs.")
    copied_bytes: int
    packet_bytes: int = Field(description="The call's metadata and its copied arguments.")
    dma_bytes: int
    time_us: float = Field(description="An estimate.")
    status: int = Field(description="What a raw kernel returned. For any other kernel, 0.")


class Invoke(Call[Invoked]):
    """`remote_handle64_invoke`: call a kernel. An output may be larger than its result."""

    call_name = "invoke"

    id: Id
    inputs: _Arguments = ()
    outputs: _Arguments = ()
    method: Method = Field(0, description="For a raw kernel.")


class Called(Invoked):
    """`outputs` and `arguments` are those of the caller's tensors."""

    results: dict[str, JsonValue] = Field(
        description="The `rout` values that are not tensors, by name. Empty unless `status` is 0."
    )
    non_finite: list[list[str | int]] = Field(
        description="The path in `results` of each NaN or infinity, which JSON holds as a string."
    )


class CallMethod(Call[Called]):
    """Call a method of a skel's IDL interface by name, as its stub would."""

    call_name, counts_as = "call_method", "invoke"

    id: Id
    method: Name
    arguments: Annotated[dict[Name, JsonValue], AfterValidator(_require_text)] = Field(
        default_factory=dict,
        description="By name. A sequence is a tensor, and a scalar is a number.",
    )
