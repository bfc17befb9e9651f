"""A camera pipeline with three faults: a hidden copy, a fragmented pool, a use after free."""

from contextlib import suppress

import numpy as np

import htpsim
from tests.support import KIB, MIB, node, port

FRAME = (1, 3, 224, 224)


def network(ctx, name, channels):
    shapes = {"w1": (channels, 3, 3, 3), "w2": (channels, channels, 3, 3)}
    nodes = [
        node("Conv", "image w1", "a", strides=[2, 2]),
        node("Relu", "a", "b"),
        node("Conv", "b w2", "c"),
        node("GlobalAveragePool", "c", "scores"),
    ]
    weights = {key: np.zeros(shape, "float32") for key, shape in shapes.items()}
    ports = [port("image", FRAME)], [port("scores", (1, channels, 1, 1))]
    return ctx.build(*ports, nodes, weights, name=name)


def fragment(dev):
    pool = dev.reserve_vtcm(3 * MIB, name="scratch")
    tiles = [pool.alloc(512 * KIB, name=f"tile {number}") for number in range(6)]
    for tile in tiles[1::2]:
        tile.close()
    with suppress(htpsim.RuleBroken):
        pool.alloc(MIB)


def play(dev):
    ctx = dev.context()
    detect, classify = network(ctx, "detect", 128), network(ctx, "classify", 64)
    frame = dev.alloc(602_112, "ion", name="frame")
    image = ctx.register(frame, "float32", FRAME)
    crop = dev.alloc(602_112, "heap", name="crop").tensor("float32", FRAME)
    fragment(dev)
    for _ in range(3):
        detect.run({"image": image})
        classify.run({"image": crop})
    crop.buffer.close()
    with suppress(htpsim.RuleBroken):
        classify.run({"image": crop})
