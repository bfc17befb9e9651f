"""The networks on which the planner's spill-fill is compared with that of Qualcomm's compiler."""

from functools import partial
from typing import NamedTuple

import numpy as np
import onnx

from tools.cost_model.networks import NETWORKS, transformer
from tools.cost_model.sketch import Layers, Sketch, Tensor


class Case(NamedTuple):
    """A network, and the sizes of VTCM that it is planned for."""

    name: str
    layers: Layers
    shape: tuple[int, ...]
    precision: str  # "float" or "w8a8".
    vtcm_mib: tuple[int, ...] = (2, 4, 8)

    def model(self, *, with_values: bool) -> onnx.ModelProto:
        sketch = Sketch(quantized=self.precision != "float", with_values=with_values)
        return sketch.model(self.layers, self.shape)


def _convolutions(s: Sketch, x: Tensor, *, depth: int, channels: int) -> Tensor:
    for _ in range(depth):
        x = s.conv(x, channels, 3)
    return x


def _image_filter(s: Sketch, x: Tensor) -> Tensor:
    return s.conv(_convolutions(s, x, depth=3, channels=32), 3, 3)


def _squeeze_and_excite(s: Sketch, x: Tensor) -> Tensor:
    """Build a squeeze-and-excite block (Hu et al., 2017) between two convolutions."""
    y = s.conv(x, x.channels, 3)
    summary = s.conv(s.op("GlobalAveragePool", y), x.channels // 4)
    return s.conv(s.op("Mul", y, s.conv(summary, x.channels, then="Sigmoid")), x.channels, 3)


def _speech_encoder(s: Sketch, x: Tensor) -> Tensor:
    """Build Whisper-tiny's encoder (Radford et al., 2022), without its position embedding."""
    width = 384
    for stride in (1, 2):
        weights = s.weight(width, x.channels, 3), s.bias(width)
        x = Tensor(
            s.op("Gelu", s.op("Conv", x, *weights, strides=[stride], pads=[1, 1])).name, width
        )
    return transformer(s, s.transpose(x, 0, 2, 1), depth=4, heads=6)


def _text_encoder(s: Sketch, x: Tensor) -> Tensor:
    return transformer(s, s.transpose(x, 0, 2, 1), depth=2, heads=12)


def _unet(s: Sketch, x: Tensor, channels: int = 32) -> Tensor:
    """Build a U-Net (Ronneberger et al., 2015), with padding, and from 32 to 256 channels."""
    x = _convolutions(s, x, depth=2, channels=channels)
    if channels == 256:
        return x
    below = _unet(s, s.pool(x, 2), 2 * channels)
    doubled = s.op("Resize", below, "", s.constant(np.array([1, 1, 2, 2], np.float32)))
    return _convolutions(s, s.concat(x, doubled), depth=2, channels=channels)


def _super_resolution(s: Sketch, x: Tensor) -> Tensor:
    """Build EDSR (Lim et al., 2017) with four residual blocks. It doubles the image's size."""
    first = x = s.conv(x, 64, 3, then=None)
    for _ in range(4):
        x = s.op("Add", x, s.conv(s.conv(x, 64, 3), 64, 3, then=None))
    return s.op("DepthToSpace", s.conv(s.op("Add", x, first), 12, 3, then=None), blocksize=2)


def _style_transfer(s: Sketch, x: Tensor) -> Tensor:
    for _ in range(2):
        x = s.conv(x, 32, 3, then=None)
        x = s.op("Relu", s.op("InstanceNormalization", x, s.weight(32), s.bias(32)))
    return s.conv(x, 3, 3, then=None)


_FOUR = partial(_convolutions, depth=4, channels=32)
# The compiler's figures for networks like these were known when the planner was written.
KNOWN = (
    Case("4 convolutions, to 3 channels", _image_filter, (1, 3, 512, 512), "w8a8"),
    Case("4 convolutions", _FOUR, (1, 32, 512, 512), "w8a8"),
    Case("Squeeze-and-excite", _squeeze_and_excite, (1, 64, 224, 224), "w8a8"),
    Case("Whisper-tiny's encoder", _speech_encoder, (1, 80, 3000), "float", (8,)),
)
# These were first compiled after the planner was finished. If one ever guides a change to the
# planner, move it to `KNOWN`.
UNSEEN = (
    Case("8 convolutions", partial(_convolutions, depth=8, channels=64), (1, 3, 256, 256), "float"),
    Case("4 convolutions", _FOUR, (1, 3, 1080, 1920), "w8a8"),
    Case("U-Net", _unet, (1, 3, 512, 512), "w8a8"),
    Case("EDSR", _super_resolution, (1, 3, 270, 480), "w8a8"),
    Case("Instance normalization", _style_transfer, (1, 3, 256, 256), "float"),
    Case("ResNet-18", NETWORKS["resnet18"], (1, 3, 224, 224), "float"),
    Case("ResNet-50", NETWORKS["resnet50"], (1, 3, 640, 640), "w8a8"),
    Case("MobileNetV2", NETWORKS["mobilenet_v2"], (1, 3, 512, 512), "w8a8"),
    Case("EfficientNet-B0", NETWORKS["efficientnet_b0"], (1, 3, 224, 224), "float"),
    Case("2 transformer layers", _text_encoder, (1, 384, 512), "float"),
)
