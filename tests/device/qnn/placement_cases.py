"""Small models, each with where Qualcomm's provider puts its nodes.

`test_placement.py` holds htpsim to these, and `tests/comparison` holds the provider to them.
"""

from typing import NamedTuple

import numpy as np
from onnx import TensorProto, helper, numpy_helper, parser, shape_inference

_REALS = {"half": 0.5, "one": 1, "two": 2, "root": 2**0.5, "eps": 1e-5, "row": [2] * 8}
_CONSTANTS = {name: np.float32(value) for name, value in _REALS.items()} | {
    "u8": np.uint8(0),
    "u16": np.uint16(0),
    "i8": np.int8(0),
    "last": np.int64([-1]),
    "w": np.ones((8, 8), "float32"),
    "w_u8": np.ones((8, 8), "uint8"),
    "w_i8": np.ones((8, 8), "int8"),
    "w_u16": np.ones((8, 8), "uint16"),
    "kernel": np.ones((4, 4, 1, 1), "float32"),
    "kernel_u8": np.ones((4, 4, 1, 1), "uint8"),
}
IMAGE = "float[1,4,8,8] x"


class Case(NamedTuple):
    model: object
    on_cpu: list[str]  # The operators of the nodes on the CPU.
    partitions: int
    reason: str  # A part of the reason that htpsim gives.
    profile: str


def model_of(body, inputs="float[1,4,8] x", opset=21, y_shape=None, **constants):
    """A model from nodes in ONNX's text form. Its output is `y`."""
    opsets = f'["": {opset}, "com.microsoft": 1]'
    body = body.replace("ms.", "com.microsoft.")
    model = parser.parse_model(
        f"<ir_version: 10, opset_import: {opsets}> test ({inputs}) => () {{ {body} }}"
    )
    graph = model.graph
    read = {name for node in graph.node for name in node.input}
    for name, value in (_CONSTANTS | constants).items():
        if name in read:
            graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
    inferred = [v for v in shape_inference.infer_shapes(model).graph.value_info if v.name == "y"]
    like_x = helper.make_tensor_value_info("y", graph.input[0].type.tensor_type.elem_type, y_shape)
    graph.output.append(inferred[0] if inferred and y_shape is None else like_x)
    return model


def case(body, on_cpu="", partitions=None, reason="", profile="SM8650", **options):
    """By default HTP has one partition if nothing is on the CPU, and otherwise none."""
    partitions = int(not on_cpu) if partitions is None else partitions
    return Case(model_of(body, **options), sorted(on_cpu.split()), partitions, reason, profile)


def refused(body, reason, **options):
    """A model of one node, which HTP refuses."""
    op = body.split("=")[1].split("(")[0].split("<")[0].strip().removeprefix("ms.")
    return case(body, op, reason=reason, **options)


def quantized(body, zero="u8"):
    """`body` reads `a` and makes `m`, which are both quantized."""
    return (
        f"q = QuantizeLinear(x, half, {zero}) a = DequantizeLinear(q, half, {zero}) {body} "
        f"r = QuantizeLinear(m, half, {zero}) y = DequantizeLinear(r, half, {zero})"
    )


def whole_group(op, weights=0):
    """All the nodes of a `quantized` model."""
    return f"{op} {'QuantizeLinear ' * 2} {'DequantizeLinear ' * (2 + weights)}"


ERF = "a = Div(x, root) b = Erf(a) c = Add(b, one) "
QUANTIZED_GELU = "Div(a, k)", "Erf(b)", "Add(c, k)", "Mul(a, d)"
DYNAMIC = """q, scale, zero = DynamicQuantizeLinear(x) i = {}(q, {}, zero, {})
    f = Cast<to=1>(i) both = Mul(scale, half) """
