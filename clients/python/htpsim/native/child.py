"""Runs the user's program as a child process, which gets our streams and our signals."""

import contextlib
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence

from htpsim.native.keyboard import watching_keyboard
from htpsim_device.core.api.errors import InvalidRequest

_ENDING = ("SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM")
_FORWARDED = (*_ENDING, "SIGUSR1", "SIGUSR2")
_FROM_KEYS = ("SIGINT", "SIGQUIT")
_KILLED_BY = 128  # A shell adds the signal's number to this.
# Less than CI systems and container engines wait before they kill htpsim itself.
GRACE_SECONDS = 5

# The signals that have come, and None when the child has ended.
Signals = queue.SimpleQueue[signal.Signals | None]


@contextlib.contextmanager
def catching_signals() -> Iterator[Signals]:
    """Put signals in a queue, so that none ends htpsim before it has written its findings."""
    caught = Signals()
    with contextlib.ExitStack() as restore:
        for number in (signal.Signals[name] for name in _FORWARDED):
            if signal.getsignal(number) is not signal.SIG_IGN:  # As under `nohup`.
                earlier = signal.signal(number, lambda n, _: caught.put(signal.Signals(n)))
                restore.callback(signal.signal, number, earlier)
        yield caught


def start_child(command: Sequence[str], environment: Mapping[str, str]) -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(command, env=environment, close_fds=False)
    except OSError as error:
        raise InvalidRequest(f"cannot run {command[0]!r}: {error.strerror}") from None


def wait_for_child(
    child: subprocess.Popen[bytes], signals: Signals, waits_for_kernel: Callable[[], bool]
) -> int:
    """Pass signals on until the child ends, and return its exit status as a shell gives it.

    A child that is still running `GRACE_SECONDS` after a signal to end is killed. An interactive
    program may handle the terminal's Ctrl-C and go on, so after that signal it is killed only if it
    `waits_for_kernel`, and so cannot respond.
    """

    def watch() -> None:
        child.wait()
        signals.put(None)

    threading.Thread(target=watch, name="htpsim-child", daemon=True).start()
    deadline_s: float | None = None
    must_end = False
    with watching_keyboard() as was_typed:
        while True:
            try:
                number = signals.get(timeout=deadline_s and max(0, deadline_s - time.monotonic()))
            except queue.Empty:
                deadline_s = None
                if must_end or waits_for_kernel():
                    _kill(child)
                continue
            if number is None:
                return child.returncode if child.returncode >= 0 else _KILLED_BY - child.returncode
            if not (number.name in _FROM_KEYS and was_typed(number)):  # Else the child has it too.
                child.send_signal(number)
                must_end |= number.name in _ENDING
            if number.name in _ENDING:
                deadline_s = deadline_s or time.monotonic() + GRACE_SECONDS


def described(status: int) -> str:
    """Format an exit status, with the name of the signal that it stands for, if any."""
    number = status - _KILLED_BY
    by_signal = number in signal.valid_signals()
    return f"{status} ({signal.strsignal(number)})" if by_signal else str(status)


def _kill(child: subprocess.Popen[bytes]) -> None:
    child.kill()
    with contextlib.suppress(OSError):  # After SIGHUP, there may be no terminal to tell.
        print(f"htpsim: killed the program, {GRACE_SECONDS} s after a signal", file=sys.stderr)
