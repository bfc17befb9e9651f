"""A graph that hangs, crashes or swells harms only its own call."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import htpsim
from htpsim_server.config import ServiceLimits
from htpsim_server.metrics import Metrics
from htpsim_server.quotas import DevicePages, PageBudget
from htpsim_server.workers import pool
from htpsim_server.workers.engine import WorkerEngine
from tests.server.graphs import INT_MIN, constant_division, division, endless
from tests.server.probes import cpu_ticks, eventually, metric, workers
from tests.support import GIB, MIB, node, onnx_model, port, refused, registered, serving, unary

CRASHING_ONNX = """
import ctypes, onnx.shape_inference as inference
real = inference.infer_node_outputs
inference.infer_node_outputs = lambda schema, *rest, **options: (
    ctypes.string_at(0) if schema.name == "Abs" else real(schema, *rest, **options)
)
"""


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    """Every graph shares the one worker, and so its fate."""
    options = ["--max-workers", "1", "--max-graph-seconds", "2", "--max-graph-bytes", "256MiB"]
    with serving(tmp_path_factory.mktemp("workers"), *options) as server:
        yield server


@pytest.fixture
def guilty(crowded):
    """A device to misbehave on. Afterwards its other graph, and another device's, still run."""
    with htpsim.connect(crowded.url) as dev, htpsim.connect(crowded.url) as neighbour:
        contexts = [(each, each.context()) for each in (dev, neighbour)]
        runs = [(unary(ctx), registered(each, ctx, [1, 2, 3, 4])) for each, ctx in contexts]
        yield dev
        for graph, x in runs:
            assert graph.run({"x": x})["y"].read().tolist() == [-1, -2, -3, -4]
        assert neighbour.findings(severity="error") == []


def test_a_crash_is_a_finding_and_the_same_graph_runs_again(guilty, crowded):
    graph = division(guilty.context())
    lost = metric(crowded, "htpsim_lost_workers_total", cause="crash")
    with refused("graph-failed") as caught:
        graph.run({"a": np.int32([INT_MIN]), "b": np.int32([-1])})
    assert "crashed (signal 8" in caught.value.detail
    assert caught.value.objects == [graph.id]
    assert metric(crowded, "htpsim_lost_workers_total", cause="crash") == lost + 1
    assert graph.run({"a": np.int32([6]), "b": np.int32([-1])})["y"].read() == -6


def test_a_crash_at_load_is_a_finding_too(guilty):
    with refused("graph-failed") as caught:
        guilty.context().load(constant_division())
    assert "while it loaded" in caught.value.detail
    assert guilty.stats().live.graphs == 1


def test_a_loop_without_end_is_stopped(guilty):
    with refused("graph-failed") as caught:
        endless(guilty)()
    assert "2 seconds (--max-graph-seconds)" in caught.value.detail


def test_constants_that_fold_to_terabytes_are_refused(guilty):
    nodes = [node("ConstantOfShape", "shape", "huge"), node("ReduceSum", "huge", "sum")]
    nodes.append(node("Add", "x sum", "y"))
    model = onnx_model([port("x", [1])], [port("y", [1])], nodes, {"shape": np.int64([2**40])})
    with pytest.raises(htpsim.LimitExceeded, match="'huge'"):
        guilty.context().load(model.SerializeToString())


