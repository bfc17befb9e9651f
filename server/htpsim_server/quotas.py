"""Limits on what is held over time: devices, connections and pages."""

import contextlib
import resource
import threading
import weakref

from htpsim_device.core.api.errors import LimitExceeded
from htpsim_device.core.limits import limit_option
from htpsim_device.memory.pages import Pages
from htpsim_server.config import ServiceLimits
from htpsim_server.protocol.messages import ServerFull


class Quota:
    def __init__(
        self,
        limits: ServiceLimits,
        limit: str,
        subject: str,
        refusal: type[LimitExceeded] = ServerFull,
    ) -> None:
        """`limit` names a field of `limits`, and `subject` says what it counts."""
        self.used = 0
        self._most: int = getattr(limits, limit)
        self._limit = limit
        self._subject = subject
        self._refusal = refusal
        self._lock = threading.RLock()  # A finalizer may give back in the midst of `take`.

    def take(self, amount: int = 1) -> None:
        with self._lock:
            if self.used + amount > self._most:
                raise self._refusal(
                    f"{self._subject} would be {self.used + amount}, past the limit of "
                    f"{self._most} ({limit_option(self._limit)})"
                )
            self.used += amount

    def give_back(self, amount: int = 1) -> None:
        with self._lock:
            self.used -= amount


class PageBudget:
    """The pages of all devices. A buffer counts at its full size from its first touch."""

    def __init__(self, limits: ServiceLimits) -> None:
        self.limits = limits
        self.bytes = Quota(limits, "total_page_bytes", "the bytes of all devices' touched buffers")
        self.buffers = Quota(limits, "total_paged_buffers", "the touched buffers of all devices")


class DevicePages:
    """One device's `PageSource`."""

    def __init__(self, total: PageBudget) -> None:
        def own(limit: str, subject: str) -> Quota:
            return Quota(total.limits, limit, subject, LimitExceeded)

        self._total = total
        self._bytes = own("device_page_bytes", "the bytes of the device's touched buffers")
        self._buffers = own("device_paged_buffers", "the device's touched buffers")

    def __call__(self, size_bytes: int) -> Pages:
        with contextlib.ExitStack() as taken:
            for quota, amount in (
                (self._bytes, size_bytes),
                (self._buffers, 1),
                (self._total.bytes, size_bytes),
                (self._total.buffers, 1),
            ):
                quota.take(amount)
                taken.callback(quota.give_back, amount)
            pages = Pages.create(size_bytes, keep_descriptor=True)
            weakref.finalize(pages, taken.pop_all().close).atexit = False
        return pages


def allow_many_open_files() -> None:
    """Each touched buffer keeps a descriptor, and the usual soft limit is only 1,024."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
