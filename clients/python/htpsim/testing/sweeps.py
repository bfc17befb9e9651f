"""Fault sweeps, as SQLite tests itself: fail each call in turn, and see what the code does."""

import inspect
import textwrap
import traceback
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, get_args

from htpsim.connection import connect
from htpsim.device import Device
from htpsim.testing.checked import CheckedDevice, known_rule
from htpsim.testing.rendering import render
from htpsim_device.control.calls import Effect, FaultableCall, Inject
from htpsim_device.core.api.calls import Call, Caller
from htpsim_device.core.api.errors import DeviceError, InvalidRequest
from htpsim_device.core.reporting.findings import Finding
from htpsim_device.core.reporting.format import plural, quoted

_FAULTABLE = frozenset(get_args(FaultableCall))
_RUNS_LATER = (inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction)
_OUTCOMES = {"fail": "fails", "restart": "meets a restart", "kill-session": "loses its session"}


class _Seen(NamedTuple):
    call: str
    site: str | None


@dataclass(frozen=True, repr=False)
class SweepPoint:
    """One run that went wrong. With `nth` 0, it was the run with no fault."""

    nth: int
    call: str | None
    site: str | None
    effect: Effect | None
    leaks: list[Finding]
    errors: list[Finding]
    crash: BaseException | None

    def __repr__(self) -> str:
        cause = "With no fault"
        if self.effect:
            cause = f"When call {self.nth} ({self.call} at {self.site}) {_OUTCOMES[self.effect]}"
        parts = [render(finding) for finding in self.errors]
        parts += [f"leak: {leak.detail}" for leak in self.leaks]
        if self.crash:
            parts.append("crash: " + "".join(traceback.format_exception(self.crash)).rstrip())
        return f"{cause}:\n" + textwrap.indent("\n".join(parts), "  ")


class SweepReport(list[SweepPoint]):
    """The points that went wrong, so an empty one is a pass."""

    calls = 0  # That the function makes when nothing fails.
    runs = 0

    def __repr__(self) -> str:
        summary = f"{len(self)} of {plural(self.runs, 'run')} went wrong, over {self.calls} calls."
        return "\n\n".join([summary, *map(repr, self)])


def sweep(
    function: Callable[[CheckedDevice], object],
    *,
    effects: Iterable[Effect] = ("fail", "restart"),
    raises: type[BaseException] | Iterable[type[BaseException]] = (),
    fail_on: Iterable[str] = (),
    url: str | None = None,
    **options: Any,
) -> SweepReport:
    """Run `function(dev)` once, and then again for each of its calls and each effect.

    It may let the injected error out, raise its own `from` that, or raise one of `raises`. It may
    not leak, break a rule, or raise anything else. `options` are those of `Device`.
    """
    effects, warnings = list(effects), ["leak", *map(known_rule, fail_on)]
    if unknown := [effect for effect in effects if effect not in _OUTCOMES]:
        raise InvalidRequest(f"there is no effect {quoted(unknown)}; there are {quoted(_OUTCOMES)}")
    if any(test(function) for test in _RUNS_LATER):
        raise InvalidRequest(
            "calling a coroutine or a generator runs nothing; sweep a plain function"
        )
    own_errors = (raises,) if isinstance(raises, type) else tuple(raises)
    report = SweepReport()

    def run(nth: int, effect: Effect | None) -> list[_Seen]:
        device = connect(url, **options) if url else Device(**options)
        with CheckedDevice.around(device, warnings) as dev:
            seen = _watch(dev, nth, effect)
            crash = _crash_of(function, dev, own_errors if effect else ())
        findings = dev.take_unexcused()
        report.runs += 1
        if findings or crash:
            call, site = seen[nth - 1] if 0 < nth <= len(seen) else (None, None)
            leaks = [finding for finding in findings if finding.rule == "leak"]
            errors = [finding for finding in findings if finding.rule != "leak"]
            report.append(SweepPoint(nth, call, site, effect, leaks, errors, crash))
        return seen

    calls = run(0, None)
    report.calls = len(calls)
    if report:  # Every other run would only repeat it.
        return report
    for nth, (call, _) in enumerate(calls, 1):
        for effect in effects:
            if (call, effect) != ("unmap", "fail"):  # No code can help leaking that.
                run(nth, effect)
    return report


def _watch(dev: CheckedDevice, nth: int, effect: Effect | None) -> list[_Seen]:
    """The list of the calls that can fail, as they are made. The `nth` is given its fault."""
    seen: list[_Seen] = []

    def on_call(call: Call[Any], caller: Caller) -> None:
        if call.call_name in _FAULTABLE:
            seen.append(_Seen(call.call_name, caller.site))
            if len(seen) == nth:
                fault = Inject(call=call.call_name, effect=effect, name="sweep")
                dev.audit.call(fault, Caller(site=caller.site))

    dev.audit.on_call = on_call
    return seen


def _crash_of(
    function: Callable[[CheckedDevice], object],
    dev: CheckedDevice,
    raises: tuple[type[BaseException], ...],
) -> BaseException | None:
    try:
        function(dev)
    except raises:
        return None
    except (Exception, SystemExit) as error:
        cause: BaseException | None = error
        while cause is not None and not (isinstance(cause, DeviceError) and cause.finding):
            cause = cause.__cause__
        # A refusal is judged by its finding, which says whether it was the sweep's doing.
        return error if cause is None else None
    return None
