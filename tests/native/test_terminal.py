"""Signals to `htpsim run` when it is in the foreground of a terminal."""

import contextlib
import os
import signal
import subprocess
import sys
import time

import pytest

START = """
import os, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
terminal = os.dup(1)
os.login_tty(terminal)
if sys.argv.pop(1) == "redirected":
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
import htpsim.cli.main, htpsim.native.child
htpsim.native.child.GRACE_SECONDS = 0.1
htpsim.cli.main.app()
"""
# It carries on after SIGINT, as an interactive program does. SIGUSR1 ends it.
COUNTING = """
import signal, sys
numbers, count = [signal.SIGINT, signal.SIGUSR1], 0
signal.pthread_sigmask(signal.SIG_BLOCK, numbers)
print("ready", flush=True)
while signal.sigtimedwait(numbers, 60).si_signo == signal.SIGINT:
    count += 1
    print("interrupted", flush=True)
sys.exit(10 + count)
"""


@contextlib.contextmanager
def at_a_terminal(stdin):
    """Yields the run, and the other side of its terminal, once the program has printed "ready"."""
    ours, theirs = os.openpty()
    command = [sys.executable, "-c", START, stdin, "run", "--", sys.executable, "-Sc", COUNTING]
    with os.fdopen(ours, "r+b", 0) as terminal, subprocess.Popen(command, stdout=theirs) as run:
        os.close(theirs)
        try:
            assert b"ready" in terminal.readline()
            yield run, terminal
        finally:
            if run.poll() is None:
                os.killpg(run.pid, signal.SIGKILL)


def test_sigint_from_another_process_ends_the_run():
    with at_a_terminal("typed") as (run, _):
        run.send_signal(signal.SIGINT)
        assert run.wait(20) == 128 + signal.SIGKILL


@pytest.mark.parametrize("stdin", ["typed", "redirected"])
def test_ctrl_c_reaches_the_program_once_and_it_may_carry_on(stdin):
    with at_a_terminal(stdin) as (run, terminal):
        time.sleep(0.5)  # The program may be ready before htpsim watches the keyboard.
        terminal.write(b"\x03")
        assert b"interrupted" in terminal.readline()
        time.sleep(0.5)
        run.send_signal(signal.SIGUSR1)
        assert run.wait(20) == 11
