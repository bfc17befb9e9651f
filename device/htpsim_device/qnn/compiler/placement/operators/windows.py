"""Pooling and resampling, which make each result from a window of an image."""

from collections.abc import Iterator

from htpsim_device.core.settings import Settings
from htpsim_device.qnn.compiler.network import (
    Operation,
)
from htpsim_device.qnn.compiler.placement.operators.rules import (
    ANY_QUANTIZED,
    FLOAT,
    QUANTIZED,
    UNSIGNED_QUANTIZED,
    has_parameters,
    needs_attribute,
    needs_constant,
    needs_one_output,
    rule,
    shape_of,
    takes,
)

takes("AveragePool GlobalAveragePool", {FLOAT | QUANTIZED: 5}, lowest_rank=3)
takes("GlobalMaxPool MaxPool", {FLOAT | ANY_QUANTIZED: 4}, lowest_rank=3)
takes("LpPool", {FLOAT: 4}, lowest_rank=3)
takes("Resize Upsample", {FLOAT | QUANTIZED: 5}, lowest_rank=3)
takes("GridSample", {FLOAT: 4, UNSIGNED_QUANTIZED: 5}, lowest_rank=4)
takes("RoiAlign", {FLOAT: 4})

needs_one_output("MaxPool")
needs_attribute("LpPool", "p", 2, 1)
needs_attribute("LpPool", "ceil_mode", 0)
needs_attribute("GridSample", "mode", "linear", "bilinear", "nearest")
needs_constant("Upsample", {1: "scales"})
has_parameters("Resize", {1: "region", 2: "scales", 3: "sizes"})
needs_attribute("Resize", "antialias", 0)
needs_attribute(
    "Resize",
    "coordinate_transformation_mode",
    "half_pixel",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
)


@rule("AveragePool LpPool MaxPool")
def _pool(op: Operation, _: Settings) -> Iterator[str]:
    if any(step != 1 for step in op.attribute("dilations", [])):
        yield "it must not be dilated"


@rule("Resize Upsample")
def _spatial_only(op: Operation, _: Settings) -> Iterator[str]:
    resized = op.outputs[0].shape
    if resized is not None and resized[:2] != shape_of(op)[:2]:
        yield "it must keep the batch and the channels"


@rule("Resize")
def _cubic(op: Operation, _: Settings) -> Iterator[str]:
    """Check that a cubic Resize's scales match its shapes, since HTP is given only the shapes."""
    scales = op.input_at.get(2)
    if op.text("mode", "nearest") != "cubic" or scales is None:
        return
    if not scales.constant:
        yield "in cubic mode, its scales must be constant"
    sizes = zip(scales.values, shape_of(op), op.outputs[0].shape or (), strict=False)
    if any(before and abs(scale - after / before) > 1e-4 for scale, before, after in sizes):
        yield "in cubic mode, its scales must give whole sizes"


@rule("Resize")
def _nearest(op: Operation, _: Settings) -> Iterator[str]:
    if op.text("mode", "nearest") != "nearest":
        return
    rounding = op.text("nearest_mode", "round_prefer_floor")
    coordinates = op.text("coordinate_transformation_mode", "half_pixel")
    if len(shape_of(op)) == 4:
        allowed = coordinates != "asymmetric" or rounding not in ("ceil", "round_prefer_floor")
    elif rounding == "floor":
        allowed = coordinates != "pytorch_half_pixel"
    else:
        allowed = (rounding, coordinates) == ("round_prefer_ceil", "align_corners")
    if not allowed:
        yield f"HTP cannot round {coordinates} coordinates by {rounding} at this rank"


@rule("RoiAlign")
def _roi_align(op: Operation, _: Settings) -> Iterator[str]:
    if op.text("mode", "avg") != "avg":
        yield "its mode must be avg"
