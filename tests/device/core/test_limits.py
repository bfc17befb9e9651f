"""The simulator's own limits on a device."""

from functools import partial
from unittest.mock import patch

import pytest

import htpsim
from htpsim.transports import local
from htpsim_device.core.limits import Limits
from htpsim_device.device import SimulatedDevice
from tests.support import KIB, MIB, declared, holdings


def limited(**limits):
    """A device in this process, with limits that only a server can be given."""
    with patch.object(local, "SimulatedDevice", partial(SimulatedDevice, limits=Limits(**limits))):
        return htpsim.Device()


def one_of_each(dev):
    """Stops before each call, so that the caller can look at the device."""
    yield
    buffer = dev.alloc(4 * KIB)
    yield
    buffer.share("camera")
    yield
    dev.process("other").alloc(KIB, "ion")
    yield
    ctx = dev.context()  # With the default session, these are two objects.
    yield
    x = ctx.register(buffer, "float32", 4)
    yield
    graph = declared(ctx, MIB, MIB)
    yield
    graph.run({"x": x})  # Its output is a buffer and a registration.
    yield
    session = dev.session()
    yield
    session.map(buffer)
    yield
    vtcm = dev.reserve_vtcm(MIB)
    yield
    tile = vtcm.alloc(4 * KIB)
    yield
    dev.copy(buffer, tile, wait=False)
    yield
    dev.kernel("copy")
    yield
    dev.inject("alloc", nth=9)


@pytest.mark.parametrize("most", range(1, 16))
def test_a_call_past_the_limit_of_objects_leaves_nothing(most):
    with limited(objects=most) as dev:
        seen = []
        with pytest.raises(htpsim.LimitExceeded, match="--max-objects"):
            seen.extend(holdings(dev) for _ in one_of_each(dev))
        assert holdings(dev) == seen[-1]


def test_a_refused_first_call_starts_no_process():
    with limited(objects=1) as dev:
        dev.alloc(KIB)
        camera = dev.process("camera")
        with pytest.raises(htpsim.LimitExceeded):
            camera.alloc(KIB)
        camera.close()
        assert dev.journal()[-1].error == "NotFound"


def test_large_arguments_push_old_calls_out_of_the_journal():
    with limited(journal_bytes=MIB) as dev:
        for _ in range(5):
            with pytest.raises(htpsim.InvalidRequest):
                dev.kernel("copy", params={"text": "x" * 400 * KIB})
        assert [entry.seq for entry in dev.journal()] == [4, 5]
        assert dev.stats().dropped_journal_entries == 3
        dev.reset()
        dev.alloc(KIB)
        assert dev.stats().dropped_journal_entries == 0
