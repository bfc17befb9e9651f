"""The `Engine` of a device on a server."""

from collections.abc import Callable
from typing import cast

from htpsim_device.core.api.errors import LimitExceeded
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.memory.pages import shareable_mapping
from htpsim_device.qnn.engines.base import ArgumentsT, Arrays, EngineOutOfMemory, ResultT
from htpsim_server.quotas import DevicePages
from htpsim_server.workers.pool import WorkerPool
from htpsim_server.workers.worker import Job, WorkerLost


class WorkerEngine:
    """Runs native code in the server's workers, within one device's memory limits."""

    def __init__(self, pool: WorkerPool, pages: DevicePages) -> None:
        self._pool = pool
        self._pages = pages

    def apply(
        self, function: Callable[[bytes, *ArgumentsT], ResultT], model: bytes, *rest: *ArgumentsT
    ) -> ResultT:
        try:
            with self._pool.worker_for(Job(b"", tenant=self)) as worker:
                return cast("ResultT", worker.apply(function, model, rest))
        except EngineOutOfMemory as error:
            raise LimitExceeded(f"the model cannot be read: {error}") from None

    def reserve(self, size_bytes: int) -> Callable[[], None]:
        return self._pages.reserve(size_bytes)

    def load(self, model: bytes) -> "WorkerProgram":
        job = Job(model, tenant=self)
        try:
            with self._pool.worker_for(job):
                return WorkerProgram(self._pool, job)
        except EngineOutOfMemory as error:
            raise LimitExceeded(f"the graph cannot be loaded: {error}") from None
        except WorkerLost as error:
            raise Violation(
                catalogue.GRAPH_FAILED,
                f"the graph failed while it loaded: {error}",
                hint="Check the operators whose inputs are all constants, which run at load.",
            ) from None


class WorkerProgram:
    """A model that runs in whichever worker has it loaded."""

    def __init__(self, pool: WorkerPool, job: Job) -> None:
        self._pool = pool
        self._job = job

    def run(self, inputs: Arrays, outputs: Arrays) -> Arrays:
        shared = {name: array for name, array in outputs.items() if shareable_mapping(array)}
        with self._pool.worker_for(self._job) as worker:
            others = dict(worker.run(self._job, inputs, shared))
        for name in outputs.keys() - shared.keys():
            outputs[name][...] = others.pop(name)
        return others
