"""The thread on which a user's kernel runs, so that its caller can stop waiting for it."""

import contextlib
import ctypes
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextvars import copy_context

from htpsim_device.core.continuations import TakeTurn


class KernelStopped(BaseException):
    """Raised in a kernel whose call has ended without it, so that its thread ends too."""


class KernelThread:
    """Calls `function` once, and keeps what it returned or raised."""

    def __init__(self, function: Callable[[], int]) -> None:
        self._function = function
        self._guard = threading.Lock()  # For the three fields below.
        self._running_ident: int | None = None
        self._turns = 0  # The turns on the device that it holds or is waiting for.
        self._stopped = False
        self.done = threading.Event()  # It has finished, or has been told to stop.
        self.status: int | None = None
        self.error: BaseException | None = None

    def start(self) -> None:
        """Start the thread, with the caller's context variables."""
        run = copy_context().run
        threading.Thread(target=run, args=[self._run], name="htpsim-kernel", daemon=True).start()

    @contextlib.contextmanager
    def guarded(self, take_turn: TakeTurn) -> Iterator[None]:
        """Take a turn on the device, during which `stop` does not interrupt the thread."""
        with self._guard:
            if self._stopped:
                raise KernelStopped
            self._turns += 1
        try:
            with take_turn():
                if self._stopped:  # While it waited for the turn.
                    raise KernelStopped
                yield
        finally:
            with self._guard:
                self._turns -= 1

    def stop(self) -> None:
        """Raise `KernelStopped` in the kernel if it is still running, and do not wait for it."""
        with self._guard:
            if self._running_ident is not None:
                self._stopped = True
                if self._turns == 0:
                    # Python has no other way to reach a loop that never touches the device.
                    ctypes.pythonapi.PyThreadState_SetAsyncExc(
                        ctypes.c_ulong(self._running_ident), ctypes.py_object(KernelStopped)
                    )
            self._function = lambda: 0  # In case the thread has not got as far as calling it.
        self.done.set()

    def stack(self) -> traceback.StackSummary:
        """Return the frames that the kernel is in now, outermost first."""
        frame = sys._current_frames().get(self._running_ident or 0)
        return traceback.extract_stack(frame) if frame else traceback.StackSummary()

    def _run(self) -> None:
        with contextlib.suppress(KernelStopped):
            try:
                with self._guard:
                    self._running_ident = threading.get_ident()
                self.status = self._function()
            except KernelStopped:
                raise
            except BaseException as error:
                self.error = error
            finally:
                with self._guard:
                    self._running_ident = None
            self.done.set()
