"""One test's device, from its making to the verdict."""

import hashlib
import inspect
import re
import shutil
import tempfile
from pathlib import Path
from typing import Any

import pytest

import htpsim
from htpsim.link import SDK_FILES
from htpsim.testing.checked import CheckedDevice, known_rule
from htpsim.testing.rendering import render, source_of
from htpsim_device.control.calls import Close, FaultInfo
from htpsim_device.core.api.calls import Call, Caller
from htpsim_device.core.reporting.format import quoted

_OPTIONS = ("profile", "mode", "overrides", "fail_on", "seed", "kernels")
_NOT_THE_USERS = ("_pytest.", "pytest_")
_LONGEST_FILE_STEM = 100


class DeviceCheck:
    def __init__(self, item: pytest.Item, options: dict[str, Any]) -> None:
        self._item = item
        self._root = item.config.invocation_params.dir
        self._judged = False
        self._last_journal: Path | None = None
        if unknown := [name for name in options if name not in _OPTIONS]:
            pytest.fail(f"the htp marker takes {quoted(_OPTIONS)}, not {quoted(unknown)}", False)
        fail_on = options.pop("fail_on", ())
        try:
            self._fail_on = [*map(known_rule, [fail_on] if isinstance(fail_on, str) else fail_on)]
            self.device = CheckedDevice.around(self._open(options), self._fail_on)
        except (htpsim.DeviceError, ConnectionError) as error:
            raise pytest.fail.Exception(f"htpsim: {error}", pytrace=False) from None
        self.device.audit.on_call = self._save_before_closing

    def _open(self, options: dict[str, Any]) -> htpsim.Device:
        url = self._item.config.getoption("htp_url")
        if url is None:
            return htpsim.Device(**options)
        options.pop("kernels", None)  # Code never travels: the server has its own.
        return htpsim.connect(url, **options)

    def test_raised(self, error: BaseException) -> None:
        """The test has its own failure, to which the findings are added."""
        self._judged = True
        if isinstance(error, pytest.skip.Exception | pytest.xfail.Exception | KeyboardInterrupt):
            return
        if isinstance(error, htpsim.DeviceError):
            _hide_sdk_frames(error)
        if not isinstance(error, ConnectionError):
            charges = self._charges(with_faults=False)
            self._item.add_report_section("call", "htpsim", self._report(charges))

    def test_returned(self) -> None:
        __tracebackhide__ = True
        if "leak" in self._fail_on and not _others_may_clean_up(self._item):
            self.device.close()
        self._judge()

    def finish(self) -> None:
        """The test's other fixtures have ended, and they too can break rules and leak."""
        __tracebackhide__ = True
        try:
            if not self._judged:
                if "leak" in self._fail_on:
                    self.device.close()
                self._judge()
        finally:
            self._judged = True
            self.device.close()
            if self._last_journal:
                shutil.rmtree(self._last_journal.parent)

    def _judge(self) -> None:
        __tracebackhide__ = True
        if charges := self._charges(with_faults=True):
            self._judged = True
            pytest.fail(self._report(charges), pytrace=False)

    def _charges(self, *, with_faults: bool) -> list[str]:
        unfired = self.device.audit.unfired_faults() if with_faults else []
        findings = self.device.take_unexcused()
        return [*(render(each, self._root) for each in findings), *map(_never_fired, unfired)]

    def _report(self, charges: list[str]) -> str:
        nodeid = self._item.nodeid
        stem = re.sub(r"[^\w.-]+", "_", nodeid, flags=re.ASCII)[-_LONGEST_FILE_STEM:]
        digest = hashlib.sha256(nodeid.encode(errors="replace")).hexdigest()[:8]
        path = Path(self._item.config.getoption("htp_journals"), f"{stem}-{digest}.json")
        target = self._root / path
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            if self._last_journal:
                shutil.copyfile(self._last_journal, target)
            else:
                self.device.save_journal(target)
            kept = f"journal: {path} (see `htpsim report` and `htpsim replay`)"
        except (OSError, htpsim.DeviceError) as error:
            kept = f"the journal could not be kept: {error}"
        return "\n\n".join([*charges, kept])

    def _save_before_closing(self, call: Call[Any], _: Caller) -> None:
        if isinstance(call, Close) and not self._judged:
            self._last_journal = Path(tempfile.mkdtemp(prefix="htpsim-"), "journal.json")
            self.device.save_journal(self._last_journal)


def _others_may_clean_up(item: pytest.Item) -> bool:
    """Whether a fixture's teardown, or a finalizer, can still use the device after the test."""
    fixtures = vars(item)["_fixtureinfo"]
    return "request" in fixtures.argnames or any(
        "request" in each.argnames or inspect.isgeneratorfunction(each.func)
        for group in fixtures.name2fixturedefs.values()
        for each in group
        if each.scope == "function" and not each.func.__module__.startswith(_NOT_THE_USERS)
    )


def _never_fired(fault: FaultInfo) -> str:
    headline = (
        f"{fault.id} never fired, so the test did not try what it meant to: it waits for "
        f"{fault.call} number {fault.nth}. It was injected at {fault.site}"
    )
    return "\n".join([headline, *source_of(fault.site)])


def _hide_sdk_frames(error: BaseException) -> None:
    trace = error.__traceback__
    while trace and trace.tb_next:
        if trace.tb_next.tb_frame.f_code.co_filename.startswith(SDK_FILES):
            trace.tb_next = None
        trace = trace.tb_next
