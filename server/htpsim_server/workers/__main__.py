"""A worker process. Its standard input is a socket to the server.

Usage: python -m htpsim_server.workers SECONDS BYTES
"""

import contextlib
import pickle
import resource
import signal
import socket
import sys
from collections.abc import Iterator
from pathlib import Path

# Imported now, so that they do not count against the first model's limits.
import onnxruntime  # noqa: F401

import htpsim_device.qnn.compiler.pipeline  # noqa: F401
from htpsim_device.core.api.errors import DeviceError
from htpsim_device.core.frames import receive_frame
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.core.reporting.format import MIB
from htpsim_device.memory.pages import Bytes, Pages
from htpsim_device.qnn.engines.base import Arrays, EngineError, EngineOutOfMemory, Program
from htpsim_device.qnn.engines.onnxruntime import OrtEngine
from htpsim_server.workers import wire

_PROCESS = Path("/proc/self")
# Protobuf reports a lack of memory as a corrupt model. So reading a model gets extra room: for its
# parsed form, an inlined copy and a rewritten one, and for the modules that are imported late.
_COPIES_WHILE_READING = 4
_IMPORT_BYTES = 64 * MIB


class _Runner:
    """Carries out the server's orders, and holds the programs and pages that they name."""

    def __init__(self, connection: socket.socket, most_seconds: float, most_bytes: int) -> None:
        self._connection = connection
        self._most_seconds = most_seconds
        self._most_bytes = most_bytes
        self._programs: dict[int, Program] = {}
        self._pages: dict[int, Bytes] = {}
        self._last_arrays: dict[int, tuple[Arrays, Arrays]] = {}  # By program.
        self._memory_use = (_PROCESS / "statm").open("rb", buffering=0)

    def serve_one_order(self) -> None:
        """Receive one order, carry it out within the limits, and send the answer."""
        connection = self._connection
        order, model = wire.receive_order(connection)
        for number in order.drop:
            self._programs.pop(number, None)
            self._pages.pop(number, None)
            self._last_arrays.clear()  # They may be views of those pages.
        for number, size_bytes in order.new_pages:
            descriptor = receive_frame(connection).descriptor
            assert descriptor is not None
            self._pages[number] = Pages(descriptor, size_bytes, keep_descriptor=False).bytes
        inputs, outputs = self._arrays_of(order)
        others: Arrays = {}
        outcome = b""
        spare_bytes = _COPIES_WHILE_READING * len(model) + _IMPORT_BYTES if order.applies else 0
        task = receive_frame(connection).payload if order.applies else None
        try:
            with self._within_limits(spare_bytes):
                if task is not None:
                    outcome = _apply(task, bytes(model))
                elif order.program is not None and model:
                    self._programs[order.program] = OrtEngine().load(bytes(model))
                elif order.program is not None:
                    others = self._programs[order.program].run(inputs, outputs)
            refs = [wire.ArrayRef(name, a.dtype.str, a.shape) for name, a in others.items()]
            answer = wire.Answer(others=refs)
        except (EngineOutOfMemory, MemoryError):
            answer = wire.Answer(out_of_memory=True)
        except EngineError as error:
            answer = wire.Answer(error=str(error))
        wire.send(connection, answer, outcome)
        for array in others.values():
            wire.send_bytes_of(connection, array)

    def _arrays_of(self, order: wire.Order) -> tuple[Arrays, Arrays]:
        """Return a run's inputs and outputs. A program need not bind the very same ones again."""
        if order.program is None:
            return {}, {}
        if order.repeats:
            return self._last_arrays[order.program]
        inputs = wire.receive_arrays(self._connection, order.inputs, self._pages)
        outputs = wire.receive_arrays(self._connection, order.outputs, self._pages)
        if all(pages is not None for _, _, _, pages, _ in (*order.inputs, *order.outputs)):
            self._last_arrays[order.program] = inputs, outputs
        return inputs, outputs

    @contextlib.contextmanager
    def _within_limits(self, spare_bytes: int) -> Iterator[None]:
        """Limit time and memory. Linux enforces both, even in native code or with no server."""
        self._memory_use.seek(0)
        held_bytes = int(self._memory_use.read(256).split()[5]) * resource.getpagesize()
        # Counted from what is held now, so that no graph pays for another's weights.
        _, hard = resource.getrlimit(resource.RLIMIT_DATA)
        soft = held_bytes + self._most_bytes + spare_bytes
        resource.setrlimit(resource.RLIMIT_DATA, (soft if hard < 0 else min(soft, hard), hard))
        signal.setitimer(signal.ITIMER_REAL, self._most_seconds)  # SIGALRM ends the process.
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            resource.setrlimit(resource.RLIMIT_DATA, (hard, hard))


def _apply(task: memoryview, model: bytes) -> bytes:
    """Call a pickled function on `model`, and pickle its result or its refusal."""
    function, rest = pickle.loads(task)
    try:
        return pickle.dumps(function(model, *rest))
    except (DeviceError, Violation) as refusal:
        return pickle.dumps(refusal)


def main(most_seconds: str, most_bytes: str) -> None:
    """Serve orders until the server hangs up. The arguments are each order's limits."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # Crashes are expected, so dump no core.
    (_PROCESS / "oom_score_adj").write_text("1000")  # Linux then kills a worker, not the server.
    runner = _Runner(socket.socket(fileno=0), float(most_seconds), int(most_bytes))
    with contextlib.suppress(ConnectionError):
        while True:
            runner.serve_one_order()


main(*sys.argv[1:])
