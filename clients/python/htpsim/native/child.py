"""The user's program as a child process, which gets our streams and our signals."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence

from htpsim_device.core.api.errors import InvalidRequest

_FORWARDED = ("SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2")
_FROM_KEYS = ("SIGINT", "SIGQUIT")
_KILLED_BY = 128  # A shell adds the signal's number to this.


def run_child(
    command: Sequence[str], environment: Mapping[str, str], on_start: Callable[[], object]
) -> int:
    """Its exit status, as a shell gives it."""
    child: subprocess.Popen[bytes] | None = None
    early: list[int] = []

    def forward(number: int, _: object) -> None:
        if child is None:
            early.append(number)
        elif not (signal.Signals(number).name in _FROM_KEYS and _in_foreground()):
            child.send_signal(number)

    with _handling_signals(forward):
        try:
            child = subprocess.Popen(command, env=environment, close_fds=False)
        except OSError as error:
            raise InvalidRequest(f"cannot run {command[0]!r}: {error.strerror}") from None
        on_start()
        for number in early:
            child.send_signal(number)
        status = child.wait()
    return status if status >= 0 else _KILLED_BY - status


def described(status: int) -> str:
    number = status - _KILLED_BY
    by_signal = number in signal.valid_signals()
    return f"{status} ({signal.strsignal(number)})" if by_signal else str(status)


@contextlib.contextmanager
def _handling_signals(handler: Callable[[int, object], None]) -> Iterator[None]:
    with contextlib.ExitStack() as restore:
        for number in (signal.Signals[name] for name in _FORWARDED):
            if signal.getsignal(number) is not signal.SIG_IGN:  # As under `nohup`.
                restore.callback(signal.signal, number, signal.signal(number, handler))
        yield


def _in_foreground() -> bool:
    """The terminal then sends Ctrl-C to the child itself, and a second would mean more."""
    try:
        return os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return False
