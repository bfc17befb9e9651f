"""What the device needs of its connection to a DSP process. A replay has one with no process."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, Protocol

from htpsim_device.core.api.calls import Caller
from htpsim_device.kernels.skel import Skel
from htpsim_device.memory.pages import Pages
from htpsim_device.native.dsp.calls import DspCall, DspResult, Stack

# Makes a call on the device. It waits for the device's lock, so no handler may use it.
Dispatch = Callable[[DspCall, Caller], DspResult]


class SkelRequest(NamedTuple):
    """One call of the skel's entry point."""

    host_call: int  # The `seq` of the host's call.
    method: Literal["invoke", "open", "close"] | None
    handle: int = 0
    scalars: int = 0
    # Three numbers for each argument: a region, an offset in it and a size. A dma handle has an
    # fd and an offset.
    arguments: Sequence[int] = ()
    uri: str = ""
    unloads: bool = False  # The skel's destructors run after the method.


class Returned(NamedTuple):
    """What the skel's entry point returned."""

    status: int
    handle: int = 0  # From `open`.


class PendingCall(Protocol):
    """A request that a thread of the DSP process is running."""

    def wait(self, timeout_s: float) -> Returned | None:
        """Wait for up to `timeout_s`. Raises `ConnectionError` if the process has ended."""


class Link(Protocol):
    """The connection to one DSP process. Only `call` and `stacks` wait."""

    def push(
        self, event: str, pages: Pages | None = None, /, payload: bytes = b"", **fields: object
    ) -> None:
        """Send an event, which the process handles before any later call or reply."""

    def call(self, request: SkelRequest) -> PendingCall:
        """Start the process if it is not running yet, and have a thread of it run `request`."""

    def stacks(self, host_call: int) -> list[Stack]:
        """Return where the threads are, starting with the one that runs `host_call`."""

    def is_debugged(self) -> bool:
        """Tell whether a debugger is attached, or is expected."""

    def stop(self) -> None:
        """End the process at once."""


class LinkTerms(NamedTuple):
    """What a link is made from."""

    skel: Skel
    number: int  # Of the DSP process.
    owner: str  # The host's process, whose session it is.
    dispatch: Dispatch
    hide_folders: bool
