"""The one way into a device: lock, faults, handler, journal."""

import threading
from collections.abc import Callable, Iterable
from typing import Any, cast

from htpsim_device.core.calls import Call, Caller, Info, Reply, ReplyT
from htpsim_device.core.errors import InvalidRequest, NotFound, RuleBroken
from htpsim_device.core.findings import Violation
from htpsim_device.core.frame import Frame
from htpsim_device.core.journal import Outcome, Row
from htpsim_device.core.state import Core

Handler = Callable[[Any], Any]


class Dispatcher:
    def __init__(
        self,
        core: Core,
        subsystems: Iterable[object],
        *,
        before: Callable[[Call[Any]], None],
        after: Callable[[], None],
    ) -> None:
        """`before` and `after` run around each call that is more than a look."""
        self._core = core
        self._before = before
        self._after = after
        self._handlers: dict[type, Handler] = {
            method.call_type: method.__get__(subsystem)
            for subsystem in subsystems
            for method in vars(type(subsystem)).values()
            if hasattr(method, "call_type")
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
        seq, start_us = core.journal.last_seq + 1, core.clock.now_us
        frame = core.frame = Frame(call.call_name, seq, caller.site, caller.process)
        try:
            reply = self._run(call)
        except BaseException:
            while frame.undo:
                frame.undo.pop()()
            self._write_journal(call, "refused", None, start_us)
            raise
        frame.undo.clear()
        if isinstance(reply, Reply):
            reply.findings = list(frame.findings.values())
        self._write_journal(call, "ok", reply.id if isinstance(reply, Info) else None, start_us)
        return reply

    def _run(self, call: Call[Any]) -> object:
        handler = next(self._handlers[of] for of in type(call).__mro__ if of in self._handlers)
        try:
            if call.inspects:
                return handler(call)
            self._before(call)
            reply = handler(call)
            self._after()
            return reply
        except Violation as violation:
            finding = self._core.record(violation)
            raise RuleBroken(finding.detail, finding) from None

    def _write_journal(
        self, call: Call[Any], outcome: Outcome, object_id: str | None, start_us: float
    ) -> None:
        core, frame = self._core, self._core.frame
        if call.inspects and not frame.findings:
            return
        core.journal.append(
            Row(
                frame.seq,
                frame.call,
                frame.process,
                frame.site,
                call.model_dump_json(exclude=call.users_data, exclude_none=True),
                outcome,
                object_id,
                list(frame.findings),
                start_us,
                max(0.0, core.clock.now_us - start_us),
            )
        )
