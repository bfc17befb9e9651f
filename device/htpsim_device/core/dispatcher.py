"""Answers every call: it takes the lock, applies faults, runs the handler, writes the journal."""

import contextlib
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, Protocol, cast

from htpsim_device.core.api.calls import Call, Caller, ContinueCall, EndCall, Info, Reply, ReplyT
from htpsim_device.core.api.errors import InvalidRequest, NotFound, RuleBroken
from htpsim_device.core.call_context import CallContext, run_hooks
from htpsim_device.core.continuations import DriverCall, UnlockedWork
from htpsim_device.core.core import Core
from htpsim_device.core.objects.base import DeviceObject
from htpsim_device.core.reporting.findings import Finding, Violation

Handler = Callable[[Any], Any]
# Each function builds the subsystems that handle the calls which one package defines.
BuildersByPackage = Mapping[str, Callable[[], Iterable[object]]]

_POLL_SECONDS = 0.05
# In the thread of a call's work, the dispatcher that started it.
_working_for: "ContextVar[Dispatcher | None]" = ContextVar("working_for", default=None)


class FaultSource(Protocol):
    """Counts calls, and raises a violation in the one that is to fail."""

    def before_call(self, call: Call[Any]) -> None: ...

    def before_driver_call(self, name: str, objects: Sequence[DeviceObject]) -> None: ...


@dataclass(eq=False)
class OpenCall:
    """A call whose work is under way.

    If no other call comes before its end, it is one entry of the journal like any other. If not,
    it is written in parts: the call itself, any `ContinueCall`, and an `EndCall`.
    """

    call: Call[Any]
    work: UnlockedWork[Any]
    context: CallContext  # Of its latest part.
    began: int  # The `seq` of its first part.
    in_parts: bool = False
    earlier_findings: dict[str, Finding] = field(default_factory=dict)
    holdings: dict[str, Any] | None = None  # As `UnlockedWork.pause` last gave them.
    journaled_holdings: dict[str, Any] | None = None


