"""Recurrent layers, attention, and the other operators over a sequence."""

from collections.abc import Iterator

from htpsim_device.core.settings import Settings
from htpsim_device.qnn.compiler.network import (
    Operation,
)
from htpsim_device.qnn.compiler.placement.operators.rules import (
    ANY_QUANTIZED,
    FLOAT,
    needs_attribute,
    needs_constant,
    rule,
    takes,
)

takes("GRU", {FLOAT | ANY_QUANTIZED: 4})
takes("LSTM", {FLOAT: 4})
takes("Attention RotaryEmbedding", {FLOAT: 4})
takes("STFT", {FLOAT: 4})
takes("NonMaxSuppression", {FLOAT: 3})

needs_constant("GRU LSTM", {4: "sequence lengths"})
needs_attribute("GRU LSTM", "clip", 0.0)
needs_attribute("GRU LSTM", "layout", 0)
needs_attribute("NonMaxSuppression", "center_point_box", 0)
needs_constant("NonMaxSuppression", dict.fromkeys((2, 3, 4), "limits"))


@rule("GRU LSTM")
def _recurrence(op: Operation, _: Settings) -> Iterator[str]:
    if len(set(op.values_at(4))) > 1:
        yield "its sequences must have one length"
    if op.attribute("activations", []):
        yield "it must not name its activations"


@rule("Attention RotaryEmbedding")
def _standard_only(op: Operation, _: Settings) -> Iterator[str]:
    if op.nodes[0].proto.domain == "com.microsoft":
        yield "the provider takes ONNX's own operator of this name, and not ONNX Runtime's"


@rule("Attention")
def _attention(op: Operation, _: Settings) -> Iterator[str]:
    if 3 in op.input_at and not op.input_at[3].is_float:
        yield "its mask must be floating point"
    if 6 in op.input_at:
        yield "it must not have nonpad_kv_seqlen"
    if op.attribute("softmax_precision", 0):
        yield "it must not have softmax_precision"


@rule("RotaryEmbedding")
def _rotary_embedding(op: Operation, _: Settings) -> Iterator[str]:
    if 3 in op.input_at and op.input_at[3].constant:
        yield "its positions must not be constant"
