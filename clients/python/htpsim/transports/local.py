"""A device in this process."""

from collections.abc import Iterable

from htpsim_device.core.api.calls import Call, Caller, ReplyT
from htpsim_device.device import SimulatedDevice
from htpsim_device.kernels.definition import KernelDefinition
from htpsim_device.profiles.spec import DeviceSpec


class LocalTransport:
    device_id: str | None = None
    url: str | None = None

    def __init__(self, spec: DeviceSpec, kernels: Iterable[KernelDefinition]) -> None:
        self._device = SimulatedDevice(spec, kernels=kernels)

    def call(self, call: Call[ReplyT], caller: Caller) -> ReplyT:
        return self._device.call(call, caller)

    def disconnect(self) -> None:
        """There is no connection."""
