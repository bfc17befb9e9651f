"""The bytes that HTP stores for the weights of the operations that it runs."""

from collections.abc import Iterable, Iterator

from htpsim_device.qnn.compiler.network import (
    DEQUANTIZE,
    QUANTIZE,
    Operand,
    Operation,
    element_bits,
)
from htpsim_device.qnn.compiler.placement.operators.rules import is_per_tensor

_SCALE_BYTES = 4  # The provider hands over every scale as float32.


def stored_weights(on_htp: Iterable[Operation]) -> dict[Operand, int]:
    """Return the size of each weight on HTP. One that several operations read appears once."""
    computing = (op for op in on_htp if op.type not in (QUANTIZE, DEQUANTIZE))
    return dict(each for op in computing for each in _sizes(op))


def _sizes(op: Operation) -> Iterator[tuple[Operand, int]]:
    """Yield each of an operation's weights, and any tensor of scales, with its size on HTP."""
    for weight in op.weights:
        dequantize = op.encodings.get(weight)
        if op.type == "MatMulNBits" and weight is op.input_at.get(2):
            yield weight, weight.elements * _SCALE_BYTES
        elif dequantize is None or dequantize.type != DEQUANTIZE:
            yield weight, weight.htp_bytes
        else:
            # Unless it has a scale for each block, a 4-bit weight is unpacked to a byte.
            is_unpacked = element_bits(weight.element_type) < 8 and not dequantize.attribute(
                "block_size", 0
            )
            yield weight, weight.elements if is_unpacked else weight.htp_bytes
            if not is_per_tensor(dequantize):
                scales = dequantize.input_at[1]
                yield scales, scales.elements * _SCALE_BYTES
