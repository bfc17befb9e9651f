import pytest

import htpsim
from tests.dsp.process.skels import plain_skel, probe_skel


@pytest.fixture(scope="session")
def probe():
    return probe_skel()


@pytest.fixture(scope="session")
def plain():
    return plain_skel()


@pytest.fixture
def dev(probe, plain):
    with htpsim.Device(kernels=[probe, plain]) as device:
        yield device
