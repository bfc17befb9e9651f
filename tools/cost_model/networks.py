"""The image classifiers of the published tables, layer by layer as their papers describe them."""

from functools import partial

from tools.cost_model.sketch import CLASSES, Layers, Sketch, Tensor


def _stem(s: Sketch, x: Tensor) -> Tensor:
    return s.pool(s.conv(x, 64, 7, 2), 3, pads=[1] * 4)


def resnet(
    s: Sketch, x: Tensor, *, depths: tuple[int, ...], width: int | None = None, groups: int = 1
) -> Tensor:
    """Build a ResNet (He et al., 2015). A `width` gives it bottlenecks of that width.

    With `groups` too, it is a ResNeXt (Xie et al., 2016).
    """
    x = _stem(s, x)
    for stage, depth in enumerate(depths):
        for block in range(depth):
            stride = 2 if stage and not block else 1
            if width is None:
                y = s.conv(s.conv(x, 64 << stage, 3, stride), 64 << stage, 3, then=None)
            else:
                y = s.conv(s.conv(x, width << stage), width << stage, 3, stride, groups=groups)
                y = s.conv(y, 256 << stage, then=None)
            if x.channels != y.channels:
                x = s.conv(x, y.channels, 1, stride, then=None)
            x = s.op("Relu", s.op("Add", x, y))
    return s.averaged(x)


def squeezenet1_1(s: Sketch, x: Tensor) -> Tensor:
    """Build SqueezeNet 1.1 (Iandola et al., 2016). Its last convolution scores the classes."""
    x = s.conv(x, 64, 3, 2, padded=False)
    for squeezes in ((16, 16), (32, 32), (48, 48, 64, 64)):
        x = s.pool(x, 3, ceil_mode=1)
        for channels in squeezes:
            squeezed = s.conv(x, channels)
            x = s.concat(s.conv(squeezed, 4 * channels), s.conv(squeezed, 4 * channels, 3))
    return s.averaged(s.conv(x, CLASSES))


def vit(s: Sketch, x: Tensor) -> Tensor:
    """Build ViT-B/16 (Dosovitskiy et al., 2020)."""
    width, heads = 768, 12
    patches = s.reshape(s.conv(x, width, 16, 16, padded=False, then=None), (1, width, -1))
    x = s.op("Concat", s.transpose(patches, 0, 2, 1), s.weight(1, 1, width), axis=1)
    x = s.op("Add", x, s.weight(1, 197, width))
    return s.op("Gather", transformer(s, x, depth=12, heads=heads), s.constant(0), axis=1)


def transformer(s: Sketch, x: Tensor, *, depth: int, heads: int) -> Tensor:
    """Add encoder layers that normalize first, over a tensor of [1, tokens, channels]."""
    for _ in range(depth):
        x = s.op("Add", x, _attention(s, s.norm(x), heads))
        x = s.op("Add", x, _perceptron(s, s.norm(x)))
    return s.norm(x)


def _attention(s: Sketch, x: Tensor, heads: int) -> Tensor:
    query, key, value = (
        s.transpose(s.reshape(s.linear(x, x.channels), (0, 0, heads, -1)), *order)
        for order in ((0, 2, 1, 3), (0, 2, 3, 1), (0, 2, 1, 3))
    )
    scores = s.op("Softmax", s.op("Mul", s.op("MatMul", query, key), s.weight()))
    mixed = s.transpose(s.op("MatMul", scores, value), 0, 2, 1, 3)
    return s.linear(s.reshape(mixed, (0, 0, -1)), x.channels)


def _perceptron(s: Sketch, x: Tensor) -> Tensor:
    return s.linear(s.op("Gelu", s.linear(x, 4 * x.channels)), x.channels)


