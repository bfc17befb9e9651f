"""The benchmarks of graphs. Each returns its figure and its baseline, from one run."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx

import htpsim
from tests.benchmarks.timing import Figures, beside, plain_session
from tests.support import GIB, KIB, MIB, minilm_path, node, onnx_model, port, registered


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
        return beside(*jobs, rounds=5)


def one_node_run():
    """A registered run in this process, against ONNX Runtime's `run`."""
    model = onnx_model([port("x")], [port("y")], [node("Relu", "x", "y")]).SerializeToString()
    session, feeds = plain_session(model), {"x": np.ones(4, np.float32)}
    with htpsim.Device() as dev:
        ctx = dev.context()
        graph, inputs = ctx.load(model), {"x": registered(dev, ctx, feeds["x"])}
        return beside(lambda: graph.run(inputs), lambda: session.run(None, feeds), 100, batch=200)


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
    with tempfile.TemporaryDirectory() as folder:
        large = _peak_mib_of_check(save_large_model(Path(folder), 2 * GIB))
    sizes = "--dim", "batch_size=1", "--dim", "sequence_length=128"
    return Figures(large, _peak_mib_of_check(minilm_path(), *sizes), "MiB")
