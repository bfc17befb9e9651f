"""The server's end of one worker process."""

import itertools
import os
import pickle
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any, Literal
from weakref import WeakKeyDictionary, WeakSet

import numpy as np
from numpy.typing import NDArray

from htpsim_device.core.api.errors import LimitExceeded
from htpsim_device.core.frames import send_frame
from htpsim_device.core.limits import limit_option
from htpsim_device.core.reporting.format import format_bytes
from htpsim_device.memory import memfd
from htpsim_device.memory.pages import Mapped, shareable_mapping
from htpsim_device.qnn.engines.base import Arrays, BoundArrays, EngineError, EngineOutOfMemory
from htpsim_server.config import ServiceLimits
from htpsim_server.workers import wire

_LAST_WORDS_BYTES = 2000


class WorkerLost(EngineError):
    """A worker process ended while it read, loaded or ran a model."""

    def __init__(self, cause: Literal["timeout", "crash"], detail: str) -> None:
        super().__init__(detail)
        self.cause = cause


class Job:
    """A model that workers may have loaded. They unload it once this object is garbage."""

    def __init__(self, model: bytes, tenant: object) -> None:
        self.model = model  # Kept, for when its worker is lost or busy.
        self.tenant = tenant  # Identifies the device.
        self.load_seconds = 0.0


class _Holdings:
    """Numbers the jobs and pages that a worker holds, and tracks which the server has dropped."""

    def __init__(self) -> None:
        self.numbers: WeakKeyDictionary[Job | Mapped, int] = WeakKeyDictionary()
        self.last_arrays: dict[int, BoundArrays] = {}  # Those that each job's run may repeat.
        self._issued = itertools.count()
        self._held: set[int] = set()

    @property
    def has_garbage(self) -> bool:
        return len(self._held) > len(self.numbers)

    def add(self, thing: Job | Mapped) -> int:
        number = self.numbers[thing] = next(self._issued)
        self._held.add(number)
        return number

    def take_garbage(self) -> list[int]:
        """Return the numbers of what the server has dropped, for the worker to free, only once."""
        garbage = self._held.difference(self.numbers.values()) if self.has_garbage else set()
        self._held -= garbage
        if garbage:
            self.last_arrays.clear()
        return list(garbage)