def _inverted_residual(
    s: Sketch,
    x: Tensor,
    size: int,
    wide: int,
    channels: int,
    stride: int,
    activation: str,
    squeezed: int = 0,
) -> Tensor:
    """Add MobileNet's block: widen to `wide`, filter each channel, and narrow to `channels`.

    If `squeezed` is not 0, it has a squeeze-and-excite gate of that many channels.
    """
    y = x if wide == x.channels else s.conv(x, wide, then=activation)
    y = s.conv(y, wide, size, stride, groups=wide, then=activation)
    if squeezed:
        inner, gate = ("SiLU", "Sigmoid") if activation == "SiLU" else ("Relu", "HardSigmoid")
        summary = s.conv(s.op("GlobalAveragePool", y), squeezed, then=inner)
        y = s.op("Mul", y, s.conv(summary, wide, then=gate))
    y = s.conv(y, channels, then=None)
    return s.op("Add", x, y) if stride == 1 and x.channels == channels else y


def mobilenet_v2(s: Sketch, x: Tensor) -> Tensor:
    """Build MobileNetV2 (Sandler et al., 2018)."""
    x = _inverted_residual(s, s.conv(x, 32, 3, 2), 3, 32, 16, 1, "Relu")
    stages = (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)
    for channels, depth, stride in stages:
        for block in range(depth):
            x = _inverted_residual(
                s, x, 3, 6 * x.channels, channels, 1 if block else stride, "Relu"
            )
    return s.averaged(s.conv(x, 1280))


