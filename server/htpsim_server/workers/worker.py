"""The server's end of one worker process."""

import os
import signal
import socket
import subprocess
import sys
import time
from typing import Literal
from weakref import WeakValueDictionary

from htpsim_device.core.errors import LimitExceeded
from htpsim_device.core.wording import exact
from htpsim_device.qnn.engine import Arrays, EngineError, EngineOutOfMemory
from htpsim_server.config import ServiceLimits, limit_option
from htpsim_server.workers import wire

_LAST_WORDS_BYTES = 2000


class WorkerLost(EngineError):
    """The process ended while it loaded or ran a graph."""

    def __init__(self, cause: Literal["timeout", "crash"], detail: str) -> None:
        super().__init__(detail)
        self.cause = cause


class Job:
    """A model that workers may hold. When it is garbage, they unload it."""

    def __init__(self, number: int, model: bytes, tenant: object) -> None:
        self.number = number
        self.model = model  # Kept, for when its worker is lost or busy.
        self.tenant = tenant
        self.load_seconds = 0.0


class Worker:
    """One thread at a time may give it orders."""

    def __init__(self, limits: ServiceLimits) -> None:
        self.last_used_s = time.monotonic()
        self.jobs: WeakValueDictionary[int, Job] = WeakValueDictionary()
        self._loaded: set[int] = set()
        self._limits = limits
        arguments = [str(limits.graph_seconds), str(limits.graph_bytes)]
        try:
            self._printed = os.fdopen(os.memfd_create("htpsim-worker"), "rb")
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
        return len(self._loaded) > len(self.jobs)

    def load(self, job: Job) -> None:
        self.unload_garbage()  # Its answer also shows that a new process is ready.
        started_s = time.monotonic()
        self._order(job.number, job.model, {}, {})
        job.load_seconds = time.monotonic() - started_s
        self._loaded.add(job.number)
        self.jobs[job.number] = job

    def run(self, job: Job, inputs: Arrays, outputs: Arrays) -> Arrays:
        return self._order(job.number, b"", inputs, outputs)

    def unload_garbage(self) -> None:
        garbage = self._loaded.difference(self.jobs)
        self._loaded -= garbage
        self._order(None, b"", {}, {}, unload=list(garbage))

    def kill(self) -> None:
        """Any thread may call this."""
        self._process.kill()
        self._process.wait()

    def close(self) -> None:
        self.kill()
        self._connection.close()
        self._printed.close()

    def last_words(self) -> str:
        """The end of what it printed, which is for the log and never for a client."""
        self._printed.seek(max(0, self._printed.seek(0, os.SEEK_END) - _LAST_WORDS_BYTES))
        return self._printed.read().decode(errors="replace")

    def _order(
        self,
        program: int | None,
        model: bytes,
        inputs: Arrays,
        outputs: Arrays,
        unload: list[int] | None = None,
    ) -> Arrays:
        connection = self._connection
        try:
            order = wire.Order(unload or [], program, len(inputs), len(outputs))
            wire.send(connection, order, model)
            wire.send_arrays(connection, inputs)
            wire.send_arrays(connection, outputs)
            answer = wire.receive_answer(connection)
            others = wire.receive_arrays(connection, answer.outputs)
        except ConnectionError:
            raise self._lost() from None
        except BaseException:
            self.kill()  # Half an order may be left on the connection.
            raise
        self.last_used_s = time.monotonic()
        if answer.out_of_memory:
            limit = f"{exact(self._limits.graph_bytes)}, {limit_option('graph_bytes')}"
            raise EngineOutOfMemory(f"it needs more memory than the server allows ({limit})")
        if answer.error is not None:
            raise EngineError(answer.error)
        return others

    def _lost(self) -> WorkerLost:
        status = self._process.wait()
        if status == -signal.SIGALRM:
            limit = f"{self._limits.graph_seconds:g} seconds ({limit_option('graph_seconds')})"
            return WorkerLost("timeout", f"it was stopped at the limit of {limit}")
        how = f"signal {-status}, {signal.strsignal(-status)}" if status < 0 else f"status {status}"
        return WorkerLost("crash", f"ONNX Runtime crashed ({how})")
