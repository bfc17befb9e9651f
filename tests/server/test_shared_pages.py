import subprocess
import sys
import threading

import numpy as np

import htpsim
from tests.support import node, onnx_model, port, registered, unary

CAMERA = """
import sys, htpsim
url, device, buffer = sys.argv[1:]
with htpsim.connect(url, device=device) as dev:
    pixels = dev.buffer(buffer).array
print("mapped", flush=True)
input()
pixels[2] = 200
"""


def test_a_byte_that_another_process_writes_changes_the_result_with_no_call(server):
    url = server.socket_url
    with htpsim.connect(url) as dev:
        ctx = dev.context()
        graph = unary(ctx, "Abs", dtype="uint8")
        x = registered(dev, ctx, [1, 2, 3, 4], "uint8", kind="ion")
        command = [sys.executable, "-c", CAMERA, url, dev.id, x.buffer.share("camera").id]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as camera:
            assert camera.stdout.readline() == b"mapped\n"
            assert graph.run({"x": x})["y"].read().tolist() == [1, 2, 3, 4]
            last_call = dev.journal()[-1].seq
            camera.communicate(b"\n")
        assert dev.journal(since=last_call) == []
        assert graph.run({"x": x})["y"].read().tolist() == [1, 2, 200, 4]


def test_http_and_the_socket_reach_one_device(server):
    with (
        htpsim.connect(server.url, socket=server.socket) as dev,
        htpsim.connect(server.url, device=dev.id) as joined,
    ):
        buffer = dev.alloc(4)
        buffer.array[:] = 9
        assert joined.buffer(buffer.id).read() == b"\x09" * 4


def test_a_slow_graph_does_not_hold_up_another_device(server):
    """Calls are answered after the run's first output is written and before its last is."""
    size, depth = 1024, 16
    nodes = [node("Abs", "x", "t0")]
    nodes += [node("MatMul", f"t{i} t{i}", f"t{i + 1}") for i in range(depth)]
    x, first, last = (port(name, (size, size)) for name in ("x", "t0", f"t{depth}"))
    with (
        htpsim.connect(server.url) as busy,
        htpsim.connect(server.socket_url, device=busy.id) as watcher,
        htpsim.connect(server.url) as other,
    ):
        ctx = busy.context()
        graph = ctx.load(onnx_model([x], [first, last], nodes).SerializeToString())
        inputs = {"x": registered(busy, ctx, np.eye(size))}
        outputs = {p["name"]: registered(busy, ctx, np.zeros((size, size))) for p in (first, last)}
        started, ended = (watcher.buffer(t.buffer.id).array[:4] for t in outputs.values())
        run = threading.Thread(target=graph.run, args=(inputs, outputs))
        run.start()
        answered_meanwhile = 0
        while run.is_alive():
            running = started.any()
            other.alloc(4).close()
            answered_meanwhile += running and not ended.any()
        assert answered_meanwhile > 0
