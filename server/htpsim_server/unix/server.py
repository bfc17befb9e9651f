"""The Unix socket: the same calls as REST, and the pages themselves.

Each connection has a thread, which may wait for its device as the event loop must not.
"""

import contextlib
import logging
import os
import socket
import socketserver
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError

from htpsim_device.core.api.base_models import Request
from htpsim_device.core.api.calls import Caller, reply_codec
from htpsim_device.core.api.errors import DeviceError, InvalidRequest, LimitExceeded
from htpsim_device.core.api.fields import Name, Positive
from htpsim_device.core.reporting.format import nearest, quoted
from htpsim_device.memory.calls import Data, SharedPages
from htpsim_device.native.calls import NATIVE_CALLS, Listen, NativeCall
from htpsim_device.profiles.spec import DeviceSpec
from htpsim_server.config import ServerConfig
from htpsim_server.devices import MAX_SITE_CHARACTERS, Devices, HostedDevice
from htpsim_server.logs import log
from htpsim_server.protocol.frames import PROTOCOL_VERSION, Frame, receive_frame, send_frame
from htpsim_server.protocol.json_depth import require_shallow
from htpsim_server.protocol.messages import OWN_FAULT, Problem
from htpsim_server.protocol.routes import SOCKET_CALLS
from htpsim_server.quotas import Quota
from htpsim_server.unix.native_clients import NativeClient, NativeClients

_CALLS = SOCKET_CALLS | NATIVE_CALLS
# What comes beside the JSON. No client may write these fields itself.
_BULK_FIELDS = {
    name: call.model_fields.keys() & {"payload", "descriptor", "deliver"}
    for name, call in _CALLS.items()
}


class _Header(Request):
    call: Name
    seq: Positive
    args: dict[str, Any] = Field(default_factory=dict)
    process: Name | None = None
    site: str | None = None
    # Only in `hello`. The device is an id to join, or a spec to make a new one from.
    version: int | None = None
    device: Name | dict[str, Any] | None = None


class SocketServer(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True
    request_queue_size = socket.SOMAXCONN

    def __init__(self, path: Path, config: ServerConfig, devices: Devices) -> None:
        self.path = path
        self.config = config
        self.devices = devices
        self.connections = Quota(config.limits, "connections", "the socket's connections")
        self.native_clients = NativeClients()
        self._bound = False
        devices.metrics.connections.set_function(lambda: self.connections.used)
        super().__init__(str(path), _Connection)

    def server_bind(self) -> None:
        if self.path.is_socket() and not _answers(self.path):
            self.path.unlink()  # Left by a server that was killed.
        super().server_bind()
        self._bound = True
        self.path.chmod(self.config.socket_mode)  # Before `listen`, so nobody can slip in.

    def server_close(self) -> None:
        super().server_close()
        if self._bound:
            self.path.unlink(missing_ok=True)


def _answers(path: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(path)) == 0


class _Connection(socketserver.BaseRequestHandler):
    server: SocketServer
    request: socket.socket
    _until_closed: contextlib.ExitStack
    _native: NativeClient

    def handle(self) -> None:
        self._device: HostedDevice | None = None
        self._process: str | None = None
        limits = self.server.config.limits
        with contextlib.suppress(ConnectionError), contextlib.ExitStack() as self._until_closed:
            try:
                self.server.connections.take()
                self._until_closed.callback(self.server.connections.give_back)
                while True:
                    self._answer(
                        receive_frame(self.request, limits.json_bytes, limits.upload_bytes)
                    )
            except LimitExceeded as error:  # A frame is unread, so the stream is lost.
                self._refuse(0, error)

    def _answer(self, frame: Frame) -> None:
        seq = 0
        try:
            require_shallow(frame.header, self.server.config.limits.nesting)
            header = _Header.model_validate_json(frame.header)
            seq = header.seq
            if self._device is None:
                self._reply(seq, self._hello(header).info(None).model_dump_json().encode())
            else:
                self._call(self._device, header, frame)
        except ValidationError as error:
            self._refuse(seq, InvalidRequest.from_validation(error.errors()))
        except DeviceError as error:
            self._refuse(seq, error)
        except ConnectionError:
            raise
        except Exception as error:
            log(logging.ERROR, "call failed", error)
            self._refuse(seq, DeviceError(OWN_FAULT))
        finally:
            if frame.descriptor is not None:
                os.close(frame.descriptor)

    def _hello(self, header: _Header) -> HostedDevice:
        if header.call != "hello" or header.device is None:
            raise InvalidRequest("a connection opens with hello {version, device, process}")
        if header.version != PROTOCOL_VERSION:
            raise InvalidRequest(
                f"the client speaks protocol version {header.version}, "
                f"and this server version {PROTOCOL_VERSION}"
            )
        devices = self.server.devices
        if isinstance(header.device, str):
            self._device = devices.get(header.device)
        else:
            self._device = devices.create(DeviceSpec.model_validate(header.device))
        self._until_closed.enter_context(self._device.keep_alive(self))
        self._native = NativeClient(self.request, self._device, self.server.native_clients)
        self._until_closed.callback(self._native.close)
        self._process = header.process
        return self._device

    def _call(self, device: HostedDevice, header: _Header, frame: Frame) -> None:
        call_type = _CALLS.get(header.call)
        if call_type is None:
            guesses = quoted(nearest(header.call, _CALLS))
            raise InvalidRequest(f"there is no call {header.call!r}; the nearest are {guesses}")
        fields, bulk_names = header.args, _BULK_FIELDS[header.call]
        if frame.payload and "payload" not in bulk_names:
            raise InvalidRequest(f"the call {header.call!r} takes no payload")
        if bulk_names:
            bulk = frame._asdict() | {"deliver": self._native.events.put}
            fields |= {name: bulk[name] for name in bulk_names}
        call = call_type.model_validate(fields)
        site = header.site and header.site[-MAX_SITE_CHARACTERS:]
        if isinstance(call, NativeCall):
            self._call_as_program(call, header.seq, site)
            return
        reply = device.call(call, Caller(header.process or self._process, site))
        pages = reply.pages if isinstance(reply, SharedPages) else None
        self._reply(
            header.seq,
            reply_codec(call_type).dump_json(reply),
            reply.payload if isinstance(reply, Data) else b"",
            pages.require_descriptor() if pages else None,
        )

    def _call_as_program(self, call: NativeCall, seq: int, site: str | None) -> None:
        """The reply holds only numbers, so that the C library needs no JSON parser."""
        result = self._native.call(call, site)
        numbers = result.model_dump_json(exclude={"findings"}).encode()
        descriptor = result.pages.require_descriptor() if result.pages else None
        self._reply(seq, numbers, result.payload, descriptor)
        if isinstance(call, Listen):
            self._native.send_events()

    def _reply(
        self,
        seq: int,
        reply: bytes,
        payload: memoryview | bytes = b"",
        descriptor: int | None = None,
    ) -> None:
        send_frame(self.request, b'{"seq":%d,"reply":%b}' % (seq, reply), payload, descriptor)

    def _refuse(self, seq: int, error: DeviceError) -> None:
        problem = Problem.of(error)
        self.server.devices.metrics.refusals.labels(problem.status).inc()
        send_frame(self.request, b'{"seq":%d,"problem":%b}' % (seq, problem.to_json()))
