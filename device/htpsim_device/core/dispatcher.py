"""The one way into a device: lock, faults, handler, journal."""

import threading
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, cast

from pydantic_core import to_json

from htpsim_device.core.api.calls import Call, Caller, Info, Reply, ReplyT
from htpsim_device.core.api.errors import InvalidRequest, NotFound, RuleBroken
from htpsim_device.core.call_context import CallContext
from htpsim_device.core.core import Core
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.core.reporting.journal import Row, digest

Handler = Callable[[Any], Any]


@cache
def _marked_methods(subsystem: type) -> list[Any]:
    members = (each for owner in reversed(subsystem.__mro__) for each in vars(owner).values())
    return [member for member in members if hasattr(member, "call_type")]


class Dispatcher:
    def __init__(
        self,
        core: Core,
        subsystems: Iterable[object],
        *,
        before: Callable[[Call[Any]], None],
        after: Callable[[Call[Any], object], None],
    ) -> None:
        """`before` and `after` run around each call that is more than a look.

        `after` is given the reply, or None if the call was refused.
        """
        self._core = core
        self._before = before
        self._after = after
        self._handlers: dict[type, Handler] = {
            method.call_type: method.__get__(subsystem)
            for subsystem in subsystems
            for method in _marked_methods(cast("type", type(subsystem)))
        }
        self._answering = False
        # Re-entrant, so that a transport can take it first to learn whether it would wait.
        self.lock = threading.RLock()

    @property
    def closed(self) -> bool:
        return self._core.closed

    def call(self, call: Call[ReplyT], caller: Caller) -> ReplyT:
        with self.lock:
            if self.closed:
                raise NotFound("the device has been closed")
            if self._answering:
                raise InvalidRequest("code on the DSP cannot call the host's side of its device")
            self._answering = True
            try:
                return cast("ReplyT", self._answer(call, caller))
            finally:
                self._answering = False

    def _answer(self, call: Call[Any], caller: Caller) -> object:
        core = self._core
        seq, now_us = core.journal.last_seq + 1, core.clock.now_us
        call_context = core.call_context = CallContext(
            call.call_name, seq, caller.site, caller.process, now_us
        )
        try:
            reply = self._run(call)
        except BaseException as error:
            while call_context.undo:
                call_context.undo.pop()()
            self._finish(call, None, error)
            raise
        call_context.undo.clear()
        if isinstance(reply, Reply):
            reply.findings = list(call_context.findings.values())
        self._finish(call, reply, None)
        return reply

    def _run(self, call: Call[Any]) -> object:
        handlers, call_type = self._handlers, type(call)
        handler = handlers.get(call_type)
        if handler is None:
            handler = next(handlers[of] for of in call_type.__mro__ if of in handlers)
            handlers[call_type] = handler
        try:
            if not call.inspects:
                self._before(call)
            return handler(call)
        except Violation as violation:
            raise self._core.to_error(violation) from None

    def _finish(self, call: Call[Any], reply: object, error: BaseException | None) -> None:
        if not call.inspects:
            self._after(call, reply)
        elif not self._core.call_context.findings:
            return
        self._write_journal(call, reply.id if isinstance(reply, Info) else None, error)

    def _write_journal(
        self, call: Call[Any], object_id: str | None, error: BaseException | None
    ) -> None:
        core, call_context = self._core, self._core.call_context
        if (payload := vars(call).get("payload")) is not None:
            call_context.learned["payload"] = {"size": payload.nbytes, "digest": digest(payload)}
        findings = call_context.findings
        if isinstance(error, RuleBroken) and error.id in findings:
            findings[error.id] = findings.pop(error.id)
        start_us = min(call_context.start_us, core.clock.now_us)  # A reset puts the clock back.
        core.journal.append(
            Row(
                call_context.seq,
                call_context.call,
                call_context.process,
                call_context.site,
                call.model_dump_json(exclude=call.users_data, exclude_none=True),
                to_json(call_context.learned) if call_context.learned else b"{}",
                "refused" if error else "ok",
                object_id,
                tuple(findings),
                tuple([finding.rule for finding in findings.values()]),
                type(error).__name__ if error else None,
                start_us,
                core.clock.now_us - start_us,
            )
        )
