"""The `Engine` of a device on a server."""

from htpsim_device.core.api.errors import LimitExceeded
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.memory.pages import shareable_mapping
from htpsim_device.qnn.engines.base import Arrays, EngineOutOfMemory
from htpsim_server.quotas import DevicePages
from htpsim_server.workers.pool import WorkerPool
from htpsim_server.workers.worker import Job, WorkerLost


class WorkerEngine:
    def __init__(self, pool: WorkerPool, pages: DevicePages) -> None:
        self._pool = pool
        self._pages = pages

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
