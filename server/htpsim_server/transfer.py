"""Bulk bytes over HTTP, in and out, without holding a second copy in memory."""

import mmap
import tempfile
from collections.abc import AsyncIterator

from fastapi import Request, Response
from fastapi.responses import StreamingResponse

from htpsim_device.core.errors import LimitExceeded
from htpsim_device.core.wording import MIB

OCTETS = "application/octet-stream"
_KEPT_IN_MEMORY = 8 * MIB
_CHUNK_BYTES = MIB


async def spool(request: Request) -> memoryview:
    """The whole body, before the device sees any: an upload that is cut off changes nothing."""
    try:
        with tempfile.SpooledTemporaryFile(_KEPT_IN_MEMORY) as file:
            async for chunk in request.stream():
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
