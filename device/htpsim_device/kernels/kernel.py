"""An open kernel, and the parts of the chip that its calls use."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from htpsim_device.core.api.fields import DTypeName
from htpsim_device.core.api.kinds import Kind
from htpsim_device.core.core import Core
from htpsim_device.core.objects.base import DeviceObject
from htpsim_device.fastrpc.mappings import Mappings
from htpsim_device.fastrpc.sessions import Session, Sessions
from htpsim_device.kernels.calls import KernelInfo
from htpsim_device.kernels.definition import KernelDefinition
from htpsim_device.memory.buffer import Buffer, Layout
from htpsim_device.memory.hazards import Agent
from htpsim_device.memory.host import HostMemory
from htpsim_device.memory.region import Tensor
from htpsim_device.vtcm.dma.engine import DmaEngine
from htpsim_device.vtcm.manager import VtcmManager


class DspServices(NamedTuple):
    """The subsystems that a kernel's call uses."""

    core: Core
    host: HostMemory
    sessions: Sessions
    mappings: Mappings
    vtcm: VtcmManager
    dma: DmaEngine

    def on_heap(self, array: NDArray[Any], name: str | None, like: DeviceObject) -> Tensor:
        """Copy an array to the DSP's heap, under the id of `like`. The caller releases it."""
        memory = self.host.new_memory(max(1, array.nbytes))
        layout = Layout((0,), memory.size_bytes)
        buffer = Buffer(name=name, buffer_kind="heap", memory=memory, layout=layout)
        buffer.borrow_identity(like, like.created)
        tensor = Tensor(buffer, 0, cast("DTypeName", array.dtype.name), array.shape)
        np.copyto(tensor.array(Agent.DSP), array)
        return tensor


class DmaHandles(NamedTuple):
    """How many of a call's last inputs, and of its last outputs, are passed as dma handles."""

    inputs: int = 0
    outputs: int = 0
    fds: tuple[int, ...] = ()  # As the caller numbers them, if they are not the buffers' own.


NO_DMA_HANDLES = DmaHandles()


@dataclass(eq=False, repr=False, kw_only=True)
class Kernel(DeviceObject):
    """An open handle on a kernel. The calls to it that are under way pin it."""

    kind = Kind.KERNEL
    on_dsp = True

    definition: KernelDefinition
    keywords: dict[str, Any]
    session: Session
    reservation_id: str | None
    constants: dict[str, Tensor] = field(default_factory=dict)  # In the DSP's own heap.

    def release(self) -> None:
        """Cut short the calls that are under way, and then give back what it holds."""
        for invocation in list(self.pinned_by):
            invocation.release()
        super().release()

    @property
    def leaks(self) -> bool:
        """The stub of an interface that has no `close` keeps its one handle to the end."""
        skel = self.definition.skel
        return super().leaks and (skel is None or skel.facts.handles)

    @property
    def constants_bytes(self) -> int:
        return sum(tensor.size_bytes for tensor in self.constants.values())

    def info(self) -> KernelInfo:
        return KernelInfo(
            **self.identity(),
            kernel=self.definition.name,
            session=self.session.id,
            reservation=self.reservation_id,
            constants_bytes=self.constants_bytes,
        )
