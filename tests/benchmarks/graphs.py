"""The benchmarks of graphs. Each returns its figure and its baseline, from one run.

`python -m tests.benchmarks.graphs` prints them.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import onnxruntime
from huggingface_hub import hf_hub_download

import htpsim
from tests.support import GIB, KIB, MIB, node, onnx_model, port, registered


class Figures(NamedTuple):
    measured: float
    baseline: float
    unit: str


def best_seconds(*jobs, rounds):
    """The jobs take turns, so that other load on the machine falls on all of them alike."""
    times = [[] for _ in jobs]
    for _ in range(rounds):
        for job, taken in zip(jobs, times, strict=True):
            start = time.perf_counter()
            job()
            taken.append(time.perf_counter() - start)
    return [min(taken) for taken in times]


def residual_model(node_count):
    """Blocks of four nodes, each with weights of its own and a skip connection."""
    nodes, weights, chance = [], {}, np.random.default_rng(0)
    for i in range(node_count // 4):
        weights[f"w{i}"] = chance.normal(size=(8, 8)).astype(np.float32)
        nodes += [
            node("MatMul", f"x{i} w{i}", f"a{i}"),
            node("Relu", f"a{i}", f"b{i}"),
            node("Add", f"b{i} x{i}", f"c{i}"),
            node("Tanh", f"c{i}", f"x{i + 1}"),
        ]
    ports = [port("x0", (8, 8))], [port(f"x{node_count // 4}", (8, 8))]
    return onnx_model(*ports, nodes, weights).SerializeToString()


def load_and_plan():
    """10,000 nodes, against 1,000."""
    large, small = residual_model(10_000), residual_model(1_000)
    with htpsim.Device() as dev:
        ctx = dev.context()
        jobs = (lambda: ctx.load(large).close()), (lambda: ctx.load(small).close())
        return Figures(*best_seconds(*jobs, rounds=5), "s")


def one_node_run():
    """A registered run in this process, against ONNX Runtime's `run`."""
    runs = 200
    model = onnx_model([port("x")], [port("y")], [node("Relu", "x", "y")]).SerializeToString()
    session, feeds = onnxruntime.InferenceSession(model), {"x": np.ones(4, np.float32)}
    with htpsim.Device() as dev:
        ctx = dev.context()
        graph, inputs = ctx.load(model), {"x": registered(dev, ctx, feeds["x"])}

        def simulated():
            for _ in range(runs):
                graph.run(inputs)

        def plain():
            for _ in range(runs):
                session.run(None, feeds)

        return Figures(*(s / runs * 1e6 for s in best_seconds(simulated, plain, rounds=50)), "us")


def save_large_model(folder, weights_bytes):
    """A chain of MatMuls whose external weights are a sparse file."""
    width, layer_bytes = 4096, 64 * MIB
    layers = range(weights_bytes // layer_bytes)
    nodes = [node("MatMul", f"x{i} w{i}", f"x{i + 1}") for i in layers]
    model = onnx_model([port("x0", (1, width))], [port(f"x{len(layers)}", (1, width))], nodes)
    for i in layers:
        place = {"location": "large.data", "offset": i * layer_bytes, "length": layer_bytes}
        model.graph.initializer.add(
            name=f"w{i}",
            data_type=onnx.TensorProto.FLOAT,
            dims=(width, width),
            data_location=onnx.TensorProto.EXTERNAL,
            external_data=[{"key": key, "value": str(value)} for key, value in place.items()],
        )
    with (folder / "large.data").open("wb") as data:
        data.truncate(weights_bytes)
    (folder / "large.onnx").write_bytes(model.SerializeToString())
    return folder / "large.onnx"


def _peak_mib_of_check(*arguments):
    # The child reads its own peak: `ru_maxrss` would start from this process's.
    script = (
        "import atexit, sys; from htpsim.cli.main import app; "
        "atexit.register(lambda: sys.stderr.write(open('/proc/self/status').read())); app()"
    )
    command = [sys.executable, "-c", script, "check", *arguments]
    status = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return int(status.split("VmHWM:")[1].split()[0]) / KIB


def check_memory():
    """The peak memory of `htpsim check` on 2 GiB of external weights, against MiniLM."""
    minilm = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx")
    with tempfile.TemporaryDirectory() as folder:
        large = _peak_mib_of_check(save_large_model(Path(folder), 2 * GIB))
    sizes = "--dim", "batch_size=1", "--dim", "sequence_length=128"
    return Figures(large, _peak_mib_of_check(minilm, *sizes), "MiB")


if __name__ == "__main__":
    for benchmark in (load_and_plan, one_node_run, check_memory):
        measured, baseline, unit = benchmark()
        ratio = measured / baseline
        print(f"{benchmark.__name__}: {measured:.3g} against {baseline:.3g} {unit}, {ratio:.2f}×")
