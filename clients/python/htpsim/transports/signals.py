"""Holds back signals while an in-process device is in a call, so that none can cut it short."""

# `signal.signal` is this function plus a conversion to enums, which takes twenty times as long and
# would add a fifth to a small call.
import _signal  # type: ignore[import-not-found]
import threading
from collections.abc import Callable
from types import FrameType
from typing import Self

# The signals whose Python handlers commonly raise: Ctrl-C, a test's timeout, and `sys.exit`.
_SIGNALS = [
    getattr(_signal, name)
    for name in ("SIGINT", "SIGALRM", "SIGTERM", "SIGHUP")
    if hasattr(_signal, name)  # The SDK is also an HTTP client on Windows.
]


class HeldSignals:
    """A context in which Python's signal handlers run only at `deliver`, and at the end."""

    def __init__(self) -> None:
        self._handlers: dict[int, Callable[[int, FrameType | None], object]] = {}
        self._held: list[tuple[int, FrameType | None]] = []
        self._holding = False

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():  # Handlers run in no other.
            for number in _SIGNALS:
                if callable(handler := _signal.getsignal(number)):
                    self._handlers[number] = handler
                    _signal.signal(number, self._hold)
        self._holding = True
        return self

    def __exit__(self, *_: object) -> None:
        self._holding = False
        self._restore()
        self.deliver()

    def deliver(self) -> None:
        """Run the handlers of the signals that have come, any of which may raise."""
        while self._held:
            number, frame = self._held.pop(0)
            self._handlers[number](number, frame)

    def _hold(self, number: int, frame: FrameType | None) -> None:
        """Queue a signal for `deliver`. This is the handler while the context is open."""
        self._held.append((number, frame))
        if not self._holding:  # It came while the handlers were being swapped.
            self._restore()
            self.deliver()

    def _restore(self) -> None:
        for number, handler in self._handlers.items():
            if _signal.getsignal(number) == self._hold:  # A handler may have set another.
                _signal.signal(number, handler)
