"""The Unix socket: the same calls as REST, and the pages themselves.

Each connection has a thread, which may wait for its device as the event loop must not.
"""

import contextlib
import errno
import logging
import os
import socket
import socketserver
import sys
import time
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError

from htpsim_device.core.api.base_models import Request
from htpsim_device.core.api.calls import Caller, reply_codec
from htpsim_device.core.api.errors import DeviceError, InvalidRequest, LimitExceeded
from htpsim_device.core.api.fields import Name, Positive
from htpsim_device.core.frames import (
    PROTOCOL_VERSION,
    Frame,
    receive_frame,
    send_frame,
    wait_for_frame,
)
from htpsim_device.core.reporting.format import nearest, quoted
from htpsim_device.memory.calls import Data, SharedPages
from htpsim_device.native.calls import NATIVE_CALLS, Listen, NativeCall
from htpsim_device.native.dsp.queues.calls import QUEUE_CALLS
from htpsim_device.native.ort.calls import PROVIDER_CALLS
from htpsim_device.profiles.spec import DeviceSpec
from htpsim_server import json_codec
from htpsim_server.config import ServerConfig
from htpsim_server.devices import MAX_SITE_CHARACTERS, Devices
from htpsim_server.hosted_device import HostedDevice
from htpsim_server.logs import log
from htpsim_server.protocol.json_depth import require_shallow
from htpsim_server.protocol.messages import OWN_FAULT, Problem, ServerFull
from htpsim_server.protocol.routes import SOCKET_CALLS
from htpsim_server.quotas import Quota
from htpsim_server.unix.native_clients import NativeClient, NativeClients

_RETRY_SECONDS = 0.1
_CALLS = SOCKET_CALLS | NATIVE_CALLS | QUEUE_CALLS | PROVIDER_CALLS
# The fields that the server fills in from outside the JSON. A client cannot set them itself.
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
    """Listens at `path`, and answers each connection on a thread of its own."""

    daemon_threads = True
    request_queue_size = socket.SOMAXCONN

    def __init__(self, path: Path, config: ServerConfig, devices: Devices) -> None:
        self.path = path
        self.config = config
        self.devices = devices
        self.connections = Quota(config.limits, "connections", "the socket's connections")
        self.native_clients = NativeClients()
        # The first failure that was htpsim's own: a bug, or a limit that no real device has.
        self.first_failure: str | None = None
        self._bound = False
        self._spare_descriptor: int | None = None
        devices.metrics.connections.set_function(lambda: self.connections.used)
        super().__init__(str(path), _Connection)

    def server_bind(self) -> None:
        if self.path.is_socket() and not _answers(self.path):
            self.path.unlink()  # Left by a server that was killed.
        super().server_bind()
        self._bound = True
        self._keep_spare_descriptor()
        self.path.chmod(self.config.socket_mode)  # Before `listen`, so nobody can slip in.

    def get_request(self) -> tuple[socket.socket, Any]:
        """Accept a client. With no descriptor for it, refuse it at once and log that."""
        self._keep_spare_descriptor()
        try:
            return super().get_request()
        except OSError as error:
            if error.errno in (errno.EMFILE, errno.ENFILE):
                self._refuse_waiting_client()
            raise

    def handle_error(self, request: object, client_address: object) -> None:
        log(logging.ERROR, "connection failed", sys.exception())
        self.first_failure = self.first_failure or OWN_FAULT

    def refuse(self, connection: socket.socket, seq: int, error: DeviceError) -> None:
        """Send a client the problem that `error` describes."""
        if type(error) is DeviceError or isinstance(error, LimitExceeded):
            self.first_failure = self.first_failure or error.detail
        problem = Problem.of(error)
        self.devices.metrics.refusals.labels(problem.status).inc()
        send_frame(connection, b'{"seq":%d,"problem":%b}' % (seq, problem.to_json()))

    def _refuse_waiting_client(self) -> None:
        """Free the spare descriptor, to accept a client and tell it that the server is full.

        Otherwise the client would wait, and the accept loop would spin.
        """
        self._close_spare_descriptor()
        log(logging.WARNING, "connection refused: out of open files")
        try:
            with self.socket.accept()[0] as connection:
                self.refuse(connection, 0, _out_of_descriptors())
        except OSError:  # Another thread took the descriptor, or the client has left.
            time.sleep(_RETRY_SECONDS)
        self._keep_spare_descriptor()

    def _keep_spare_descriptor(self) -> None:
        if self._spare_descriptor is None:
            with contextlib.suppress(OSError):
                self._spare_descriptor = os.open(os.devnull, os.O_RDONLY)

    def _close_spare_descriptor(self) -> None:
        if self._spare_descriptor is not None:
            os.close(self._spare_descriptor)
            self._spare_descriptor = None

    def shutdown(self) -> None:
        """Stop accepting clients, without waiting for `serve_forever` to poll."""
        self.socket.shutdown(socket.SHUT_RD)
        super().shutdown()

    def server_close(self) -> None:
        super().server_close()
        self._close_spare_descriptor()
        if self._bound:
            self.path.unlink(missing_ok=True)


