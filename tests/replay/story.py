"""A run with every kind of call and a mistake of each sort. `version-1.json` is its journal."""

from contextlib import suppress

import numpy as np

import htpsim
from tests.support import GIB, KIB, MIB, filled, node, onnx_model, port, room


@htpsim.kernel("careless")
def careless(dsp, inputs, outputs, *, crash: bool = False):
    if crash:
        raise ZeroDivisionError("the kernel's own")
    with dsp.vtcm("float32", 4) as tile:
        outputs[0].write(tile.read())


def refusal():
    return suppress(htpsim.DeviceError)


def graphs(dev):
    ctx = dev.context(name="vision")
    model = onnx_model([port("x")], [port("y", [1, None], "int64")], [node("NonZero", "x", "y")])
    found = ctx.load(model.SerializeToString(), name="find")
    frame = dev.alloc(16, "ion", name="caméra")
    image = ctx.register(frame, "float32", 4)
    image.write([1, 0, 0, 0])
    first = found.run({"x": image})["y"]
    found.run({"x": [1, 2, 3, 4]})  # The result outgrows its buffer.
    found.run({"x": np.ones(4, "float32")})
    with refusal():
        first.read()
    with refusal():
        ctx.register(frame, "float32", 4)
    with refusal():
        ctx.declare([port("x")], [port("y")], weights_bytes=5 * GIB)
    with refusal():
        ctx.load(b"not a model")
    with refusal():
        frame.close()


def kernels(dev):
    x, y = filled(dev, [1, 2, 3, 4], kind="heap"), room(dev, 4)
    dev.session().map(y.buffer)
    dev.kernel("add").invoke([x, x], [y])
    with refusal():
        dev.kernel("careless").invoke([x], [y])
    crashing = dev.kernel("careless", session=dev.session(), params={"crash": True})
    for _ in range(2):
        with refusal():
            crashing.invoke([x], [y])


def vtcm(dev):
    pool = dev.reserve_vtcm(MIB, name="scratch")
    tiles = [pool.alloc(256 * KIB) for _ in range(4)]
    copy = dev.copy(dev.alloc(256 * KIB), tiles[1], wait=False)
    with refusal():
        tiles[1].read()
    copy.wait()
    tiles[0].close()
    tiles[2].close()
    with refusal():
        pool.alloc(512 * KIB)


def faults(dev):
    dev.inject("alloc", nth=2)
    with dev.process("camera") as camera, refusal():
        camera.alloc(8).share("main")
        camera.alloc(8)
    dev.advance_clock(50)
    ctx = dev.context()
    dev.restart()
    with refusal():
        ctx.declare([port("x")], [port("y")], weights_bytes=0)


def tell(dev):
    for chapter in graphs, kernels, vtcm, faults:
        chapter(dev)
