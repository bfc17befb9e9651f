"""Calls a kernel: sends it its arguments, runs it, and handles its crash or its timeout."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic

import numpy as np

from htpsim_device.core.api.calls import ReplyT, handles
from htpsim_device.core.api.errors import InvalidRequest, LimitExceeded, RuleBroken
from htpsim_device.core.call_context import ArgumentTransfer
from htpsim_device.core.continuations import TakeTurn, UnlockedWork
from htpsim_device.core.reporting.format import join_words, plural
from htpsim_device.fastrpc.arguments import Argument
from htpsim_device.fastrpc.marshalling import Marshalled, Marshaller
from htpsim_device.kernels import attribution
from htpsim_device.kernels.calls import Invoke, Invoked
from htpsim_device.kernels.dsp import Dsp
from htpsim_device.kernels.invocation import Invocation
from htpsim_device.kernels.kernel import NO_DMA_HANDLES, DmaHandles, DspServices, Kernel
from htpsim_device.kernels.skel_runner import SkelRunner
from htpsim_device.kernels.tensor import DspTensor
from htpsim_device.kernels.thread import KernelThread
from htpsim_device.memory.hazards import Agent, Use
from htpsim_device.memory.region import Tensor
from htpsim_device.vtcm.reservation import Reservation, VtcmBuffer


class Invoker:
    """Begins and ends invocations, for the SDK's `Invoke` and for C's `remote_handle64_invoke`."""

    def __init__(
        self,
        services: DspServices,
        marshaller: Marshaller,
        skels: SkelRunner,
        kernel_seconds: float,
    ) -> None:
        self._services = services
        self._core = services.core
        self._marshaller = marshaller
        self._skels = skels
        self._kernel_seconds = kernel_seconds

    @handles(Invoke)
    def invoke(self, call: Invoke) -> Invoked | UnlockedWork[Invoked]:
        kernel = self._core.objects.use(Kernel, call.id)
        tensor = self._marshaller.resolver.tensor
        inputs, outputs = ([tensor(ref) for ref in refs] for refs in (call.inputs, call.outputs))
        return self.begin(kernel, call.method, inputs, outputs, reply=lambda invoked: invoked)

    def begin(
        self,
        kernel: Kernel,
        method: int,
        inputs: Sequence[Tensor],
        outputs: Sequence[Tensor],
        *,
        reply: Callable[[Invoked], ReplyT],
        quiet_bytes: int = 0,
        dma_handles: DmaHandles = NO_DMA_HANDLES,
    ) -> ReplyT | UnlockedWork[ReplyT]:
        """Run a built-in kernel to its end, or return the work that runs a user's kernel.

        `reply` turns the outcome into the caller's reply. A copied argument of up to `quiet_bytes`
        gets no `hidden-copy` warning.
        """
        _check_arguments(kernel, inputs, outputs)
        reservation = self._reservation(kernel)
        invocation = Invocation(services=self._services, kernel=kernel, reservation=reservation)
        marshalled = self._marshaller.send(invocation, kernel, kernel.session, inputs, outputs)
        seen = [_as_seen(invocation, argument) for argument in marshalled.arguments]
        given, results = seen[: len(inputs)], seen[len(inputs) :]

        def end(status: int) -> ReplyT:
            return reply(self._end(invocation, marshalled, results, status, quiet_bytes))

        if kernel.definition.signature is not None:
            _run_builtin(Dsp(invocation), kernel, given, results)
            return end(0)
        _pin_for_other_calls(invocation, marshalled)
        if skel := kernel.definition.skel:
            for argument in marshalled.arguments:
                argument.name = skel.argument_names.get((method, argument.role, argument.index))
            return self._skels.invoke(invocation, method, marshalled.arguments, dma_handles, end)
        function = partial(_run_users, Dsp(invocation), kernel, method, given, results[:])
        return UsersKernelWork(invocation, KernelThread(function), end, self._kernel_seconds)

    def _reservation(self, kernel: Kernel) -> Reservation | None:
        """Return the reservation that the kernel was opened with, if it may be used now."""
        if kernel.reservation_id is None:
            return None
        reservation = self._core.objects.use(Reservation, kernel.reservation_id)
        if violation := reservation.used_while_yielded(kernel):
            raise violation
        return reservation

    def _end(
        self,
        invocation: Invocation,
        marshalled: Marshalled,
        results: Sequence[DspTensor],
        status: int,
        quiet_bytes: int,
    ) -> Invoked:
        """Finish an invocation whose kernel has returned, and describe it."""
        kernel, arguments = invocation.kernel, marshalled.arguments
        invocation.require_nothing_in_flight()
        invocation.leave_dsp()
        self._marshaller.bring_back(marshalled, quiet_bytes)
        kernel.session.runs += 1
        self._core.call_context.transfers = [_transfer(kernel, each) for each in arguments]
        outputs = [each.given for each in arguments if each.role == "output"]
        return Invoked(
            outputs=[
                (given if kernel.definition.raw else given.reshaped(result.shape)).info()
                for given, result in zip(outputs, results, strict=True)
            ],
            arguments=[argument.info() for argument in arguments],
            copied_bytes=marshalled.copied_bytes,
            packet_bytes=marshalled.packet_bytes,
            dma_bytes=invocation.dma_bytes,
            time_us=invocation.time_us,
            status=status,
        )


@dataclass(eq=False)
class UsersKernelWork(UnlockedWork[ReplyT], Generic[ReplyT]):
    """Runs a user's kernel outside the device's lock, since it may wait for another thread."""

    invocation: Invocation
    thread: KernelThread
    end_with_status: Callable[[int], ReplyT]
    limit_seconds: float

    def __post_init__(self) -> None:
        self._deadline_s = time.monotonic() + self.limit_seconds
        self.invocation.on_release(self.thread.stop)

    def start(self, take_turn: TakeTurn) -> None:
        self.invocation.take_turn = partial(self.thread.guarded, take_turn)
        self.thread.start()

    def wait(self, timeout_s: float) -> bool:
        """Wait up to `timeout_s`, and tell whether the kernel has ended or run out of time."""
        return self.thread.done.wait(timeout_s) or time.monotonic() > self._deadline_s

    def pause(self) -> dict[str, Any]:
        """Keep the kernel's borrowed VTCM from other calls, and return what the kernel holds."""
        return self.invocation.pause()

    def resume(self) -> None:
        """Give the kernel back the VTCM that `pause` set aside, before it uses the device again.

        The time and DMA traffic of the calls in between are left out of the kernel's counts.
        """
        self.invocation.resume()

    def end(self) -> ReplyT:
        """Return the call's reply, or raise its refusal. A crash or a timeout kills the session."""
        core, kernel, thread = self.invocation.core, self.invocation.kernel, self.thread
        self.invocation.require_not_cut_short()
        if thread.status is not None:
            return self.end_with_status(thread.status)
        if isinstance(thread.error, RuleBroken | LimitExceeded | KeyboardInterrupt):
            raise thread.error
        if thread.error is None:
            refusal = attribution.timeout(core, kernel, thread.stack(), self.limit_seconds)
        else:
            refusal = attribution.crash(core, kernel, thread.error)
        cause = f"{kernel} {'crashed' if thread.error else 'timed out'}"
        self.invocation.services.sessions.kill(kernel.session, cause, noticed=True)
        raise refusal