DYNAMIC_MATMUL = DYNAMIC.format("MatMulInteger", "w_i8", "i8")
RANK_6 = "a = Reshape(x, split) b = Transpose<perm=[0,1,3,2,4,5]>(a) y = Reshape(b, last)"
N_BITS = "y = ms.MatMulNBits<K=32, N=8, bits=4, block_size=32>(x, packed, row{})"
PACKED = {"packed": np.ones((8, 1, 16), "uint8")}
WEIGHTED = "d = DequantizeLinear{}({}) m = MatMul(a, d)"
_INT4_ONES = helper.make_tensor("w4", TensorProto.INT4, (32, 8), [1] * 256)
BLOCKS = {"w4": numpy_helper.to_array(_INT4_ONES), "scales": np.ones((1, 8), "float32")}
BLOCKWISE = WEIGHTED.format("<axis=0, block_size=32>", "w4, scales")
ROWS_OF_32 = "float[1,4,32] x"
RECURRENT = {"gates": np.ones((1, 6, 8), "float32"), "state": np.ones((1, 6, 2), "float32")}
RESIZE = 'y = Resize<mode="{}"{}>(x, "", scales)'
DOUBLED = {"inputs": IMAGE, "scales": np.float32([1, 1, 2, 2])}

CASES = {
    # Operators that HTP takes.
    "softplus": case("y = Softplus(x)"),
    "mish, by its parts": case("y = Mish(x)"),
    "float16 ReduceL1, by its parts": case("y = ReduceL1(x, last)", inputs="float16[4,8] x"),
    "gemm without its bias": case("y = Gemm<beta=0.0>(x, w, row)", inputs="float[4,8] x"),
    "gru": case("y = GRU<hidden_size=2>(x, gates, state)", **RECURRENT),
    "attention": case("y = Attention(x, x, x)", inputs=IMAGE, opset=23),
    "one-hot": case(
        "y = OneHot(x, depth, pair)", inputs="int64[4] x", depth=5, pair=np.float32([0, 1])
    ),
    "einsum as a MatMul": case('y = Einsum<equation="bid,bjd->bij">(x, x)'),
    "int4 product": case(N_BITS.format(""), inputs=ROWS_OF_32, **PACKED),
    "QLinearConv": case(
        "y = QLinearConv(x, half, u8, kernel_u8, half, u8, half, u8)", inputs="uint8[1,4,8,8] x"
    ),
    "nearest resize": case(RESIZE.format("nearest", ""), **DOUBLED),
    "cubic resize": case(RESIZE.format("cubic", ""), **DOUBLED),
    "cast to int64 inside": case("a = Cast<to=7>(x) y = Add(a, a)"),
    "identity from input to output": case("y = Identity(x)"),
    # Operators that it refuses.
    "product of a row": refused("y = ReduceProd(x, last)", "no such operator"),
    "dropout at the output": refused("y = Dropout(x)", "no such operator"),
    "old opset": refused("y = Not(x)", "opset", inputs="bool[4] x", opset=6),
    "plain uint8": refused("y = Add(x, x)", "no uint8 form", inputs="uint8[4] x"),
    "rank 5": refused("y = Tanh(x)", "rank is 5", inputs="float[1,2,2,2,2] x"),
    "rank 2": refused(
        RESIZE.format("linear", ""), "rank is 2", inputs="float[2,2] x", scales=np.float32([2, 2])
    ),
    "no floating point": refused("y = Relu(x)", "no floating point", profile="QCM6490"),
    "dilated pool": refused(
        "y = MaxPool<kernel_shape=[2,2], dilations=[2,2]>(x)", "dilated", inputs=IMAGE
    ),
    "dilated ConvTranspose": refused(
        "y = ConvTranspose<dilations=[2,2]>(x, kernel)", "dilated", inputs=IMAGE
    ),
    "antialiasing": refused(RESIZE.format("linear", ", antialias=1"), "antialias", **DOUBLED),
    "asymmetric nearest": refused(
        RESIZE.format("nearest", ', coordinate_transformation_mode="asymmetric"'),
        "cannot round",
        **DOUBLED,
    ),
    "nearest in one dimension": refused(
        RESIZE.format("nearest", ""), "cannot round", scales=np.float32([1, 1, 2])
    ),
    "resized channels": refused(
        RESIZE.format("nearest", ""), "channels", inputs=IMAGE, scales=np.float32([1, 2, 2, 2])
    ),
    "uneven cubic": refused(
        RESIZE.format("cubic", ""), "whole sizes", inputs=IMAGE, scales=np.float32([1, 1, 1.3, 2])
    ),
    "wrapping pad": refused('y = Pad<mode="wrap">(x, pads)', "mode", pads=[0, 0, 1, 0, 0, 1]),
    "pad on named axes": refused('y = Pad(x, pads, "", last)', "every axis", pads=[1, 1]),
    "reflecting crop": refused('y = Pad<mode="reflect">(x, p)', "crop", p=[0, 0, -1, 0, 0, 1]),
    "empty slice": refused("y = Slice(x, at, at)", "empty", at=[1]),
    "einsum of another form": refused('y = Einsum<equation="bij,bij->bi">(x, x)', "equation"),
    "one summand": refused("y = Max(x)", "two inputs"),
    "integer exponent": refused("y = Pow(x, last)", "exponent"),
    "crossed limits": refused("y = Clip(x, two, one)", "above its maximum"),
    "varying axes": refused(
        "y = ReduceSum(x, n)", "shape varies", inputs="float[4,8] x, int64[1] n"
    ),
    "no axes": refused("y = ReduceSum<noop_with_empty_axes=1>(x)", "no axis"),
    "last index": refused("y = ArgMax<select_last_index=1>(x)", "select_last_index"),
    "TopK on axis -2": refused("y, i = TopK<axis=-2>(x, k)", "negative axis", k=[2]),
    "cast to an int64 output": refused("y = Cast<to=7>(x)", "int64 output"),
    "cast to int8": refused("y = Cast<to=3>(x)", "float32 to int8"),
    "int64 transpose": refused("y = Transpose(x)", "int64", inputs="int64[2,3] x"),
    "int64 scalar lookup": refused("y = Gather(x, n)", "scalar", inputs="int64[2,3] x", n=0),
    "batched GatherND": refused("y = GatherND<batch_dims=1>(x, n)", "batch_dims", n=[[0]]),
    "multiplying scatter": refused(
        'y = ScatterElements<reduction="mul">(x, n, x)', "reduction", n=np.zeros((1, 4, 8), int)
    ),
    "LRN of rank 5": refused("y = LRN<size=3>(x)", "rank is 5", inputs="float[1,2,2,2,2] x"),
    "no epsilon": refused(
        "y = InstanceNormalization<epsilon=0.0>(x, row, row)", "epsilon", inputs="float[1,8,4] x"
    ),
    "named activations": refused(
        'y = GRU<hidden_size=2, activations=["Sigmoid", "Relu"]>(x, gates, state)',
        "activations",
        **RECURRENT,
    ),
    "boolean mask": refused(
        "y = Attention(x, x, x, m)", "mask", inputs=f"{IMAGE}, bool[8,8] m", opset=23
    ),
    "int4 product with a bias": refused(
        N_BITS.format(', "", "", row'), "bias", inputs=ROWS_OF_32, **PACKED
    ),
    "rank 5 by a matrix": refused("y = MatMul(x, w)", "4 at most", inputs="float[2,2,2,2,8] x"),
    "scalar GatherND": refused(
        "y = GatherND(x, n)", "scalar", inputs="float[4] x", n=[0], y_shape=[]
    ),
    "ScatterND of one index": refused(
        "y = ScatterND(x, n, row)", "two axes", inputs="float[4,8] x", n=[0]
    ),
    "float16 one-hot": refused(
        "y = OneHot(x, n, pair)", "float16", inputs="int64[4] x", n=5, pair=np.float16([0, 1])
    ),
    "reflection past the edge": refused(
        'y = Pad<mode="reflect">(x, p)', "more than", p=[0, 4, 0, 0, 0, 0]
    ),
    "norm on the first axis": refused(
        "y = LayerNormalization<axis=0>(x, x)", "last axis", inputs="float[4,8] x"
    ),
    "pool with its indices": refused(
        "y, i = MaxPool<kernel_shape=[2,2]>(x)", "one output", inputs=IMAGE
    ),
    "3 by 3 inverse": refused("y = ms.Inverse(x)", "2 × 2", inputs="float[3,3] x"),
    "QLinearMatMul by channel": refused(
        "y = QLinearMatMul(x, half, u8, w_i8, row, zeros, half, u8)",
        "one scale",
        inputs="uint8[4,8] x",
        zeros=np.zeros(8, "int8"),
    ),
    "uneven sequences": refused(
        'y = GRU<hidden_size=2>(x, gates, state, "", n)',
        "one length",
        inputs="float[2,2,8] x",
        n=np.int32([1, 2]),
        **RECURRENT,
    ),
    "softmax precision": refused(
        "y = Attention<softmax_precision=1>(x, x, x)", "softmax_precision", inputs=IMAGE, opset=23
    ),
    "ONNX Runtime's rotary embedding": refused(
        "y = ms.RotaryEmbedding(x, p, t, t)",
        "ONNX's own",
        inputs="float[1,4,8] x, int64[1,4] p",
        t=np.ones((4, 4), "float32"),
    ),
    "RoiAlign by maximum": refused(
        'y = RoiAlign<mode="max">(x, boxes, n)', "avg", inputs=f"{IMAGE}, float[1,4] boxes", n=[0]
    ),
    # Quantization.
    "a Conv with its scaling folded in": case(
        "c = Conv(x, kernel) s = Mul(c, k) y = Relu(s)", inputs=IMAGE, k=np.ones((4, 1, 1), "f")
    ),
    "a weight that is transposed": case(
        quantized("d = DequantizeLinear(w_u8, half) t = Transpose(d) m = MatMul(a, t)"),
        profile="QCM6490",
    ),
    "a quantized bias for each row": case(
        quantized(
            "d = DequantizeLinear(w_u8, half) b = DequantizeLinear(k, half) m = Gemm(a, d, b)"
        ),
        whole_group("Gemm", weights=2),
        reason="each column",
        inputs="float[4,8] x",
        k=np.ones((4, 1), "int32"),
    ),
    "quantized ReduceLogSumExp": case(
        quantized("m = ReduceLogSumExp(a, last)"),
        whole_group("ReduceLogSumExp"),
        reason="quantized",
    ),
    "w8a8": case(quantized(WEIGHTED.format("", "w_u8, half")), profile="QCM6490"),
    "w8a16": case(quantized(WEIGHTED.format("", "w_u8, half"), "u16"), profile="QCM6490"),
    "a bias left in float": case(
        quantized("d = DequantizeLinear(w_u8, half) p = MatMul(a, d) m = Add(p, row)"),
        profile="QCM6490",
    ),
    "a move quantized on one side": case(
        quantized("b = Transpose(a) c = Sigmoid(b) m = Transpose(c)"), profile="QCM6490"
    ),
    "16 by 16 bits on v69": case(
        quantized("m = MatMul(a, a)", "u16"), inputs="float[8,8] x", profile="SM8450"
    ),
    "16-bit weights on v69": case(
        quantized(WEIGHTED.format("", "w_u16, half"), "u16"),
        whole_group("MatMul", weights=1),
        reason="16 bits by 16 bits",
        profile="SM8450",
    ),
    "signed channels": case(quantized(WEIGHTED.format("<axis=1>", "w_i8, row"))),
    "unsigned channels": case(
        quantized(WEIGHTED.format("<axis=1>", "w_u8, row")),
        whole_group("MatMul", weights=1),
        reason="int8 or int4",
    ),
    "int4 blocks": case(quantized(BLOCKWISE, "u16"), inputs=ROWS_OF_32, **BLOCKS),
    "int4 blocks by 8 bits": case(
        quantized(BLOCKWISE), whole_group("MatMul", 1), reason="block", inputs=ROWS_OF_32, **BLOCKS
    ),
    "signed 16-bit norm scale": case(
        quantized("d = DequantizeLinear(g, half) m = LayerNormalization(a, d)", "u16"),
        whole_group("LayerNormalization", weights=1),
        reason="its scale",
        g=np.ones(8, "int8"),
    ),
    "weights only": case("d = DequantizeLinear(w_i8, half) y = MatMul(x, d)"),
    "weights only, by channel": case(
        "d = DequantizeLinear<axis=1>(w_i8, row) y = MatMul(x, d)",
        "DequantizeLinear",
        1,
        "several scales",
    ),
    "a lone Quantize": refused("y = QuantizeLinear(x, half)", "alone"),
    "a plain table, then Dequantize": case(
        "g = Gather(w_u8, x) d = DequantizeLinear(g, half) y = Relu(d)",
        "Gather DequantizeLinear",
        1,
        "no uint8 form",
        inputs="int64[4] x",
    ),
    "a plain Flatten between quantized nodes": case(
        "c = QLinearConv(x, half, u8, kernel_u8, half, u8, half, u8) f = Flatten(c) "
        "y = DequantizeLinear(f, half)",
        "Flatten DequantizeLinear",
        1,
        "disagree",
        inputs="uint8[1,4,8,8] x",
    ),
    # Fusions.
    "gelu": case(ERF + "d = Mul(x, c) y = Mul(d, half)", opset=17),
    "gelu, halved first": case("h = Mul(x, half) " + ERF + "y = Mul(h, c)", opset=17),
    "gelu, quantized": case(
        quantized(
            "k = DequantizeLinear(stored, half) "
            + "".join(
                f"{name}_real = {step} {name}_q = QuantizeLinear({name}_real, half, u8) "
                f"{name} = DequantizeLinear({name}_q, half, u8) "
                for name, step in zip("bcde", QUANTIZED_GELU, strict=True)
            )
            + "m = Mul(e, k)"
        ),
        "DequantizeLinear Erf QuantizeLinear",
        2,
        stored=np.uint8(3),
    ),
    "gelu of rank 6": case(
        ERF + "d = Mul(x, c) y = Mul(d, half)",
        "Div Erf Add Mul Mul",
        inputs="float[1,1,1,1,2,2] x",
        opset=17,
    ),
    "gelu with a Quantize inside": case(
        ERF + "q = QuantizeLinear(c, half) r = DequantizeLinear(q, half) d = Mul(x, r) "
        "y = Mul(d, half)",
        "Erf",
        2,
    ),
    "rank 6 with a spare axis": case(RANK_6, split=[1, 2, 2, 2, 2, 2]),
    "rank 6 without": case(RANK_6, "Reshape Transpose Reshape", split=[2, 2, 1, 2, 2, 2]),
    "dynamic MatMul": case(DYNAMIC_MATMUL + "y = Mul(f, both)"),
    "dynamic Conv": case(
        DYNAMIC.format("ConvInteger", "kernel_u8", "u8") + "y = Mul(f, both)", inputs=IMAGE
    ),
    "dynamic MatMul, then no bias": case(
        DYNAMIC_MATMUL + "m = Mul(f, both) y = Add(m, x)",
        "DynamicQuantizeLinear MatMulInteger",
        1,
    ),
    "dynamic round trip": case(
        "q, s, z = DynamicQuantizeLinear(x) d = DequantizeLinear(q, s, z) y = Relu(d)"
    ),
}
