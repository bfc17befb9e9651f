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
    """What the C function returns, and what the library must first do in its own process."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    status: int = 0
    value: int = Field(0, description="A handle, an fd or a process's number.")
    domain: int = Field(NO_DOMAIN, description="The domain that the thread has now used last.")
    freed_bytes: int = Field(0, description="The size of freed rpcmem, to make inaccessible.")
    release_address: int = Field(0, description="An inaccessible range that is to be unmapped.")
    release_bytes: int = 0
    aborts: bool = Field(False, description="The process must abort, as with the real library.")
    payload: Payload = Field(default_factory=lambda: NO_BYTES)
    pages: Pages | None = Field(None, exclude=True)
    process: str | None = Field(None, exclude=True)

    @classmethod
    def of_refusal(cls, error: RuleBroken) -> Self:
        """Turn a refusal into the code that a device returns, or AEE_EFAILED if none is known."""
        aborts = error.data.get("aborts", False)
        return cls(status=(error.code or codes.EFAILED).value, aborts=aborts)


class NativeCall(Call[Result]):
    """A call of a process that began with `Start`."""

    def refusal(self, error: RuleBroken) -> Result:
        """Return the reply that tells the library that this call was refused."""
        return Result.of_refusal(error)


class Start(NativeCall):
    """A process makes its first call, or is about to fork. The reply has its number."""

    call_name = "native_start"

    program: Annotated[str, Field(max_length=200)]
    parent: Word = Field(0, description="The number of the process that is about to fork it.")


class Exit(NativeCall):
    """The process's connection has closed. The reply has its leaks."""

    call_name, counts_as = "native_exit", "exit"


class StatusEvent(Record):
    """A call of a status callback, with the pointers that the program registered."""

    function: int
    context: int
    domain: int
    session: int
    status: int


class Listen(NativeCall):
    """Pass a process's status events to `deliver`, which must not wait."""

    call_name = "native_listen"

    number: Word
    deliver: InstanceOf[Callable[[StatusEvent], object]] = Field(exclude=True)


class Join(NativeCall):
    """Attach another connection to a process, so that its other threads need not wait."""

    call_name, inspects = "native_join", True

    number: Word


class NothingObserved(NativeCall):
    """The program of `htpsim run` has ended, and never made a call."""

    call_name = "nothing_observed"

    program: Text


class InvalidAccess(NativeCall):
    """The process is about to get SIGSEGV for touching `address`, which may be freed rpcmem."""

    call_name = "invalid_access"

    address: Word


class RpcmemAlloc(NativeCall):
    """Allocate pages, for which the library has set `address` and `fd` aside.

    `address` is 0, or `fd` is -1, if the process had none left.
    """

    call_name, counts_as = "rpcmem_alloc", "alloc"

    size: Word
    address: Word
    fd: Int


class RpcmemFree(NativeCall):
    """Free the rpcmem that starts at `address`. The reply has the fd for the library to close."""

    call_name, counts_as = "rpcmem_free", "free"

    address: Word


class RpcmemToFd(NativeCall):
    """Look up the fd of the rpcmem that starts at `address`."""

    call_name = "rpcmem_to_fd"

    address: Word


class RegisterBuf(NativeCall):
    """Register a range of the program's own memory, or with fd -1 deregister it."""

    call_name = "remote_register_buf"

    address: Word
    size: Word
    fd: Int
    attributes: Int = 0
    offset: Word | None = Field(None, description="In the fd's file, if `address` maps that.")
    descriptor: Descriptor = None

    @property
    def deregisters(self) -> bool:
        return self.fd == -1

    @property
    def counts_as(self) -> str:  # type: ignore[override]
        return "deregister_fastrpc" if self.deregisters else "register_fastrpc"


class RegisterFd(NativeCall):
    """Register an fd under a placeholder `address`, which is 0 if the library could get none."""

    call_name, counts_as = "remote_register_fd", "register_fastrpc"

    address: Word
    size: Word
    fd: Int
    descriptor: Descriptor = None


