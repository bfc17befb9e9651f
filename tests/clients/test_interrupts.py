"""A signal cannot leave an in-process device half-way through a call."""

import contextlib
import signal
import threading

import pytest

import htpsim
from htpsim_device.fastrpc.address_space import AddressSpace
from htpsim_device.memory.ranges import RangeAllocator
from tests.support import MIB, filled, running


@pytest.fixture(params=[signal.SIGINT, signal.SIGALRM, signal.SIGTERM])
def interrupt(request):
    """Sends a signal whose handler raises KeyboardInterrupt, as a test runner's timeout might."""
    earlier = signal.signal(request.param, signal.default_int_handler)
    yield lambda: signal.pthread_kill(threading.main_thread().ident, request.param)
    assert signal.signal(request.param, earlier) is signal.default_int_handler


@pytest.mark.parametrize(
    ("owner", "name"), [(RangeAllocator, "_insert_gap"), (AddressSpace, "_drop")]
)
def test_an_interrupted_call_happens_wholly(local, interrupt, monkeypatch, owner, name):
    session, buffer, original = local.session(), local.alloc(MIB), getattr(owner, name)
    mapping = session.map(buffer)
    with monkeypatch.context() as patch:
        patch.setattr(owner, name, lambda *given: (interrupt(), original(*given))[1])
        with pytest.raises(KeyboardInterrupt):
            mapping.close()
    space = local.stats().address_space[session.id]
    assert (space.used_bytes, space.largest_gap_bytes) == (0, space.capacity_bytes)
    assert (local.journal()[-1].call, local.journal()[-1].outcome) == ("unmap", "ok")
    buffer.close()


def test_an_interrupt_stops_a_kernel_and_frees_what_it_held(interrupt):
    stopped = threading.Event()

    def spin(dsp, inputs, outputs):
        dsp.vtcm("uint8", MIB)
        interrupt()
        try:
            while True:
                with contextlib.suppress(Exception):
                    sum(range(100))
        finally:
            stopped.set()

    with running(spin) as (dev, kernel):
        x = filled(dev, [1])
        with pytest.raises(KeyboardInterrupt):
            kernel.invoke([x])
        assert stopped.wait(60)
        x.buffer.close()
        assert dev.reserve_vtcm(8 * MIB).size == 8 * MIB
        assert (dev.findings(), dev.journal()[-3].error) == ([], "KeyboardInterrupt")


def test_a_handler_that_does_not_raise_runs_during_a_kernel_and_stops_nothing():
    handled = threading.Event()

    @htpsim.kernel("wait")
    def wait(dsp, inputs, outputs):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGALRM)
        assert handled.wait(60)

    earlier = signal.signal(signal.SIGALRM, lambda *_: handled.set())
    try:
        with htpsim.Device(kernels=[wait]) as dev:
            assert dev.kernel("wait").invoke().findings == []
    finally:
        signal.signal(signal.SIGALRM, earlier)
