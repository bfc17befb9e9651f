"""The benchmarks of graphs. Each returns its figure and its baseline, from one run."""

import contextlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.internal.encoder import _VarintBytes

import htpsim
from tests.benchmarks.timing import Figures, beside, plain_session
from tests.device.qnn.compiled_files import context_node, save_ep_context, save_with_binary
from tests.support import GIB, KIB, MIB, minilm_path, node, onnx_model, port, registered


def residual_model(node_count):
    """Build a model of four-node blocks, each with weights of its own and a skip connection."""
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
    """Time loading a model of 10,000 nodes, against one of 1,000."""
    large, small = residual_model(10_000), residual_model(1_000)
    with htpsim.Device() as dev:
        ctx = dev.context()
        jobs = (lambda: ctx.load(large).close()), (lambda: ctx.load(small).close())
        return beside(*jobs, rounds=5)


def one_node_run():
    """Time a run on registered memory in this process, against ONNX Runtime's `run`."""
    model = onnx_model([port("x")], [port("y")], [node("Relu", "x", "y")]).SerializeToString()
    session, feeds = plain_session(model), {"x": np.ones(4, np.float32)}
    with htpsim.Device() as dev:
        ctx = dev.context()
        graph, inputs = ctx.load(model), {"x": registered(dev, ctx, feeds["x"])}
        return beside(lambda: graph.run(inputs), lambda: session.run(None, feeds), 100, batch=200)


def save_large_model(folder, weights_bytes):
    """Save a chain of MatMuls whose external weights are a sparse file, and return its path."""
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
    """Run `htpsim check`, and return the peak memory of it or of its child, if that is more."""
    # The command reads its own peak: its `ru_maxrss` would start from this process's.
    script = """if True:
        import atexit, resource, sys
        from htpsim.cli.main import app

        @atexit.register
        def print_peak():
            own = int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
            print(max(own, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss))

        app()
    """
    command = [sys.executable, "-c", script, "check", *arguments]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return int(printed.split()[-1]) / KIB


def _peak_mib_on_minilm():
    return _peak_mib_of_check(
        minilm_path(), "--dim", "batch_size=1", "--dim", "sequence_length=128"
    )


def check_memory():
    """Measure the peak memory of `htpsim check` on 2 GiB of external weights, against MiniLM."""
    with tempfile.TemporaryDirectory() as folder:
        large = _peak_mib_of_check(save_large_model(Path(folder), 2 * GIB))
    return Figures(large, _peak_mib_on_minilm(), "MiB")


def _save_embedded(path, size_bytes):
    """Save an EPContext model whose embedded binary is a sparse hole at the end of the file."""

    def field_start(number, start):
        """Return protobuf's header and `start`, for a field that goes on with the binary."""
        return _VarintBytes(number << 3 | 2) + _VarintBytes(len(start) + size_bytes) + start

    model = onnx.load(save_ep_context(path, [context_node()]))
    only_node = model.graph.node.pop().SerializeToString()
    attribute = onnx.AttributeProto(name="ep_cache_context", type=onnx.AttributeProto.STRING)
    start = attribute.SerializeToString() + field_start(attribute.S_FIELD_NUMBER, b"")
    start = only_node + field_start(onnx.NodeProto.ATTRIBUTE_FIELD_NUMBER, start)
    start = field_start(model.GRAPH_FIELD_NUMBER, field_start(model.graph.NODE_FIELD_NUMBER, start))
    os.truncate(path, path.write_bytes(model.SerializeToString() + start) + size_bytes)
    return path


@contextlib.contextmanager
def _compiled_files():
    """Yield arguments for a check of 5 GiB: 40 separate binaries, and 2 embedded ones."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [save_with_binary(Path(folder, f"{n}.onnx"), 64 * MIB) for n in range(40)]
        paths += [_save_embedded(Path(folder, f"{name}.onnx"), 1280 * MIB) for name in "ab"]
        yield *paths, "--auto-sessions"


def compiled_check_time():
    with _compiled_files() as arguments:
        return beside(lambda: _peak_mib_of_check(*arguments), _peak_mib_on_minilm, rounds=3)


def compiled_check_memory():
    with _compiled_files() as arguments:
        return Figures(_peak_mib_of_check(*arguments), _peak_mib_on_minilm(), "MiB")
