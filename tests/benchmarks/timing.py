"""Times a job beside its baseline, so that other load on the machine affects both alike."""

import statistics
import time
from typing import NamedTuple

import numpy as np
import onnxruntime

from tests.support import minilm_path, registered


class Figures(NamedTuple):
    measured: float
    baseline: float
    unit: str = "s"
    note: str = ""


def seconds(function, *arguments):
    """Call a function, and return how long it took."""
    started = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - started


def interleaved(measured, baseline, rounds, batch=1):
    """Run two jobs in turns, `batch` times a turn, and return the median time of each.

    Each job returns its own time in seconds. One more round runs first, to warm up.
    """
    times = [
        [statistics.median(side() for _ in range(batch)) for side in (measured, baseline)]
        for _ in range(rounds + 1)
    ]
    return Figures(*map(statistics.median, zip(*times[1:], strict=True)))


def beside(measured, baseline, rounds, batch=1):
    """Do as `interleaved` does, for two jobs that do not time themselves."""
    return interleaved(lambda: seconds(measured), lambda: seconds(baseline), rounds, batch)


def plain_session(model):
    """Open a model in ONNX Runtime alone, as a baseline."""
    options = onnxruntime.SessionOptions()
    # As in htpsim. Its threads would otherwise spin on into the other side's turn.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def minilm_on(dev):
    """Time a run of MiniLM on a device, against plain ONNX Runtime."""
    session, ctx = plain_session(minilm_path()), dev.context()
    feeds = {each.name: np.ones((1, 128), np.int64) for each in session.get_inputs()}
    graph = ctx.load(minilm_path(), dims={"batch_size": 1, "sequence_length": 128})
    inputs = {name: registered(dev, ctx, array, "int64") for name, array in feeds.items()}
    return beside(lambda: graph.run(inputs), lambda: session.run(None, feeds), 300)
