"""The devices that a server holds, and how calls reach them without stalling the event loop."""

import asyncio
import contextlib
import logging
import secrets
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self, TypeVar, cast

from htpsim_device.control.calls import Close
from htpsim_device.core.api.calls import Call, Caller, Reply, ReplyT
from htpsim_device.core.api.errors import DeviceError, NotFound
from htpsim_device.core.reporting.findings import Finding
from htpsim_device.kernels.calls import CallMethod, CloseKernel, Invoke, OpenKernel
from htpsim_device.kernels.definition import KernelDefinition
from htpsim_device.profiles.spec import DeviceSpec
from htpsim_server.activity import Activity, EndCause, EndedDevice, EndedDevices, LongestCall
from htpsim_server.config import ServiceLimits
from htpsim_server.logs import log
from htpsim_server.metrics import Metrics
from htpsim_server.protocol.messages import DeviceInfo
from htpsim_server.protocol.routes import DEVICES_PATH
from htpsim_server.quotas import DevicePages, PageBudget, Quota
from htpsim_server.served_device import ServedDevice
from htpsim_server.workers.engine import WorkerEngine
from htpsim_server.workers.pool import WorkerPool

DEFAULT_DEVICE = "default"
MAX_SITE_CHARACTERS = 1024
_TIDY_SECONDS = 0.5
_POLL_SECONDS = 0.05
# For each device. A thread starts when it is first needed, and further requests wait in a queue.
CALL_THREADS = 4
INVOKE_THREADS = 32
_RUN_USERS_CODE = (Invoke, CallMethod, OpenKernel, CloseKernel)

_ResultT = TypeVar("_ResultT")


class HostedDevice:
    """One of the server's devices, with its id, its threads and the time of its last use."""

    def __init__(self, device_id: str, device: ServedDevice, home: "Devices") -> None:
        self.id = device_id
        is_default = device_id == DEFAULT_DEVICE
        self.instance = f"{device_id}-{secrets.token_hex(8)}" if is_default else device_id
        self.last_used_s = time.monotonic()
        self._device = device
        self._home = home
        self._end_cause: EndCause = "closed"
        self._running: dict[int, tuple[float, str]] = {}  # Each thread's call, and when it began.
        self._connections: set[object] = set()
        self._threads = ThreadPoolExecutor(CALL_THREADS, "htpsim-call")
        # A kernel may wait for another call, so invocations must not take that call's thread.
        self._invoke_threads = ThreadPoolExecutor(INVOKE_THREADS, "htpsim-invoke")

    def call(
        self, call: Call[ReplyT], caller: Caller, while_waiting: Callable[[], object] = lambda: None
    ) -> ReplyT:
        """Make a call, and count and log it. This waits for the device's lock."""
        started_s, thread = time.monotonic(), threading.get_ident()
        if not call.inspects:
            self._running[thread] = started_s, call.call_name
        try:
            if isinstance(call, Close):
                reply = cast("ReplyT", self._close(caller))
            else:
                reply = self._device.call(call, caller, while_waiting)
        except DeviceError as error:
            self._note(call, caller, started_s, "refused", [error.finding] if error.finding else [])
            raise
        finally:
            self._running.pop(thread, None)
        self._note(
            call, caller, started_s, "ok", reply.findings if isinstance(reply, Reply) else []
        )
        return reply

    async def run(
        self, work: Callable[[], _ResultT], call_type: type[Call[Any]], call: Call[Any] | None
    ) -> _ResultT:
        """Run `work`, which answers one call, on one of this device's threads.

        Pass `call` if it has been parsed already. If it is quick and the device is not busy, `work`
        then runs at once, on the event loop.
        """
        if call is not None and self._device.lock.acquire(blocking=False):
            try:
                if self._device.is_quick(call):
                    return work()
            finally:
                self._device.lock.release()
        threads = self._invoke_threads if call_type in _RUN_USERS_CODE else self._threads
        return await asyncio.wrap_future(threads.submit(work))

    @contextlib.contextmanager
    def keep_alive(self, connection: object) -> Iterator[None]:
        """Keep the device from expiring during a `with` block.

        A client on the socket may work on shared pages for a long time without making a call.
        """
        self._connections.add(connection)
        try:
            yield
        finally:
            self.last_used_s = time.monotonic()
            self._connections.remove(connection)

    def close_if_unused_since(self, moment_s: float) -> bool:
        """Close the device unless it is in use or was used after `moment_s`. True if closed."""
        if self.last_used_s > moment_s or self._connections or self._device.open_calls:
            return False
        if not self._device.lock.acquire(blocking=False):  # It is in a long call.
            return False
        try:
            if not self._device.closed:
                self._end_cause = "expired"
                self.call(Close(), Caller())
        finally:
            self._device.lock.release()
        return True

    def wait_until_idle(self, deadline_s: float) -> bool:
        """Wait for the running calls to end. Return False if the deadline comes first."""
        while self._device.open_calls and time.monotonic() < deadline_s:
            time.sleep(_POLL_SECONDS)
        if idle := self._device.lock.acquire(timeout=max(0, deadline_s - time.monotonic())):
            self._device.lock.release()
        return idle and not self._device.open_calls

    def info(self, base_url: str | None) -> DeviceInfo:
        """Describe the device. Without a `base_url`, as on the socket, it has no URL."""
        spec = self._device.spec
        return DeviceInfo(
            id=self.id,
            url=base_url and f"{base_url}{DEVICES_PATH}/{self.id}",
            name=spec.name,
            profile=self._device.profile.model,
            mode=spec.mode,
            seed=spec.seed,
            overrides=spec.overrides,
        )

    def activity(self) -> Activity:
        """Describe what the device has done and is doing, without waiting for its lock."""
        spec, (seq, counts) = self._device.spec, self._device.progress()
        started_s, call = min(self._running.copy().values(), default=(0, None))
        return Activity(
            id=self.id,
            instance=self.instance,
            name=spec.name,
            profile=self._device.profile.model,
            mode=spec.mode,
            seq=seq,
            errors=counts.errors,
            warnings=counts.warnings,
            findings_made=counts.made,
            running=LongestCall(call=call, seconds=time.monotonic() - started_s) if call else None,
        )

    def _close(self, caller: Caller) -> Reply:
        """Close the device, and leave only its final state behind."""
        if self._home.limits.ended_devices:
            reply, final = self._device.close_with_final_state(caller)
        else:
            reply, final = self._device.call(Close(), caller), None
        try:
            if final:
                self._home.ended.add(EndedDevice.of(self.activity(), final, self._end_cause))
        finally:
            self._home.forget(self)
            self._device.discard_history()
        return reply

    def _note(
        self,
        call: Call[Any],
        caller: Caller,
        started_s: float,
        outcome: str,
        findings: Sequence[Finding],
    ) -> None:
        """Record a finished call in the metrics and the log."""
        self.last_used_s = time.monotonic()
        seconds, metrics = self.last_used_s - started_s, self._home.metrics
        metrics.calls(call.call_name, outcome).observe(seconds)
        log(
            logging.DEBUG,
            "call",
            device=self.id,
            call=call.call_name,
            process=caller.process,
            site=caller.site,
            outcome=outcome,
            rules=[finding.rule for finding in findings],
            seconds=seconds,
        )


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
