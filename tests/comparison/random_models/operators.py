"""How to draw each operator: a function from a `Draft` to the node's inputs and attributes.

A draw need not be valid. Those that ONNX or ONNX Runtime rejects are dropped.
"""

import math

import numpy as np

DRAWS = {}
_AUTO_PADS = ("NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID")


def draws(operators):
    def register(function):
        DRAWS.update(dict.fromkeys(operators.split(), function))
        return function

    return register


def _broadcastable(d, shape):
    return [d.pick(size, size, 1) for size in shape[d.chance.randint(0, len(shape)) :]]


@draws("""Abs Acos Acosh Asin Asinh Atan Atanh BitwiseNot Ceil Cos Cosh Erf Exp Floor HardSwish
    Identity IsNaN Log Mish Neg NonZero Not Reciprocal Relu Round Sigmoid Sign Sin Sinh Softplus
    Softsign Sqrt Tan Tanh GlobalAveragePool GlobalMaxPool GlobalLpPool Dropout Shrink Det
    MeanVarianceNormalization RandomUniformLike RandomNormalLike Bernoulli EyeLike""")
def _unary(d):
    return [d.data(d.shape())], {}


@draws("Celu Elu HardSigmoid LeakyRelu Selu ThresholdedRelu Swish")
def _with_alpha(d):
    d.opset = 24 if d.op == "Swish" else 21
    return [d.data(d.shape())], d.some(alpha=(0.1, 1.0, 2.0, 1 / 6))


@draws("Gelu")
def _gelu(d):
    return [d.data(d.shape())], d.some(approximate=("none", "tanh"))


@draws("QuickGelu FastGelu")
def _contrib_unary(d):
    d.domain = "com.microsoft"
    return [d.data(d.shape())], {}


@draws("IsInf")
def _is_inf(d):
    return [d.data(d.shape())], d.some(detect_negative=(0, 1), detect_positive=(0, 1))


@draws("""Add And BitwiseAnd Div Equal Greater GreaterOrEqual Less LessOrEqual Mod Mul Or PRelu
    Pow Sub Xor""")
def _binary(d):
    shape = d.shape()
    attributes = d.some(fmod=(0, 1)) if d.op == "Mod" else {}
    return [d.data(shape), d.operand(d.pick(shape, _broadcastable(d, shape)))], attributes


@draws("Max Mean Min Sum")
def _variadic(d):
    shape = d.shape()
    others = [d.operand(d.pick(shape, _broadcastable(d, shape))) for _ in range(d.pick(0, 1, 1, 2))]
    return [d.data(shape), *others], {}


@draws("Where")
def _where(d):
    shape = d.shape()
    return [d.input(shape, "bool"), d.data(shape), d.operand(_broadcastable(d, shape))], {}


@draws("Clip")
def _clip(d):
    x, low = d.data(d.shape()), d.parameter(0, d.dtype) if d.sometimes(0.8) else ""
    return [x, low, *([d.parameter(6, d.dtype)] if d.sometimes(0.8) else [])], {}


@draws("Cast")
def _cast(d):
    return [d.data(d.shape())], {"to": d.pick(1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13)}


@draws("Hardmax LogSoftmax Softmax Flatten")
def _on_an_axis(d):
    d.opset = d.pick(11, 21, 21) if d.kind in ("float32", "w8a8") else 21
    return [d.data(d.shape())], d.some(axis=(d.axis(),))


@draws("ArgMax ArgMin")
def _arg(d):
    return [d.data(d.shape())], d.some(axis=(d.axis(),), keepdims=(0, 1), select_last_index=(0, 1))


@draws("""ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd
    ReduceSum ReduceSumSquare""")
def _reduce(d):
    inputs = [d.data(d.shape()), *([d.parameter(d.axes())] if d.sometimes(0.85) else [])]
    return inputs, d.some(keepdims=(0, 1), noop_with_empty_axes=(0, 0, 1))


@draws("CumSum")
def _cum_sum(d):
    inputs = [d.data(d.shape()), d.parameter(d.axis(), d.pick("int32", "int64"))]
    return inputs, d.some(exclusive=(0, 0, 1), reverse=(0, 0, 1))


