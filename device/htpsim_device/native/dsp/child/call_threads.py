"""The threads of a DSP process that run the host's calls, one call each at a time."""

import select
import struct
from array import array

from htpsim_device.core.frames import send_frame
from htpsim_device.native.dsp.child.connections import PairedSocket, connected_pair, event_header
from htpsim_device.native.dsp.child.outbox import Outbox
from htpsim_device.native.dsp.link import Returned, SkelRequest

# `struct host_request`, `enum host_method` and `struct host_reply` of host_calls.c.
_REQUEST = struct.Struct("<QQIIII")
_METHODS = {"invoke": 0, "open": 1, "close": 2, None: 3}
_RETURNED = struct.Struct("<Qi4x")


class CallThreads:
    """Gives each call an idle thread, or has the process start another."""

    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox
        self.idle: list[PairedSocket] = []

    def call(self, request: SkelRequest) -> "SentRequest":
        """Send a request, which is run once the events so far have been handled."""
        try:
            connection = self.idle.pop()
        except IndexError:
            connection, theirs = connected_pair()
            self._outbox.send(event_header("add_call_thread"), b"", theirs.fileno(), theirs)
        fixed = _REQUEST.pack(
            request.handle,
            request.host_call,
            self._outbox.count % 2**32,
            _METHODS[request.method],
            request.scalars,
            request.unloads,
        )
        payload = fixed + array("I", request.arguments).tobytes()
        return SentRequest(connection, request.uri.encode("latin-1", "replace"), payload, self.idle)


class SentRequest:
    """A request that has been given to a thread."""

    def __init__(
        self, connection: PairedSocket, uri: bytes, payload: bytes, idle: list[PairedSocket]
    ) -> None:
        self._connection = connection
        self._unsent: tuple[bytes, bytes] | None = uri, payload
        self._idle = idle
        self._poll = select.poll()
        self._poll.register(connection, select.POLLIN)

    def wait(self, timeout_s: float) -> Returned | None:
        """Wait for up to `timeout_s`. Raises `ConnectionError` if the process has ended."""
        if unsent := self._unsent:
            self._unsent = None
            send_frame(self._connection, *unsent)
        if not self._poll.poll(timeout_s * 1000):
            return None
        reply = self._connection.recv(_RETURNED.size)
        if len(reply) < _RETURNED.size:
            raise ConnectionResetError("the DSP process has ended")
        self._idle.append(self._connection)
        handle, status = _RETURNED.unpack(reply)
        return Returned(status, handle)
