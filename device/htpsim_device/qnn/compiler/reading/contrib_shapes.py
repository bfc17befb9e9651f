"""The results' types for ONNX Runtime's own operators, which ONNX cannot infer.

Most are described by a standard operator that gives the same shape. The rest are worked out here,
from ONNX Runtime's docs/ContribOperators.md.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, helper

_OPSET = 21
_Shape = tuple[int, ...]


class TensorType(NamedTuple):
    element_type: int
    shape: _Shape


class _TypedNode(NamedTuple):
    inputs: Mapping[int, TensorType]  # By position. An omitted input has no entry.
    attributes: Mapping[str, Any]


_Rule = Callable[[_TypedNode], Sequence[TensorType]]
_RULES: dict[str, _Rule] = {}


def contrib_types(
    node: onnx.NodeProto, known: Mapping[str, TensorType]
) -> dict[str, onnx.TypeProto]:
    """Return the types of a node's results, as far as they follow from the `known` inputs."""
    if node.op_type not in _RULES:
        return {}
    inputs = {index: known[name] for index, name in enumerate(node.input) if name in known}
    try:
        attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        results = _RULES[node.op_type](_TypedNode(inputs, attributes))
        return {
            name: helper.make_tensor_type_proto(*result)
            for name, result in zip(node.output, results, strict=False)
        }
    except Exception:  # An input is unsized or the node is malformed. A run will report any error.
        return {}


def _rule_for(operators: str) -> Callable[[_Rule], _Rule]:
    def register(rule: _Rule) -> _Rule:
        _RULES.update(dict.fromkeys(operators.split(), rule))
        return rule

    return register


def _shape_from(op_type: str, shapes: Sequence[_Shape], attributes: Mapping[str, Any]) -> _Shape:
    """Return the shape that a standard operator gives, with those `attributes` that it takes."""
    schema = onnx.defs.get_schema(op_type, _OPSET)
    own = {name: value for name, value in attributes.items() if name in schema.attributes}
    types = {
        f"x{index}": helper.make_tensor_type_proto(TensorProto.FLOAT, shape)
        for index, shape in enumerate(shapes)
    }
    node = helper.make_node(op_type, list(types), ["y"], **own)
    result = onnx.shape_inference.infer_node_outputs(schema, node, types)["y"]
    return tuple(dim.dim_value for dim in result.tensor_type.shape.dim)


@_rule_for("""BiasAdd BiasGelu BiasSoftmax FastGelu Gelu GroupNorm Inverse LayerNormalization
    QLinearLeakyRelu QLinearSigmoid QLinearSoftmax QuickGelu RotaryEmbedding
    SimplifiedLayerNormalization""")
def _like_the_input(node: _TypedNode) -> list[TensorType]:
    return [node.inputs[0]]


@_rule_for("SkipLayerNormalization SkipSimplifiedLayerNormalization")
def _skip_normalization(node: _TypedNode) -> list[TensorType]:
    """Return the types of the normalized sum, two statistics for each row, and the sum itself."""
    x = node.inputs[0]
    statistic = TensorType(TensorProto.FLOAT, (*x.shape[:-1], 1))
    return [x, statistic, statistic, x]


@_rule_for("EmbedLayerNormalization")
def _embedding(node: _TypedNode) -> list[TensorType]:
    ids, table = node.inputs[0], node.inputs[2]
    embedded = TensorType(table.element_type, (*ids.shape, table.shape[1]))
    return [embedded, TensorType(TensorProto.INT32, ids.shape[:1]), embedded]


@_rule_for("QuantizeLinear")
def _quantize(node: _TypedNode) -> list[TensorType]:
    stored = node.inputs[2].element_type if 2 in node.inputs else TensorProto.UINT8
    return [TensorType(stored, node.inputs[0].shape)]


@_rule_for("DequantizeLinear")
def _dequantize(node: _TypedNode) -> list[TensorType]:
    return [TensorType(node.inputs[1].element_type, node.inputs[0].shape)]


@_rule_for("QLinearAdd QLinearMul")
def _quantized_pair(node: _TypedNode) -> list[TensorType]:
    a, b = node.inputs[0], node.inputs[3]
    return [a._replace(shape=np.broadcast_shapes(a.shape, b.shape))]


@_rule_for("QLinearWhere")
def _quantized_where(node: _TypedNode) -> list[TensorType]:
    shape = np.broadcast_shapes(*(node.inputs[position].shape for position in (0, 1, 4)))
    return [node.inputs[1]._replace(shape=shape)]