@draws("TopK")
def _top_k(d):
    d.outputs = 2
    inputs = [d.data(d.shape()), d.parameter([d.pick(1, 1, 2)])]
    return inputs, d.some(axis=(d.axis(),), largest=(0, 1), sorted=(0, 1))


def _window(d):
    spatial = range(max(d.rank - 2, 0))
    attributes = d.some(
        strides=([d.pick(1, 2, 3) for _ in spatial],),
        dilations=([1 for _ in spatial], [d.pick(1, 2) for _ in spatial]),
    )
    attributes |= d.some(auto_pad=_AUTO_PADS) or d.some(
        pads=([d.pick(0, 1) for _ in (*spatial, *spatial)],)
    )
    extent = [d.pick(7, 8, 12) for _ in spatial]
    return extent, attributes | {"kernel_shape": [d.pick(1, 2, 3, 3) for _ in spatial]}


@draws("Conv ConvTranspose")
def _convolution(d):
    extent, attributes = _window(d)
    group, inner, outer = d.pick(1, 1, 2, 4), d.pick(1, 2, 3), d.pick(1, 2, 4)
    transposed = d.op == "ConvTranspose"
    channels = [group * inner, outer] if transposed else [group * outer, inner]
    inputs = [
        d.data([d.pick(1, 1, 2), group * inner, *extent]),
        d.weight([*channels, *attributes["kernel_shape"]], channel_axis=int(transposed)),
        *([d.bias([group * outer])] if d.sometimes() else []),
    ]
    if transposed and d.sometimes(0.3):
        attributes["output_padding"] = [step - 1 for step in attributes.get("strides", [])]
    return inputs, attributes | {"group": group}


@draws("AveragePool LpPool MaxPool")
def _pool(d):
    extent, attributes = _window(d)
    d.outputs = 1 + (d.op == "MaxPool" and d.sometimes(0.1))
    own = {"AveragePool": {"count_include_pad": (0, 1)}, "LpPool": {"p": (1, 2, 3)}}
    attributes |= d.some(ceil_mode=(0, 1), **own.get(d.op, {"storage_order": (0, 0, 1)}))
    return [d.data([*d.shape(2), *extent])], attributes


@draws("MatMul")
def _mat_mul(d):
    left, columns = d.shape(), d.pick(1, 3, 8)
    right = d.pick([left[-1]], *[[left[-1], columns]] * 2, [*left[:-2], left[-1], columns])
    axis = len(right) - 1 if len(right) > 1 else None
    return [d.data(left), d.weight(right, axis) if d.sometimes(0.7) else d.data(right)], {}


@draws("Gemm")
def _gemm(d):
    rows, depth, columns = d.shape(3)
    attributes = d.some(alpha=(1.0, 1.0, 0.5), beta=(1.0, 0.0, 0.5), transA=(0, 1), transB=(0, 1))
    flip_a, flip_b = (-1 if attributes.get(name) else 1 for name in ("transA", "transB"))
    inputs = [
        d.data([rows, depth][::flip_a]),
        d.weight([depth, columns][::flip_b], int(flip_b > 0)),
    ]
    biases = [], [1], [columns], [columns], [1, columns], [rows, columns], [rows, 1]
    return inputs + [d.bias(d.pick(*biases)) for _ in range(d.sometimes(0.7))], attributes


@draws("Einsum")
def _einsum(d):
    equation = d.pick(
        *"""ij,jk->ik ij,kj->ik bij,bjk->bik bij,bkj->bik bhij,bhjk->bhik bhid,bhjd->bhij
        bhwc,hkc->bhwk bhwc,wkc->bhwk bkhq,bchk->bchq bchq,bkhc->bkhq bqhd,bkhd->bhqk ij->ji
        ij->i i,i-> i,j->ij bij,jk->bik ij,ij->ij abcij,abcjk->abcik ji,jk->ik ij,jk->ki
        ij,jk bij,kj->bik bmchw,bnmc->bmhwn bqc,bchw->bqhw ij,jk,kl->il""".split()  # noqa: SIM905
    )
    sizes = {letter: d.pick(2, 3, 4) for letter in equation}
    terms = equation.partition("->")[0].split(",")
    return [d.data([sizes[letter] for letter in term]) for term in terms], {"equation": equation}


