"""The messages between the server and a worker, which use the Unix socket's framing.

A worker holds programs and pages under numbers that the server gives them. Pages go once, as a
descriptor, and the worker computes on them in place. So the usual run is one frame each way. The
bytes of any other array follow in a frame of their own.
"""

import copyreg
import socket
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic_core import from_json, to_json

from htpsim_device.core.frames import receive_frame, send_frame, wait_for_frame
from htpsim_device.core.reporting.catalogue import RULES
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.memory.pages import Bytes


class ArrayRef(NamedTuple):
    """An array's type and shape, and where its bytes are."""

    name: str
    dtype: str
    shape: Sequence[int]
    pages: int | None = None  # If None, its bytes follow in a frame of their own.
    offset: int = 0


class Order(NamedTuple):
    """One request to a worker, which first frees the programs and pages in `drop`.

    With `program`, the worker loads the model in the payload, or runs the program if there is no
    payload. With `applies`, a pickled function and its arguments follow, to apply to that model.
    With `repeats`, the program runs on the same arrays as last time. The worker keeps those if they
    all lie in pages, until it is next told to drop anything.
    """

    drop: Sequence[int]
    program: int | None = None
    new_pages: Sequence[tuple[int, int]] = ()  # A number and a size. The descriptors follow.
    inputs: Sequence[ArrayRef] = ()
    outputs: Sequence[ArrayRef] = ()
    applies: bool = False
    repeats: bool = False


class Answer(NamedTuple):
    """A worker's reply. If a function was applied, the payload is what it returned or raised."""

    error: str | None = None
    out_of_memory: bool = False
    others: Sequence[ArrayRef] = ()  # The outputs that were not written in place.


def send(connection: socket.socket, message: Order | Answer, payload: bytes = b"") -> None:
    send_frame(connection, to_json(message), payload)


def receive_order(connection: socket.socket) -> tuple[Order, memoryview]:
    wait_for_frame(connection)
    frame = receive_frame(connection)
    return Order(*from_json(frame.header)), frame.payload


def receive_answer(connection: socket.socket) -> tuple[Answer, memoryview]:
    wait_for_frame(connection)
    frame = receive_frame(connection)
    return Answer(*from_json(frame.header)), frame.payload


def _violation(rule_id: str, detail: str) -> Violation:
    return Violation(RULES[rule_id], detail)


def _reduce_violation(violation: Violation) -> Any:
    """Pickle a violation with its rule's id, since rules are compared by identity."""
    state = {name: value for name, value in vars(violation).items() if name != "rule"}
    return _violation, (violation.rule.id, violation.detail), state


copyreg.pickle(Violation, _reduce_violation)


def send_bytes_of(connection: socket.socket, array: NDArray[Any]) -> None:
    send_frame(connection, b"", np.ravel(array).view(np.uint8).data)


def receive_arrays(
    connection: socket.socket, refs: Sequence[ArrayRef], pages: Mapping[int, Bytes]
) -> dict[str, NDArray[Any]]:
    """Return the arrays that `refs` describe, as views of `pages` or from frames that follow."""
    arrays: dict[str, NDArray[Any]] = {}
    for name, dtype, shape, number, offset in refs:
        raw = receive_frame(connection).payload if number is None else pages[number]
        arrays[name] = np.ndarray(shape, dtype, raw, offset)
    return arrays
