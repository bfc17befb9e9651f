"""Receiving and sending HTTP bodies. The event loop only passes their chunks along."""

import asyncio
import contextlib
import mmap
import os
import tempfile
from collections.abc import AsyncIterator, Iterator
from typing import IO, Any

from fastapi import Request, Response
from fastapi.responses import StreamingResponse

from htpsim_device.core.api.errors import InvalidRequest, LimitExceeded
from htpsim_device.core.limits import limit_option
from htpsim_device.core.reporting.format import KIB, MIB, format_bytes
from htpsim_server import json_codec
from htpsim_server.config import ServiceLimits

JSON = "application/json"
OCTETS = "application/octet-stream"
_KEPT_IN_MEMORY_BYTES = 8 * MIB
_CHUNK_BYTES = MIB
_SMALL_JSON_BYTES = 4 * KIB
_MOST_CHUNKS_A_WRITE = 1024  # Linux's IOV_MAX.


class Body:
    """A request's body. This base class is for routes that take none, and ignores what is sent."""

    is_small = True  # Whether `fields` is quick enough for the event loop.

    def __init__(self, request: Request, limits: ServiceLimits) -> None:
        self._request = request
        self._limits = limits
        self._chunks: list[bytes] = []

    async def receive(self) -> None:
        """Receive all of the body, so that a request that is cut off changes nothing."""

    def fields(self) -> dict[str, Any]:
        """Return the fields of a call that the body gives. Call this once, after `receive`."""
        return {}

    def release(self) -> None:
        """Start to free what the body holds, once its call has been answered."""


class JsonBody(Body):
    """A JSON object. An empty body is the same as `{}`."""

    async def receive(self) -> None:
        self._chunks = [chunk async for chunk in _chunks(self._request, self._limits, "json_bytes")]
        self.is_small = sum(map(len, self._chunks)) <= _SMALL_JSON_BYTES

    def fields(self) -> dict[str, Any]:
        """Parse the body as a JSON object, and refuse one that was not sent as `application/json`.

        Call this only once, since it drops the received bytes.
        """
        text = b"".join(self._chunks)
        self._chunks.clear()
        if not text:
            return {}
        content_type = self._request.headers.get("content-type", "")
        if content_type.partition(";")[0].strip().lower() != JSON:
            raise InvalidRequest(
                f"the body must be sent as JSON: add the header 'Content-Type: {JSON}' "
                "(with curl, use --json in place of -d)"
            )
        return json_codec.parse_object(text, self._limits.nesting, "the body")


class Upload(Body):
    """Raw bytes, for a call's `payload`. A large upload waits in a temporary file."""

    _file: IO[bytes] | None = None
    _mapped: mmap.mmap | None = None

    async def receive(self) -> None:
        loop, held_bytes = asyncio.get_running_loop(), 0
        writing: asyncio.Future[None] | None = None  # The next chunks are received meanwhile.
        try:
            async for chunk in _chunks(self._request, self._limits, "upload_bytes"):
                self._chunks.append(chunk)
                held_bytes += len(chunk)
                if held_bytes > (_CHUNK_BYTES if writing else _KEPT_IN_MEMORY_BYTES):
                    if writing:
                        await writing
                    writing = loop.run_in_executor(None, self._write, self._chunks)
                    self._chunks, held_bytes = [], 0
            if writing:
                await writing
        except Exception:
            if writing:
                await asyncio.gather(writing, return_exceptions=True)
                await asyncio.to_thread(self._discard)
            raise
        self.is_small = not writing and held_bytes <= _CHUNK_BYTES

    def fields(self) -> dict[str, Any]:
        if self._file is None:
            return {"payload": memoryview(b"".join(self._chunks))}
        with _refusing_if_no_room(), self._file as file:
            self._write(self._chunks)
            self._mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        return {"payload": memoryview(self._mapped)}

    def release(self) -> None:
        if self._file:  # Freeing its pages takes a while, and the reply need not wait for that.
            asyncio.get_running_loop().run_in_executor(None, self._discard)

    def _write(self, chunks: list[bytes]) -> None:
        """Append to the file, nearly always in one system call, since each contends for the GIL."""
        with _refusing_if_no_room():
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            written = os.writev(self._file.fileno(), chunks[:_MOST_CHUNKS_A_WRITE])
            if written < sum(map(len, chunks)):
                self._file.write(b"".join(chunks)[written:])
                self._file.flush()

    def _discard(self) -> None:
        """Delete the file, which takes a while if it is large."""
        self._mapped = None
        if self._file:
            with contextlib.suppress(OSError):  # Closing flushes, and the disk may be full.
                self._file.close()


def response(content: bytes | memoryview, media_type: str, status: int = 200) -> Response:
    """Make a response. A large one is sent in chunks, with other clients served in between."""
    if len(content) <= _CHUNK_BYTES:
        return Response(bytes(content), status, media_type=media_type)

    async def chunks() -> AsyncIterator[memoryview]:
        for start in range(0, len(content), _CHUNK_BYTES):
            yield memoryview(content)[start : start + _CHUNK_BYTES]
            await asyncio.sleep(0)

    return StreamingResponse(chunks(), status, {"Content-Length": str(len(content))}, media_type)


@contextlib.contextmanager
def _refusing_if_no_room() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LimitExceeded(f"the server cannot hold the upload: {error.strerror}") from None


async def _chunks(request: Request, limits: ServiceLimits, limit: str) -> AsyncIterator[bytes]:
    """Yield the body as it arrives, up to the size in the field of `limits` named `limit`."""

    def require_within(size_bytes: int) -> None:
        if size_bytes > (most := getattr(limits, limit)):
            raise LimitExceeded(
                f"the body is past {limit_option(limit)}, a limit of {format_bytes(most)}"
            )

    require_within(int(request.headers.get("content-length", 0)))
    received_bytes = 0  # A chunked body announces no length.
    async for chunk in request.stream():
        received_bytes += len(chunk)
        require_within(received_bytes)
        yield chunk
