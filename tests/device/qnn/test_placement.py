import numpy as np
import onnx
import onnxruntime
import pytest

from htpsim_device.core.limits import Limits
from htpsim_device.profiles.files import find_profile
from htpsim_device.profiles.operator_names import known_operators
from htpsim_device.qnn.compiler.placement.operators import OPERATORS
from htpsim_device.qnn.compiler.reading.model import OnnxModel
from htpsim_device.qnn.compiler.reading.shapes import Inference
from tests.device.qnn import placement_cases
from tests.device.qnn.placement_cases import CASES, IMAGE, model_of, quantized
from tests.device.qnn.placing import estimate
from tests.support import rules

LAYER_NORM = """m = ReduceMean(x, last) d = Sub(x, m) p = {} v = ReduceMean(p, last)
    e = Add(v, eps) s = Sqrt(e) n = Div(d, s) g = Mul(n, row) y = Add(g, row)"""
RMS_NORM = """p = Pow(x, two) v = ReduceMean(p, last) e = Add(v, eps) s = Sqrt(e)
    r = Div(one, s) n = Mul(x, r) y = Mul(n, row)"""
TANH_GELU = """{} a = Mul(cube, eps) b = Add(x, a) c = Mul(b, one) t = Tanh(c) d = Add(t, one)
    e = Mul(x, d) y = Mul(e, half)"""


@pytest.mark.parametrize("name", CASES)
def test_nodes_go_where_the_provider_puts_them(name):
    case = CASES[name]
    plan, on_cpu = estimate(case.model, case.profile)
    assert (sorted(node["op"] for node in on_cpu), plan.partitions) == case[1:3]
    assert case.reason in " ".join(node["reason"] for node in on_cpu)


@pytest.mark.parametrize(("dilations", "refused"), [("2,1,1", True), ("1,2,2", False)])
def test_a_3d_convolution_may_not_be_dilated_along_its_depth(dilations, refused):
    """The provider fails on the whole graph here, so this cannot be one of the shared cases."""
    body, cube = f"y = Conv<dilations=[{dilations}]>(x, cube)", np.ones((2,) * 5, np.float32)
    plan, _ = estimate(model_of(body, "float[1,2,5,5,5] x", cube=cube))
    assert bool(plan.cpu_nodes) == refused


def test_the_default_profile_lists_the_operators_that_have_rules():
    assert set(find_profile("SM8650").settings.operators) == set(OPERATORS)
    assert {name for name in OPERATORS if "." not in name} <= known_operators()


@pytest.mark.parametrize(
    ("body", "overflows"),
    [
        (RMS_NORM, True),
        (LAYER_NORM.format("Pow(d, two)"), False),
        (LAYER_NORM.format("Mul(d, d)"), True),
        (TANH_GELU.format("square = Mul(x, x) cube = Mul(square, x)"), False),
        (TANH_GELU.format("cube = Pow(x, three)"), True),
        ("n = ReduceL2(x, last) e = Add(n, eps) y = Div(x, e)", False),
        ("s = Mul(x, hundred) y = Softmax(s)", False),
    ],
    ids=["rms", "layer", "layer-by-mul", "tanh-gelu", "tanh-gelu-by-pow", "l2", "scaled-softmax"],
)
def test_a_value_overflows_inside_a_chain_unless_the_provider_fuses_it(context, body, overflows):
    model = model_of(body, three=np.float32(3), hundred=np.float32(100))
    x = np.ones((1, 4, 8), np.float32)
    x[0, 0, 0] = 20_000
    graph = context.load(model.SerializeToString(), precision="fp16")
    assert ("fp16-overflow" in rules(graph.run({"x": x}).findings)) == overflows
    assert (len(graph.plan.costliest_nodes) > 1) == overflows


@pytest.mark.parametrize(
    ("name", "weights_bytes"),
    [
        ("w8a8", 64),
        ("signed channels", 64 + 8 * 4),
        ("weights only", 64 * 2),
        ("dynamic MatMul", 64 * 2),
        ("int4 product", 128 + 8 * 4),
        ("int4 blocks", 128 + 8 * 4),
    ],
)
def test_weights_take_what_htp_stores(name, weights_bytes):
    assert estimate(CASES[name].model)[0].dsp_weights_bytes == weights_bytes


