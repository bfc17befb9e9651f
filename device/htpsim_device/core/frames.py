"""The framing on the server's Unix socket and on a DSP process's, simple enough for C.

A frame is two little-endian 32-bit lengths, a JSON header of the first length, and raw bytes of
the second. A descriptor travels with a frame's first byte, by SCM_RIGHTS.
"""

import os
import select
import socket
import struct
from array import array
from typing import NamedTuple

import numpy as np

from htpsim_device.core.api.errors import LimitExceeded
from htpsim_device.core.reporting.format import format_bytes

PROTOCOL_VERSION = 1
MAX_PART_BYTES = 2**32 - 1
_LENGTHS = struct.Struct("<II")
_SENT_WITH_HEADER = 2**16  # A larger payload is not worth copying to save a system call.
_ROOM_FOR_DESCRIPTOR = socket.CMSG_LEN(4)  # Linux closes any further descriptors that were sent.
_TRUNCATED = int(socket.MSG_CTRUNC)
_MOST_POLL_MS = 2**31 - 1
_NO_PAYLOAD = memoryview(b"")


class Frame(NamedTuple):
    """One message on the socket."""

    header: bytes
    payload: memoryview
    descriptor: int | None  # The receiver must close it.
    descriptor_lost: bool  # One was sent, but the receiver is at its limit of open files.


def frame_bytes(header: bytes, payload: bytes) -> bytes:
    """Return a whole frame, for a sender that must not wait."""
    return b"".join((_LENGTHS.pack(len(header), len(payload)), header, payload))


def send_frame(
    connection: socket.socket,
    header: bytes,
    payload: memoryview | bytes = b"",
    descriptor: int | None = None,
) -> None:
    """Send one frame. The caller keeps its own `descriptor` open."""
    _require_within(len(payload), MAX_PART_BYTES, "payload")
    small = len(payload) <= _SENT_WITH_HEADER
    start = b"".join((_LENGTHS.pack(len(header), len(payload)), header, payload if small else b""))
    sent = 0 if descriptor is None else socket.send_fds(connection, [start], [descriptor])
    if sent < len(start):
        connection.sendall(start[sent:])
    if not small:
        connection.sendall(payload)


def wait_for_frame(connection: socket.socket, timeout_s: float | None = None) -> bool:
    """Wait until there is something to receive. Return False if the time runs out first.

    This is quicker than waiting in `receive_frame`, where Linux also wakes a thread, for nothing,
    when the other end reads what that thread has sent.
    """
    poll = select.poll()
    poll.register(connection, select.POLLIN)
    return bool(poll.poll(None if timeout_s is None else min(timeout_s * 1000, _MOST_POLL_MS)))


def receive_frame(
    connection: socket.socket,
    max_header_bytes: int = MAX_PART_BYTES,
    max_payload_bytes: int = MAX_PART_BYTES,
) -> Frame:
    """Receive one frame, or raise `ConnectionError` if the other end has closed the connection."""
    start, ancillary, flags, _ = connection.recvmsg(_LENGTHS.size, _ROOM_FOR_DESCRIPTOR)
    descriptors = [number for _, _, numbers in ancillary for number in array("i", numbers)]
    try:
        start += _receive_text(connection, _LENGTHS.size - len(start))
        header_bytes, payload_bytes = _LENGTHS.unpack(start)
        _require_within(header_bytes, max_header_bytes, "header")
        _require_within(payload_bytes, max_payload_bytes, "payload")
        header = _receive_text(connection, header_bytes)
        payload = _receive_exactly(connection, payload_bytes) if payload_bytes else _NO_PAYLOAD
    except BaseException:
        for descriptor in descriptors:
            os.close(descriptor)
        raise
    lost = not descriptors and bool(flags & _TRUNCATED)
    return Frame(header, payload, descriptors[0] if descriptors else None, lost)


def _require_within(size_bytes: int, limit_bytes: int, part: str) -> None:
    if size_bytes > limit_bytes:
        raise LimitExceeded(
            f"a frame's {part} of {format_bytes(size_bytes)} is past the limit, "
            f"{format_bytes(limit_bytes)}"
        )


def _receive_text(connection: socket.socket, size_bytes: int) -> bytes:
    """Receive a header. It nearly always arrives in one piece, and then needs no second buffer."""
    text = connection.recv(min(size_bytes, _SENT_WITH_HEADER)) if size_bytes else b""
    if len(text) < size_bytes:
        text += _receive_exactly(connection, size_bytes - len(text))
    return text


def _receive_exactly(connection: socket.socket, size_bytes: int) -> memoryview:
    # The array is not zeroed, so it takes memory only as the bytes really arrive.
    whole = rest = np.empty(size_bytes, np.uint8).data
    while rest:
        received = connection.recv_into(rest)
        if received == 0:
            raise ConnectionResetError("the other end closed the connection")
        rest = rest[received:]
    return whole
