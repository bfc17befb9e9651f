"""Opens, invokes and closes the handles of skels."""

from collections.abc import Callable, Sequence

from htpsim_device.core.api.calls import ReplyT
from htpsim_device.core.continuations import UnlockedWork
from htpsim_device.fastrpc.arguments import Argument
from htpsim_device.fastrpc.scalars_word import ScalarsWord
from htpsim_device.kernels.invocation import Invocation
from htpsim_device.kernels.kernel import DmaHandles, DspServices, Kernel
from htpsim_device.memory.hazards import Agent, Use
from htpsim_device.native.dsp.arguments import ArgumentRegions
from htpsim_device.native.dsp.link import Returned, SkelRequest
from htpsim_device.native.dsp.process import DspProcesses, HostCall
from htpsim_device.native.dsp.work import SkelWork


class Skels:
    """Runs skels for the loader and the invoker, each in the DSP process of its session."""

    def __init__(
        self, services: DspServices, processes: DspProcesses, kernel_seconds: float
    ) -> None:
        self._services = services
        self._core = services.core
        self._processes = processes
        self._arguments = ArgumentRegions()
        self._kernel_seconds = kernel_seconds

    def open(
        self, kernel: Kernel, uri: str, then: Callable[[int], ReplyT]
    ) -> ReplyT | UnlockedWork[ReplyT]:
        """Load a new kernel's skel, and call `then` with the status of its `open`.

        The kernel is deleted again unless that is 0.
        """
        skel, context = kernel.definition.skel, self._core.call_context
        assert skel is not None
        opened = False

        def end(returned: Returned) -> ReplyT:
            nonlocal opened
            opened, process.handles[kernel] = returned.status == 0, returned.handle
            return then(returned.status)

        def delete_unless_opened() -> None:
            if not opened:
                self._core.objects.end(kernel)

        context.on_end.append(delete_unless_opened)
        process = self._processes.load(kernel, skel)
        if not skel.facts.handles:
            return end(Returned(0))
        return self._work(self._invocation(kernel), SkelRequest(context.seq, "open", uri=uri), end)

    def close(self, kernel: Kernel, then: Callable[[int], ReplyT]) -> ReplyT | UnlockedWork[ReplyT]:
        """Call `then` with the status of the skel's `close`. The caller deletes the kernel.

        With the last handle the skel's destructors run too, as when a device unloads it.
        """
        skel = kernel.definition.skel
        if kernel.stale_cause or skel is None:
            return then(0)
        process = self._processes.running(kernel)
        process.is_unloading = len(process.handles) == 1
        request = SkelRequest(
            self._core.call_context.seq,
            "close" if skel.facts.handles else None,
            unloads=process.is_unloading,
        )
        return self._work(self._invocation(kernel), request, lambda done: then(done.status))

    def invoke(
        self,
        invocation: Invocation,
        method: int,
        arguments: Sequence[Argument],
        dma_handles: DmaHandles,
        then: Callable[[int], ReplyT],
    ) -> UnlockedWork[ReplyT]:
        """Give the skel its arguments, and call `then` with the status of its method."""
        process = self._processes.running(invocation.kernel)
        inputs = [each for each in arguments if each.role == "input"]
        outputs = arguments[len(inputs) :]
        input_count = len(inputs) - dma_handles.inputs
        output_count = len(outputs) - dma_handles.outputs
        buffers = [*inputs[:input_count], *outputs[:output_count]]
        by_fd = [each.seen for each in (*inputs[input_count:], *outputs[output_count:])]
        fds = dma_handles.fds or [each.buffer.require_fd("a dma handle") for each in by_fd]
        for argument in arguments:
            self._check_hazards(argument)
        numbers = self._arguments.share(invocation, process, buffers)
        for fd, tensor in zip(fds, by_fd, strict=True):
            numbers += [fd, tensor.offset, 0]
        word = ScalarsWord(
            method, input_count, output_count, dma_handles.inputs, dma_handles.outputs
        )
        request = SkelRequest(self._core.call_context.seq, "invoke", 0, word.packed(), numbers)
        work = self._work(invocation, request, lambda returned: then(returned.status))
        work.host_call.dma_handles = {fd: each.buffer for fd, each in zip(fds, by_fd, strict=True)}
        return work

    def _invocation(self, kernel: Kernel) -> Invocation:
        return Invocation(services=self._services, kernel=kernel, reservation=None)

    def _work(
        self, invocation: Invocation, request: SkelRequest, end: Callable[[Returned], ReplyT]
    ) -> SkelWork[ReplyT]:
        kernel, processes = invocation.kernel, self._processes
        process = processes.running(kernel)
        return SkelWork(
            invocation,
            process,
            HostCall(invocation),
            request._replace(handle=process.handles[kernel]),
            end,
            processes.dispatch,
            self._kernel_seconds,
        )

    def _check_hazards(self, argument: Argument) -> None:
        """Take it that the skel reads the whole of an input, and may write any of an output."""
        use = Use.READ if argument.role == "input" else Use.VIEW
        argument.seen.check(self._core, Agent.DSP, use)
        argument.seen.note(Agent.DSP, use)
