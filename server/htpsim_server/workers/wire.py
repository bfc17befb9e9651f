"""What the server and a worker say to each other, in the Unix socket's frames.

A worker holds programs and pages under numbers that the server gives them. Pages go once, as a
descriptor, and the worker computes on them in place. So the usual run is one frame each way. The
bytes of any other array follow in a frame of their own.
"""

import socket
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic_core import from_json, to_json

from htpsim_device.memory.pages import Bytes
from htpsim_server.protocol.frames import receive_frame, send_frame


class ArrayRef(NamedTuple):
    name: str
    dtype: str
    shape: Sequence[int]
    pages: int | None = None  # With none, its bytes follow.
    offset: int = 0


class Order(NamedTuple):
    """Drop what has gone; then load `program`, if a model is the payload, or else run it."""

    drop: Sequence[int]
    program: int | None = None
    new_pages: Sequence[tuple[int, int]] = ()  # A number and a size. The descriptors follow.
    inputs: Sequence[ArrayRef] = ()
    outputs: Sequence[ArrayRef] = ()


class Answer(NamedTuple):
    error: str | None = None
    out_of_memory: bool = False
    others: Sequence[ArrayRef] = ()  # The outputs that were not written in place.


def send(connection: socket.socket, message: Order | Answer, payload: bytes = b"") -> None:
    send_frame(connection, to_json(message), payload)


def receive_order(connection: socket.socket) -> tuple[Order, memoryview]:
    frame = receive_frame(connection)
    return Order(*from_json(frame.header)), frame.payload


def receive_answer(connection: socket.socket) -> Answer:
    return Answer(*from_json(receive_frame(connection).header))


def send_bytes_of(connection: socket.socket, array: NDArray[Any]) -> None:
    send_frame(connection, b"", np.ravel(array).view(np.uint8).data)


def receive_arrays(
    connection: socket.socket, refs: Sequence[ArrayRef], pages: Mapping[int, Bytes]
) -> dict[str, NDArray[Any]]:
    arrays: dict[str, NDArray[Any]] = {}
    for name, dtype, shape, number, offset in refs:
        raw = receive_frame(connection).payload if number is None else pages[number]
        arrays[name] = np.ndarray(shape, dtype, raw, offset)
    return arrays
