"""Kernels that are open on the DSP, and the results of calling them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, overload

import numpy as np

from htpsim.handle import Handle
from htpsim.link import Link
from htpsim.memory import Buffer, Tensor, tensor_ref
from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.kernels import calls


class InvokeResult(Sequence[Tensor]):
    """The outputs of a kernel call, with their actual shapes.

    `arguments` says for each argument whether it was copied or shared, and why.
    """

    def __init__(self, link: Link, reply: calls.Invoked) -> None:
        self.outputs = [
            Tensor(Buffer(link, each.buffer), each.offset, each.dtype, each.shape)
            for each in reply.outputs
        ]
        self.arguments = reply.arguments
        self.copied_bytes = reply.copied_bytes
        self.packet_bytes = reply.packet_bytes
        self.dma_bytes = reply.dma_bytes
        self.time_us = reply.time_us
        self.status = reply.status
        self.findings = reply.findings

    @overload
    def __getitem__(self, index: int) -> Tensor: ...

    @overload
    def __getitem__(self, index: slice) -> list[Tensor]: ...

    def __getitem__(self, index: int | slice) -> Tensor | list[Tensor]:
        return self.outputs[index]

    def __len__(self) -> int:
        return len(self.outputs)

    def __repr__(self) -> str:
        return f"<InvokeResult {self.outputs}, copied_bytes={self.copied_bytes}>"


class CallResult(InvokeResult):
    """The outcome of an IDL method. `results` has the `rout` values that are not tensors."""

    def __init__(self, link: Link, reply: calls.Called) -> None:
        super().__init__(link, reply)
        self.results: dict[str, Any] = reply.results
        for *outer, key in reply.non_finite:  # A server sends each of these as a string.
            holder: Any = self.results
            for step in outer:
                holder = holder[step]
            holder[key] = float(holder[key])

    def __repr__(self) -> str:
        return f"<CallResult {self.outputs}, status={self.status}, results={self.results}>"


class Kernel(Handle[calls.KernelInfo]):
    """A handle on code that runs on the DSP."""

    _get, _delete = calls.GetKernel, calls.CloseKernel

    kernel: str
    session: str
    reservation: str | None
    constants_bytes: int

    def invoke(
        self,
        inputs: Iterable[Tensor | Buffer] = (),
        outputs: Iterable[Tensor | Buffer] = (),
        *,
        method: int = 0,
    ) -> InvokeResult:
        """Call the kernel, and return its outputs.

        A buffer counts as a tensor of all its bytes. Each of `outputs` says where a result goes and
        how large it may be; the kernel may make it smaller.
        """
        refs: Any = {"inputs": [*map(tensor_ref, inputs)], "outputs": [*map(tensor_ref, outputs)]}
        reply = self._link.call(calls.Invoke, id=self.id, method=method, **refs)
        return InvokeResult(self._link, reply)

    def call(self, method: str, /, **arguments: object) -> CallResult:
        """Call a method of a skel's IDL interface, with its parameters by name.

        A sequence is a tensor, a scalar is a number, a struct is a dict and an array is a list.
        """
        try:
            given = {name: _as_json(value) for name, value in arguments.items()}
        except RecursionError:
            raise InvalidRequest("an argument contains itself, or is nested too deeply") from None
        reply = self._link.call(calls.CallMethod, id=self.id, method=method, arguments=given)
        return CallResult(self._link, reply)


def _as_json(value: Any) -> Any:
    """Describe an argument as the REST API does."""
    if isinstance(value, np.ndarray):
        raise InvalidRequest(
            "a method takes no NumPy array. For a sequence, write it to a buffer, and pass "
            "buffer.tensor(dtype, shape). For an IDL array or a number, pass its .tolist()"
        )
    if isinstance(value, Tensor | Buffer):
        value = tensor_ref(value)
    if isinstance(value, Mapping):
        return {name: _as_json(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_as_json, value))
    return value.item() if isinstance(value, np.generic) else value