@draws("MatMulNBits")
def _mat_mul_n_bits(d):
    d.domain = "com.microsoft"
    bits, block, blocks = d.pick(2, 4, 4, 4, 8), d.pick(16, 32, 32, 64, 128), d.pick(1, 2, 4)
    columns = d.pick(8, 32, 48, 64, 96)
    inputs = [
        d.data([*d.shape()[1:], block * blocks]),
        d.constant(np.full((columns, blocks, block * bits // 8), 0x5A, "uint8")),
        d.constant(np.full(columns * blocks, 0.1), d.dtype),
        d.constant(np.full(columns * -(-blocks * bits // 8), d.pick(0x88, 0x35), "uint8"))
        if d.sometimes(0.3)
        else "",
    ]
    inputs += ["", d.constant(np.ones(columns), d.dtype)] if d.sometimes(0.15) else []
    return inputs, {"K": block * blocks, "N": columns, "bits": bits, "block_size": block}


def _encoding(d, dtype, channels=()):
    scale, zero = np.full(channels, 0.1), np.full(channels, d.pick(0, 0, 3))
    return d.parameter(scale, "float32"), d.parameter(zero, dtype)


@draws("QuantizeLinear DequantizeLinear")
def _quantize(d):
    shape = d.shape()
    stored = d.pick("uint8", "int8", "uint16", "int16") if d.op == "QuantizeLinear" else d.dtype
    channels = shape[1:2] if d.sometimes(0.2) else ()
    return [d.data(shape), *_encoding(d, stored, channels)[: d.pick(1, 2, 2, 2)]], {}


@draws("QLinearConv QLinearMatMul")
def _q_linear(d):
    stored, attributes = d.pick("uint8", "int8"), {}
    if d.op == "QLinearConv":
        extent, attributes = _window(d)
        shape, weights = [1, 3, *extent], [4, 3, *attributes["kernel_shape"]]
    else:
        shape, weights = [*d.shape()[1:], 3], [3, 4]
    inputs = [d.data(shape), *_encoding(d, d.dtype), d.parameter(np.ones(weights), stored)]
    return [*inputs, *_encoding(d, stored, d.pick((), (), 4)), *_encoding(d, d.dtype)], attributes


@draws("BatchNormalization InstanceNormalization GroupNormalization")
def _channel_normalization(d):
    shape = d.shape()
    channels = shape[1:2] or [1]
    inputs = [d.data(shape), d.weight(channels), d.bias(channels)]
    attributes = d.some(epsilon=(1e-5, 1e-3, 0.0))
    if d.op == "BatchNormalization":
        inputs += [d.parameter(np.full(channels, value), d.dtype) for value in (0.5, 2)]
    if d.op == "GroupNormalization":
        attributes["num_groups"] = d.pick(1, channels[0], math.gcd(2, channels[0]))
    return inputs, attributes


@draws("LayerNormalization RMSNormalization SimplifiedLayerNormalization")
def _layer_normalization(d):
    shape, axis = d.shape(), d.pick(-1, -1, d.axis())
    inputs = [d.data(shape), d.weight(shape[axis:])]
    d.opset = 23 if d.op == "RMSNormalization" else 21
    if d.op == "LayerNormalization":
        inputs += [d.bias(shape[axis:])] if d.sometimes(0.7) else []
        d.outputs = d.pick(1, 1, 1, 1, 3)
    return inputs, {"axis": axis}


@draws("LpNormalization")
def _lp_normalization(d):
    return [d.data(d.shape())], d.some(axis=(d.axis(),), p=(1, 2, 2))


@draws("LRN")
def _lrn(d):
    return [d.data(d.shape())], {"size": d.pick(1, 2, 3, 5)} | d.some(beta=(0.5, 0.75, 0.0))


@draws("Reshape")
def _reshape(d):
    shape = d.shape()
    target = d.pick([-1], shape[::-1], [1, *shape], [0, -1], [*shape[:-2], -1])
    return [d.data(shape), d.parameter(target)], d.some(allowzero=(0, 0, 1))


@draws("Squeeze Unsqueeze")
def _squeeze(d):
    shape, axis = d.shape(), d.axis()
    shape[axis : axis + 1 or None] = [1] * bool(shape)
    return [d.data(shape), d.parameter([axis])], {}


@draws("Transpose")
def _transpose(d):
    return [d.data(d.shape())], d.some(perm=(d.chance.sample(range(d.rank), d.rank),))


@draws("Concat")
def _concat(d):
    shape = d.shape()
    return [d.data(shape), *(d.operand(shape) for _ in range(d.pick(0, 1, 2)))], {"axis": d.axis()}


@draws("Split")
def _split(d):
    shape, axis, d.outputs = d.shape(), d.axis(), d.pick(1, 2, 2, 3)
    shape[axis] = d.pick(6, 8)
    if d.sometimes():
        return [d.data(shape)], {"axis": axis, "num_outputs": d.outputs}
    sizes = [1] * (d.outputs - 1) + [shape[axis] - d.outputs + 1]
    return [d.data(shape), d.parameter(sizes)], {"axis": axis}


@draws("Slice")
def _slice(d):
    axes = d.axes() or [0]
    ranges = [d.pick((0, 9, 1), (0, 1, 1), (0, 9, 2), (-1, -9, -1), (1, 9, 1)) for _ in axes]
    starts, ends, steps = zip(*ranges, strict=True)
    return [d.data(d.shape()), *map(d.parameter, (starts, ends, axes, steps))], {}


@draws("Expand Tile")
def _expand(d):
    shape = d.shape()
    target = [size if size > 1 and d.op == "Expand" else d.pick(1, 2, 3) for size in shape]
    return [d.data(shape), d.parameter([2] * (d.op == "Expand" and d.sometimes()) + target)], {}


@draws("Pad")
def _pad(d):
    axes = d.axes() if d.sometimes(0.15) else None
    amounts = [d.pick(0, 0, 0, 1, 1, 2) for _ in range(2 * (len(axes) if axes else d.rank))]
    amounts[-1:] = [-1] if d.sometimes(0.15) else amounts[-1:]
    inputs = [d.data([size + 1 for size in d.shape()]), d.parameter(amounts)]
    inputs += [d.parameter(d.pick(0, 1), d.dtype) if d.sometimes() else ""]
    modes = d.some(mode=("constant", "reflect", "edge", "wrap"))
    return inputs + ([d.parameter(axes)] if axes else []), modes


@draws("DepthToSpace SpaceToDepth")
def _depth_and_space(d):
    block = d.pick(1, 2, 2, 3)
    modes = d.some(mode=("DCR", "CRD")) if d.op == "DepthToSpace" else {}
    return [d.data([d.pick(1, 2), 36, 6, 12])], {"blocksize": block} | modes


@draws("Trilu")
def _trilu(d):
    return [d.data(d.shape())], d.some(upper=(0, 1))


def _indices(d, shape):
    dtype = d.pick("int64", "int32") if not d.op.endswith("ND") else "int64"
    if d.sometimes():
        return d.input(shape, dtype)
    return d.constant(np.full(shape, d.pick(0, 0, -1)), dtype)


@draws("Gather")
def _gather(d):
    return [d.data(d.shape()), _indices(d, d.shape(d.pick(0, 1, 1, 2, 3)))], {"axis": d.axis()}


@draws("GatherElements ScatterElements")
def _elements(d):
    shape = d.shape()
    inputs, attributes = [d.data(shape), _indices(d, shape)], {"axis": d.axis()}
    if d.op == "ScatterElements":
        inputs.append(d.operand(shape))
        attributes |= d.some(reduction=("none", "add", "mul", "max", "min"))
    return inputs, attributes


@draws("GatherND ScatterND")
def _n_d(d):
    shape, batch = d.shape(), int(d.op == "GatherND" and d.sometimes(0.3))
    depth, count = d.chance.randint(1, d.rank - batch), [*shape[:batch], *d.shape(d.pick(0, 1, 2))]
    inputs = [d.data(shape), _indices(d, [*count, depth])]
    if d.op == "GatherND":
        return inputs, {"batch_dims": batch}
    inputs.append(d.operand([*count, *shape[depth:]]))
    return inputs, d.some(reduction=("none", "add", "mul", "max", "min"))


@draws("OneHot")
def _one_hot(d):
    indices = d.input(d.shape(), d.pick("int64", "int64", "int32", "float32"))
    inputs = [indices, d.parameter(5), d.parameter([0, 1], d.dtype)]
    return inputs, d.some(axis=(d.axis(),))


@draws("Resize")
def _resize(d):
    shape = [size + 1 for size in d.shape()]
    kept = d.pick(2, 2, 2, 2, 2, 1)
    scales = [1 if axis < kept else d.pick(2, 2, 0.5, 1.5, 3) for axis in range(d.rank)]
    inputs = [d.data(shape), "", d.parameter(scales, "float32")]
    if d.sometimes():
        inputs[2:] = ["", d.parameter(np.multiply(shape, scales))]
    transformations = "half_pixel pytorch_half_pixel align_corners asymmetric half_pixel_symmetric"
    return inputs, {"mode": d.pick("nearest", "nearest", "linear", "linear", "cubic")} | d.some(
        coordinate_transformation_mode=transformations.split(),
        nearest_mode=("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
        antialias=(0, 0, 0, 0, 1),
        exclude_outside=(0, 0, 0, 1),
    )


@draws("GridSample")
def _grid_sample(d):
    shape = d.shape()
    grid = [shape[0], *d.shape(d.rank - 2), d.rank - 2]
    d.opset, modes = d.pick((21, ("linear", "cubic")), (19, ("bilinear", "bicubic")))
    return [d.data(shape), d.data(grid)], d.some(
        mode=("nearest", *modes),
        padding_mode=("zeros", "border", "reflection"),
        align_corners=(0, 1),
    )


@draws("RoiAlign")
def _roi_align(d):
    inputs = [d.data([1, 3, 8, 8]), d.data([2, 4]), d.parameter([0, 0])]
    return inputs, {"output_height": 2, "output_width": 2} | d.some(
        coordinate_transformation_mode=("half_pixel", "output_half_pixel"),
        mode=("avg", "avg", "max"),
        sampling_ratio=(0, 1, 2),
    )


@draws("GRU LSTM RNN")
def _recurrence(d):
    steps, batch, width, hidden = d.shape(4)
    attributes = d.some(direction=("forward", "reverse", "bidirectional")) | {"hidden_size": hidden}
    ways = 1 + (attributes.get("direction") == "bidirectional")
    gates = hidden * {"GRU": 3, "LSTM": 4, "RNN": 1}[d.op]
    inputs = [d.data([steps, batch, width])]
    inputs += [d.weight([ways, gates, width]), d.weight([ways, gates, hidden])]
    inputs += [d.bias([ways, 2 * gates]) if d.sometimes() else ""]
    inputs += [d.parameter([steps] * batch, "int32") if d.sometimes(0.15) else ""]
    inputs += [d.data([ways, batch, hidden])] if d.sometimes() else []
    own = {"GRU": {"linear_before_reset": (0, 1)}, "LSTM": {"input_forget": (0, 0, 1)}}
    d.outputs = d.pick(1, 2)
    return inputs, attributes | d.some(**own.get(d.op, {})) | (
        {"clip": 1.0} if d.sometimes(0.1) else {}
    )


@draws("Attention")
def _attention(d):
    d.opset = 23
    batch, length, past, shared = d.shape(4)
    heads, keys = shared * d.pick(1, 2), length + past * d.sometimes()
    attributes = d.some(is_causal=(0, 1), softcap=(0.0, 2.0), scale=(0.5,))
    shapes = [batch, heads, length, 8], *[[batch, shared, keys, 8]] * 2
    if d.sometimes():
        shapes = [[batch, rows, count * size] for _, count, rows, size in shapes]
        attributes |= {"q_num_heads": heads, "kv_num_heads": shared}
    masks = [d.pick(d.data, lambda shape: d.input(shape, "bool"))] * d.sometimes()
    return [*map(d.data, shapes), *(mask([length, keys]) for mask in masks)], attributes


@draws("RotaryEmbedding")
def _rotary_embedding(d):
    d.opset = 23
    batch, heads, length = d.shape(3)
    attributes = d.some(interleaved=(0, 1), rotary_embedding_dim=(0, 4, 8))
    half = (attributes.get("rotary_embedding_dim") or 8) // 2
    shape = d.pick([batch, heads, length, 8], [batch, length, heads * 8])
    attributes |= {"num_heads": heads} if len(shape) == 3 else {}
    if d.sometimes():
        return [d.data(shape), *(d.operand([batch, length, half]) for _ in "cs")], attributes
    tables = [d.operand([16, half]) for _ in "cs"]
    return [d.data(shape), *tables, d.input([batch, length], "int64")], attributes
