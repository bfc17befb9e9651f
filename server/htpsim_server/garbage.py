"""Keeping the pauses of Python's garbage collector short.

A full collection stops every thread while it visits every object: about a second, once one device
holds 50,000 buffers. So while the heap is large, each collection's survivors are frozen, and later
collections skip them. A frozen object is still freed when its last reference goes, unless it is in
a cycle. Those cycles are collected later, if possible at a moment when no client is waiting.
"""

import contextlib
import gc
import sys
import threading
import time
from collections.abc import Iterator

# Python's memory blocks, beyond those at start-up. That is some thousands of buffers. Freezing
# delays the reuse of deleted devices' memory, so a server with few objects never does it.
LARGE_HEAP_BLOCKS = 500_000
# A deleted device is a cycle, and Python would let dozens of them pile up before collecting.
COLLECT_AFTER_BLOCKS = 50_000
MOST_DELAY_SECONDS = 60  # A server that is never quiet collects everything this often, at most.
_CHANGE = 1.25  # Python itself collects everything once the heap has grown by a quarter.
_CHECK_SECONDS = 1
_QUIET_CPU_SECONDS = 0.005  # From one check to the next.


@contextlib.contextmanager
def short_pauses() -> Iterator[None]:
    """Manage this process's collector for the length of a `with` block."""
    collector, stopped = Collector(), threading.Event()

    def check_until_stopped() -> None:
        cpu_s = time.process_time()
        while not stopped.wait(_CHECK_SECONDS):
            collector.thaw_if_due(is_quiet=time.process_time() - cpu_s < _QUIET_CPU_SECONDS)
            collector.collect_if_grown()
            cpu_s = time.process_time()

    gc.callbacks.append(collector.on_collection)
    threading.Thread(target=check_until_stopped, name="htpsim-garbage", daemon=True).start()
    try:
        yield
    finally:
        stopped.set()
        gc.callbacks.remove(collector.on_collection)


class Collector:
    """Decides when objects are frozen, and when they are thawed and collected."""

    def __init__(self) -> None:
        self._thawed_s, self._blocks_at_thaw = time.monotonic(), sys.getallocatedblocks()
        self._large_heap_blocks = self._blocks_at_thaw + LARGE_HEAP_BLOCKS
        self._blocks_at_collection = self._blocks_at_thaw
        self._needs_thaw = False

    def on_collection(self, phase: str, info: dict[str, int]) -> None:
        """Freeze the survivors of a full collection. Python calls this around each collection."""
        if phase == "stop" and info["generation"] == 2:
            self._blocks_at_collection = sys.getallocatedblocks()
            if self._blocks_at_collection > self._large_heap_blocks:
                gc.freeze()
                self._needs_thaw = True

    def collect_if_grown(self) -> None:
        """Collect what is not frozen, if the heap has grown since that was last done."""
        if sys.getallocatedblocks() > self._blocks_at_collection + COLLECT_AFTER_BLOCKS:
            gc.collect()

    def thaw_if_due(self, *, is_quiet: bool) -> None:
        """Collect everything, if the heap has changed enough for that to be worth a pause."""
        if not self._needs_thaw:
            return
        has_changed = not 1 / _CHANGE < sys.getallocatedblocks() / self._blocks_at_thaw < _CHANGE
        if has_changed and (is_quiet or time.monotonic() - self._thawed_s > MOST_DELAY_SECONDS):
            self._needs_thaw = False
            gc.unfreeze()
            gc.collect()
            gc.freeze()  # Even a small heap holds the server's code, which is slow to visit.
            gc.collect()  # Python spaces its collections by the survivors of the last: now none.
            self._thawed_s, self._blocks_at_thaw = time.monotonic(), sys.getallocatedblocks()
