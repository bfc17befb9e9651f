"""The memory behind one or more buffers."""

from collections.abc import Callable
from typing import Protocol

from htpsim_device.core.reporting.findings import Event
from htpsim_device.memory.caches.cpu_cache import CpuCache
from htpsim_device.memory.caches.dsp_cache import DspCache
from htpsim_device.memory.hazards import Agent, Hazard
from htpsim_device.memory.pages import Bytes, Pages
from htpsim_device.memory.ranges import Span


class PageSource(Protocol):
    """Makes zeroed pages for a memory."""

    def __call__(self, size_bytes: int) -> Pages: ...


class Memory:
    """The bytes that buffers refer to. Like a dma-buf, it lives while anything holds it."""

    def __init__(
        self,
        number: int,
        size_bytes: int,
        source: PageSource,
        on_free: Callable[[], object],
        pages: Pages | None = None,
    ) -> None:
        """Pass `pages` if they exist already, as those of a native program's own memory do."""
        self.number = number
        self.size_bytes = size_bytes
        self.hazards: list[Hazard] = []
        self.cpu_cache: CpuCache | None = None
        self.dsp_cache: DspCache | None = None
        self._source = source
        self._on_free = on_free
        self._pages = pages
        self._holders = 0

    @property
    def is_held(self) -> bool:
        return self._holders > 0

    def hold(self) -> Callable[[], None]:
        """Keep the memory alive until the returned function is called."""
        self._holders += 1
        return self._drop_hold

    def _drop_hold(self) -> None:
        self._holders -= 1
        if self._holders == 0:
            self._pages = self.cpu_cache = self.dsp_cache = None
            self.hazards.clear()
            self._on_free()

    @property
    def has_pages(self) -> bool:
        return self._pages is not None

    @property
    def touched(self) -> bool:
        """Whether the CPU or the DSP may have written to it. If not, it is all zeros."""
        return self.has_pages or self.cpu_cache is not None

    @property
    def pages(self) -> Pages:
        """The pages. They are made at first use, so memory that is never touched costs nothing."""
        if self._pages is None:
            self._pages = self._source(self.size_bytes)
        return self._pages

    def seen_by(self, agent: Agent) -> Bytes:
        """Return all the bytes as `agent` has them. Without coherency, the DSP has its own copy."""
        if self.cpu_cache is None or agent is Agent.CPU:
            return self.pages.bytes
        return self.cpu_cache.bytes

    def load(self, agent: Agent, span: Span) -> Bytes:
        """Return what `agent` reads: a view of the pages, or old bytes if a cache is stale."""
        newest = self.seen_by(agent)[span.start : span.end]
        return self.dsp_cache.as_read_by(agent, span, newest) if self.dsp_cache else newest

    def enter_dsp_cache(self, now: Callable[[], Event], *, keep_old_bytes: bool) -> None:
        """Start tracking the DSP's cache, because a kernel is about to load or store here."""
        if self.dsp_cache is None:
            old = self._source(self.size_bytes) if keep_old_bytes else None
            self.dsp_cache = DspCache(lambda: self.seen_by(Agent.DSP), old, now)
            self.hazards.append(self.dsp_cache)

    def drop_dsp_cache(self) -> None:
        if self.dsp_cache:
            self.hazards.remove(self.dsp_cache)
            self.dsp_cache = None

    def leave_caches_to_client(self, now: Callable[[], Event]) -> Callable[[], None]:
        """Make each side's writes need a sync, until the returned function is called."""
        if self.cpu_cache is None:
            self.cpu_cache = CpuCache(lambda: self.pages.bytes, self._source(self.size_bytes), now)
            if self._pages:  # An untouched buffer needs no copying, and so takes no RAM.
                self.cpu_cache.clean(Span(0, self.size_bytes))
            self.hazards.append(self.cpu_cache)
        self.cpu_cache.holders += 1
        return self._take_caches_back

    def _take_caches_back(self) -> None:
        """Undo one `leave_caches_to_client`. After the last, both sides share the pages again."""
        cpu_cache = self.cpu_cache
        if cpu_cache is None:  # The memory has been freed already.
            return
        cpu_cache.holders -= 1
        if cpu_cache.holders == 0:
            cpu_cache.invalidate(Span(0, self.size_bytes))
            self.hazards.remove(cpu_cache)
            self.cpu_cache = None
