"""Opens one test's device, and decides from its findings whether the test fails."""

import hashlib
import inspect
import os
import re
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

import htpsim
from htpsim.link import SDK_FILES
from htpsim.testing.checked import CheckedDevice
from htpsim.testing.rendering import render, source_of
from htpsim_device.control.calls import Close, FaultInfo
from htpsim_device.core.api.calls import Call, Caller
from htpsim_device.core.reporting.format import quoted
from pytest_htpsim.remarks import ATTRIBUTE
from pytest_htpsim.settings import findings_as_properties, policy_for, remarks_on

_OPTIONS = (
    "profile",
    "mode",
    "overrides",
    "fail_on",
    "budget",
    "seed",
    "kernels",
    "max_kernel_seconds",
)
_LONGEST_FILE_STEM = 100


class DeviceCheck:
    """The device of one test, and the verdict on it.

    A test is judged when it returns, and again after its other fixtures have ended. It fails at
    most once. Only the process that opened the device judges it, never a forked child.
    """

    def __init__(self, item: pytest.Item, options: dict[str, Any]) -> None:
        self._item = item
        self._root = item.config.invocation_params.dir
        self._pid = os.getpid()
        self._decided = False  # The test has failed or been skipped, so there is no more to judge.
        self._may_clean_up_later = _may_add_finalizer(getattr(item, "function", lambda: None))
        self._journal_at_close: Path | None = None
        if unknown := [name for name in options if name not in _OPTIONS]:
            pytest.fail(f"the htp marker takes {quoted(_OPTIONS)}, not {quoted(unknown)}", False)
        try:
            self._policy = policy_for(item, options.pop("fail_on", ()), options.pop("budget", {}))
            self.device = CheckedDevice.around(self._open(options), policy=self._policy)
        except (htpsim.DeviceError, ConnectionError) as error:
            raise pytest.fail.Exception(f"htpsim: {error}", pytrace=False) from None
        self.device.audit.on_call = self._save_journal_before_close

    def _open(self, options: dict[str, Any]) -> htpsim.Device:
        url = self._item.config.getoption("htp_url")
        if url is None:
            return htpsim.Device(**options)
        options.pop("kernels", None)  # Code is never sent to a server, which loads its own.
        options.pop("max_kernel_seconds", None)  # It has its own limit too.
        return htpsim.connect(url, **options)

    def fixture_started(self, fixture: Callable[..., object]) -> None:
        """Note a fixture that ends before the device does, since it may free what the test made."""
        fixture = inspect.unwrap(fixture)
        if fixture.__module__.partition(".")[0] in ("_pytest", "pytest_htpsim"):
            return  # Neither `tmp_path` and its like nor `htp` itself frees anything.
        has_teardown = inspect.isgeneratorfunction(fixture) or inspect.isasyncgenfunction(fixture)
        if has_teardown or _may_add_finalizer(fixture):
            self._may_clean_up_later = True

    def test_raised(self, error: BaseException) -> None:
        """Add the findings to the report of a test that has failed by itself."""
        if not self._is_open_to_judge:
            return
        self._decided = True
        if isinstance(error, pytest.skip.Exception | pytest.xfail.Exception | KeyboardInterrupt):
            return
        if isinstance(error, ConnectionError):  # The server cannot be asked for the findings.
            return
        if isinstance(error, htpsim.DeviceError):
            _hide_sdk_frames(error)
        self._item.add_report_section("call", "htpsim", self._report(self._findings()))

    def test_returned(self) -> None:
        """Judge a test that has returned. Leaks are judged later if a teardown may free them."""
        __tracebackhide__ = True
        self._judge(with_leaks=not self._may_clean_up_later)

    def finish(self) -> None:
        """Judge what the test's other fixtures did as they ended, and close the device."""
        __tracebackhide__ = True
        try:
            self._judge(with_leaks=True)
        finally:
            self._decided = True
            self.device.close()
            if os.getpid() == self._pid:
                self._add_remarks()
                if self._journal_at_close:
                    shutil.rmtree(self._journal_at_close.parent)

    def _add_remarks(self) -> None:
        """Attach what does not fail the test to its report, and so to pytest's JUnit XML."""
        self._item.user_properties += findings_as_properties(self.device, self._root)
        setattr(self._item, ATTRIBUTE, remarks_on(self.device, self._policy))

    @property
    def _is_open_to_judge(self) -> bool:
        return not self._decided and os.getpid() == self._pid

    def _judge(self, *, with_leaks: bool) -> None:
        """Fail the test if it has a finding that is not excused, or a fault that never fired."""
        __tracebackhide__ = True
        if not self._is_open_to_judge:
            return
        if with_leaks and "leak" in self._policy.fail_on:
            self.device.close()  # Closing is what reports the leaks.
        unfired = self.device.audit.unfired_faults()
        if failures := [*self._findings(), *map(_never_fired, unfired)]:
            self._decided = True
            pytest.fail(self._report(failures), pytrace=False)

    def _findings(self) -> list[str]:
        """Format the findings that fail the test, and that have not been reported yet."""
        return [render(finding, self._root) for finding in self.device.take_unexcused()]

    def _report(self, failures: list[str]) -> str:
        """Save the test's journal, and return the failures followed by the journal's path."""
        nodeid = self._item.nodeid
        stem = re.sub(r"[^\w.-]+", "_", nodeid, flags=re.ASCII)[-_LONGEST_FILE_STEM:]
        digest = hashlib.sha256(nodeid.encode(errors="replace")).hexdigest()[:8]
        path = Path(self._item.config.getoption("htp_journals"), f"{stem}-{digest}.json")
        target = self._root / path
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            if self._journal_at_close:
                shutil.copyfile(self._journal_at_close, target)
            else:
                self.device.save_journal(target)
            kept = f"journal: {path} (see `htpsim report` and `htpsim replay`)"
        except (OSError, htpsim.DeviceError) as error:
            kept = f"the journal could not be kept: {error}"
        return "\n\n".join([*failures, kept])

    def _save_journal_before_close(self, call: Call[Any], _: Caller) -> None:
        """Keep the journal in a temporary file, since a closed device can no longer give it."""
        if isinstance(call, Close) and not self._decided:
            self._journal_at_close = Path(tempfile.mkdtemp(prefix="htpsim-"), "journal.json")
            self.device.save_journal(self._journal_at_close)


def _may_add_finalizer(function: Callable[..., object]) -> bool:
    """Whether a test or a fixture takes `request`, which has `addfinalizer`."""
    return "request" in inspect.signature(function).parameters


def _never_fired(fault: FaultInfo) -> str:
    headline = (
        f"{fault.id} never fired, so the test did not try what it meant to: it waits for "
        f"{fault.call} number {fault.nth}. It was injected at {fault.site}"
    )
    return "\n".join([headline, *source_of(fault.site)])


def _hide_sdk_frames(error: BaseException) -> None:
    """End the traceback at the user's last line, since the mistake is there and not in the SDK."""
    trace = error.__traceback__
    while trace and trace.tb_next:
        if trace.tb_next.tb_frame.f_code.co_filename.startswith(SDK_FILES):
            trace.tb_next = None
        trace = trace.tb_next
