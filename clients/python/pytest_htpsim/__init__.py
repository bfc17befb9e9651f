"""The pytest plugin, which provides the fixture `htp`.

Every pytest run loads this file once htpsim is installed, whatever the versions of pytest and
pluggy. So it uses only what old versions have too, and imports htpsim only when a test needs it.
"""

from __future__ import annotations

from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING, Any

import pytest

from pytest_htpsim.remarks import RemarkCollector

if TYPE_CHECKING:
    from htpsim import CheckedDevice
    from pytest_htpsim.device_check import DeviceCheck

# The checks of the tests that have a device now. pytest 6 has no `Item.stash` to keep them in.
_checks: dict[pytest.Item, DeviceCheck] = {}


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
    group.addoption(
        "--htp-settings",
        metavar="FILE",
        help="Read this in place of the htpsim.toml or pyproject.toml nearest to each test.",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "htp(profile=, mode=, overrides=, fail_on=, budget=, seed=, kernels=, "
        "max_kernel_seconds=): set up `htp`.",
    )
    config.pluginmanager.register(_AfterTheTest())
    config.pluginmanager.register(RemarkCollector())


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    """Repeat a test for each profile that its marker, or else the command line, lists."""
    if "htp" in metafunc.fixturenames:
        named = _marker_options(metafunc.definition).get("profile")
        profiles = metafunc.config.getoption("htp_profile") if named is None else named
        if profiles and isinstance(profiles, list | tuple):
            metafunc.parametrize("_htp_profile", profiles, indirect=True, ids=str)


@pytest.fixture
def _htp_profile(request: pytest.FixtureRequest) -> object:
    """The profile of this repetition of the test, or None if the test is not repeated."""
    return getattr(request, "param", None)


@pytest.fixture
def htp(request: pytest.FixtureRequest, _htp_profile: object) -> Iterator[CheckedDevice]:
    """A fresh simulated device. The test fails on any error that it did not expect or allow."""
    from pytest_htpsim.device_check import DeviceCheck

    options = _marker_options(request.node)
    named = options.pop("profile", None) or request.config.getoption("htp_profile")
    if not isinstance(named, list | tuple):
        options["profile"] = named
    elif named:  # A test that calls `getfixturevalue("htp")` is not repeated, and gets the first.
        options["profile"] = _htp_profile or named[0]
    _checks[request.node] = DeviceCheck(request.node, options)
    yield _checks[request.node].device
    _checks.pop(request.node).finish()


@pytest.hookimpl(hookwrapper=True)
def pytest_fixture_setup(
    fixturedef: pytest.FixtureDef[Any], request: pytest.FixtureRequest
) -> Generator[None, Any, None]:
    """Tell a test's check of each fixture that is set up after `htp`, and so ends before it."""
    yield
    if check := _checks.get(request.node):
        check.fixture_started(fixturedef.func)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, Any, None]:
    """Add the findings to the report of a test that has raised an exception."""
    outcome = yield
    if outcome.excinfo and (check := _checks.get(item)):
        check.test_raised(outcome.excinfo[1])


class _AfterTheTest:
    """Holds a second `pytest_runtest_call`, since in pluggy 1.0 a wrapper cannot fail a test."""

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> None:
        """Judge a test that has returned.

        Judging here makes a broken rule the test's failure, and not an error in its teardown.
        """
        __tracebackhide__ = True
        if check := _checks.get(item):
            check.test_returned()


def _marker_options(node: pytest.Item) -> dict[str, Any]:
    """Merge the arguments of the `htp` markers. A test's own override its class's and module's."""
    options: dict[str, Any] = {}
    for marker in reversed(list(node.iter_markers("htp"))):
        options |= dict(zip(("profile", "mode"), marker.args, strict=False)) | dict(marker.kwargs)
    return options