@_rule_for("QLinearConcat")
def _quantized_concat(node: _TypedNode) -> list[TensorType]:
    """Join the pieces, each of which comes with a scale and a zero point, as the result does."""
    pieces = [node.inputs[position] for position in range(2, max(node.inputs) + 1, 3)]
    shape = _shape_from("Concat", [piece.shape for piece in pieces], node.attributes)
    return [pieces[0]._replace(shape=shape)]


@_rule_for("QLinearAveragePool QLinearGlobalAveragePool")
def _quantized_pool(node: _TypedNode) -> list[TensorType]:
    x, channels_last = node.inputs[0], node.attributes.get("channels_last")
    shape = (x.shape[0], x.shape[-1], *x.shape[1:-1]) if channels_last else x.shape
    op_type = "AveragePool" if "kernel_shape" in node.attributes else "GlobalAveragePool"
    batch, channels, *extent = _shape_from(op_type, [shape], node.attributes)
    pooled = (batch, *extent, channels) if channels_last else (batch, channels, *extent)
    return [x._replace(shape=pooled)]


@_rule_for("QGemm")
def _quantized_gemm(node: _TypedNode) -> list[TensorType]:
    """Return a Gemm's shape. The type is float unless the result has a zero point."""
    shape = _shape_from("Gemm", [node.inputs[0].shape, node.inputs[3].shape], node.attributes)
    return [
        TensorType(node.inputs[8].element_type if 8 in node.inputs else TensorProto.FLOAT, shape)
    ]


@_rule_for("FusedConv")
def _fused_conv(node: _TypedNode) -> list[TensorType]:
    x, weight = node.inputs[0], node.inputs[1]
    return [x._replace(shape=_shape_from("Conv", [x.shape, weight.shape], node.attributes))]


@_rule_for("DynamicQuantizeMatMul FusedGemm FusedMatMul MatMulIntegerToFloat")
def _matrix_product(node: _TypedNode) -> list[TensorType]:
    shapes = []
    for position, side in enumerate("AB"):
        shape = node.inputs[position].shape
        if node.attributes.get(f"transBatch{side}"):
            shape = (*shape[1:-1], shape[0], shape[-1])
        if node.attributes.get(f"trans{side}"):
            shape = (*shape[:-2], *shape[-2:][::-1])
        shapes.append(shape)
    is_half = TensorProto.FLOAT16 in (each.element_type for each in node.inputs.values())
    element_type = TensorProto.FLOAT16 if is_half else TensorProto.FLOAT
    return [TensorType(element_type, _shape_from("MatMul", shapes, {}))]


@_rule_for("MatMulNBits")
def _packed_product(node: _TypedNode) -> list[TensorType]:
    x = node.inputs[0]
    return [x._replace(shape=(*x.shape[:-1], node.attributes["N"]))]


@_rule_for("GatherBlockQuantized")
def _packed_gather(node: _TypedNode) -> list[TensorType]:
    """Return a Gather's shape, where a uint8 table packs several values into each byte."""
    table, indices, scales = node.inputs[0], node.inputs[1], node.inputs[2]
    per_element = (
        8 // node.attributes.get("bits", 4) if table.element_type == TensorProto.UINT8 else 1
    )
    shape = (*table.shape[:-1], table.shape[-1] * per_element)
    axis = node.attributes.get("gather_axis", 0) % len(shape)
    return [scales._replace(shape=(*shape[:axis], *indices.shape, *shape[axis + 1 :]))]


@_rule_for("Attention QAttention")
def _projecting_attention(node: _TypedNode) -> list[TensorType]:
    """Return the input's shape at the values' width. The weights hold Q, K and V side by side."""
    x, weight, bias = node.inputs[0], node.inputs[1], node.inputs.get(2)
    width = node.attributes.get("qkv_hidden_sizes", [weight.shape[1] // 3])[-1]
    return [(bias or x)._replace(shape=(*x.shape[:-1], width))]


@_rule_for("MultiHeadAttention")
def _multi_head_attention(node: _TypedNode) -> list[TensorType]:
    query, value = node.inputs[0], node.inputs[2].shape
    width = value[-1] * (value[1] if len(value) == 4 else 1)  # Rank 4 has an axis for the heads.
    return [query._replace(shape=(*query.shape[:2], width))]


@_rule_for("GroupQueryAttention")
def _group_query_attention(node: _TypedNode) -> list[TensorType]:
    """Infer the first output only. The caches may grow or be fixed, so the model declares them."""
    query, heads = node.inputs[0], node.attributes["num_heads"]
    packed_heads = heads if 1 in node.inputs else heads + 2 * node.attributes["kv_num_heads"]
    return [query._replace(shape=(*query.shape[:2], query.shape[2] // packed_heads * heads))]
