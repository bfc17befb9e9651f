"""Write a network as ONNX, layer by layer, in float or in 8-bit QDQ form."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

_IMAGE = (1, 3, 224, 224)
CLASSES = 1000


@dataclass(frozen=True)
class Tensor:
    name: str
    channels: int


class Sketch:
    """Builds one model. Its weights have shapes but no values, unless `with_values` is set."""

    def __init__(self, *, quantized: bool, with_values: bool = False) -> None:
        self._quantized = quantized
        self._random = np.random.default_rng(0) if with_values else None
        self._names = (f"t{number}" for number in count())
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []
        self._encoding = self.constant(np.float32(1)), self.constant(np.uint8(0))

    def model(self, layers: "Layers", shape: Sequence[int]) -> onnx.ModelProto:
        """Return the model that applies `layers` to an input whose second axis is its channels."""
        x = self.node("DequantizeLinear", "x", *self._encoding) if self._quantized else "x"
        y = layers(self, Tensor(x, shape[1])).name
        if self._quantized:
            y = self._nodes.pop().input[0]
        of = TensorProto.UINT8 if self._quantized else TensorProto.FLOAT
        inputs = [helper.make_tensor_value_info("x", of, shape)]
        outputs = [helper.make_tensor_value_info(y, of, None)]
        graph = helper.make_graph(self._nodes, "sketch", inputs, outputs, self._constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)

    def classifier(self, features: "Layers") -> onnx.ModelProto:
        """Return an ImageNet classifier, adding the last linear layer if `features` lacks it."""

        def scores(_: Sketch, image: Tensor) -> Tensor:
            vector = features(self, image)
            return vector if vector.channels == CLASSES else self.linear(vector, CLASSES)

        return self.model(scores, _IMAGE)

    def node(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        output = next(self._names)
        self._nodes.append(helper.make_node(op_type, inputs, [output], **attributes))
        return output

    def op(self, op_type: str, x: Tensor, *others: Tensor | str, **attributes: Any) -> Tensor:
        """Add an operator that keeps the number of channels."""
        names = (other if isinstance(other, str) else other.name for other in others)
        result = self.node(op_type, x.name, *names, **attributes)
        if self._quantized:
            fixed = self.node("QuantizeLinear", result, *self._encoding)
            result = self.node("DequantizeLinear", fixed, *self._encoding)
        return Tensor(result, x.channels)

    def constant(self, value: Any) -> str:
        self._constants.append(numpy_helper.from_array(np.asarray(value), next(self._names)))
        return self._constants[-1].name

    def weight(self, *shape: int) -> str:
        if not self._quantized:
            return self._initializer(TensorProto.FLOAT, shape)
        stored = self._initializer(TensorProto.UINT8, shape)
        return self.node("DequantizeLinear", stored, *self._encoding)

    def bias(self, channels: int) -> str:
        """Add a convolution's bias, which quantizers store in 32 bits."""
        if not self._quantized:
            return self.weight(channels)
        stored = self._initializer(TensorProto.INT32, (channels,))
        return self.node("DequantizeLinear", stored, self._encoding[0], self.constant(np.int32(0)))

    def _initializer(self, of: int, shape: Sequence[int]) -> str:
        if self._random:
            dtype = helper.tensor_dtype_to_np_dtype(of)
            return self.constant(self._random.uniform(1, 100, shape).astype(dtype))
        name = next(self._names)
        self._constants.append(
            TensorProto(name=name, data_type=of, dims=shape, data_location=TensorProto.EXTERNAL)
        )
        return name

    def conv(
        self,
        x: Tensor,
        channels: int,
        size: int = 1,
        stride: int = 1,
        *,
        groups: int = 1,
        padded: bool = True,
        then: str | None = "Relu",
    ) -> Tensor:
        """Add a convolution, with any batch normalization folded in and `then` as activation."""
        weights = self.weight(channels, x.channels // groups, size, size), self.bias(channels)
        pads = [size // 2 * padded] * 4
        y = self.op("Conv", x, *weights, strides=[stride] * 2, pads=pads, group=groups)
        return self.activation(Tensor(y.name, channels), then)

    def activation(self, x: Tensor, kind: str | None) -> Tensor:
        if kind == "SiLU":
            return self.op("Mul", x, self.op("Sigmoid", x))
        return self.op(kind, x) if kind else x

    def pool(self, x: Tensor, size: int, kind: str = "MaxPool", **attributes: Any) -> Tensor:
        return self.op(kind, x, kernel_shape=[size] * 2, strides=[2, 2], **attributes)

    def averaged(self, x: Tensor) -> Tensor:
        return self.op("Flatten", self.op("GlobalAveragePool", x))

    def concat(self, *parts: Tensor) -> Tensor:
        return Tensor(self.op("Concat", *parts, axis=1).name, sum(p.channels for p in parts))

    def halves(self, x: Tensor) -> tuple[Tensor, Tensor]:
        half, axes = x.channels // 2, self.constant([1])
        first, second = (
            self.op("Slice", x, self.constant([start]), self.constant([start + half]), axes).name
            for start in (0, half)
        )
        return Tensor(first, half), Tensor(second, half)

    def linear(self, x: Tensor, channels: int) -> Tensor:
        product = self.op("MatMul", x, self.weight(x.channels, channels))
        return Tensor(self.op("Add", product, self.weight(channels)).name, channels)

    def norm(self, x: Tensor) -> Tensor:
        return self.op("LayerNormalization", x, self.weight(x.channels), self.weight(x.channels))

    def reshape(self, x: Tensor, shape: Sequence[int]) -> Tensor:
        return self.op("Reshape", x, self.constant(shape))

    def transpose(self, x: Tensor, *order: int) -> Tensor:
        return self.op("Transpose", x, perm=order)


Layers = Callable[[Sketch, Tensor], Tensor]
