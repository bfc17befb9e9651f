"""A small model for the tests of `htpsim check`'s gates."""

import numpy as np
import onnx

from tests.support import node, onnx_model, port


def save_product(path, columns=256, last="Relu"):
    """Save a product with 256 rows of weights, which take 2 bytes each on HTP."""
    weights = {"w": np.arange(256 * columns, dtype="float32").reshape(256, columns) / 2**20}
    nodes = [node("MatMul", "x w", "product"), node(last, "product", "y")]
    onnx.save(onnx_model([port("x", (1, 256))], [port("y", (1, columns))], nodes, weights), path)