def efficientnet_b0(s: Sketch, x: Tensor) -> Tensor:
    """Build EfficientNet-B0 (Tan and Le, 2019)."""
    x = _inverted_residual(s, s.conv(x, 32, 3, 2, then="SiLU"), 3, 32, 16, 1, "SiLU", 8)
    stages = (3, 24, 2, 2), (5, 40, 2, 2), (3, 80, 3, 2), (5, 112, 3, 1), (5, 192, 4, 2)
    for size, channels, depth, stride in (*stages, (3, 320, 1, 1)):
        for block in range(depth):
            shape = size, 6 * x.channels, channels, 1 if block else stride
            x = _inverted_residual(s, x, *shape, "SiLU", x.channels // 4)
    return s.averaged(s.conv(x, 1280, then="SiLU"))


def mobilenet_v3_large(s: Sketch, x: Tensor) -> Tensor:
    """Build MobileNetV3-Large (Howard et al., 2019)."""
    # Each block is its kernel size, its inner and outer widths, its stride and its squeeze.
    early = (3, 16, 16, 1, 0), (3, 64, 24, 2, 0), (3, 72, 24, 1, 0), (5, 72, 40, 2, 24)
    middle = (3, 240, 80, 2, 0), (3, 200, 80, 1, 0), (3, 184, 80, 1, 0), (3, 184, 80, 1, 0)
    late = (3, 480, 112, 1, 120), (3, 672, 112, 1, 168), (5, 672, 160, 2, 168)
    x = s.conv(x, 16, 3, 2, then="HardSwish")
    for activation, blocks in (
        ("Relu", (*early, *[(5, 120, 40, 1, 32)] * 2)),
        ("HardSwish", (*middle, *late, *[(5, 960, 160, 1, 240)] * 2)),
    ):
        for size, wide, channels, stride, squeezed in blocks:
            x = _inverted_residual(s, x, size, wide, channels, stride, activation, squeezed)
    return s.op("HardSwish", s.linear(s.averaged(s.conv(x, 960, then="HardSwish")), 1280))


def densenet121(s: Sketch, x: Tensor) -> Tensor:
    """Build DenseNet-121 (Huang et al., 2016)."""

    def normalized(x: Tensor) -> Tensor:
        return s.op(
            "Relu", s.op("BatchNormalization", x, *(s.weight(x.channels) for _ in range(4)))
        )

    x = _stem(s, x)
    for stage, depth in enumerate((6, 12, 24, 16)):
        if stage:
            x = s.pool(s.conv(normalized(x), x.channels // 2, then=None), 2, "AveragePool")
        for _ in range(depth):
            x = s.concat(x, s.conv(s.conv(normalized(x), 128), 32, 3, then=None))
    return s.averaged(normalized(x))


def googlenet(s: Sketch, x: Tensor) -> Tensor:
    """Build GoogLeNet (Szegedy et al., 2014), with 3 × 3 for its 5 × 5 kernels, as is common."""
    stages = (
        ((64, 96, 128, 16, 32, 32), (128, 128, 192, 32, 96, 64)),
        (
            (192, 96, 208, 16, 48, 64),
            (160, 112, 224, 24, 64, 64),
            (128, 128, 256, 24, 64, 64),
            (112, 144, 288, 32, 64, 64),
            (256, 160, 320, 32, 128, 128),
        ),
        ((256, 160, 320, 32, 128, 128), (384, 192, 384, 48, 128, 128)),
    )
    x = s.conv(s.conv(_stem(s, x), 64), 192, 3)
    for modules in stages:
        x = s.pool(x, 3, pads=[1] * 4)
        for direct, narrow, wide, narrower, less_wide, pooled in modules:
            x = s.concat(
                s.conv(x, direct),
                s.conv(s.conv(x, narrow), wide, 3),
                s.conv(s.conv(x, narrower), less_wide, 3),
                s.conv(s.op("MaxPool", x, kernel_shape=[3, 3], pads=[1] * 4), pooled),
            )
    return s.averaged(x)


def shufflenet_v2(s: Sketch, x: Tensor) -> Tensor:
    """Build ShuffleNetV2 (Ma et al., 2018) at half width (assumed: the latencies do not say)."""

    def filtered(x: Tensor, channels: int, stride: int) -> Tensor:
        return s.conv(s.conv(x, x.channels, 3, stride, groups=x.channels, then=None), channels)

    x = s.pool(s.conv(x, 24, 3, 2), 3, pads=[1] * 4)
    for half, depth, edge in ((24, 4, 28), (48, 8, 14), (96, 4, 7)):
        for block in range(depth):
            kept, x = s.halves(x) if block else (filtered(x, half, 2), x)
            x = s.concat(kept, filtered(s.conv(x, half), half, 1 if block else 2))
            x = s.transpose(s.reshape(x, (1, 2, half, edge, edge)), 0, 2, 1, 3, 4)
            x = s.reshape(x, (1, -1, edge, edge))
    return s.averaged(s.conv(x, 1024))


def convnext_tiny(s: Sketch, x: Tensor) -> Tensor:
    """Build ConvNeXt-Tiny (Liu et al., 2022)."""
    last, first = (0, 2, 3, 1), (0, 3, 1, 2)

    def normalized(x: Tensor) -> Tensor:
        return s.transpose(s.norm(s.transpose(x, *last)), *first)

    x = normalized(s.conv(x, 96, 4, 4, padded=False, then=None))
    for stage, depth in enumerate((3, 3, 9, 3)):
        if stage:
            x = s.conv(normalized(x), 2 * x.channels, 2, 2, padded=False, then=None)
        for _ in range(depth):
            y = s.transpose(s.conv(x, x.channels, 7, groups=x.channels, then=None), *last)
            y = s.op("Mul", _perceptron(s, s.norm(y)), s.weight(x.channels))
            x = s.op("Add", x, s.transpose(y, *first))
    return s.norm(s.averaged(x))


NETWORKS: dict[str, Layers] = {
    "resnet18": partial(resnet, depths=(2, 2, 2, 2)),
    "resnet50": partial(resnet, depths=(3, 4, 6, 3), width=64),
    "resnet101": partial(resnet, depths=(3, 4, 23, 3), width=64),
    "resnext50": partial(resnet, depths=(3, 4, 6, 3), width=128, groups=32),
    **{
        build.__name__: build
        for build in (
            squeezenet1_1,
            vit,
            mobilenet_v2,
            efficientnet_b0,
            mobilenet_v3_large,
            densenet121,
            googlenet,
            shufflenet_v2,
            convnext_tiny,
        )
    },
}
