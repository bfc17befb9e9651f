"""A test that asks for `dev` or `make_device` runs once on each transport."""

import contextlib
import importlib.util
import inspect
import os
import urllib.request

import httpx2
import pytest
from hypothesis import settings

import htpsim
from tests.support import ROOT, minilm_path, serving

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

for variable in [name for name in os.environ if name.startswith("HTPSIM_")]:
    del os.environ[variable]
# The tests also call their servers with curl and httpx2, which would follow a proxy variable.
os.environ["no_proxy"] = ",".join(
    ["127.0.0.1", "localhost", *filter(None, [urllib.request.getproxies().get("no")])]
)


def pytest_runtest_setup(item):
    """Skip a marked test on a machine without what it needs, but never in CI."""
    is_installed = importlib.util.find_spec("onnxruntime_qnn")
    if item.get_closest_marker("qnn") and not is_installed and not os.environ.get("CI"):
        pytest.skip("needs the extra `qnn`")
    has_builds = (ROOT / ".venv/onnxruntime/.installed").exists()
    if item.get_closest_marker("other_onnxruntime") and not has_builds and not os.environ.get("CI"):
        pytest.skip("needs what `make test-onnxruntime` installs")
    has_validators = (ROOT / ".venv/validators/.installed").exists()
    if item.get_closest_marker("validators") and not has_validators and not os.environ.get("CI"):
        pytest.skip("needs what `make test-validators` installs")
    if item.get_closest_marker("python_allocator") and not os.environ.get("CI"):
        allocate = importlib.import_module("onnxruntime").OrtValue.ortvalue_from_shape_and_type
        if "memory_info" not in inspect.signature(allocate).parameters:
            pytest.skip("needs a newer ONNX Runtime")


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture(params=["local", "http", "socket"])
def transport(request):
    return request.param


@pytest.fixture
def make_device(request, transport):
    """A function that makes devices. It takes `Device`'s arguments, with overrides as keywords."""

    def make(profile="SM8650", mode="strict", seed=0, **overrides):
        options = {"profile": profile, "mode": mode, "seed": seed, "overrides": overrides}
        if transport == "local":
            return stack.enter_context(htpsim.Device(**options))
        server = request.getfixturevalue("server")
        url = server.url if transport == "http" else server.socket_url
        return stack.enter_context(htpsim.connect(url, **options))

    with contextlib.ExitStack() as stack:
        yield make


@pytest.fixture
def dev(make_device):
    return make_device()


@pytest.fixture
def ctx(dev):
    return dev.context()


@pytest.fixture
def local():
    """A device in this process, for tests in which the transport plays no part."""
    with htpsim.Device() as device:
        yield device


@pytest.fixture
def rest(server):
    """A plain HTTP client whose base URL is a new device's."""
    with httpx2.Client() as client:
        url = client.post(f"{server.url}/v1/devices").json()["url"]
        client.base_url = url
        yield client
        client.delete(url)


@pytest.fixture(scope="session")
def minilm():
    return minilm_path()


@pytest.fixture(scope="session")
def native_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("native")


@pytest.fixture
def own_cache(native_folder, monkeypatch):
    """Build the C library in one temporary folder for all tests, and not in the user's cache."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(native_folder))
    monkeypatch.delenv("CC", raising=False)
