"""Handles `remote_handle_invoke` and `remote_handle64_invoke`."""

from array import array
from functools import partial

from htpsim_device.core.api.calls import handles
from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.api.fields import ELEMENT_BYTES, DTypeName
from htpsim_device.core.continuations import DriverCall, UnlockedWork
from htpsim_device.core.core import Core
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.core.reporting.format import format_bytes, plural
from htpsim_device.fastrpc.marshalling import QUIET_BYTES
from htpsim_device.fastrpc.scalars_word import ScalarsWord
from htpsim_device.kernels.calls import Invoked
from htpsim_device.kernels.invoker import Invoker
from htpsim_device.kernels.kernel import DmaHandles, Kernel
from htpsim_device.memory.region import Region, Tensor
from htpsim_device.native.calls import HandleInvoke, PlanInvoke, Result
from htpsim_device.native.cdsprpc import violations
from htpsim_device.native.cdsprpc.arguments import Pointers, copy_in, copy_out
from htpsim_device.native.cdsprpc.handles import Handles, HandleState
from htpsim_device.native.process.state import NativeProcess
from htpsim_device.native.process.table import ProcessTable


class InvokeHandlers:
    """Turns a C program's arguments into tensors, and begins an invocation with them."""

    def __init__(
        self,
        core: Core,
        processes: ProcessTable,
        handles: Handles,
        pointers: Pointers,
        invoker: Invoker,
    ) -> None:
        self._core = core
        self._processes = processes
        self._handles = handles
        self._pointers = pointers
        self._invoker = invoker

    @handles(PlanInvoke)
    def plan(self, call: PlanInvoke) -> Result:
        steps = self._pointers.plan(self._processes.caller, call.pointers)
        return Result(payload=memoryview(array("i", steps).tobytes()))

    @handles(HandleInvoke)
    def invoke(self, call: HandleInvoke) -> DriverCall[Result]:
        process = self._processes.caller
        kernel, state = self._handles.find(call.handle)
        inputs, outputs = self._arguments(process, kernel, call)
        copy_in(inputs, call.payload)
        return DriverCall(partial(self._begin, kernel, state, call, inputs, outputs), [kernel])

    def _arguments(
        self, process: NativeProcess, kernel: Kernel, call: HandleInvoke
    ) -> tuple[list[Region], list[Region]]:
        """Return the inputs and the outputs. In each, dma handles come after the buffers."""
        scalars = ScalarsWord.of(call.scalars)
        roles = _roles(scalars.inputs, scalars.outputs, "")
        fd_roles = _roles(scalars.input_fds, scalars.output_fds, " handle")
        if (len(call.pointers), len(call.fds)) != (len(roles), len(fd_roles)):
            count = plural(len(roles) + len(fd_roles), "argument")
            raise violations.rejected(
                f"the scalars count {count}, but their array is NULL.", kernel
            )
        buffers = self._pointers.regions(process, kernel, call.pointers, roles)
        fds = [
            self._pointers.of_dma_handle(process, role, argument)
            for role, argument in zip(fd_roles, call.fds, strict=True)
        ]
        return (
            buffers[: scalars.inputs] + fds[: scalars.input_fds],
            buffers[scalars.inputs :] + fds[scalars.input_fds :],
        )

    def _begin(
        self,
        kernel: Kernel,
        state: HandleState,
        call: HandleInvoke,
        inputs: list[Region],
        outputs: list[Region],
    ) -> Result | UnlockedWork[Result]:
        """View the arguments as 1-D tensors, and start the kernel on them."""
        self._core.objects.require_not_stale(kernel)
        tensors = [
            _flat_tensor(kernel, region, state.dtype_of(position))
            for position, region in enumerate(inputs + outputs)
        ]

        def reply(invoked: Invoked) -> Result:
            status = invoked.status % 2**32
            return Result(status=status, domain=state.domain, payload=copy_out(outputs))

        given, results = tensors[: len(inputs)], tensors[len(inputs) :]
        scalars, fds = ScalarsWord.of(call.scalars), tuple(each.fd for each in call.fds)
        dma_handles = DmaHandles(scalars.input_fds, scalars.output_fds, fds)
        try:
            return self._invoker.begin(
                kernel,
                scalars.method,
                given,
                results,
                reply=reply,
                quiet_bytes=QUIET_BYTES,
                dma_handles=dma_handles,
            )
        except InvalidRequest as error:  # A C program has no exception to learn the cause from.
            raise Violation(catalogue.BAD_ARGUMENT, f"{error}.", kernel) from None


def _roles(inputs: int, outputs: int, suffix: str) -> list[str]:
    """Return the arguments' names for messages, such as `input 0`, inputs first."""
    counts = {"input": inputs, "output": outputs}
    return [f"{role}{suffix} {index}" for role, count in counts.items() for index in range(count)]


def _flat_tensor(kernel: Kernel, region: Region, dtype: DTypeName) -> Tensor:
    """View a region as a 1-D tensor, and refuse one that holds no whole number of elements."""
    count, rest = divmod(region.size_bytes, ELEMENT_BYTES[dtype])
    if rest:
        raise Violation(
            catalogue.TENSOR_MISMATCH,
            f"{kernel} takes {dtype}, but {region} has {format_bytes(region.size_bytes)}.",
            kernel,
            region.buffer,
            hint="Give lengths in bytes, and name the type in the URI, as in `&dtype=uint8`.",
            dtype=dtype,
            size=region.size_bytes,
        )
    return Tensor(region.buffer, region.offset, dtype, (count,))
