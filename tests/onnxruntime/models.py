"""The small models that the test programs load, by name, from one folder."""

import numpy as np
import onnx
from onnx import helper

from tests.device.qnn.compiled_files import (
    beside,
    context_node,
    save_ep_context,
    save_sparse,
    save_with_binary,
)
from tests.support import GIB, MIB, node, onnx_model, port


def _unary(nodes, shape=(4,), constants=None, result=None):
    return onnx_model([port("x", shape)], [port("y", result or shape)], nodes, constants)


def _product(seed):
    weights = np.random.default_rng(seed).normal(size=(1024, 1024)).astype(np.float32)
    return _unary([node("MatMul", "x w", "y")], (1, 1024), {"w": weights})


def _quantized():
    scales = {"scale": np.float32(0.5), "zero": np.uint8(128)}
    steps = [("QuantizeLinear", "x q"), ("DequantizeLinear", "q a"), ("Sigmoid", "a b")]
    steps += [("QuantizeLinear", "b r"), ("DequantizeLinear", "r y")]
    nodes = [
        node(op, names[0] + " scale zero" * op.endswith("Linear"), names[-1]) for op, names in steps
    ]
    return _unary(nodes, constants={name: np.array(each) for name, each in scales.items()})


def _misdeclared():
    """The model says that a tensor has one element, and a run gives it as many as `x` has."""
    nodes = [node("Unique", "x", "u"), node("Neg", "u", "y")]
    model = _unary(nodes, (128,), result=(1,))
    model.graph.value_info.append(helper.make_tensor_value_info("u", onnx.TensorProto.FLOAT, [1]))
    return model


def _with_function():
    model = _unary([node("Twice", "x", "y")])
    model.graph.node[0].domain = "own"
    body = [helper.make_node("Add", ["a", "a"], ["b"])]
    model.functions.append(
        helper.make_function("own", "Twice", ["a"], ["b"], body, model.opset_import)
    )
    model.opset_import.append(helper.make_opsetid("own", 1))
    return model


def _with_branch():
    def branch(op):
        result = helper.make_tensor_value_info(op, onnx.TensorProto.FLOAT, [4])
        return helper.make_graph([helper.make_node(op, ["r"], [op])], op, [], [result])

    branches = {"then_branch": branch("Neg"), "else_branch": branch("Abs")}
    nodes = [node("Relu", "x", "r"), node("If", "flag", "i", **branches), node("Neg", "i", "y")]
    return onnx_model([port("x"), port("flag", (), "bool")], [port("y")], nodes)


def _short_constant():
    model = onnx_model(
        [port("x", (1,), "float16")],
        [port("y", (1,), "float16")],
        [node("Add", "x c", "y")],
        {"c": np.ones(1, np.float16)},
    )
    model.graph.initializer[0].raw_data = np.ones(1, np.float32).tobytes()
    return model


def source_models():
    image, filters = (1, 8, 1, 1), np.full((64, 8, 1, 1), 100, np.float32)
    mask = np.where(np.arange(1024) % 2, np.finfo(np.float32).min, 0).astype(np.float32)
    large = (1, 64, 512, 512)
    return {
        "neg": _unary([node("Neg", "x", "y")]),
        "wide": _unary([node("Neg", "x", "y")], (8,)),
        "huge_io": _unary([node("Neg", "x", "y")], (35 * MIB,)),
        "add": onnx_model([port("x"), port("z")], [port("y")], [node("Add", "x z", "y")]),
        "split": _unary([node("Neg", "x", "a"), node("Acos", "a", "b"), node("Abs", "b", "y")]),
        "named_sizes": _unary(
            [node("Conv", "x w", "c"), node("Relu", "c", "y")],
            (1, 8, "height", "width"),
            {"w": filters},
            (1, 64, "height", "width"),
        ),
        "conv": _unary([node("Conv", "x w", "y")], image, {"w": filters}, (1, 64, 1, 1)),
        "masked": _unary([node("Add", "x mask", "y")], (1024,), {"mask": mask}),
        "gather": onnx_model(
            [port("x"), port("at", (1,), "int32")], [port("y", (1,))], [node("Gather", "x at", "y")]
        ),
        "spills": _unary(
            [node("Transpose", "x", "t", perm=[0, 1, 3, 2]), node("MatMul", "t t", "y")], large
        ),
        "product": _product(0),
        "other_product": _product(1),
        "quantized": _quantized(),
        "misdeclared": _misdeclared(),
        "function": _with_function(),
        "branch": _with_branch(),
        "short_constant": _short_constant(),
    }


def _save_compiled(folder):
    """Save EPContext models. Their binaries are sparse files, of which only the size is read."""

    def save(name, *nodes, **options):
        save_ep_context(folder / f"{name}.onnx", nodes, **options)

    save("embedded", context_node(ep_cache_context=bytes(MIB)))
    save("no_binary", beside("absent.bin"))
    save("outside", beside("../large.bin"))
    save_with_binary(folder / "large.onnx", 2 * GIB)
    save_with_binary(folder / "nearly_all.onnx", 3584 * MIB - 200 * MIB)
    save_with_binary(folder / "newer.onnx", MIB, "v2:6:2.51.0:5.51.0:79:69:8:0")
    for name, size_mib in (("needs_32", 32), ("needs_96", 96)):
        save_with_binary(folder / f"{name}.onnx", MIB, max_size=size_mib * MIB)
    for name in ("first", "second"):
        save_sparse(folder / f"{name}.bin", MIB)
    save(
        "two_binaries",
        beside("first.bin", "x", "a", max_size=1536 * MIB),
        context_node("a", "b", main_context=0),
        beside("second.bin", "b", "y", max_size=2560 * MIB),
    )
    for index in range(6):  # These are graphs of one binary, with 400 MiB of input and output.
        path = save_ep_context(
            folder / f"graph_{index}.onnx", [beside("large.bin")], shape=(50 * MIB,)
        )
        model = onnx.load(path)
        model.graph.node[0].name = f"graph_{index}"
        onnx.save(model, path)


def _save_too_large(folder):
    """Save a model with 2 GiB of weights, in a sparse file."""
    model = _unary([node("MatMul", "x w", "y")], (1, 2**14), result=(1, 2**15))
    weights = model.graph.initializer.add(name="w", dims=[2**14, 2**15])
    weights.data_type, weights.data_location = onnx.TensorProto.FLOAT, onnx.TensorProto.EXTERNAL
    weights.external_data.add(key="location", value=save_sparse(folder / "w.bin", 2 * GIB).name)
    (folder / "too_large.onnx").write_bytes(model.SerializeToString())


def save_all(folder):
    for name, model in source_models().items():
        (folder / f"{name}.onnx").write_bytes(model.SerializeToString())
    onnx.save(_product(0), folder / "external.onnx", save_as_external_data=True, location="w.data")
    _save_compiled(folder)
    _save_too_large(folder)
    return folder
