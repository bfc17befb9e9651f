import pytest

import htpsim
from tests.dsp.process.skels import plain_skel, probe_skel, replayed


@pytest.fixture(scope="session")
def probe():
    return probe_skel()


@pytest.fixture(scope="session")
def plain():
    return plain_skel()


@pytest.fixture
def make_device(probe, plain, tmp_path):
    """A function that makes devices with both skels. Each one's journal must replay."""
    devices = []

    def make(*arguments, **options):
        devices.append(htpsim.Device(*arguments, kernels=[probe, plain], **options))
        return devices[-1]

    yield make
    for device in devices:
        with device:
            replayed(device, tmp_path)
