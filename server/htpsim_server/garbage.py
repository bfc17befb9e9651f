"""Keeping the pauses of Python's garbage collector short.

A full collection stops every thread while it visits every object: about a second, once one device
holds 50,000 buffers. So after a slow collection, its survivors are frozen, and later ones skip
them. A frozen object is still freed when its last reference goes, unless it is part of a cycle.
Those cycles are collected later, at a moment when no client is waiting if there is one.
"""

import contextlib
import gc
import sys
import threading
import time
from collections.abc import Iterator

SLOW_SECONDS = 0.02  # A collection that takes more CPU time than this freezes its survivors.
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
        self._started_s = 0.0
        self._has_frozen = False
        self._note_thaw()

    def on_collection(self, phase: str, info: dict[str, int]) -> None:
        """Time each collection, and freeze the survivors of a slow one. Python calls this."""
        if phase == "start":
            self._started_s = time.thread_time()
        elif time.thread_time() - self._started_s > SLOW_SECONDS:
            gc.freeze()
            self._has_frozen = True

    def thaw_if_due(self, *, is_quiet: bool) -> None:
        """Collect everything, if the heap has changed enough for that to be worth a pause."""
        if not self._has_frozen or 1 / _CHANGE < sys.getallocatedblocks() / self._blocks < _CHANGE:
            return
        if is_quiet or time.monotonic() - self._thawed_s > MOST_DELAY_SECONDS:
            gc.unfreeze()
            gc.collect()
            gc.freeze()
            gc.collect()  # Resets Python's count of survivors, which times its next collection.
            self._note_thaw()

    def _note_thaw(self) -> None:
        self._thawed_s, self._blocks = time.monotonic(), sys.getallocatedblocks()
