"""A test that asks for `dev` gets a device that has the skels, once on each transport."""

import pytest

import htpsim
from tests.dsp.idl.example import qadd_skel
from tests.dsp.idl.shapes import shapes_skel
from tests.support import serving


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    options = ["--kernels", shapes_skel(), "--kernels", qadd_skel()]
    with serving(tmp_path_factory.mktemp("server"), *options) as running:
        yield running


@pytest.fixture
def local():
    with htpsim.Device(kernels=[shapes_skel(), qadd_skel()]) as device:
        yield device


@pytest.fixture
def dev(request, transport):
    if transport == "local":
        yield request.getfixturevalue("local")
        return
    server = request.getfixturevalue("server")
    with htpsim.connect(server.url if transport == "http" else server.socket_url) as device:
        yield device
