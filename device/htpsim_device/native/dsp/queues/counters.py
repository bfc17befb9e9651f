"""The page of counters on which both ends of a queue poll and wait, without calling the device."""

import ctypes
import platform
from functools import cache

from htpsim_device.memory.pages import Pages
from htpsim_device.memory.ranges import PAGE_BYTES
from htpsim_device.native.dsp.queues.ring import Ring

# The layout is `struct counters` in the C library's shared/queue.h. The device never reads it.
_ERROR, _FIRST_RING = 0, 1
_RING_WORDS = _PACKETS, _WRITTEN, _CHANGES = range(3)
_CANCELS = _FIRST_RING + 2 * len(_RING_WORDS)

_FUTEX_SYSCALLS = {"x86_64": 202, "aarch64": 98}
_FUTEX_WAKE, _EVERY_WAITER = 1, 2**31 - 1


class Counters:
    """Publishes the state of a queue's rings, and wakes the threads that wait for a change."""

    def __init__(self) -> None:
        self.pages = Pages.create(PAGE_BYTES, keep_descriptor=True)
        self._words = memoryview(self.pages.bytes.data).cast("I")
        self._address = self.pages.bytes.ctypes.data
        self._changes = 0

    def publish(self, number: int, ring: Ring) -> None:
        first = _first_word(number)
        self._words[first + _PACKETS] = len(ring.packets)
        self._words[first + _WRITTEN] = ring.written % 2**32
        self._wake(first + _CHANGES)

    def end(self, error: int) -> None:
        """Publish why the queue can no longer be used, and wake every waiter."""
        self._words[_ERROR] = error
        self.wake_all()

    def wake_all(self) -> None:
        for word in (_first_word(0) + _CHANGES, _first_word(1) + _CHANGES, _CANCELS):
            self._wake(word)

    def _wake(self, word: int) -> None:
        self._words[word] = self._changes = (self._changes + 1) % 2**32
        address = self._address + word * self._words.itemsize
        _syscall()(_FUTEX_SYSCALLS[platform.machine()], address, _FUTEX_WAKE, _EVERY_WAITER)


def _first_word(ring_number: int) -> int:
    return _FIRST_RING + ring_number * len(_RING_WORDS)


@cache
def _syscall() -> "ctypes._NamedFuncPointer":
    """Return libc's `syscall`. It keeps the interpreter's lock, since a wake never waits."""
    syscall = ctypes.PyDLL(None).syscall
    syscall.argtypes = [ctypes.c_long] * 4
    return syscall
