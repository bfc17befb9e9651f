"""The calls of the stand-in `libcdsprpc.so`, named for the C functions that make them."""

from collections.abc import Callable
from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, InstanceOf

from htpsim_device.core.api import codes
from htpsim_device.core.api.base_models import Record, Request
from htpsim_device.core.api.calls import Call, Reply
from htpsim_device.core.api.errors import RuleBroken
from htpsim_device.core.api.fields import Flag, Name, Payload
from htpsim_device.memory.pages import Pages

Int = Annotated[int, Field(strict=True, ge=-(2**31), lt=2**31)]
Unsigned = Annotated[int, Field(strict=True, ge=0, lt=2**32)]
Word = Annotated[int, Field(strict=True, ge=0, lt=2**64)]  # A pointer, a size or a handle.
Text = Annotated[str, Field(max_length=2**16)]

# The device's own copy of a file descriptor. The transport fills it in, and closes it afterwards.
Descriptor = Annotated[int | None, Field(exclude=True)]

NO_DOMAIN = -1
NO_BYTES = memoryview(b"")


class Result(Reply):
    """What the C function returns, and what it is to do to its own process first."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    status: int = 0
    value: int = Field(0, description="A handle, an fd or a process's number.")
    domain: int = Field(NO_DOMAIN, description="The calling thread's latest, from now on.")
    freed_bytes: int = Field(0, description="To be made inaccessible, and their fd closed.")
    release_address: int = Field(0, description="An inaccessible range that is to be unmapped.")
    release_bytes: int = 0
    aborts: bool = False
    payload: Payload = Field(default_factory=lambda: NO_BYTES)
    pages: Pages | None = Field(None, exclude=True)
    process: str | None = Field(None, exclude=True)

    @classmethod
    def of_refusal(cls, error: RuleBroken) -> Self:
        """Where no code is known, a refusal is a plain failure."""
        return cls(
            status=(error.code or codes.EFAILED).value, aborts=error.data.get("aborts", False)
        )


class NativeCall(Call[Result]):
    """A call of a process that began with `Start`."""


class Start(NativeCall):
    call_name = "native_start"

    program: Annotated[str, Field(max_length=200)]
    parent: Word = Field(0, description="The number of the process that is about to fork it.")


class Exit(NativeCall):
    """The process's connection has closed. The reply has its leaks."""

    call_name = "native_exit"


class StatusEvent(Record):
    """A call of a status callback, with the pointers that the program registered."""

    function: int
    context: int
    domain: int
    session: int
    status: int


class Listen(NativeCall):
    """Have a process's status events handed to `deliver`, which must not wait."""

    call_name = "native_listen"

    number: Word
    deliver: InstanceOf[Callable[[StatusEvent], object]] = Field(exclude=True)


class RpcmemAlloc(NativeCall):
    """The library has set `address` and `fd` aside for the pages, or else gives address 0."""

    call_name = "rpcmem_alloc"

    size: Word
    address: Word
    fd: Int


class RpcmemFree(NativeCall):
    call_name = "rpcmem_free"

    address: Word


class RpcmemToFd(NativeCall):
    call_name = "rpcmem_to_fd"

    address: Word


class RegisterBuf(NativeCall):
    """With fd -1 it deregisters."""

    call_name = "remote_register_buf"

    address: Word
    size: Word
    fd: Int
    attributes: Int = 0
    offset: Word | None = Field(None, description="In the fd's file, if `address` maps that.")
    descriptor: Descriptor = None


class RegisterFd(NativeCall):
    """The library has set the placeholder `address` aside, or else gives 0."""

    call_name = "remote_register_fd"

    address: Word
    size: Word
    fd: Int
    descriptor: Descriptor = None


class RegisterDmaHandle(NativeCall):
    call_name = "remote_register_dma_handle"

    fd: Int
    size: Unsigned
    attributes: Unsigned
    descriptor: Descriptor = None


class DmaBufSync(NativeCall):
    """`ioctl(fd, DMA_BUF_IOCTL_SYNC)`. The reply's `value` is an `errno`."""

    call_name = "dma_buf_sync"

    flags: Word
    descriptor: Descriptor = None


class InDomain(NativeCall):
    last_domain: Int = Field(NO_DOMAIN, description="What this thread's latest reply gave.")


class FastrpcMmap(InDomain):
    call_name = "fastrpc_mmap"

    domain: Int
    fd: Int
    address: Word
    offset: Int
    size: Word
    flags: Unsigned
    descriptor: Descriptor = None


class FastrpcMunmap(InDomain):
    call_name = "fastrpc_munmap"

    domain: Int
    fd: Int


class HandleOpen(InDomain):
    call_name = "remote_handle_open"

    uri: Text | None
    bits: Literal[32, 64] = Field(description="A 32-bit handle is in the thread's latest domain.")
    has_result: Flag = Field(description="The pointer for the handle is not NULL.")


class HandleClose(NativeCall):
    call_name = "remote_handle_close"

    handle: Word


class Pointer(Request):
    """A buffer argument, with what the library found when it did as `PlanInvoke` said."""

    address: Word
    size: Word
    inode: Word = Field(0, description="Of the file that its fd names now.")
    faults: Flag = Field(False, description="It cannot be read, or as an output written.")


class FdArgument(Request):
    fd: Int
    offset: Unsigned


_Pointers = Annotated[tuple[Pointer, ...], Field(max_length=2 * 255)]
COPY, IGNORE = -1, -2


class PlanInvoke(NativeCall):
    """The reply's payload has a 32-bit number for each: `COPY`, `IGNORE`, or an fd to look at."""

    call_name, inspects = "plan_invoke", True

    pointers: _Pointers


class HandleInvoke(NativeCall):
    """The payload holds the inputs that are copied, and the reply's the outputs that are."""

    call_name = "remote_handle_invoke"

    handle: Word
    scalars: Unsigned
    pointers: _Pointers = ()
    fds: Annotated[tuple[FdArgument, ...], Field(max_length=2 * 15)] = ()
    payload: Payload


class Control(InDomain):
    """The payload holds the struct. So does the reply's if it has changed, and then any URI."""

    request: Unsigned
    size: Unsigned
    domain_name: Text | None = Field(None, description="What the struct's pointer leads to.")
    module_uri: Text | None = None
    payload: Payload


class HandleControl(Control):
    call_name = "remote_handle_control"

    handle: Word | None = None


class SessionControl(Control):
    call_name = "remote_session_control"


class NotModelled(NativeCall):
    call_name = "not_modelled"

    function: Name


_SENT: list[type[NativeCall]] = [
    Start,
    Listen,
    RpcmemAlloc,
    RpcmemFree,
    RpcmemToFd,
    RegisterBuf,
    RegisterFd,
    RegisterDmaHandle,
    DmaBufSync,
    FastrpcMmap,
    FastrpcMunmap,
    HandleOpen,
    HandleClose,
    PlanInvoke,
    HandleInvoke,
    HandleControl,
    SessionControl,
    NotModelled,
]
NATIVE_CALLS = {call.call_name: call for call in _SENT}