def _run_builtin(
    dsp: Dsp, kernel: Kernel, inputs: Sequence[DspTensor], outputs: Sequence[DspTensor]
) -> None:
    """Run a built-in kernel to its end, on copies of any inputs that overlap its outputs."""
    if dsp.core.mode == "strict":  # Refuse before the first tile, not part way through.
        for tensors, use in ((inputs, Use.READ), (outputs, Use.WRITE)):
            for each in tensors:
                each.tensor.check(dsp.core, Agent.DMA, use)
    # Else the result would depend on the size of the tiles, and so on who else has VTCM.
    inputs = [dsp.duplicate(x) if _overlaps_any(x, outputs) else x for x in inputs]
    with np.errstate(all="ignore"):  # The DSP's arithmetic overflows in silence.
        kernel.definition.function(dsp, *inputs, *outputs, **kernel.keywords)


def _run_users(
    dsp: Dsp, kernel: Kernel, method: int, inputs: list[DspTensor], outputs: list[DspTensor]
) -> int:
    """Call a user's kernel, and return its status, which is 0 unless the kernel is raw."""
    function = kernel.definition.function
    if kernel.definition.raw:
        return int(function(dsp, method, inputs, outputs, **kernel.keywords) or 0)
    function(dsp, inputs, outputs, **kernel.keywords)
    return 0


def _pin_for_other_calls(invocation: Invocation, marshalled: Marshalled) -> None:
    """Pin all that the kernel works on, since other calls will be answered while it runs."""
    if invocation.reservation is not None:
        invocation.pin(invocation.reservation)
    for argument in marshalled.arguments:
        if argument.given.size_bytes:
            invocation.pin_buffer(argument.given.buffer)
        if argument.mapping is not None:
            invocation.pin(argument.mapping)


def _as_seen(invocation: Invocation, argument: Argument) -> DspTensor:
    """Return an argument as the kernel gets it, which for a raw kernel is plain bytes."""
    tensor = argument.seen
    if invocation.kernel.definition.raw:
        tensor = Tensor(tensor.buffer, tensor.offset, "uint8", (tensor.size_bytes,))
    return DspTensor(invocation, tensor, is_output=argument.role == "output")


def _overlaps_any(x: DspTensor, outputs: Sequence[DspTensor]) -> bool:
    spans = [
        span for y in outputs if y.tensor.memory is x.tensor.memory for _, span in y.tensor.pieces
    ]
    if not spans:
        return False
    under = x.tensor.ranges()
    return any(any(under.within(span)) for span in spans)


def _transfer(kernel: Kernel, argument: Argument) -> ArgumentTransfer:
    """Describe how one argument reached the kernel, for the dashboard's flows."""
    buffer = argument.given.buffer
    # A native program's plain memory is no buffer of the device's, and has the kernel's id.
    buffer_id, buffer_name = (None, None) if buffer.id == kernel.id else (buffer.id, buffer.name)
    return ArgumentTransfer(
        kernel.id,
        kernel.name or kernel.definition.name,
        argument.role,
        str(argument),
        buffer_id,
        buffer_name,
        argument.copied,
        argument.given.size_bytes,
    )


def _check_arguments(kernel: Kernel, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
    """Refuse a wrong number of arguments, a misaligned one, or another session's VTCM."""
    definition = kernel.definition
    if signature := definition.signature:
        for role, given, names in (
            ("input", inputs, signature.inputs),
            ("output", outputs, signature.outputs),
        ):
            if len(given) != len(names):
                raise InvalidRequest(
                    f"kernel {definition.name!r} takes {plural(len(names), role)} "
                    f"({join_words(names)}), not {len(given)}"
                )
    for tensor in (*inputs, *outputs):
        buffer = tensor.buffer
        if isinstance(buffer, VtcmBuffer) and buffer.reservation.session is not kernel.session:
            raise InvalidRequest(
                f"{buffer} is VTCM of {buffer.reservation.session}, which {kernel} in "
                f"{kernel.session} cannot reach"
            )
        if not definition.raw:
            tensor.require_aligned()