def test_a_run_that_swells_is_refused_its_memory(guilty):
    nodes = [node("Expand", "x shape", "huge"), node("ReduceSum", "huge", "y", keepdims=0)]
    model = onnx_model([port("x", [1]), port("shape", [1], "int64")], [port("y", [])], nodes)
    graph = guilty.context().load(model.SerializeToString())
    with refused("graph-failed") as caught:
        graph.run({"x": np.float32([1]), "shape": np.int64([GIB // 4])})
    assert "--max-graph-bytes" in caught.value.detail
    assert graph.run({"x": np.float32([1]), "shape": np.int64([MIB])})["y"].read() == MIB


def test_no_graph_is_blamed_for_a_worker_killed_from_outside(guilty, crowded):
    (pid,) = workers(crowded)
    os.kill(pid, signal.SIGKILL)
    eventually(lambda: metric(crowded, "htpsim_workers") == 0)
    assert guilty.findings(severity="error") == []


def test_a_worker_computes_on_the_buffers_own_pages_and_lets_go_of_them(guilty, crowded):
    def mapped_in_worker():
        (pid,) = workers(crowded)
        return Path(f"/proc/{pid}/maps").read_text().count("/memfd:htpsim")

    ctx = guilty.context()
    graph = unary(ctx)
    x, y = (registered(guilty, ctx, [1, 2, 3, 4]) for _ in range(2))
    for _ in range(2):
        graph.run({"x": x}, {"y": y})
    assert mapped_in_worker() == 2
    x.close()
    x.buffer.close()
    eventually(lambda: mapped_in_worker() == 1)


def test_a_repeated_run_uses_the_right_pages_whatever_came_between(guilty):
    ctx = guilty.context()
    graph, other_graph = unary(ctx), unary(ctx)
    x, other_x = (registered(guilty, ctx, [9, 9, 9, 9]) for _ in range(2))
    interruptions = [
        lambda: None,
        lambda: graph.run({"x": other_x}),
        lambda: graph.run({"x": np.ones(4, np.float32)}),
        lambda: other_graph.run({"x": other_x}),
        other_graph.close,
    ]
    for value, interrupt in enumerate(interruptions):
        interrupt()
        for repeat in range(3):
            x.write([value, repeat, 0, 0])
            assert graph.run({"x": x})["y"].read().tolist() == [-value, -repeat, 0, 0]


def test_other_devices_go_on_during_a_hang_and_sigterm_ends_it(tmp_path):
    with serving(tmp_path) as server, ThreadPoolExecutor() as threads:
        hanging, other = htpsim.connect(server.url), htpsim.connect(server.url)
        run = threads.submit(endless(hanging))
        (spinning,) = workers(server)
        started_ticks = cpu_ticks(spinning)
        eventually(lambda: cpu_ticks(spinning) > started_ticks + 10)
        ctx = other.context()
        y = unary(ctx).run({"x": registered(other, ctx, [1, 2, 3, 4])})["y"]
        assert (y.read().tolist(), run.done()) == ([-1, -2, -3, -4], False)
        pids = workers(server)
        server.process.terminate()
        assert server.process.wait(30) == 0
        assert "the server is stopping" in str(run.exception())
        assert not [pid for pid in pids if Path(f"/proc/{pid}").exists()]
        for dev in (hanging, other):
            with pytest.raises(ConnectionError, match="Devices live in its memory"):
                dev.close()


def test_a_worker_ends_some_time_after_its_last_graph(monkeypatch):
    monkeypatch.setattr(pool, "RETIRE_SECONDS", 0)
    metrics = Metrics()
    workers = pool.WorkerPool(ServiceLimits(), metrics)
    model = onnx_model([port("x")], [port("y")], [node("Neg", "x", "y")])
    program = WorkerEngine(workers, DevicePages(PageBudget(ServiceLimits()))).load(
        model.SerializeToString()
    )
    workers.tidy()
    assert metrics.registry.get_sample_value("htpsim_workers") == 1
    del program
    workers.tidy()
    assert metrics.registry.get_sample_value("htpsim_workers") == 0


def test_too_little_memory_even_for_threads_names_the_limit(tmp_path):
    with (
        serving(tmp_path, "--max-graph-bytes", "4KiB") as server,
        htpsim.connect(server.url) as dev,
    ):
        weights = np.ones((1024, 1024), np.float32)
        ports = [port("x", weights.shape)], [port("y", weights.shape)]
        model = onnx_model(*ports, [node("MatMul", "x w", "y")], {"w": weights})
        with pytest.raises(htpsim.LimitExceeded, match="--max-graph-bytes"):
            dev.context().load(model.SerializeToString())


def test_the_server_itself_never_loads_onnx(guilty, crowded):
    model = onnx_model([port("x")], [port("y")], [node("Neg", "x", "y")])
    guilty.context().load(model.SerializeToString(), precision="fp16")

    def has_onnx(pid):
        return "onnx_cpp2py_export" in Path(f"/proc/{pid}/maps").read_text()

    assert [has_onnx(pid) for pid in (crowded.process.pid, *workers(crowded))] == [False, True]


def test_a_crash_while_a_model_is_analysed_refuses_only_that_load(tmp_path):
    # Newer versions of onnx no longer crash, so this server's processes are given one that does.
    (tmp_path / "sitecustomize.py").write_text(CRASHING_ONNX)
    environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
    with serving(tmp_path, env=environment) as server, htpsim.connect(server.url) as dev:
        ctx = dev.context()
        with pytest.raises(htpsim.InvalidRequest, match=r"analysed: ONNX crashed \(signal 11"):
            unary(ctx, "Abs")
        assert unary(ctx).run({"x": [1, 2, 3, 4]})["y"].read()[0] == -1


def test_models_and_weights_count_against_the_memory_limits(tmp_path):
    def load(dev, weights, *nodes):
        ports = [port("x", [1])], [port("y", [MIB // 4])]
        model = onnx_model(*ports, [*nodes, node("Add", "x w", "y")], weights)
        return dev.context().load(model.SerializeToString())

    limits = "--max-device-page-bytes", "4MiB", "--max-total-page-bytes", "5MiB"
    one_mib = {"w": np.ones(MIB // 4, np.float32)}
    with serving(tmp_path, *limits) as server, htpsim.connect(server.url) as dev:
        graph = load(dev, one_mib)
        assert metric(server, "htpsim_model_bytes") == pytest.approx(2 * MIB, abs=1000)
        with pytest.raises(htpsim.LimitExceeded, match="--max-device-page-bytes"):
            load(dev, one_mib)
        with htpsim.connect(server.url) as other:
            with pytest.raises(htpsim.LimitExceeded, match="--max-total-page-bytes"):
                load(other, one_mib)
            graph.close()
            load(other, one_mib)
        nodes = node("ConstantOfShape", "shape", "huge"), node("Mul", "x huge", "product")
        with pytest.raises(htpsim.LimitExceeded, match="--max-device-page-bytes"):
            load(dev, {"shape": np.int64([2 * MIB])}, *nodes, node("ReduceSum", "product", "w"))
        assert metric(server, "htpsim_model_bytes") == 0