def test_int4_weights_without_blocks_are_unpacked():
    body = quantized(placement_cases.WEIGHTED.format("", "w4, half"))
    model = model_of(body, placement_cases.ROWS_OF_32, **placement_cases.BLOCKS)
    assert estimate(model)[0].dsp_weights_bytes == 32 * 8


BYTES, ENCODED = "uint8[1,4,8,8] x", "half, u8"
ATTENDING = {"wide": np.ones((8, 24), "float32"), "bias": np.ones(24, "float32")}
RUNTIMES_OWN = {
    "QLinearAdd": (f"y = ms.QLinearAdd(w_u8, {ENCODED}, x, {ENCODED}, {ENCODED})", BYTES),
    "QLinearSigmoid": (f"y = ms.QLinearSigmoid(x, {ENCODED}, {ENCODED})", BYTES),
    "QLinearConcat": (f"y = ms.QLinearConcat<axis=1>({ENCODED}{f', x, {ENCODED}' * 3})", BYTES),
    "QLinearWhere": (
        f"y = ms.QLinearWhere(c, x, {ENCODED}, u8, {ENCODED}, {ENCODED})",
        "uint8[8] x, bool[2,8] c",
    ),
    "QLinearAveragePool": (
        f"y = ms.QLinearAveragePool<kernel_shape=[3,3], strides=[2,2]>(x, {ENCODED}, {ENCODED})",
        BYTES,
    ),
    "QLinearGlobalAveragePool": (
        f"y = ms.QLinearGlobalAveragePool<channels_last=1>(x, {ENCODED}, {ENCODED})",
        BYTES,
    ),
    "QGemm": (
        f'y = ms.QGemm<transA=1>(x, {ENCODED}, w_u8, {ENCODED}, "", {ENCODED})',
        "uint8[8,3] x",
    ),
    "Quantize": (
        "q = ms.QuantizeLinear(x, half, u16) y = ms.DequantizeLinear(q, half, u16)",
        IMAGE,
    ),
    "FusedConv": ('y = ms.FusedConv<strides=[2,2], activation="Relu">(x, kernel)', IMAGE),
    "FusedMatMul": ("y = ms.FusedMatMul<transB=1, transBatchA=1, transBatchB=1>(x, x)", IMAGE),
    "DynamicQuantizeMatMul": ("y = ms.DynamicQuantizeMatMul(x, w_u8, half)", "float[3,8] x"),
    "MatMulNBits": (placement_cases.N_BITS.format(""), placement_cases.ROWS_OF_32),
    "GatherBlockQuantized": (
        "y = ms.GatherBlockQuantized<block_size=16>(w_u8, n, column)",
        "float[1] x, int64[2,3] n",
    ),
    "SkipLayerNormalization": (
        'n, "", "", y = ms.SkipLayerNormalization(x, x, row)',
        "float[1,4,8] x",
    ),
    "EmbedLayerNormalization": (
        'y, m = ms.EmbedLayerNormalization(n, "", w, w, "", row, row)',
        "float[1] x, int32[2,3] n",
    ),
    "Attention": ("y = ms.Attention<num_heads=2>(x, wide, bias)", "float[1,4,8] x"),
    "MultiHeadAttention": ("y = ms.MultiHeadAttention<num_heads=2>(x, x, x)", "float[1,4,8] x"),
    "GroupQueryAttention": (
        'y, k, v = ms.GroupQueryAttention<num_heads=2, kv_num_heads=1>(x,"","","","",n,total)',
        "float[1,1,32] x, int32[1] n",
    ),
}


@pytest.mark.parametrize("name", RUNTIMES_OWN)
def test_onnx_runtimes_own_operators_are_sized_as_it_runs_them(name):
    constants = {"column": np.ones((8, 1), "float32"), "total": np.int32(1)}
    model = model_of(*RUNTIMES_OWN[name], **ATTENDING, **placement_cases.PACKED, **constants)
    inputs = OnnxModel.of(model, Limits()).inputs
    feeds = {port.name: np.zeros(port.shape, port.dtype) for port in inputs}
    (y,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)
    value = Inference(model, inputs, {}, Limits()).values["y"]
    assert (value.shape, onnx.helper.tensor_dtype_to_np_dtype(value.element_type)) == (
        y.shape,
        y.dtype,
    )
