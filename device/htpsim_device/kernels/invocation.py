"""Calling a kernel: marshal its arguments, run it, and survive it."""

from collections.abc import Sequence

import numpy as np

from htpsim_device.core.api.calls import handles
from htpsim_device.core.api.errors import InvalidRequest, LimitExceeded, RuleBroken
from htpsim_device.core.call_context import ArgumentTransfer
from htpsim_device.core.reporting.format import join_words, plural
from htpsim_device.fastrpc.arguments import Argument
from htpsim_device.fastrpc.marshalling import Marshaller
from htpsim_device.kernels import attribution
from htpsim_device.kernels.calls import Invoke, Invoked
from htpsim_device.kernels.dsp import Dsp
from htpsim_device.kernels.kernel import DspServices, Kernel
from htpsim_device.kernels.tensor import DspTensor
from htpsim_device.memory.hazards import Agent, Use
from htpsim_device.memory.region import Tensor
from htpsim_device.vtcm.reservation import Reservation, VtcmBuffer


class Invoker:
    def __init__(self, services: DspServices, marshaller: Marshaller) -> None:
        self._services = services
        self._core = services.core
        self._marshaller = marshaller

    @handles(Invoke)
    def invoke(self, call: Invoke) -> Invoked:
        handle = self._core.objects.use(Kernel, call.id)
        tensor = self._marshaller.resolver.tensor
        inputs, outputs = ([tensor(ref) for ref in refs] for refs in (call.inputs, call.outputs))
        return self.call(handle, call.method, inputs, outputs)

    def call(
        self,
        handle: Kernel,
        method: int,
        inputs: Sequence[Tensor],
        outputs: Sequence[Tensor],
        *,
        quiet_bytes: int = 0,
    ) -> Invoked:
        core = self._core
        _check_arguments(handle, inputs, outputs)
        dsp = Dsp(self._services, handle, self._reservation(handle))
        start_us, dma_before_bytes = core.clock.now_us, core.traffic.dma_bytes
        with self._marshaller.on_dsp(
            handle, handle.session, inputs, outputs, quiet_bytes=quiet_bytes
        ) as marshalled:
            seen = [_as_seen(dsp, handle, argument) for argument in marshalled.arguments]
            results = seen[len(inputs) :]
            try:
                status = self._run(dsp, handle, method, seen[: len(inputs)], results[:])
                dsp.require_nothing_in_flight()
            finally:
                dsp.end()
        handle.session.runs += 1
        core.call_context.transfers = [
            _transfer(handle, argument) for argument in marshalled.arguments
        ]
        return Invoked(
            outputs=[
                (given if handle.definition.raw else given.reshaped(result.shape)).info()
                for given, result in zip(outputs, results, strict=True)
            ],
            arguments=[argument.info() for argument in marshalled.arguments],
            copied_bytes=marshalled.copied_bytes,
            packet_bytes=marshalled.packet_bytes,
            dma_bytes=core.traffic.dma_bytes - dma_before_bytes,
            time_us=core.clock.now_us - start_us,
            status=status,
        )

    def _reservation(self, handle: Kernel) -> Reservation | None:
        if handle.reservation_id is None:
            return None
        reservation = self._core.objects.use(Reservation, handle.reservation_id)
        if violation := reservation.used_while_yielded(handle):
            raise violation
        return reservation

    def _run(
        self,
        dsp: Dsp,
        handle: Kernel,
        method: int,
        inputs: list[DspTensor],
        outputs: list[DspTensor],
    ) -> int:
        definition, keywords = handle.definition, handle.keywords
        if definition.signature is not None:
            if self._core.mode == "strict":  # Refuse before the first tile, not part way through.
                for tensors, use in ((inputs, Use.READ), (outputs, Use.WRITE)):
                    for each in tensors:
                        each.tensor.check(self._core, Agent.DMA, use)
            # Else the result would depend on the size of the tiles, and so on who else has VTCM.
            inputs = [dsp.duplicate(x) if _lies_under(x, outputs) else x for x in inputs]
            with np.errstate(all="ignore"):  # The DSP's arithmetic overflows in silence.
                definition.function(dsp, *inputs, *outputs, **keywords)
            return 0
        try:
            if definition.raw:
                return int(definition.function(dsp, method, inputs, outputs, **keywords) or 0)
            definition.function(dsp, inputs, outputs, **keywords)
        except (RuleBroken, LimitExceeded, KeyboardInterrupt):
            raise
        except BaseException as error:
            crash = attribution.crash(self._core, definition, error, handle, handle.session)
            dsp.end()
            self._services.sessions.kill(handle.session, f"{handle} crashed", noticed=True)
            raise crash from None
        return 0


def _as_seen(dsp: Dsp, handle: Kernel, argument: Argument) -> DspTensor:
    tensor = argument.seen
    if handle.definition.raw:
        tensor = Tensor(tensor.buffer, tensor.offset, "uint8", (tensor.size_bytes,))
    return DspTensor(dsp, tensor, is_output=argument.role == "output")


def _lies_under(x: DspTensor, outputs: Sequence[DspTensor]) -> bool:
    spans = [
        span for y in outputs if y.tensor.memory is x.tensor.memory for _, span in y.tensor.pieces
    ]
    if not spans:
        return False
    under = x.tensor.ranges()
    return any(any(under.within(span)) for span in spans)


def _transfer(handle: Kernel, argument: Argument) -> ArgumentTransfer:
    given = argument.given
    # A native program's plain memory stands in for the kernel, and is no buffer of its own.
    buffer = None if given.buffer.id == handle.id else given.buffer
    return ArgumentTransfer(
        handle, argument.role, str(argument), buffer, given.size_bytes, argument.copied
    )


def _check_arguments(handle: Kernel, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
    definition = handle.definition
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
        if isinstance(buffer, VtcmBuffer) and buffer.reservation.session is not handle.session:
            raise InvalidRequest(
                f"{buffer} is VTCM of {buffer.reservation.session}, which {handle} in "
                f"{handle.session} cannot reach"
            )
        if not definition.raw:
            tensor.require_aligned()
