"""The devices that a server holds, and how calls reach them without stalling the event loop."""

import asyncio
import secrets
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from htpsim_device.control.calls import Close
from htpsim_device.core.calls import Call, Caller, ReplyT
from htpsim_device.core.errors import NotFound
from htpsim_device.device import SimulatedDevice
from htpsim_device.memory.pages import Pages
from htpsim_device.profiles.spec import DeviceSpec
from htpsim_server.messages import DeviceInfo

DEFAULT_DEVICE = "default"


class HostedDevice:
    def __init__(self, device_id: str, device: SimulatedDevice, home: "Devices") -> None:
        self.id = device_id
        self._device = device
        self._home = home
        # Its one thread is the device's queue. It starts at the first slow call.
        self._queue = ThreadPoolExecutor(1, thread_name_prefix="htpsim-device")

    def call(self, call: Call[ReplyT], caller: Caller) -> ReplyT:
        """For a thread that may wait."""
        reply = self._device.call(call, caller)
        if isinstance(call, Close):
            self._home.forget(self)
        return reply

    async def call_soon(self, call: Call[ReplyT], caller: Caller) -> ReplyT:
        """For the event loop. A hop to a thread costs more than a short call, so those run here."""
        if not call.slow and self._device.lock.acquire(blocking=False):
            try:
                return self.call(call, caller)
            finally:
                self._device.lock.release()
        return await asyncio.wrap_future(self._queue.submit(self.call, call, caller))

    def info(self, base_url: str | None) -> DeviceInfo:
        spec = self._device.spec
        return DeviceInfo(
            id=self.id,
            url=base_url and f"{base_url}/v1/devices/{self.id}",
            name=spec.name,
            profile=self._device.profile.model,
            mode=spec.mode,
            seed=spec.seed,
            overrides=spec.overrides,
        )


class Devices:
    def __init__(self, *, share_pages: bool) -> None:
        self._pages = partial(Pages.create, keep_descriptor=share_pages)
        self._lock = threading.Lock()
        self._by_id: dict[str, HostedDevice] = {}
        self._add_default()

    def create(self, spec: DeviceSpec, device_id: str | None = None) -> HostedDevice:
        device = SimulatedDevice(spec, pages=self._pages)
        hosted = HostedDevice(device_id or secrets.token_hex(16), device, self)
        with self._lock:
            self._by_id[hosted.id] = hosted
        return hosted

    def get(self, device_id: str) -> HostedDevice:
        hosted = self._by_id.get(device_id)
        if hosted is None:
            raise NotFound(
                f"no device has the id {device_id!r:.80}. Devices live in the server's memory: "
                "they end when they are deleted, and when the server stops."
            )
        return hosted

    def all(self) -> list[HostedDevice]:
        with self._lock:
            return list(self._by_id.values())

    def forget(self, hosted: HostedDevice) -> None:
        if hosted.id == DEFAULT_DEVICE:
            self._add_default()
        else:
            with self._lock:
                self._by_id.pop(hosted.id, None)

    def _add_default(self) -> None:
        self.create(DeviceSpec(name=DEFAULT_DEVICE), DEFAULT_DEVICE)
