"""What the server and a worker say to each other, in the Unix socket's frames.

An order or an answer is one frame, and each of its arrays is one more. An array in a device's
pages goes as their descriptor, so that the worker computes on those very pages.
"""

import json
import math
import socket
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from htpsim_device.memory.pages import Pages, place_of
from htpsim_device.qnn.engine import Arrays
from htpsim_server.frames import receive_frame, send_frame


class Order(NamedTuple):
    """Unload some programs; then load one, if a model is the payload, or else run it."""

    unload: list[int]
    program: int | None
    inputs: int
    outputs: int


class Answer(NamedTuple):
    error: str | None = None
    out_of_memory: bool = False
    outputs: int = 0


def send(connection: socket.socket, message: Order | Answer, payload: bytes = b"") -> None:
    send_frame(connection, json.dumps(message).encode(), payload)


def receive_order(connection: socket.socket) -> tuple[Order, memoryview]:
    frame = receive_frame(connection)
    return Order(*json.loads(frame.header)), frame.payload


def receive_answer(connection: socket.socket) -> Answer:
    return Answer(*json.loads(receive_frame(connection).header))


def send_arrays(connection: socket.socket, arrays: Arrays) -> None:
    for name, array in arrays.items():
        place = place_of(array)
        header = json.dumps([name, array.dtype.str, array.shape, place]).encode()
        if place:
            send_frame(connection, header, descriptor=place.descriptor)
        else:
            send_frame(connection, header, np.ravel(array).view(np.uint8).data)


def receive_arrays(connection: socket.socket, count: int) -> dict[str, NDArray[Any]]:
    arrays = {}
    for _ in range(count):
        frame = receive_frame(connection)
        name, dtype, shape, place = json.loads(frame.header)
        raw, offset = frame.payload, 0
        if frame.descriptor is not None:
            _, file_bytes, offset = place
            raw = Pages(frame.descriptor, file_bytes, keep_descriptor=False).bytes.data
        arrays[name] = np.frombuffer(raw, dtype, math.prod(shape), offset).reshape(shape)
    return arrays