class RegisterDmaHandle(NativeCall):
    """Allow an fd to be passed as an argument of one invoke."""

    call_name, counts_as = "remote_register_dma_handle", "register_fastrpc"

    fd: Int
    size: Unsigned
    attributes: Unsigned
    descriptor: Descriptor = None


class DmaBufSync(NativeCall):
    """`ioctl(fd, DMA_BUF_IOCTL_SYNC)`: maintain the CPU's cache. The `value` is an errno."""

    call_name, counts_as = "dma_buf_sync", "sync"

    flags: Word
    descriptor: Descriptor = None


class InDomain(NativeCall):
    """A call for which domain -1 means the one that the calling thread used last."""

    last_domain: Int = Field(NO_DOMAIN, description="What this thread's latest reply gave.")


class FastrpcMmap(InDomain):
    """Map the memory behind an fd into a domain's session."""

    call_name, counts_as = "fastrpc_mmap", "map"

    domain: Int
    fd: Int
    address: Word
    offset: Int
    size: Word
    flags: Unsigned
    descriptor: Descriptor = None


class FastrpcMunmap(InDomain):
    """Unmap an fd from a domain's session."""

    call_name, counts_as = "fastrpc_munmap", "unmap"

    domain: Int
    fd: Int


class HandleOpen(InDomain):
    """Open the kernel that a URI names, and its domain's session if that is not open yet."""

    call_name, counts_as = "remote_handle_open", "open_kernel"

    uri: Text | None = None
    bits: Literal[32, 64] = Field(description="A 32-bit handle is in the thread's latest domain.")
    has_result: Flag = Field(description="The pointer for the handle is not NULL.")
    # Where the program would have its skels found.
    library_path: Text | None = Field(None, exclude=True)
    working_folder: Text | None = Field(None, exclude=True)


class HandleClose(NativeCall):
    """Close a handle. The 64-bit function also ends a session that has no other handle."""

    call_name, counts_as = "remote_handle_close", "close_kernel"

    handle: Word
    bits: Literal[32, 64] = 64


class Pointer(Request):
    """A buffer argument, with what the library found when it followed `PlanInvoke`'s reply."""

    address: Word
    size: Word
    inode: Word = Field(0, description="Of the file that its fd names now.")
    faults: Flag = Field(False, description="It cannot be read, or as an output written.")


class FdArgument(Request):
    """An argument that is a dma handle."""

    fd: Int
    offset: Unsigned


_Pointers = Annotated[tuple[Pointer, ...], Field(max_length=2 * 255)]
COPY, IGNORE = -1, -2


class PlanInvoke(NativeCall):
    """Ask what the library must send for each buffer argument of the invoke that follows.

    The reply's payload has a 32-bit number for each: `COPY` to send its bytes, an fd to send the
    inode that the fd has now, or `IGNORE`.
    """

    call_name, inspects = "plan_invoke", True

    pointers: _Pointers


class HandleInvoke(NativeCall):
    """Call a kernel. The payload has the copied inputs, and the reply's the copied outputs."""

    call_name, counts_as = "remote_handle_invoke", "invoke"

    handle: Word
    scalars: Unsigned
    pointers: _Pointers = ()
    fds: Annotated[tuple[FdArgument, ...], Field(max_length=2 * 15)] = ()
    payload: Payload


class Control(InDomain):
    """A control request, whose struct is the payload.

    If the request changes the struct, the reply's payload has the new one, followed by any URI.
    """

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


class SystemRequest(NativeCall):
    """Ask about the whole chip. The reply's payload has a `fastrpc_domain` for each DSP."""

    call_name = "remote_system_request"

    request: Int | None = Field(None, description="None if the pointer is NULL.")
    flags: Word = 0


class NotModelled(NativeCall):
    """The program calls a function that htpsim does not model."""

    call_name = "not_modelled"

    function: Name


_SENT: list[type[NativeCall]] = [
    Start,
    Listen,
    Join,
    InvalidAccess,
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
    SystemRequest,
    NotModelled,
]
NATIVE_CALLS = {call.call_name: call for call in _SENT}
