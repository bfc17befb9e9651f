import pytest

from tests.dsp.services.scenarios import Scenarios, device


@pytest.fixture
def dsp():
    """The skel of scenarios, open on a device of its own."""
    with device() as dev:
        yield Scenarios(dev)