def _parse_header(text: bytes, nesting: int) -> _Header:
    if len(text) > json_codec.BYTES_AT_ONCE:  # One call of pydantic's would hold up every client.
        return json_codec.validate(_Header, json_codec.parse_object(text, nesting, "the header"))
    require_shallow(text, nesting)
    return _Header.model_validate_json(text)


def _out_of_descriptors() -> ServerFull:
    limit = os.sysconf("SC_OPEN_MAX")
    return ServerFull(f"the server is at its limit of {limit} open files; raise its `ulimit -n`")


def _answers(path: Path) -> bool:
    """Tell whether a server is listening at `path`."""
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(path)) == 0


class _Connection(socketserver.BaseRequestHandler):
    """Answers one client's frames in order, beginning with its `hello`."""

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
                while wait_for_frame(self.request):
                    self._answer(
                        receive_frame(self.request, limits.json_bytes, limits.upload_bytes)
                    )
            except LimitExceeded as error:  # A frame is unread, so the stream is lost.
                self.server.refuse(self.request, 0, error)

    def _answer(self, frame: Frame) -> None:
        """Answer one frame with a reply or a refusal, and close any descriptor that it brought."""
        seq = 0
        try:
            header = _parse_header(frame.header, self.server.config.limits.nesting)
            seq = header.seq
            if frame.descriptor_lost:  # Else the program would be blamed for a closed fd.
                raise _out_of_descriptors()
            if self._device is None:
                self._reply(seq, self._hello(header).info(None).model_dump_json().encode())
            else:
                self._call(self._device, header, frame)
        except ValidationError as error:
            self.server.refuse(self.request, seq, InvalidRequest.from_validation(error.errors()))
        except DeviceError as error:
            self.server.refuse(self.request, seq, error)
        except ConnectionError:
            raise
        except Exception as error:
            log(logging.ERROR, "call failed", error)
            self.server.refuse(self.request, seq, DeviceError(OWN_FAULT))
        finally:
            if frame.descriptor is not None:
                os.close(frame.descriptor)

    def _hello(self, header: _Header) -> HostedDevice:
        """Join the device that a connection's first frame names, or make the one it describes."""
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
            self._device = devices.create(json_codec.validate(DeviceSpec, header.device))
        self._until_closed.enter_context(self._device.keep_alive(self))
        self._native = NativeClient(self.request, self._device, self.server.native_clients)
        self._until_closed.callback(self._native.close)
        self._process = header.process
        return self._device

    def _call(self, device: HostedDevice, header: _Header, frame: Frame) -> None:
        """Build the call that a frame describes, make it, and send its reply."""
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
        call = json_codec.validate(call_type, fields)
        site = header.site and header.site[-MAX_SITE_CHARACTERS:]
        if isinstance(call, NativeCall):
            self._call_as_program(call, header.seq, site)
            return
        reply = device.call(call, Caller(header.process or self._process, site))
        pages = reply.pages if isinstance(reply, SharedPages) else None
        self._reply(
            header.seq,
            json_codec.encode(reply, reply_codec(call_type)),
            reply.payload if isinstance(reply, Data) else b"",
            pages.require_descriptor() if pages else None,
        )

    def _call_as_program(self, call: NativeCall, seq: int, site: str | None) -> None:
        """Answer the C library. The reply holds only numbers, so that it needs no JSON parser."""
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
