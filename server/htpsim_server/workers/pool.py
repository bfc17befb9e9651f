"""Assign jobs to workers, which start when they are needed and end when they are not."""

import contextlib
import logging
import threading
import time
from collections.abc import Iterator

from htpsim_device.core.api.errors import NotFound
from htpsim_server.config import ServiceLimits
from htpsim_server.logs import log
from htpsim_server.metrics import Metrics
from htpsim_server.protocol.messages import STOPPING
from htpsim_server.workers.worker import Job, Worker, WorkerLost

RETIRE_SECONDS = 30


class WorkerPool:
    """The worker processes that all of a server's devices share."""

    def __init__(self, limits: ServiceLimits, metrics: Metrics) -> None:
        self._limits = limits
        self._metrics = metrics
        self._changed = threading.Condition()
        # Most callers wait here, so that a change wakes a few of them and not all.
        self._turns = threading.Semaphore(limits.workers)
        self._workers: list[Worker] = []
        self._busy: set[Worker] = set()
        self._stopped = False
        metrics.workers.set_function(lambda: len(self._workers))

    @contextlib.contextmanager
    def worker_for(self, job: Job) -> Iterator[Worker]:
        """Lend a worker that has loaded `job`. For a job with no model, any worker will do."""
        with self._turns:
            worker = self._take(job)
            try:
                if job.model and job not in worker.jobs:
                    worker.load(job)
                yield worker
            except WorkerLost as lost:
                if self._stopped:
                    raise NotFound(STOPPING) from None
                self._metrics.lost_workers.labels(lost.cause).inc()
                log(logging.WARNING, "worker lost", detail=str(lost), output=worker.last_output())
                raise
            finally:
                self._give_back(worker)

    def tidy(self) -> None:
        """Make workers free deleted graphs and buffers, and end idle ones that hold no graph."""
        with self._changed:
            untidy = []
            for worker in self._idle():
                if not worker.jobs and time.monotonic() - worker.last_used_s > RETIRE_SECONDS:
                    self._remove(worker)
                elif worker.holds_garbage:
                    untidy.append(worker)
            self._busy.update(untidy)
        for worker in untidy:
            with contextlib.suppress(WorkerLost):
                worker.drop_garbage()
            self._give_back(worker)

    def stop(self) -> None:
        with self._changed:
            self._stopped = True
            for worker in self._idle():
                self._remove(worker)
            for worker in self._busy:
                worker.kill()
            self._changed.notify_all()

    def _take(self, job: Job) -> Worker:
        """Wait for a worker and mark it busy, preferring one that has `job` loaded."""
        # Wait for a worker that has the job for as long as loading it elsewhere would take.
        deadline_s = time.monotonic() + job.load_seconds
        with self._changed:
            while not self._stopped:
                idle = self._idle()
                worker = next((w for w in idle if job in w.jobs), None)
                patience_s = deadline_s - time.monotonic()
                patient = patience_s > 0 and any(job in w.jobs for w in self._busy)
                if worker is None and not patient:
                    worker = self._choose_worker(job, idle)
                if worker is not None:
                    self._busy.add(worker)
                    return worker
                self._changed.wait(patience_s if patient else None)
        raise NotFound(STOPPING)

    def _choose_worker(self, job: Job, idle: list[Worker]) -> Worker | None:
        """Choose a worker to load `job`. Devices share one only when no more may be started."""

        def other_devices_jobs(worker: Worker) -> int:
            return sum(other.tenant is not job.tenant for other in worker.jobs)

        best = min(
            idle, key=lambda worker: (other_devices_jobs(worker), not worker.jobs), default=None
        )
        if (best is None or other_devices_jobs(best)) and len(self._workers) < self._limits.workers:
            best = Worker(self._limits)
            self._workers.append(best)
        return best

    def _idle(self) -> list[Worker]:
        """Return the idle workers, after dropping any that died while idle.

        Otherwise the next graph would be blamed for a worker that was killed from outside.
        """
        for worker in [w for w in self._workers if w not in self._busy and not w.alive]:
            self._remove(worker)
        return [worker for worker in self._workers if worker not in self._busy]

    def _give_back(self, worker: Worker) -> None:
        with self._changed:
            self._busy.remove(worker)
            if not worker.alive:
                self._remove(worker)
            self._changed.notify_all()

    def _remove(self, worker: Worker) -> None:
        self._workers.remove(worker)
        worker.close()
