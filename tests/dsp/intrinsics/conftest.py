import numpy as np
import pytest

import htpsim
from tests.dsp.intrinsics import cases
from tests.dsp.intrinsics.skel import skel_path
from tests.support import filled

PROFILE = "SM8750"  # Its Hexagon is v79.


@pytest.fixture
def dsp():
    """A device of the test's own, and the skel opened on it."""
    with htpsim.Device(PROFILE, kernels=[skel_path()]) as dev:
        yield dev, dev.kernel("intrinsics")


@pytest.fixture(scope="module")
def run():
    """A function that runs records on a device, and returns them with their results."""

    def run(records):
        tensor = filled(dev, records.view(np.uint8), "uint8")
        result = kernel.call("run", records=tensor)
        assert (result.status, result.findings) == (0, [])
        with tensor.buffer:
            return tensor.read().copy().view(cases.RECORD)

    with htpsim.Device(PROFILE, kernels=[skel_path()]) as dev:
        kernel = dev.kernel("intrinsics")
        yield run


@pytest.fixture(scope="module")
def apply(run):
    """A function that applies an intrinsic to arrays of any length, and returns the bytes."""

    def apply(name, *arrays):
        [intrinsic] = [each for each in cases.ALL if each.name == name]
        size_bytes = arrays[0].nbytes
        records = cases.empty_records(intrinsic, -(-size_bytes // 128))
        for position, array in enumerate(arrays):
            records["operands"][:, position, :128] = np.resize(
                array.view("u1"), (len(records), 128)
            )
        return run(records)["result"][:, :128].flatten()[:size_bytes]

    return apply
