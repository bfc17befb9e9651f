"""Limits on what is held over time: devices, connections and real memory."""

import contextlib
import resource
import threading
import weakref
from collections.abc import Callable, Iterable

from htpsim_device.core.api.errors import LimitExceeded
from htpsim_device.core.limits import limit_option
from htpsim_device.memory.pages import Pages
from htpsim_server.config import ServiceLimits
from htpsim_server.protocol.messages import ServerFull


class Quota:
    """A count that may not pass one of the server's limits."""

    def __init__(
        self,
        limits: ServiceLimits,
        limit: str,
        subject: str,
        refusal: type[LimitExceeded] = ServerFull,
    ) -> None:
        """Count up to the field of `limits` named `limit`. Errors call the count `subject`."""
        self.used = 0
        self._most: int = getattr(limits, limit)
        self._limit = limit
        self._subject = subject
        self._refusal = refusal
        self._lock = threading.RLock()  # A finalizer may give back in the midst of `take`.

    def take(self, amount: int = 1) -> None:
        """Add `amount` to the count, or raise the refusal if that would pass the limit."""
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
    """The real memory of all devices: models, weights, and each buffer from its first touch."""

    def __init__(self, limits: ServiceLimits) -> None:
        self.limits = limits
        self.bytes = Quota(
            limits, "total_page_bytes", "the bytes of all devices' touched buffers and models"
        )
        self.buffers = Quota(limits, "total_paged_buffers", "the touched buffers of all devices")
        # The two parts of `bytes`, for the metrics.
        self.buffer_bytes = Quota(limits, "total_page_bytes", "the bytes of touched buffers")
        self.model_bytes = Quota(limits, "total_page_bytes", "the bytes of models")


class DevicePages:
    """One device's share of real memory. It is also the device's `PageSource`."""

    def __init__(self, total: PageBudget) -> None:
        def own(limit: str, subject: str) -> Quota:
            return Quota(total.limits, limit, subject, LimitExceeded)

        self._total = total
        self._bytes = own(
            "device_page_bytes", "the bytes of the device's touched buffers and models"
        )
        self._buffers = own("device_paged_buffers", "the device's touched buffers")

    def __call__(self, size_bytes: int) -> Pages:
        """Make a buffer's pages, which count until they are garbage."""
        total = self._total
        with contextlib.ExitStack() as taken:
            taken.callback(_take_all([self._bytes, total.bytes, total.buffer_bytes], size_bytes))
            taken.callback(_take_all([self._buffers, total.buffers], 1))
            pages = Pages.create(size_bytes, keep_descriptor=True)
            weakref.finalize(pages, taken.pop_all().close).atexit = False
        return pages

    def reserve(self, size_bytes: int) -> Callable[[], None]:
        """Count a model's memory against the limits, until the returned function is called."""
        return _take_all([self._bytes, self._total.bytes, self._total.model_bytes], size_bytes)


def _take_all(quotas: Iterable[Quota], amount: int) -> Callable[[], None]:
    """Take from all the quotas or none. The result gives it back, and is safe to call twice."""
    with contextlib.ExitStack() as taken:
        for quota in quotas:
            quota.take(amount)
            taken.callback(quota.give_back, amount)
        return taken.pop_all().close


def allow_many_open_files() -> None:
    """Raise the limit on open files, usually 1,024, since each touched buffer keeps one open."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
