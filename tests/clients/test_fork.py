"""A forked child never deletes what its parent made by leaving a block, and never hangs."""

import pytest

from tests.support import run_python

PRELUDE = """
import contextlib, os, signal, sys, threading, htpsim

def fork():
    '''Return True in the child. The parent waits for the child, which must exit with 0.'''
    if child := os.fork():
        assert os.waitpid(child, 0)[1] == 0
        return False
    signal.alarm(20)
    return True
"""


@pytest.fixture(params=["http", "socket", "both"])
def connect(request, server):
    """The source of a call that makes a device on the server."""
    return {
        "http": f"htpsim.connect({server.url!r})",
        "socket": f"htpsim.connect({server.socket_url!r})",
        "both": f"htpsim.connect({server.url!r}, socket={str(server.socket)!r})",
    }[request.param]


def test_a_child_deletes_only_what_it_asks_to(connect):
    script = f"""
def names():
    return [entry.request.get("id") or entry.call for entry in dev.journal()]

with {connect} as dev, dev.alloc(8) as frame, dev.process("camera") as camera:
    camera.alloc(8)
    if fork():
        sys.exit()  # This leaves all three blocks, and then runs finalizers and atexit.
    if fork():
        assert dev.close() == []
        sys.exit()
    assert names() == ["alloc", "alloc"]

    entered, closed = dev.alloc(8), dev.alloc(8)
    if fork():
        with entered, dev.alloc(8):
            closed.close()
        sys.exit()
    print(*names()[-3:], dev.stats().live.buffers)
"""
    assert run_python("-c", PRELUDE + script) == "buffer-4 buffer-5 buffer-3 2\n"


def test_a_child_has_its_own_copy_of_a_device_in_this_process():
    script = """
with htpsim.Device() as dev, dev.alloc(8) as frame:
    frame.write(b"parent's")
    if fork():
        dev.alloc(8)
        frame.write(b"child's!")
        assert dev.stats().live.buffers == 2
        assert dev.close() == []
        sys.exit()
    print(dev.stats().live.buffers, frame.read().decode())
"""
    assert run_python("-c", PRELUDE + script) == "1 child's!\n"


def test_a_child_that_was_forked_during_a_call_is_refused_and_can_close():
    script = """
started, forked = threading.Event(), threading.Event()

@htpsim.kernel("waits")
def waits(dsp, inputs, outputs):
    started.set()
    forked.wait()

with htpsim.Device(kernels=[waits]) as dev, dev.alloc(8), dev.process("camera"):
    thread = threading.Thread(target=dev.kernel("waits").invoke)
    thread.start()
    started.wait()
    try:
        is_child = fork()
    finally:
        forked.set()
    if is_child:
        try:
            dev.stats()
        except htpsim.InvalidRequest as error:
            print(error)
        assert dev.close() == []
        sys.exit()
    thread.join()
"""
    assert "forked while another thread was calling" in run_python("-c", PRELUDE + script)
