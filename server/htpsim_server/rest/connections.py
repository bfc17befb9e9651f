"""Limits on HTTP connections: how many are open, and how long each may keep the server waiting.

Each connection has an asyncio protocol that wraps uvicorn's, through the public interface alone.
"""

import asyncio
import logging
import re
import resource
import time
from typing import Any, cast

import httptools
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from htpsim_device.core.limits import limit_option
from htpsim_device.core.reporting.format import KIB, MIB, format_bytes
from htpsim_server.config import ServiceLimits
from htpsim_server.logs import log
from htpsim_server.metrics import Metrics
from htpsim_server.protocol.messages import PROBLEM_MEDIA_TYPE, Problem, ServerFull

MAX_HEAD_BYTES = MIB
PROGRESS_BYTES = 64 * KIB  # A client must send this much for its deadline to move.
REPLACEABLE_AFTER_SECONDS = 1  # Before that, the client's next request may be on its way.
_UPGRADE_HEADER = re.compile(rb"\r\nupgrade:[^\r]*", re.IGNORECASE)
_CONNECTION = "htpsim.connection"  # Its key in the state that uvicorn gives each request.


class HttpConnections:
    """The open connections. Give uvicorn this object as its app, and `protocol` as its `http`."""

    def __init__(self, app: ASGIApp, limits: ServiceLimits, metrics: Metrics) -> None:
        self.wait_seconds = limits.http_wait_seconds
        self.open: set[_HttpConnection] = set()
        self._app = app
        self._metrics = metrics
        self._logged_s = 0.0
        # Buffers leave a quarter of the open files free, and an upload needs a second one.
        open_files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        self._most, self._limit_name = min(
            (limits.http_connections, limit_option("http_connections")),
            (open_files // 8, f"an eighth of its {open_files} open files; see `ulimit -n`"),
        )
        metrics.http_connections.set_function(lambda: len(self.open))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        connection = scope["state"][_CONNECTION]
        try:
            await self._app(scope, receive, send)
        finally:
            connection.on_answered()

    def protocol(self, **uvicorn_arguments: Any) -> asyncio.Protocol:
        return _HttpConnection(self, **uvicorn_arguments)

    def admit(self, connection: "_HttpConnection") -> None:
        """Add a connection, in place of the longest idle one if need be, or raise `ServerFull`."""
        if len(self.open) >= self._most:
            idlest = max(self.open, key=_HttpConnection.idle_seconds)
            if idlest.idle_seconds() < REPLACEABLE_AFTER_SECONDS:
                raise self._refusal()
            idlest.abort()
        self.open.add(connection)

    def _refusal(self) -> ServerFull:
        """Count a refused connection, log it at most once a second, and return its error."""
        detail = f"the server is at its limit of {self._most} HTTP connections ({self._limit_name})"
        self._metrics.refusals.labels(429).inc()
        if time.monotonic() > self._logged_s + 1:  # A flood must not fill the log.
            self._logged_s = time.monotonic()
            log(logging.WARNING, "connection refused", detail=detail)
        return ServerFull(detail)


class _HttpConnection(asyncio.Protocol):
    """One connection. It parses requests ahead of uvicorn, to know what the server waits for."""

    _transport: asyncio.Transport
    _timer: asyncio.TimerHandle | None = None  # A refused connection has none.

    def __init__(
        self, connections: HttpConnections, app_state: dict[str, Any], **uvicorn_arguments: Any
    ) -> None:
        self._connections = connections
        state = app_state | {_CONNECTION: self}
        self._uvicorn: asyncio.Protocol = HttpToolsProtocol(app_state=state, **uvicorn_arguments)
        self._parser = httptools.HttpRequestParser(self)
        self._held: list[bytes] = []  # Received, and not yet passed to uvicorn.
        self._head_bytes = 0  # Received since the parser last found headers or a body.
        self._begun = self._received = self._answered = 0  # Counts of requests.
        self._reply_is_blocked = False
        self._note_progress()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        """Hand a new connection to uvicorn and start its deadline, or answer 429 if full."""
        self._transport = cast("asyncio.Transport", transport)
        try:
            self._connections.admit(self)
        except ServerFull as error:
            self._refuse("429 Too Many Requests", PROBLEM_MEDIA_TYPE, Problem.of(error).to_json())
        else:
            self._uvicorn.connection_made(transport)
            self._enforce_deadline()

    def connection_lost(self, error: Exception | None) -> None:
        self._connections.open.discard(self)
        del self._parser  # It refers back to this object.
        if self._timer:
            self._timer.cancel()
            self._uvicorn.connection_lost(error)

    def data_received(self, data: bytes) -> None:
        """Pass bytes on to uvicorn, but hold a request's headers until they are complete."""
        self._held.append(data)
        self._head_bytes += len(data)
        self._bytes_since_progress += len(data)
        if self._bytes_since_progress >= PROGRESS_BYTES:
            self._note_progress()
        try:
            self._parser.feed_data(data)
        except httptools.HttpParserUpgrade:
            self._parse_again_without_upgrade()
            return
        except httptools.HttpParserError:
            self._head_bytes = 0  # uvicorn will find the same error, and answer it.
        if self._head_bytes == 0:
            self._uvicorn.data_received(self._take_held())
        elif self._head_bytes > MAX_HEAD_BYTES:
            self._reject(f"The headers are past the limit, {format_bytes(MAX_HEAD_BYTES)}.")

    def pause_writing(self) -> None:
        self._reply_is_blocked = True
        self._note_progress()
        self._uvicorn.pause_writing()

    def resume_writing(self) -> None:
        self._reply_is_blocked = False
        self._note_progress()
        self._uvicorn.resume_writing()

    # The parser calls the next three methods.

    def on_headers_complete(self) -> None:
        self._head_bytes = 0
        self._begun += not self._parser.should_upgrade()
        self._note_progress()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        self._received += not self._parser.should_upgrade()

    def on_answered(self) -> None:
        """Note that the application has finished with one request."""
        self._answered += 1
        self._note_progress()

    def idle_seconds(self) -> float:
        """Return how long the connection has been without a request, or 0 if it has one."""
        in_use = self._begun > self._answered or self._transport.get_write_buffer_size()
        return 0 if in_use else time.monotonic() - self._progress_s

    def abort(self) -> None:
        self._connections.open.discard(self)
        self._transport.abort()  # `close` would wait for the client to read what is unsent.

    def _note_progress(self) -> None:
        self._progress_s, self._bytes_since_progress = time.monotonic(), 0

    def _enforce_deadline(self) -> None:
        """Close the connection if the client has stalled, and else check again when it may have."""
        if self._received > self._answered and not self._reply_is_blocked:
            self._note_progress()  # It is the client that waits for the server.
        left_s = self._progress_s + self._connections.wait_seconds - time.monotonic()
        if left_s > 0:
            self._timer = asyncio.get_running_loop().call_later(left_s, self._enforce_deadline)
            return
        if not self.idle_seconds():
            log(logging.WARNING, "connection stalled", limit=limit_option("http_wait_seconds"))
        self.abort()

    def _parse_again_without_upgrade(self) -> None:
        """Remove an offer of HTTP/2, as Java's client and `curl --http2` make.

        The parser would skip the request's body, as if the offer had been accepted.
        """
        head, blank_line, rest = self._take_held().partition(b"\r\n\r\n")
        head, offers = _UPGRADE_HEADER.subn(b"", head)
        if offers:
            self._parser = httptools.HttpRequestParser(self)
            self.data_received(head + blank_line + rest)
        else:  # CONNECT is an upgrade whatever its headers say.
            self._reject("This server speaks only HTTP/1.1.")

    def _take_held(self) -> bytes:
        held, self._held = self._held, []
        return b"".join(held)

    def _reject(self, reason: str) -> None:
        self._refuse("400 Bad Request", "text/plain", reason.encode())

    def _refuse(self, status: str, media_type: str, body: bytes) -> None:
        """Write a response without uvicorn, and close the connection."""
        head = f"HTTP/1.1 {status}\r\ncontent-type: {media_type}\r\ncontent-length: {len(body)}\r\n"
        self._transport.write(f"{head}connection: close\r\n\r\n".encode() + body)
        self._transport.close()
