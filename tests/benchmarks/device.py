"""Benchmarks of a device in this process, each timed beside its baseline."""

import contextlib
from functools import partial

import numpy as np

import htpsim
from tests.benchmarks.timing import beside, minilm_on, plain_session
from tests.support import GIB, KIB, MIB, declared, filled, node, onnx_model, port, registered, room


def minilm_in_process():
    with htpsim.Device() as dev:
        return minilm_on(dev)


def register_and_bind():
    """Time registering and binding 1 GiB, against 4 KiB.

    The graph is declared and computes nothing, so only htpsim's own work is timed.
    """
    with htpsim.Device() as dev:

        def job(size):
            ctx, buffer = dev.context(), dev.alloc(size, "ion")
            graph = ctx.declare([port("x", [size], "uint8")], [port("y")], 0)

            def register_and_run():
                with ctx.register(buffer, "uint8", size) as x:
                    graph.run({"x": x})

            return register_and_run

        return beside(job(GIB), job(4 * KIB), 50, 20)


def _calls_among(dev, object_count):
    """Return a job for each call, after filling the pool and address space with small holes."""
    session = dev.session()
    ctx, vtcm = dev.context(session), dev.reserve_vtcm(4 * MIB, session=session)
    crowd = []
    for _ in range(object_count // 2):
        buffer = dev.alloc(4 * KIB)
        crowd.append(
            [ctx.register(buffer, "uint8", 8), session.map(buffer), vtcm.alloc(128), buffer]
        )
    for handle in (handle for handles in crowd[::2] for handle in handles):
        handle.close()
    x, spare, tile = registered(dev, ctx, [1, 2, 3, 4]), dev.alloc(8 * KIB), vtcm.alloc(16)
    graph, kernel = declared(ctx), dev.kernel("copy", reservation=vtcm)
    return {
        "alloc and free": lambda: dev.alloc(8 * KIB).close(),
        "VTCM alloc and free": lambda: vtcm.alloc(256).close(),
        "reserve and release": lambda: dev.reserve_vtcm(KIB, session=session).close(),
        "map and unmap": lambda: session.map(spare).close(),
        "register and deregister": lambda: ctx.register(spare, "uint8", 8).close(),
        "open and close a session": lambda: dev.session().close(),
        "open and close a context": lambda: dev.context(session).close(),
        "declare and unload": lambda: declared(ctx, MIB, weights="shared").close(),
        "share and free": lambda: spare.share("other").close(),
        "write": lambda: spare.write(b"x"),
        "copy": lambda: dev.copy(x.buffer, tile).close(),
        "invoke": lambda: kernel.invoke([x], [x]),
        "execute": lambda: graph.run({"x": x}),
        "stats": dev.stats,
    }


def calls_among_many_objects():
    """Time each call among 10,000 objects and among 10, and report the worst ratio."""
    with htpsim.Device() as crowded, htpsim.Device() as empty:
        many, few = _calls_among(crowded, 10_000), _calls_among(empty, 10)
        figures = [beside(many[name], few[name], 30, 20)._replace(note=name) for name in many]
    return max(figures, key=lambda each: each.measured / each.baseline)


def _start_copies(dev, src, dst, count):
    return [
        dev.copy(src, dst, 16, src_offset=at, dst_offset=at, wait=False)
        for at in range(0, 16 * count, 16)
    ]


def _start_and_wait(count):
    with htpsim.Device() as dev:
        for copy in _start_copies(dev, dev.alloc(MIB), dev.reserve_vtcm(MIB).alloc(MIB), count):
            copy.wait()


def _free_their_tiles(count):
    """Start copies from one source to a tile each, and free the tiles while they are in flight."""
    with htpsim.Device(mode="faithful") as dev:
        src, vtcm = dev.alloc(128), dev.reserve_vtcm(MIB)
        tiles = [vtcm.alloc(128) for _ in range(count)]
        for tile in tiles:
            dev.copy(src, tile, wait=False)
        for tile in tiles:
            tile.close()


def _access_beside_and_across(count):
    """With copies in flight, repeat a write that misses them all and a read that hits them all."""
    with htpsim.Device() as dev:
        src, dst = dev.alloc(MIB), dev.alloc(MIB)
        for _ in _start_copies(dev, src, dst, count):
            src.write(b"x", 16 * count)
            with contextlib.suppress(htpsim.RuleBroken):
                dst.read()


def _race_for_one_target(count):
    with htpsim.Device(mode="faithful") as dev:
        src, dst = dev.alloc(16), dev.alloc(16)
        for _ in range(count):
            dev.copy(src, dst, wait=False)
        dev.restart()


def _gather_columns(count):
    """Start 2-D copies whose source rows are interleaved, like the columns of one matrix."""
    with htpsim.Device() as dev:
        src, dst = dev.alloc(MIB), dev.alloc(MIB)
        shape = {"size": 3, "rows": 8, "src_stride": 4 * count, "wait": False}
        for column in range(count):
            dev.copy(src, dst, src_offset=4 * column, dst_offset=24 * column, **shape)


def _start_in_a_kernel(count):
    @htpsim.kernel("fetch")
    def fetch(dsp, inputs, outputs):
        tiles = [dsp.vtcm("uint8", 128) for _ in range(count)]
        copies = [dsp.copy(inputs[0], tile, wait=False) for tile in tiles]
        for copy, tile in zip(copies, tiles, strict=True):
            copy.wait()
            tile.read()

    with htpsim.Device(kernels=[fetch]) as dev:
        dev.kernel("fetch").invoke([room(dev, 128, "uint8")], [])


COPIES_IN_FLIGHT = {
    "waits": _start_and_wait,
    "frees": _free_their_tiles,
    "accesses": _access_beside_and_across,
    "races": _race_for_one_target,
    "columns": _gather_columns,
    "in a kernel": _start_in_a_kernel,
}


def _ten_times_as_many(job):
    """Time `job(2000)` against `job(200)`."""
    return beside(partial(job, 2000), partial(job, 200), 3)


def copies_in_flight():
    """Time each job with 2,000 copies and with 200, and report the worst ratio."""
    figures = [
        _ten_times_as_many(job)._replace(note=name) for name, job in COPIES_IN_FLIGHT.items()
    ]
    return max(figures, key=lambda each: each.measured / each.baseline)


def refused_uses_after_a_restart():
    def use_each_once(count):
        with htpsim.Device() as dev:
            vtcm = dev.reserve_vtcm(MIB)
            tiles = [vtcm.alloc(128) for _ in range(count)]
            dev.restart()
            for tile in tiles:
                with contextlib.suppress(htpsim.RuleBroken):
                    tile.write(b"x")

    return _ten_times_as_many(use_each_once)


def dynamic_linear():
    """Time the kernel against `MatMulInteger`, whose constant weights are packed only once."""
    m, k, n = 128, 768, 768
    chance = np.random.default_rng(0)
    weight, zero_point = chance.integers(0, 256, (n, k), np.uint8), np.full(n, 128, np.uint8)
    model = onnx_model(
        [port("x", (m, k), "uint8")],
        [port("y", (m, n), "int32")],
        [node("MatMulInteger", "x w x0 w0", "y")],
        {"w": weight.T, "x0": np.array(128, np.uint8), "w0": zero_point},
    )
    session = plain_session(model.SerializeToString())
    feeds = {"x": chance.integers(0, 256, (m, k), np.uint8)}
    constants = {"weight": weight, "scale": np.ones(n, np.float32), "zero_point": zero_point}
    with htpsim.Device() as dev:
        kernel = dev.kernel("dynamic_linear", constants=constants)
        x, y = filled(dev, chance.normal(size=(m, k))), room(dev, (m, n))
        return beside(lambda: kernel.invoke([x], [y]), lambda: session.run(None, feeds), 50, 10)
