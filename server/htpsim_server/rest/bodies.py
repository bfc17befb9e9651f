"""Bodies over HTTP: JSON within its limits, and bulk bytes with no second copy in memory."""

import json
import mmap
import tempfile
from collections.abc import AsyncIterator
from typing import Any

from fastapi import Request, Response
from fastapi.responses import StreamingResponse

from htpsim_device.core.api.errors import InvalidRequest, LimitExceeded
from htpsim_device.core.limits import limit_option
from htpsim_device.core.reporting.format import MIB, format_bytes
from htpsim_server.config import ServiceLimits
from htpsim_server.protocol.json_depth import require_shallow

JSON = "application/json"
OCTETS = "application/octet-stream"
_KEPT_IN_MEMORY = 8 * MIB
_CHUNK_BYTES = MIB


async def json_object(request: Request, limits: ServiceLimits) -> dict[str, Any]:
    """No body is the same as `{}`."""
    text = b"".join([chunk async for chunk in _chunks(request, limits, "json_bytes")])
    if not text:
        return {}
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != JSON:
        raise InvalidRequest(
            f"the body must be sent as JSON: add the header 'Content-Type: {JSON}' "
            "(with curl, use --json in place of -d)"
        )
    require_shallow(text, limits.nesting)
    try:
        body = json.loads(text.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InvalidRequest("the body is not JSON in UTF-8") from None
    except json.JSONDecodeError as error:
        cause = f"{error.msg}, at character {error.pos}"
        raise InvalidRequest(f"the body is not valid JSON: {cause}") from None
    except ValueError:
        raise InvalidRequest("a number in the body has too many digits") from None
    if not isinstance(body, dict):
        raise InvalidRequest("the body must be a JSON object")
    return body


async def spool(request: Request, limits: ServiceLimits) -> memoryview:
    """The whole body, before the device sees any: an upload that is cut off changes nothing."""
    try:
        with tempfile.SpooledTemporaryFile(_KEPT_IN_MEMORY) as file:
            async for chunk in _chunks(request, limits, "upload_bytes"):
                file.write(chunk)
            size_bytes = file.tell()
            file.seek(0)
            if size_bytes <= _KEPT_IN_MEMORY:
                return memoryview(file.read())
            return memoryview(mmap.mmap(file.fileno(), size_bytes, access=mmap.ACCESS_READ))
    except OSError as error:
        raise LimitExceeded(f"the server cannot hold the upload: {error.strerror}") from None


def stream(payload: memoryview) -> Response:
    if len(payload) <= _CHUNK_BYTES:
        return Response(bytes(payload), media_type=OCTETS)

    async def chunks() -> AsyncIterator[memoryview]:
        for start in range(0, len(payload), _CHUNK_BYTES):
            yield payload[start : start + _CHUNK_BYTES]

    headers = {"Content-Length": str(len(payload))}
    return StreamingResponse(chunks(), headers=headers, media_type=OCTETS)


async def _chunks(request: Request, limits: ServiceLimits, limit: str) -> AsyncIterator[bytes]:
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
