"""The devices that a server holds: it makes them, finds them by id, and closes idle ones."""

import logging
import secrets
import threading
import time
from collections.abc import Sequence
from typing import Self

from htpsim_device.core.api.errors import NotFound
from htpsim_device.kernels.definition import KernelDefinition
from htpsim_device.profiles.spec import DeviceSpec
from htpsim_server.activity import EndedDevices
from htpsim_server.config import ServiceLimits
from htpsim_server.hosted_device import DEFAULT_DEVICE, HostedDevice
from htpsim_server.logs import log
from htpsim_server.metrics import Metrics
from htpsim_server.quotas import DevicePages, PageBudget, Quota
from htpsim_server.served_device import ServedDevice
from htpsim_server.workers.engine import WorkerEngine
from htpsim_server.workers.pool import WorkerPool

MAX_SITE_CHARACTERS = 1024
_TIDY_SECONDS = 0.5


class Devices:
    """All of a server's devices, with the limits, workers and metrics that they share.

    Use it in a `with` block: idle devices expire during the block, and workers stop at its end.
    """

    def __init__(
        self,
        limits: ServiceLimits,
        kernels: Sequence[KernelDefinition] = (),
        *,
        finds_skels: bool = False,
    ) -> None:
        """Make the default device. Every device offers `kernels` as well as the built-in ones.

        Pass `finds_skels` only if every client may run code as this process's user.
        """
        self._finds_skels = finds_skels
        self.limits = limits
        self.kernels = kernels
        self.metrics = Metrics()
        self.ended = EndedDevices(limits)
        self._count = Quota(limits, "devices", "the server's devices")
        self._pages = PageBudget(limits)
        self._workers = WorkerPool(limits, self.metrics)
        self._lock = threading.Lock()
        self._by_id: dict[str, HostedDevice] = {}
        self._stopped = threading.Event()
        self.metrics.devices.set_function(lambda: self._count.used)
        self.metrics.page_bytes.set_function(lambda: self._pages.buffer_bytes.used)
        self.metrics.model_bytes.set_function(lambda: self._pages.model_bytes.used)
        self._add_default()

    def __enter__(self) -> Self:
        threading.Thread(target=self._cleanup_loop, name="htpsim-tidy", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        """Stop the workers, which ends the running graphs and the calls that wait for them."""
        self._stopped.set()
        self._workers.stop()

    def create(self, spec: DeviceSpec) -> HostedDevice:
        """Make a device with a new random id. Raises `ServerFull` at the limit on devices."""
        self._count.take()
        try:
            hosted = self._add(secrets.token_hex(16), spec)
        except BaseException:
            self._count.give_back()
            raise
        log(logging.INFO, "device created", device=hosted.id, name=spec.name)
        return hosted

    def get(self, device_id: str) -> HostedDevice:
        """Return the device with this id. That counts as a use, and so delays its expiry."""
        hosted = self._by_id.get(device_id)
        if hosted is None:
            raise NotFound(
                f"no device has the id {device_id!r:.80}. Devices live in one server's memory: "
                f"they end when they are deleted, when unused for {self.limits.idle_seconds:g} "
                "seconds, and when that server stops."
            )
        hosted.last_used_s = time.monotonic()
        return hosted

    def all(self) -> list[HostedDevice]:
        with self._lock:
            return list(self._by_id.values())

    def forget(self, hosted: HostedDevice) -> None:
        """Remove a device that has been closed. The default device is replaced by a new one."""
        if hosted.id == DEFAULT_DEVICE:
            self._add_default()
        else:
            with self._lock:
                del self._by_id[hosted.id]
            self._count.give_back()
        log(logging.INFO, "device deleted", device=hosted.id)

    def _add(self, device_id: str, spec: DeviceSpec) -> HostedDevice:
        """Build a device and list it under `device_id`. The caller checks the limit on devices."""
        pages = DevicePages(self._pages)
        device = ServedDevice(
            spec,
            engine=WorkerEngine(self._workers, pages),
            limits=self.limits,
            pages=pages,
            kernels=self.kernels,
            kernel_seconds=self.limits.kernel_seconds,
            finds_skels=self._finds_skels,
        )
        device.watch_findings(lambda finding: self.metrics.findings.labels(finding.rule).inc())
        hosted = HostedDevice(device_id, device, self)
        with self._lock:
            self._by_id[device_id] = hosted
        return hosted

    def _add_default(self) -> None:
        self._add(DEFAULT_DEVICE, DeviceSpec(name=DEFAULT_DEVICE))

    def _cleanup_loop(self) -> None:
        """Until the server stops, close idle devices and free what workers no longer need."""
        while not self._stopped.wait(_TIDY_SECONDS):
            self._expire_idle()
            self.ended.trim()
            self._workers.tidy()

    def _expire_idle(self) -> None:
        moment_s = time.monotonic() - self.limits.idle_seconds
        for hosted in self.all():
            if hosted.id != DEFAULT_DEVICE and hosted.close_if_unused_since(moment_s):
                self.metrics.expired_devices.inc()
                log(logging.WARNING, "device expired", device=hosted.id)