class Worker:
    """A worker process, which takes orders from one thread at a time."""

    def __init__(self, limits: ServiceLimits) -> None:
        self.last_used_s = time.monotonic()
        self.jobs: WeakSet[Job] = WeakSet()
        self._holdings = _Holdings()
        self._limits = limits
        arguments = [str(limits.graph_seconds), str(limits.graph_bytes)]
        try:
            self._printed = os.fdopen(memfd.create("htpsim-worker"), "rb")
            self._connection, theirs = socket.socketpair()
            with theirs:
                # In a session of its own, Ctrl-C reaches only the server, which then stops it.
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "htpsim_server.workers", *arguments],
                    stdin=theirs.fileno(),
                    stdout=self._printed,
                    stderr=self._printed,
                    start_new_session=True,
                )
        except OSError as error:
            raise LimitExceeded(f"the server cannot start a worker: {error.strerror}") from None

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    @property
    def holds_garbage(self) -> bool:
        return self._holdings.has_garbage

    def load(self, job: Job) -> None:
        self.drop_garbage()  # Its answer also shows that a new process is ready.
        started_s = time.monotonic()
        self._exchange(wire.Order((), self._holdings.add(job)), job.model)
        job.load_seconds = time.monotonic() - started_s
        self.jobs.add(job)

    def run(self, job: Job, inputs: Arrays, outputs: Arrays) -> Arrays:
        """Run a loaded job, and return the outputs that were not written in place.

        Shareable arrays are used in place, and other inputs are copied to the worker.
        """
        numbers, last_arrays = self._holdings.numbers, self._holdings.last_arrays
        program, garbage = numbers[job], self._holdings.take_garbage()
        if program in last_arrays and last_arrays[program].are(inputs, outputs):
            return self._exchange(wire.Order(garbage, program, repeats=True))[0]
        new: list[Mapped] = []
        copied: list[NDArray[Any]] = []

        def ref(name: str, array: NDArray[Any]) -> wire.ArrayRef:
            mapped = shareable_mapping(array)
            if mapped is None:
                copied.append(array)
                return wire.ArrayRef(name, array.dtype.str, array.shape)
            if mapped not in numbers:
                self._holdings.add(mapped)
                new.append(mapped)
            offset = array.ctypes.data - mapped.address
            return wire.ArrayRef(name, array.dtype.str, array.shape, numbers[mapped], offset)

        read, written = (list(itertools.starmap(ref, each.items())) for each in (inputs, outputs))
        sizes = [(numbers[mapped], mapped.size_bytes) for mapped in new]
        if copied:
            last_arrays.pop(program, None)
        else:
            last_arrays[program] = BoundArrays(inputs, outputs)
        order = wire.Order(garbage, program, sizes, read, written)
        return self._exchange(order, b"", new, copied)[0]

    def apply(self, function: Callable[..., object], model: bytes, rest: Sequence[object]) -> Any:
        """Return what `function(model, *rest)` returns in the worker, or raise what it raises."""
        task = np.frombuffer(pickle.dumps((function, rest)), np.uint8)
        order = wire.Order(self._holdings.take_garbage(), applies=True)
        outcome = pickle.loads(self._exchange(order, model, copied=[task])[1])
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def drop_garbage(self) -> None:
        """Have the worker free the jobs and pages that the server no longer holds."""
        self._exchange(wire.Order(self._holdings.take_garbage()))

    def kill(self) -> None:
        """End the process. Unlike the other methods, this is safe from any thread."""
        self._process.kill()
        self._process.wait()

    def close(self) -> None:
        self.kill()
        self._connection.close()
        self._printed.close()

    def last_output(self) -> str:
        """Return the end of what the process printed. It is for the log, never for a client."""
        self._printed.seek(max(0, self._printed.seek(0, os.SEEK_END) - _LAST_WORDS_BYTES))
        return self._printed.read().decode(errors="replace")

    def _exchange(
        self,
        order: wire.Order,
        model: bytes = b"",
        new: Sequence[Mapped] = (),
        copied: Sequence[NDArray[Any]] = (),
    ) -> tuple[Arrays, memoryview]:
        """Send an order, and return the arrays and the payload of its answer."""
        connection = self._connection
        try:
            wire.send(connection, order, model)
            for mapped in new:
                send_frame(connection, b"", descriptor=mapped.descriptor)
            for array in copied:
                wire.send_bytes_of(connection, array)
            answer, payload = wire.receive_answer(connection)
            others = wire.receive_arrays(connection, answer.others, {})
        except ConnectionError:
            raise self._lost("ONNX" if order.applies else "ONNX Runtime") from None
        except BaseException:
            self.kill()  # Half an order may be left on the connection.
            raise
        self.last_used_s = time.monotonic()
        if answer.out_of_memory:
            limit = f"{format_bytes(self._limits.graph_bytes)}, {limit_option('graph_bytes')}"
            raise EngineOutOfMemory(f"it needs more memory than the server allows ({limit})")
        if answer.error is not None:
            raise EngineError(answer.error)
        return others, payload

    def _lost(self, library: str) -> WorkerLost:
        """Wait for a worker that has hung up, and return the error that says why it ended."""
        status = self._process.wait()
        if status == -signal.SIGALRM:
            limit = f"{self._limits.graph_seconds:g} seconds ({limit_option('graph_seconds')})"
            return WorkerLost("timeout", f"it was stopped at the limit of {limit}")
        how = f"signal {-status}, {signal.strsignal(-status)}" if status < 0 else f"status {status}"
        return WorkerLost("crash", f"{library} crashed ({how})")
