"""Compiled files with made-up binaries, laid out as ONNX Runtime and ExecuTorch write them."""

import struct

import flatbuffers
import onnx
from onnx import helper

from tests.support import MIB, node, onnx_model, port

SM8650 = "v2:6:2.51.0:5.51.0:75:57:8:0"


def context_node(inputs="x", outputs="y", **attributes):
    return node("EPContext", inputs, outputs, **{"source": "QNNExecutionProvider", **attributes})


def beside(file, inputs="x", outputs="y", **attributes):
    return context_node(inputs, outputs, embed_mode=0, ep_cache_context=file, **attributes)


def save_ep_context(path, nodes, compatibility=SM8650, shape=(4,), constants=None):
    model = onnx_model([port("x", shape)], [port("y", shape)], nodes, constants)
    for each in model.graph.node:
        each.domain = "com.microsoft" if each.op_type == "EPContext" else ""
        for name in set(each.output) - {"y"}:
            value = helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
            model.graph.value_info.append(value)
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    if compatibility:
        helper.set_model_props(model, {"ep_compatibility_info.QNNExecutionProvider": compatibility})
    path.write_bytes(model.SerializeToString())
    return path


def save_sparse(path, size_bytes):
    with path.open("wb") as file:
        file.truncate(size_bytes)
    return path


def save_with_binary(path, size_bytes, compatibility=SM8650, **attributes):
    """An EPContext model of one node, with its binary beside it."""
    binary = save_sparse(path.with_suffix(".bin"), size_bytes)
    return save_ep_context(path, [beside(binary.name, **attributes)], compatibility)


def _built(builder, value):
    """A dict is a table, by field number. A tuple is a scalar or a vector, with its type first."""
    if isinstance(value, str | bytes):
        return builder.CreateString(value)
    if isinstance(value, list):
        offsets = [_built(builder, each) for each in value]
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()
    if isinstance(value, tuple):
        kind, numbers = value
        builder.StartVector(8, len(numbers), 8)
        for number in reversed(numbers):
            getattr(builder, f"Prepend{kind}")(number)
        return builder.EndVector()
    scalars = {n: v for n, v in value.items() if isinstance(v, tuple) and isinstance(v[1], int)}
    offsets = {n: _built(builder, v) for n, v in value.items() if n not in scalars}
    builder.StartObject(max(value, default=0) + 1)
    for field, (kind, number) in scalars.items():
        getattr(builder, f"Prepend{kind}Slot")(field, number, 0)
    for field, offset in offsets.items():
        builder.PrependUOffsetTRelativeSlot(field, offset, 0)
    return builder.EndObject()


def _flatbuffer(table, identifier=None):
    builder = flatbuffers.Builder()
    builder.Finish(_built(builder, table), identifier)
    return bytes(builder.Output())


def qnn_delegate(segment=0, spill_fill_bytes=0, backend=2, online_prepare=False):
    soc = {0: ("Int32", 57), 1: {0: ("Int32", 75), 1: ("Uint32", 8)}}
    htp = {0: ("Int32", backend), 1: {0: ("Int32", spill_fill_bytes)}}
    spec = _flatbuffer({0: soc, 1: htp, 4: ("Bool", online_prepare)})
    data = {0: ("Int8", 1), 1: ("Uint32", segment)}
    return {0: "QnnBackend", 1: data, 2: [{0: "qnn_compile_spec", 1: spec}]}


def pte_method(name="forward", *steps):
    """A chain of steps on float32[1, 8]. Each is a delegate, or the name of a CPU's operator."""
    tensor = {0: ("Uint8", 5), 1: {0: ("Int8", 6), 2: ("Int32", [1, 8])}}
    delegates = [step for step in steps if isinstance(step, dict)]
    operators = [step for step in steps if isinstance(step, str)]
    instructions = [
        {
            0: ("Uint8", 2 if step in delegates else 1),
            1: {
                0: ("Int32", (delegates if step in delegates else operators).index(step)),
                1: ("Int32", [index, index + 1]),
            },
        }
        for index, step in enumerate(steps)
    ]
    return {
        0: name,
        2: [tensor] * (len(steps) + 1),
        3: ("Int32", [0]),
        4: ("Int32", [len(steps)]),
        5: [{2: instructions}],
        6: [{0: each} for each in operators],
        7: delegates,
        8: ("Int64", [0, 64]),
    }


def save_pte(path, methods, segment_sizes=(MIB,)):
    offsets = [sum(segment_sizes[:index]) for index in range(len(segment_sizes))]
    pairs = zip(offsets, segment_sizes, strict=True)
    segments = [{0: ("Uint64", offset), 1: ("Uint64", size)} for offset, size in pairs]
    program = _flatbuffer({1: methods, 4: segments}, b"ET12")
    end = len(program) + 32
    root = struct.unpack_from("<I", program)[0] + 32
    header = struct.pack("<I4s4sIQQQ", root, b"ET12", b"eh00", 32, end, end, sum(segment_sizes))
    with path.open("wb") as file:
        file.write(header + program[8:])
        file.truncate(end + sum(segment_sizes))
    return path
