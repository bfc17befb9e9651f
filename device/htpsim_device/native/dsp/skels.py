"""Opens, invokes and closes the handles of skels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from htpsim_device.core.api.calls import ReplyT
from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.continuations import UnlockedWork
from htpsim_device.core.reporting.format import join_words
from htpsim_device.fastrpc.arguments import Argument
from htpsim_device.kernels.invocation import Invocation
from htpsim_device.kernels.kernel import DmaHandles, DspServices, Kernel
from htpsim_device.memory.hazards import Agent, Use
from htpsim_device.memory.ranges import Span
from htpsim_device.native.dsp.link import Returned, SkelRequest
from htpsim_device.native.dsp.process import DspProcess, DspProcesses, HostCall
from htpsim_device.native.dsp.work import SkelWork

_KEEP_NO_POINTER = (
    "Keep no pointer to an argument after its call. Copy the data, or map the buffer with "
    "`fastrpc_mmap` and reach it through `HAP_mmap_get`."
)


class Skels:
    """Runs skels for the loader and the invoker, each in the DSP process of its session."""

    def __init__(
        self, services: DspServices, processes: DspProcesses, kernel_seconds: float
    ) -> None:
        self._services = services
        self._core = services.core
        self._processes = processes
        self._kernel_seconds = kernel_seconds

    def open(
        self, kernel: Kernel, uri: str, then: Callable[[int], ReplyT]
    ) -> ReplyT | UnlockedWork[ReplyT]:
        """Load a new kernel's skel, and call `then` with the status of its `open`.

        The kernel is deleted again unless that is 0.
        """
        skel, context = kernel.definition.skel, self._core.call_context
        assert skel is not None
        process = self._processes.load(kernel, skel)
        if not skel.facts.handles:
            return then(0)
        opened = False

        def end(returned: Returned) -> ReplyT:
            nonlocal opened
            opened, process.handles[kernel] = returned.status == 0, returned.handle
            return then(returned.status)

        def delete_unless_opened() -> None:
            if not opened:
                self._core.objects.end(kernel)

        context.on_end.append(delete_unless_opened)
        return self._work(self._invocation(kernel), SkelRequest(context.seq, "open", uri=uri), end)

    def close(self, kernel: Kernel, then: Callable[[int], ReplyT]) -> ReplyT | UnlockedWork[ReplyT]:
        """Call `then` with the status of the skel's `close`. The caller deletes the kernel."""
        skel = kernel.definition.skel
        if kernel.stale_cause or not (skel and skel.facts.handles):
            return then(0)
        request = SkelRequest(self._core.call_context.seq, "close")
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
        numbers = _share(invocation, process, buffers)
        for fd, tensor in zip(fds, by_fd, strict=True):
            numbers += [fd, tensor.offset, 0]
        scalars = method << 24 | input_count << 16 | output_count << 8
        scalars |= dma_handles.inputs << 4 | dma_handles.outputs
        request = SkelRequest(self._core.call_context.seq, "invoke", 0, scalars, numbers)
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
            HostCall(invocation.created, kernel),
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


@dataclass
class _Group:
    """Arguments that overlap. They share a region, so that they overlap on the DSP too."""

    span: Span
    arguments: list[Argument]


def _share(invocation: Invocation, process: DspProcess, arguments: Sequence[Argument]) -> list[int]:
    """Make regions that last for the call, and return each argument's region, offset and size."""
    places: dict[int, tuple[int, int, int]] = {}
    for group in _groups(arguments):
        first = group.arguments[0]
        region = process.regions.add(
            "vtcm" if first.seen.buffer.buffer_kind == "vtcm" else "argument",
            f"{join_words(map(str, group.arguments))} ({first.given.buffer}) of {invocation}",
            first.seen.memory,
            group.span,
            first.given.buffer,
        )
        how = "was good only for the call"
        invocation.on_release(partial(process.regions.end, region, how, hint=_KEEP_NO_POINTER))
        for each in group.arguments:
            span = _span(each)
            places[id(each)] = region.number, span.start - group.span.start, span.size
    return [number for each in arguments for number in places.get(id(each), (0, 0, 0))]


def _groups(arguments: Sequence[Argument]) -> list[_Group]:
    """Group the arguments that are not empty."""
    groups: list[_Group] = []
    filled = (each for each in arguments if each.seen.size_bytes)
    for argument in sorted(filled, key=lambda each: (each.seen.memory.number, _span(each).start)):
        span, last = _span(argument), groups[-1] if groups else None
        if (
            last
            and last.arguments[0].seen.memory is argument.seen.memory
            and last.span.overlaps(span)
        ):
            last.span = Span(last.span.start, max(last.span.end, span.end) - last.span.start)
            last.arguments.append(argument)
        else:
            groups.append(_Group(span, [argument]))
    return groups


def _span(argument: Argument) -> Span:
    span = argument.seen.contiguous_span()
    if span is None:
        raise InvalidRequest(f"{argument}, {argument.given}, has gaps, and a skel takes a pointer")
    return span
