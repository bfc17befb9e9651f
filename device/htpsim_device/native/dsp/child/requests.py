"""Turns the requests of a DSP process into calls on the device, and sends back the replies."""

import contextlib
import json
from collections.abc import Callable

from htpsim_device.core.api.calls import Caller
from htpsim_device.core.api.errors import DeviceError, RuleBroken
from htpsim_device.core.frames import Frame, receive_frame, send_frame, wait_for_frame
from htpsim_device.native.dsp import assembly  # noqa: F401 (it imports every call of DSP code)
from htpsim_device.native.dsp.calls import DSP_CALLS, Crashed, DspCall
from htpsim_device.native.dsp.child.connections import PairedSocket
from htpsim_device.native.dsp.child.outbox import Outbox
from htpsim_device.native.dsp.child.symbols import Symbols
from htpsim_device.native.dsp.link import LinkTerms

_MOST_HEADER_BYTES = 2**20
_MOST_PAYLOAD_BYTES = 2**26


class Requests:
    """Answers one process's requests, in order. None of them waits for more than the lock."""

    def __init__(self, terms: LinkTerms, outbox: Outbox, symbols: Callable[[], Symbols]) -> None:
        self._terms = terms
        self._outbox = outbox
        self._symbols = symbols

    def answer_all(self, connection: PairedSocket) -> None:
        """Answer until the process hangs up, or makes a request that has no answer."""
        site = None
        try:
            while wait_for_frame(connection):
                frame = receive_frame(connection, _MOST_HEADER_BYTES, _MOST_PAYLOAD_BYTES)
                call, site = self._call_in(frame)
                self._answer(connection, call, site)
        except ConnectionError:
            return
        except Exception as error:  # The session must end, or its caller would wait for ever.
            cause = error if isinstance(error, DeviceError) else repr(error)
            self.report_crash(f"htpsim cannot answer its request ({cause!s:.500})", site)

    def report_crash(self, reason: str, site: str | None = None) -> None:
        """End the process's session, unless it has ended already."""
        terms = self._terms
        with contextlib.suppress(DeviceError):
            terms.dispatch(
                Crashed(dsp_process=terms.number, reason=reason), Caller(terms.owner, site)
            )

    def _call_in(self, frame: Frame) -> tuple[DspCall, str | None]:
        """Return the call that a request stands for, and its site."""
        request = json.loads(frame.header.decode(errors="replace"))
        call_type, fields = DSP_CALLS[request["call"]], request["args"]
        backtrace = self._symbols().backtrace(request)
        site = next(backtrace, None)
        if call_type.is_report:
            fields["callers"] = list(backtrace)[::-1]
        for name in [name for name in fields if name.endswith("_site")]:
            fields[name] = next(self._symbols().backtrace({"frames": [fields[name]]}), None)
        if "payload" in call_type.model_fields:
            fields["payload"] = frame.payload
        fields |= {"dsp_process": self._terms.number, "host_call": request["host_call"]}
        return call_type.model_validate(fields), site

    def _answer(self, connection: PairedSocket, call: DspCall, site: str | None) -> None:
        try:
            result = self._terms.dispatch(call, Caller(self._terms.owner, site))
        except RuleBroken as error:
            result = call.refusal(error)
        fields = result.model_dump_json(exclude={"findings"}).encode().removeprefix(b"{")
        header = b'{"events_before":%d,%b' % (self._outbox.count % 2**32, fields)
        descriptor = result.pages.require_descriptor() if result.pages else None
        send_frame(connection, header, result.payload, descriptor)
