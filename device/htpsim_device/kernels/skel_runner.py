"""What the loader and the invoker need of the subsystem that runs skels."""

from collections.abc import Callable, Sequence
from typing import Protocol

from htpsim_device.core.api.calls import ReplyT
from htpsim_device.core.continuations import UnlockedWork
from htpsim_device.fastrpc.arguments import Argument
from htpsim_device.kernels.invocation import Invocation
from htpsim_device.kernels.kernel import DmaHandles, Kernel


class SkelRunner(Protocol):
    """Calls a skel's entry point. Each method makes its reply with `then`, from the status."""

    def open(
        self, kernel: Kernel, uri: str, then: Callable[[int], ReplyT]
    ) -> ReplyT | UnlockedWork[ReplyT]:
        """Load a new kernel's skel and open a handle. The kernel is deleted if that fails."""

    def close(self, kernel: Kernel, then: Callable[[int], ReplyT]) -> ReplyT | UnlockedWork[ReplyT]:
        """Close the handle of a kernel, if it is a live skel's. The caller deletes the kernel."""

    def invoke(
        self,
        invocation: Invocation,
        method: int,
        arguments: Sequence[Argument],
        dma_handles: DmaHandles,
        then: Callable[[int], ReplyT],
    ) -> UnlockedWork[ReplyT]:
        """Call a method with arguments that have been sent to the DSP."""
