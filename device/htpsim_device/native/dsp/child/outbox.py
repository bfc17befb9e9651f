"""Sends events to a DSP process without ever waiting, even if a debugger has stopped it."""

import contextlib
import socket
import threading
from array import array
from collections import deque
from typing import NamedTuple

from htpsim_device.core.frames import frame_bytes


class _Unsent(NamedTuple):
    data: bytes
    descriptor: int | None
    owner: object  # It keeps the descriptor open.


class Outbox:
    """Sends frames in order: at once if the socket has room, or else from a thread."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._lock = threading.Lock()
        self._backlog: deque[_Unsent] = deque()
        self.count = 0  # Of all the frames that it has been given.

    def send(
        self,
        header: bytes,
        payload: bytes = b"",
        descriptor: int | None = None,
        owner: object = None,
    ) -> None:
        """Send a frame, or drop it if the process has ended. `owner` holds the descriptor."""
        with self._lock:
            self.count += 1
            self._backlog.append(_Unsent(frame_bytes(header, payload), descriptor, owner))
            if len(self._backlog) == 1 and not self._drop_sent(self._send(socket.MSG_DONTWAIT)):
                threading.Thread(target=self._drain, name="htpsim-dsp-events", daemon=True).start()

    def _drain(self) -> None:
        while True:
            sent_bytes = self._send(0)
            with self._lock:
                if self._drop_sent(sent_bytes):
                    return

    def _send(self, flags: int) -> int:
        """Send what is left of the oldest frame, and return how many bytes are dealt with."""
        data, descriptor, _ = self._backlog[0]
        rights = [] if descriptor is None else [array("i", [descriptor])]
        ancillary = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, each) for each in rights]
        with contextlib.suppress(OSError):  # The process has ended.
            try:
                return self._connection.sendmsg([data], ancillary, flags | socket.MSG_NOSIGNAL)
            except BlockingIOError:
                return 0
        return len(data)

    def _drop_sent(self, sent_bytes: int) -> bool:
        """Take those bytes off the oldest frame, and tell whether nothing is left to send."""
        if sent_bytes == len(self._backlog[0].data):
            self._backlog.popleft()
        elif sent_bytes:
            self._backlog[0] = _Unsent(self._backlog[0].data[sent_bytes:], None, None)
        return not self._backlog
