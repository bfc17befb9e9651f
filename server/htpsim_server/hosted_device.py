"""One of a server's devices, and how calls reach it without stalling the event loop."""

import asyncio
import contextlib
import logging
import secrets
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, TypeVar, cast

from htpsim_device.control.calls import Close
from htpsim_device.core.api.calls import Call, Caller, Reply, ReplyT
from htpsim_device.core.api.errors import DeviceError
from htpsim_device.core.reporting.findings import Finding
from htpsim_device.kernels.calls import CallMethod, CloseKernel, Invoke, OpenKernel
from htpsim_server.activity import Activity, EndCause, EndedDevice, LongestCall
from htpsim_server.logs import log
from htpsim_server.protocol.messages import DeviceInfo
from htpsim_server.protocol.routes import DEVICES_PATH
from htpsim_server.served_device import ServedDevice

if TYPE_CHECKING:
    from htpsim_server.devices import Devices

DEFAULT_DEVICE = "default"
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
