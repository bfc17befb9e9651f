"""What follows from a model and its dimensions alone, whatever the chip."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.limits import Limits
from htpsim_device.core.reporting.format import tensor_type
from htpsim_device.qnn.compiler.network import Network
from htpsim_device.qnn.compiler.placement.fusion import with_idioms_fused
from htpsim_device.qnn.compiler.placement.quantization import encodings, in_fixed_point
from htpsim_device.qnn.compiler.reading.lowering import lower
from htpsim_device.qnn.compiler.reading.model import OnnxModel
from htpsim_device.qnn.compiler.reading.shapes import Inference, Value
from htpsim_device.qnn.files.onnx_file import DTYPE_NAMES
from htpsim_device.qnn.graphs.calls import Quantization
from htpsim_device.qnn.graphs.ports import Dimensions, Port


@dataclass(frozen=True)
class Analysis:
    inputs: list[Port]
    outputs: list[Port]
    inference: Inference
    network: Network


def analysed(
    model: OnnxModel, dimensions: Dimensions, limits: Limits, *, trust_author: bool = True
) -> Analysis:
    """With `trust_author`, an output's declared shape may be wrong, as in many real models."""
    dimensions.require_named_in([*model.inputs, *model.outputs])
    inputs = dimensions.bounded(model.inputs, "input")
    inference = Inference(model.proto, inputs, {**dimensions.fixed, **dimensions.bounds}, limits)
    computed = {name for _, node in inference.nodes for name in node.output}
    outputs = [
        _output(
            dimensions.applied(port),
            inference.value_of(port.name, "the graph's outputs include"),
            computed=port.name in computed,
            trust_author=trust_author,
        )
        for port in model.outputs
    ]
    dynamic = {name for name, value in inference.values.items() if value.depends_on_data}
    if dimensions.bounds:
        # A tensor that descends from a bounded one, as a mean does, may yet be static.
        smaller = {name: bound // 2 or 1 for name, bound in dimensions.bounds.items()}
        other = Inference(model.proto, inputs, {**dimensions.fixed, **smaller}, limits).values
        dynamic |= {name for name, v in inference.values.items() if v.shape != other[name].shape}
        outputs = [_unbounded_if_larger(port, other[port.name]) for port in outputs]
    network = lower(inference, (p.name for p in inputs), (p.name for p in outputs), dynamic)
    found = encodings(inference)
    return Analysis(
        [_with_encoding(port, found) for port in inputs],
        [_with_encoding(port, found) for port in outputs],
        inference,
        in_fixed_point(with_idioms_fused(network)),
    )


def _unbounded_if_larger(port: Port, below_bounds: Value) -> Port:
    """An output that shrinks as the inputs grow, as padding does, is not largest at the bounds."""
    sizes = zip(below_bounds.shape or (), port.max_shape or (), strict=False)
    return replace(port, max_shape=None) if any(size > most for size, most in sizes) else port


def _with_encoding(port: Port, found: Mapping[str, Quantization]) -> Port:
    return replace(port, quantization=found.get(port.name, port.quantization))


def _output(declared: Port, value: Value, *, computed: bool, trust_author: bool) -> Port:
    if value.shape is None or not value.certain:
        return declared
    dtype = DTYPE_NAMES.get(value.element_type, declared.dtype)
    agrees = declared.shape is None or (
        len(declared.shape) == len(value.shape)
        and all(
            not isinstance(dim, int) or dim == size
            for dim, size in zip(declared.shape, value.shape, strict=True)
        )
    )
    if dtype != declared.dtype or not (agrees or trust_author):
        raise InvalidRequest(
            f"output {declared.name!r} is declared as {declared.type}, "
            f"but the nodes make {tensor_type(dtype, value.shape)}"
        )
    if value.varies:
        shape = declared.shape if agrees and declared.shape else (None,) * len(value.shape)
        return replace(declared, shape=shape, max_shape=value.shape)
    # ONNX Runtime does not write an output that is an input or a weight, and it holds a bound
    # output to the model's declaration even where that is wrong.
    return replace(
        declared, shape=value.shape, max_shape=value.shape, predictable=computed and agrees
    )
