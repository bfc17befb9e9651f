"""The transport to a device that is in this process."""

import os
from collections.abc import Iterable
from weakref import WeakSet

from htpsim.transports.signals import HeldSignals
from htpsim_device.core.api.calls import Call, Caller, ReplyT
from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.device import SimulatedDevice
from htpsim_device.kernels.discovery import KernelSource
from htpsim_device.profiles.spec import DeviceSpec


class LocalTransport:
    """Calls the device directly. After a `fork`, the child has a copy of the device."""

    device_id: str | None = None
    url: str | None = None

    def __init__(
        self, spec: DeviceSpec, kernels: Iterable[KernelSource], kernel_seconds: float | None = None
    ) -> None:
        self._device = SimulatedDevice(spec, kernels=kernels, kernel_seconds=kernel_seconds)
        self._forked_during_call = False
        _transports.add(self)

    def call(self, call: Call[ReplyT], caller: Caller) -> ReplyT:
        if self._forked_during_call:
            raise InvalidRequest(
                "this process was forked while another thread was calling the device, so its copy "
                "of the device is half-way through that call. Make a new Device in the child, or "
                "share one through `htpsim serve` and connect()."
            )
        with HeldSignals() as signals:
            return self._device.call(call, caller, while_waiting=signals.deliver)

    def disconnect(self) -> None:
        """Do nothing, as there is no connection."""

    def check_after_fork(self) -> None:
        """Refuse later calls if one is under way on a thread that the child does not have."""
        if not self._device.open_calls and self._device.lock.acquire(blocking=False):
            self._device.lock.release()
        else:
            self._forked_during_call = True


_transports: WeakSet[LocalTransport] = WeakSet()


def _check_all_after_fork() -> None:
    for transport in _transports:
        transport.check_after_fork()


os.register_at_fork(after_in_child=_check_all_after_fork)
