import subprocess

import pytest

import htpsim
from tests.dsp.intrinsics.qemu import FLAGS, ZIG
from tests.dsp.process.skels import plain_skel, probe_skel, replayed


@pytest.fixture(scope="session")
def probe():
    return probe_skel()


@pytest.fixture(scope="session")
def plain():
    return plain_skel()


@pytest.fixture(scope="session")
def for_hexagon(tmp_path_factory):
    """A shared library of real Hexagon code."""
    skel = tmp_path_factory.mktemp("hexagon") / "libadd_skel.so"
    source, code = skel.with_suffix(".c"), skel.with_suffix(".o")
    source.write_text("int add_skel_handle_invoke(void) { return 0; }\n")
    subprocess.run([ZIG, "clang", *FLAGS, "-fPIC", "-c", source, "-o", code], check=True)
    subprocess.run([ZIG, "ld.lld", "-shared", code, "-o", skel], check=True)
    return skel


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
