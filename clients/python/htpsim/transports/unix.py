"""The transport to a device behind the Unix socket, which lets this process map its pages."""

import contextlib
import itertools
import math
import os
import socket
import struct
from typing import Any, cast
from weakref import WeakValueDictionary

from pydantic_core import from_json, to_json

from htpsim_device.core.api.calls import Call, Caller, ReplyT, reply_codec
from htpsim_device.core.api.errors import LimitExceeded
from htpsim_device.core.frames import (
    PROTOCOL_VERSION,
    Frame,
    receive_frame,
    send_frame,
    wait_for_frame,
)
from htpsim_device.memory.calls import Data, Read, SharedPages
from htpsim_device.memory.pages import Pages
from htpsim_device.profiles.spec import DeviceSpec
from htpsim_server.protocol.messages import DeviceInfo, Problem


class UnixTransport:
    """Sends each call over an idle connection, and opens another if there is none.

    A thread that waits for a kernel therefore blocks no other, and a lost connection is replaced.
    """

    def __init__(
        self, path: str, device: DeviceSpec | str, timeout_s: float, url: str | None = None
    ) -> None:
        self.url = url
        self._path = path
        self._timeout_s = timeout_s
        self._seqs = itertools.count(1)
        self._mapped: WeakValueDictionary[int, Pages] = WeakValueDictionary()
        self._idle: list[socket.socket] = []
        self._pid = os.getpid()
        connection, info = self._connect(device)
        self._idle.append(connection)
        self._joined_id = info.id
        self.device_id: str | None = info.id

    def call(self, call: Call[ReplyT], caller: Caller) -> ReplyT:
        if self._pid != os.getpid():  # After a fork, the parent is still using the connections.
            self._pid = os.getpid()
            self.disconnect()
        header = {"call": call.call_name, "process": caller.process, "site": caller.site}
        arguments, payload = call.to_json(), vars(call).get("payload", b"")
        try:
            connection = self._idle.pop()
        except IndexError:
            connection, _ = self._connect(self._joined_id)
        try:
            answer, frame = self._exchange(connection, header, arguments, payload)
        finally:
            if connection.fileno() != -1:
                self._idle.append(connection)
        if isinstance(call, Read):
            return cast("ReplyT", Data(**answer, payload=frame.payload))
        reply = reply_codec(type(call)).validate_python(answer)
        if isinstance(reply, SharedPages):
            reply.pages = self._pages(reply, frame.descriptor)
        return cast("ReplyT", reply)

    def disconnect(self) -> None:
        idle, self._idle = self._idle, []
        for connection in idle:
            connection.close()

    def _connect(self, device: DeviceSpec | str) -> tuple[socket.socket, DeviceInfo]:
        """Connect, and make a device from a `DeviceSpec` or join the one with the given id."""
        self._mapped.clear()  # The device `default` may be a new one, which reuses memory numbers.
        connection = socket.socket(socket.AF_UNIX)
        # Python's own timeout would cost a `poll` before each send and receive.
        timeval = struct.pack("ll", *divmod(math.ceil(self._timeout_s * 10**6), 10**6))
        for option in (socket.SO_SNDTIMEO, socket.SO_RCVTIMEO):
            connection.setsockopt(socket.SOL_SOCKET, option, timeval)
        wanted = device if isinstance(device, str) else device.model_dump(mode="json")
        try:
            try:
                connection.connect(self._path)
            except OSError as error:
                raise self._unreachable(error) from None
            hello = {"call": "hello", "version": PROTOCOL_VERSION, "device": wanted}
            return connection, DeviceInfo.model_validate(self._exchange(connection, hello)[0])
        except BaseException:
            connection.close()
            raise

    def _exchange(
        self,
        connection: socket.socket,
        header: dict[str, Any],
        args: bytes = b"{}",
        payload: memoryview | bytes = b"",
    ) -> tuple[Any, Frame]:
        """Send one frame, and return the reply with its frame, or raise the server's refusal.

        It closes `connection` if the exchange is cut short or the server refuses the frame unread.
        """
        start = to_json(header | {"seq": next(self._seqs)}).removesuffix(b"}")
        try:
            # A server hangs up on a frame that is too large, but its reason can still be read.
            with contextlib.suppress(BrokenPipeError, ConnectionResetError):
                send_frame(connection, b'%b,"args":%b}' % (start, args), payload)
            if not wait_for_frame(connection, self._timeout_s):
                raise BlockingIOError  # As the socket's own timeouts do.
            frame = receive_frame(connection)
        except BaseException as error:
            connection.close()  # Half a frame may be left, so the next call starts afresh.
            if isinstance(error, OSError):
                self.disconnect()  # The server may have gone, and the other connections with it.
                raise self._unreachable(error) from None
            raise
        answer = from_json(frame.header)
        if answer["seq"] == 0:  # The server refused the frame unread, and has hung up.
            connection.close()
        if "problem" in answer:
            raise Problem.model_validate(answer["problem"]).to_error()
        return answer["reply"], frame

    def _pages(self, reply: SharedPages, descriptor: int | None) -> Pages:
        """Map the pages that a reply handed over, unless this process has them mapped already."""
        if descriptor is None:
            raise LimitExceeded("this process has too many open files to be given the pages")
        if pages := self._mapped.get(reply.memory):
            os.close(descriptor)
            return pages
        pages = Pages(descriptor, reply.memory_size, keep_descriptor=False)
        self._mapped[reply.memory] = pages
        return pages

    def _unreachable(self, error: OSError) -> OSError:
        if isinstance(error, BlockingIOError):
            return TimeoutError(f"htpsim at {self._path} gave no answer in {self._timeout_s:g} s")
        return ConnectionError(
            f"cannot reach htpsim at {self._path}: {error.strerror or error}. "
            "Is `htpsim serve --socket` running? Devices live in its memory, and end with it."
        )
