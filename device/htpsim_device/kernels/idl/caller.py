"""Handles `kernel.call`: does a stub's part of a call to an IDL method, and then invokes it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np

from htpsim_device.core.api.calls import handles
from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.continuations import DriverCall, UnlockedWork
from htpsim_device.core.reporting.format import quoted
from htpsim_device.fastrpc.marshalling import QUIET_BYTES, Marshaller
from htpsim_device.kernels.calls import Called, CallMethod, Invoked
from htpsim_device.kernels.idl.interface import EXTENDED_METHOD, IdlMethod
from htpsim_device.kernels.idl.packing import PackedCall, Part
from htpsim_device.kernels.idl.values import non_finite_paths
from htpsim_device.kernels.invoker import Invoker
from htpsim_device.kernels.kernel import DmaHandles, DspServices, Kernel
from htpsim_device.memory.buffer import Buffer, Layout
from htpsim_device.memory.calls import TensorRef
from htpsim_device.memory.hazards import Agent
from htpsim_device.memory.region import Tensor

ItemT = TypeVar("ItemT")

_STUB_ADDRESS = 0x1000  # Below every buffer's, so that the stub's memory overlaps none of them.


@dataclass(eq=False, repr=False, kw_only=True)
class _StubMemory(Buffer):
    """The values, lengths and strings of one call."""

    def __str__(self) -> str:
        return "the call's own values"


class MethodCaller:
    """Calls the methods of skels by name."""

    def __init__(self, services: DspServices, marshaller: Marshaller, invoker: Invoker) -> None:
        self._core = services.core
        self._host = services.host
        self._resolver = marshaller.resolver
        self._invoker = invoker

    @handles(CallMethod)
    def call_method(self, call: CallMethod) -> DriverCall[Called]:
        kernel = self._core.objects.use(Kernel, call.id)
        method = _method_of(kernel, call.method)
        try:
            packed = PackedCall(method, call.arguments)
        except InvalidRequest as error:
            subject = f"method {method.name!r} of kernel {kernel.definition.name!r}"
            raise InvalidRequest(f"{subject}: {error}") from None
        parts = packed.arguments["input"].parts + packed.arguments["output"].parts
        tensors = self._tensors(kernel, parts)
        buffers = [tensor.buffer for tensor in tensors]
        return DriverCall(partial(self._begin, kernel, method, packed, tensors), [kernel, *buffers])

    def _tensors(self, kernel: Kernel, parts: Sequence[Part]) -> list[Tensor]:
        """Find the caller's tensors, and put the stub's own parts end to end in heap memory."""
        size_bytes = max(1, sum(part.nbytes for part in parts if isinstance(part, np.ndarray)))
        own = _StubMemory(
            buffer_kind="heap",
            memory=self._host.new_memory(size_bytes),
            layout=Layout((0,), size_bytes),
            address=_STUB_ADDRESS,
        )
        own.borrow_identity(kernel, kernel.created)
        self._core.call_context.on_end.append(own.release)
        tensors, offset = [], 0
        for part in parts:
            if isinstance(part, TensorRef):
                tensor = self._resolver.tensor(part)
                tensor.require_aligned()
            else:
                tensor = Tensor(own, offset, "uint8", (part.nbytes,))
                tensor.array(Agent.CPU)[:] = part.view(np.uint8)
                offset += part.nbytes
            tensors.append(tensor)
        return tensors

    def _begin(
        self, kernel: Kernel, method: IdlMethod, packed: PackedCall, tensors: list[Tensor]
    ) -> Called | UnlockedWork[Called]:
        self._core.objects.require_not_stale(kernel)
        inputs, outputs = packed.arguments["input"], packed.arguments["output"]
        given, results = tensors[: len(inputs.parts)], tensors[len(inputs.parts) :]

        def reply(invoked: Invoked) -> Called:
            for part, tensor in zip(outputs.parts, results, strict=True):
                if isinstance(part, np.ndarray):
                    part.view(np.uint8)[:] = tensor.array(Agent.CPU)
            callers_own = {
                "outputs": _of_tensors(invoked.outputs, outputs.parts),
                "arguments": _of_tensors(invoked.arguments, inputs.parts + outputs.parts),
            }
            # As a stub does, it leaves the results alone if the method failed.
            returned = {} if invoked.status else packed.results()
            non_finite = list(non_finite_paths(returned))
            return Called(**dict(invoked) | callers_own, results=returned, non_finite=non_finite)

        return self._invoker.begin(
            kernel,
            min(method.number, EXTENDED_METHOD),
            given,
            results,
            reply=reply,
            quiet_bytes=QUIET_BYTES,
            dma_handles=DmaHandles(len(inputs.handles), len(outputs.handles)),
        )


def _of_tensors(items: Sequence[ItemT], parts: Sequence[Part]) -> list[ItemT]:
    """Keep the items that belong to the caller's tensors."""
    return [item for item, part in zip(items, parts, strict=True) if isinstance(part, TensorRef)]


def _method_of(kernel: Kernel, name: str) -> IdlMethod:
    definition = kernel.definition
    interface = definition.skel.interface if definition.skel else None
    if interface is None:
        why = "is written in Python, so it has no IDL methods; use `invoke`"
        if definition.skel:
            why = (
                "does not describe its methods, as only a skeleton from `htpsim idl` does. Build "
                "it with that one, which packs calls as qaic's does, or use `invoke`"
            )
        raise InvalidRequest(f"kernel {definition.name!r} {why}")
    methods = {method.name: method for method in interface.methods}
    if name not in methods:
        raise InvalidRequest(
            f"kernel {definition.name!r} has no method {name!r}; it has {quoted(methods, most=40)}"
        )
    return methods[name]