class Dispatcher:
    """Answers calls from any thread. Only one handler runs at a time, and none of them waits."""

    def __init__(
        self,
        core: Core,
        subsystems: Iterable[object],
        *,
        on_demand: BuildersByPackage,
        faults: FaultSource,
        after: Callable[[Call[Any], object], None],
    ) -> None:
        """Route each call to the method of `subsystems` that is marked with `@handles` for it.

        The subsystems of `on_demand` are built at the first call that needs them. `after` gets each
        call that changes state, with its answer, or with None if it was refused.
        """
        self._core = core
        self._faults = faults
        self._after = after
        self._handlers = _handlers_of(subsystems)
        self._unbuilt = dict(on_demand)
        self._answering = False
        self.open_calls: set[OpenCall] = set()
        self._unpaused: OpenCall | None = None  # It had the latest turn.
        self._unjournaled: OpenCall | None = None  # Its latest part is not in the journal yet.
        # Re-entrant, so that a transport can take it first to learn whether it would wait.
        self.lock = threading.RLock()

    @property
    def closed(self) -> bool:
        return self._core.closed

    def call(
        self, call: Call[ReplyT], caller: Caller, while_waiting: Callable[[], object] = lambda: None
    ) -> ReplyT:
        """Return the call's reply, or raise its refusal.

        While the call's work runs, `while_waiting` is called often. It can raise to give up.
        """
        answer = self.begin(call, caller)
        if type(answer) is OpenCall:
            answer = self.complete(answer, while_waiting)
        return cast("ReplyT", answer)

    def begin(self, call: Call[Any], caller: Caller) -> object:
        """Run the call's handler. Return the reply, or an `OpenCall` to pass to `complete`."""
        with self.lock:
            self._require_open()
            if self._answering or _working_for.get() is self:
                raise InvalidRequest("code on the DSP cannot call the host's side of its device")
            if self._unjournaled is not None:
                # Merely watching a device must not change its journal.
                self._pause(journal=call.saves_journal or not call.inspects)
            self._new_context(call.counts_as or call.call_name, caller)
            return self._answer(call, self._handle, None)

    def complete(self, open_call: OpenCall, while_waiting: Callable[[], object]) -> object:
        """Start an open call's work, wait for it without the lock, and return the reply."""
        work, variables = open_call.work, copy_context()
        variables.run(_working_for.set, self)
        interruption = None
        try:
            variables.run(work.start, partial(self.turn, open_call))
            while not work.wait(_POLL_SECONDS):
                while_waiting()
        except BaseException as error:
            interruption = error

        def end(_: Call[Any]) -> object:
            if interruption is not None:
                raise interruption
            return work.end()

        with self.lock:
            self.open_calls.remove(open_call)
            self._require_open()
            self._resume(open_call)
            self._unpaused = self._unjournaled = None
            return self._answer(open_call.call, end, open_call)

    @contextlib.contextmanager
    def turn(self, open_call: OpenCall) -> Iterator[None]:
        """Hold the lock, with an open call as the present one."""
        with self.lock:
            if open_call in self.open_calls and not self.closed:
                self._resume(open_call)
            try:
                yield
            finally:
                run_hooks(open_call.context.after_step)

    def _require_open(self) -> None:
        if self._core.closed:
            raise NotFound("the device has been closed")

    def _new_context(self, name: str, caller: Caller) -> CallContext:
        """Start the record of a call, or of a later part of one, and make it the present one."""
        core = self._core
        seq = core.journal.last_seq + (1 if self._unjournaled is None else 2)
        core.call_context = CallContext(name, seq, caller.site, caller.process, core.clock.now_us)
        return core.call_context

    def _answer(self, call: Call[Any], handler: Handler, ending: OpenCall | None) -> object:
        """Run `handler`, and write the journal whether it answers or refuses."""
        context = self._core.call_context
        entry = EndCall(began=ending.began) if ending and ending.in_parts else call
        self._answering = True
        try:
            answer = self._run(call, handler)
        except BaseException as error:
            run_hooks(context.undo)
            if ending and isinstance(error, RuleBroken) and error.id in ending.earlier_findings:
                # Another call came between the kernel's mistake and this refusal for it.
                context.findings.setdefault(error.id, ending.earlier_findings[error.id])
            self._record(call, entry, None, error)
            raise
        finally:
            self._answering = False
        if isinstance(answer, UnlockedWork):
            self._unpaused = self._unjournaled = OpenCall(call, answer, context, context.seq)
            self.open_calls.add(self._unpaused)
            return self._unpaused
        context.undo.clear()
        if isinstance(answer, Reply):
            findings = ending.earlier_findings | context.findings if ending else context.findings
            answer.findings = list(findings.values())
        self._record(call, entry, answer, None)
        return answer

    def _run(self, call: Call[Any], handler: Handler) -> object:
        """Run `handler` and its driver calls. A violation becomes a finding and a refusal here."""
        context, answer = self._core.call_context, None
        try:
            answer = handler(call)
            while type(answer) is DriverCall:
                answer = self._call_driver(answer)
        except Violation as violation:
            raise self._core.to_error(violation) from None
        finally:
            if (context.on_end or context.after_step) and not isinstance(answer, UnlockedWork):
                context.on_end += context.after_step
                run_hooks(context.on_end)
        return answer

    def _handle(self, call: Call[Any]) -> object:
        """Apply the faults that are due, and call the handler for the call's type."""
        handler = self._handlers.get(type(call)) or self._find_handler(type(call))
        if not call.inspects:
            self._faults.before_call(call)
        return handler(call)

    def _find_handler(self, call_type: type) -> Handler:
        """Find the handler of a new type of call. It may be unbuilt, or be that of a base class."""
        handlers = self._handlers
        for package in list(filter(call_type.__module__.startswith, self._unbuilt)):
            handlers |= _handlers_of(self._unbuilt[package]())
            del self._unbuilt[package]
        handlers[call_type] = next(handlers[of] for of in call_type.__mro__ if of in handlers)
        return handlers[call_type]

    def _call_driver(self, driver_call: DriverCall[Any]) -> object:
        """Apply faults to the driver's part of a C function, perform it, and go on from it."""
        context = self._core.call_context
        own_name = context.call
        context.call = driver_call.counts_as or own_name
        self._faults.before_driver_call(context.call, driver_call.objects)
        result = driver_call.perform()
        context.call = own_name  # Not after a refusal, whose code depends on the name.
        return driver_call.then(result)

    def _record(
        self, call: Call[Any], entry: Call[Any], answer: object, error: BaseException | None
    ) -> None:
        """Write `entry` to the journal, unless the call only inspected and found nothing."""
        core, context = self._core, self._core.call_context
        if not (call.inspects or context.changed_nothing):
            self._after(call, answer)
        elif not context.findings:
            return
        elif self._unjournaled is not None:
            self._journal_part(self._unjournaled, even_if_idle=True)
        core.write_journal(context, entry, answer.id if isinstance(answer, Info) else None, error)

    def _pause(self, *, journal: bool) -> None:
        """Pause the open call that ran last, and with `journal` write what it has done so far."""
        if self._unpaused is not None:
            self._unpaused.holdings = self._unpaused.work.pause()
            self._unpaused = None
        if journal and self._unjournaled is not None:
            self._journal_part(self._unjournaled)

    def _resume(self, open_call: OpenCall) -> None:
        """Make an open call the present one again, pausing any other first."""
        if self._unpaused is open_call:
            return
        if self._unjournaled is not open_call:
            self._pause(journal=True)
            earlier = open_call.context
            caller = Caller(earlier.known_process, earlier.site)
            open_call.context = self._new_context(earlier.call, caller)
            open_call.context.on_end = earlier.on_end
        self._core.call_context = open_call.context
        self._unpaused = self._unjournaled = open_call
        open_call.work.resume()

    def _journal_part(self, open_call: OpenCall, *, even_if_idle: bool = False) -> None:
        """Write an entry for what a paused call has done since its last one.

        Unless `even_if_idle`, nothing is written if it has no finding and its holdings are the
        same.
        """
        core, context = self._core, open_call.context
        self._unjournaled, core.call_context = None, context
        if even_if_idle or context.findings or open_call.holdings != open_call.journaled_holdings:
            context.learned["holdings"] = open_call.journaled_holdings = open_call.holdings
            entry = ContinueCall(began=open_call.began) if open_call.in_parts else open_call.call
            self._after(open_call.call, open_call.work)
            core.write_journal(context, entry, None, None)
            open_call.earlier_findings |= context.findings
            open_call.in_parts = True


def _handlers_of(subsystems: Iterable[object]) -> dict[type, Handler]:
    return {
        method.call_type: method.__get__(subsystem)
        for subsystem in subsystems
        for method in _marked_methods(cast("type", type(subsystem)))
    }


@cache
def _marked_methods(subsystem: type) -> list[Any]:
    """Return the methods of a class and of its bases that are marked with `@handles`."""
    members = (each for owner in reversed(subsystem.__mro__) for each in vars(owner).values())
    return [member for member in members if hasattr(member, "call_type")]
