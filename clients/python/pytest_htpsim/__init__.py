"""The pytest plugin. Every pytest run loads this file, so htpsim is imported only at need."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from htpsim import CheckedDevice
    from pytest_htpsim.device_check import DeviceCheck

_DEVICE_CHECK: pytest.StashKey[DeviceCheck] = pytest.StashKey()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("htpsim", "a simulated Hexagon NPU, as the fixture `htp`")
    group.addoption(
        "--htp-profile",
        action="append",
        default=[],
        metavar="CHIP",
        help="Run each test on this chip, unless its marker names one. Repeat it for more.",
    )
    group.addoption("--htp-url", metavar="URL", help="Make the devices on this server.")
    group.addoption(
        "--htp-journals",
        default="htpsim-journals",
        metavar="FOLDER",
        help="Where failed tests leave their journals (default: %(default)s).",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "htp(profile=, mode=, overrides=, fail_on=, seed=, kernels=): set up the `htp` device.",
    )


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "htp" in metafunc.fixturenames:
        named = _marked(metafunc.definition).get("profile")
        profiles = metafunc.config.getoption("htp_profile") if named is None else named
        if profiles and isinstance(profiles, list | tuple):
            metafunc.parametrize("_htp_profile", profiles, indirect=True, ids=str)


@pytest.fixture
def _htp_profile(request: pytest.FixtureRequest) -> object:
    return getattr(request, "param", None)


@pytest.fixture
def htp(request: pytest.FixtureRequest, _htp_profile: object) -> Iterator[CheckedDevice]:
    """A fresh simulated device. The test fails on any error that it did not expect or allow."""
    from pytest_htpsim.device_check import DeviceCheck

    options = _marked(request.node)
    named = options.pop("profile", None) or request.config.getoption("htp_profile")
    if not isinstance(named, list | tuple):
        options["profile"] = named
    elif named:  # A test that asks for the fixture only as it runs was not repeated for each.
        options["profile"] = _htp_profile or named[0]
    device_check = request.node.stash[_DEVICE_CHECK] = DeviceCheck(request.node, options)
    yield device_check.device
    device_check.finish()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    """Judging here makes a broken rule the test's failure, and not an error in its teardown."""
    __tracebackhide__ = True
    try:
        yield
    except BaseException as error:
        if _DEVICE_CHECK in item.stash:
            item.stash[_DEVICE_CHECK].test_raised(error)
        raise
    if _DEVICE_CHECK in item.stash:
        item.stash[_DEVICE_CHECK].test_returned()


def _marked(node: pytest.Item) -> dict[str, Any]:
    """The markers' arguments. A test's own override its class's and its module's."""
    options: dict[str, Any] = {}
    for marker in reversed(list(node.iter_markers("htp"))):
        options |= dict(zip(("profile", "mode"), marker.args, strict=False)) | dict(marker.kwargs)
    return options
