"""Tells Ctrl-C at a terminal from the same signal sent with `kill`."""

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator

# A Python handler is not told who sent its signal. But a terminal signals its whole foreground
# process group. So a helper process in our group keeps each signal pending, and reports when asked
# whether the terminal sent it.
_WITNESS = """
import signal, sys
for line in sys.stdin:
    pending = signal.sigtimedwait([int(line)], 0.1)
    print(pending is not None and pending.si_pid == 0, flush=True)
"""


@contextlib.contextmanager
def watching_keyboard() -> Iterator[Callable[[signal.Signals], bool]]:
    """Yield a function that tells whether a signal which has just come was typed at a terminal."""
    if not _has_terminal():
        yield lambda _: False
        return
    with _start_witness() as witness:

        def was_typed(number: signal.Signals) -> bool:
            assert witness.stdin is not None
            assert witness.stdout is not None
            with contextlib.suppress(BrokenPipeError):
                witness.stdin.write(b"%d\n" % number)
            return witness.stdout.readline() == b"True\n"

        try:
            yield was_typed
        finally:
            witness.kill()


def _has_terminal() -> bool:
    try:
        os.close(os.open(os.ctermid(), os.O_RDONLY | os.O_NONBLOCK))
    except OSError:
        return False
    return True


def _start_witness() -> subprocess.Popen[bytes]:
    earlier = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())  # It inherits this.
    try:
        command = [sys.executable, "-I", "-S", "-c", _WITNESS]
        return subprocess.Popen(command, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, earlier)
