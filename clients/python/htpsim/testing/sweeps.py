"""Fault sweeps: make each call of a function fail in turn, and check how the function copes."""

import inspect
import textwrap
import traceback
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, get_args

from htpsim.connection import connect
from htpsim.device import Device
from htpsim.gates.policy import known_rule
from htpsim.testing.checked import CheckedDevice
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
    """A call that the function made, and into which a fault can be injected."""

    call: str
    site: str | None


@dataclass(frozen=True, repr=False)
class SweepPoint:
    """One run that went wrong, with a fault in call number `nth`. If that is 0, it had no fault."""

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
    """The list of runs that went wrong. An empty list is a pass."""

    calls = 0  # How many calls that can fail the function makes in the run with no fault.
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

    The function may let the injected error propagate, raise an exception of its own `from` it, or
    raise one of `raises`. It may not leak, break a rule, or raise anything else. Each run has a new
    device, made with `options`: in this process, or on the server at `url`.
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
    if report:  # It goes wrong with no fault, so every other run would show the same.
        return report
    for nth, (call, _) in enumerate(calls, 1):
        for effect in effects:
            if (call, effect) != ("unmap", "fail"):  # A failed unmap leaks whatever the code does.
                run(nth, effect)
    return report


def _watch(dev: CheckedDevice, nth: int, effect: Effect | None) -> list[_Seen]:
    """Inject a fault into the `nth` call that can fail. Return a list that collects those calls."""
    seen: list[_Seen] = []

    def on_call(call: Call[Any], caller: Caller) -> None:
        if (name := call.counts_as or call.call_name) in _FAULTABLE:
            seen.append(_Seen(name, caller.site))
            if len(seen) == nth:
                fault = Inject(call=name, effect=effect, name="sweep")
                dev.audit.call(fault, Caller(site=caller.site))

    dev.audit.on_call = on_call
    return seen


def _crash_of(
    function: Callable[[CheckedDevice], object],
    dev: CheckedDevice,
    raises: tuple[type[BaseException], ...],
) -> BaseException | None:
    """Run the function, and return the exception that it raised if that counts as a crash.

    An exception does not count if it is one of `raises`, a device's refusal, or raised `from` one.
    """
    try:
        function(dev)
    except raises:
        return None
    except (Exception, SystemExit) as error:
        cause: BaseException | None = error
        while cause is not None and not (isinstance(cause, DeviceError) and cause.finding):
            cause = cause.__cause__
        # A refusal's finding already says whether it was injected or the function's own mistake.
        return error if cause is None else None
    return None
