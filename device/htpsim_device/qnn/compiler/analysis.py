"""Work out all that follows from a model and its dimensions, and is the same on every chip."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.limits import Limits
from htpsim_device.core.reporting.format import tensor_type
from htpsim_device.qnn.compiler.network import Network
from htpsim_device.qnn.compiler.placement.encodings import encodings
from htpsim_device.qnn.compiler.placement.folding import with_weights_folded
from htpsim_device.qnn.compiler.placement.fusions import with_chains_fused
from htpsim_device.qnn.compiler.placement.quantization import (
    in_fixed_point,
    mark_narrow_integers_quantized,
)
from htpsim_device.qnn.compiler.reading.lowering import lower
from htpsim_device.qnn.compiler.reading.model import OnnxModel
from htpsim_device.qnn.compiler.reading.shapes import Inference, Value
from htpsim_device.qnn.files.onnx_file import DTYPE_NAMES
from htpsim_device.qnn.graphs.calls import Quantization
from htpsim_device.qnn.graphs.ports import Dimensions, Port


@dataclass(frozen=True)
class Analysis:
    """A model's ports, the shape of each of its tensors, and the network that a provider sees."""

    inputs: list[Port]
    outputs: list[Port]
    inference: Inference
    network: Network


def analysed(
    model: OnnxModel, dimensions: Dimensions, limits: Limits, *, from_file: bool = True
) -> Analysis:
    """Analyse a model at the given dimensions.

    Pass `from_file=False` for a graph that was built from nodes. A wrongly declared output shape is
    then refused, though it is tolerated in files, where it is common. Its 8- and 16-bit integers
    also count as quantized.
    """
    dimensions.require_named_in([*model.inputs, *model.outputs])
    inputs = dimensions.bounded(model.inputs, "input")
    inference = Inference(model.proto, inputs, {**dimensions.fixed, **dimensions.bounds}, limits)
    computed = {name for _, node in inference.nodes for name in node.output}
    outputs = [
        _output(
            dimensions.applied(port),
            inference.value_of(port.name, "the graph's outputs include"),
            computed=port.name in computed,
            trust_author=from_file,
        )
        for port in model.outputs
    ]
    dynamic = {name for name, value in inference.values.items() if value.depends_on_data}
    if dimensions.bounds:
        # A tensor computed from a bounded one may still be static, as its mean is. To tell,
        # infer the shapes again at other sizes, and see which change.
        smaller = {name: bound // 2 or 1 for name, bound in dimensions.bounds.items()}
        other = Inference(model.proto, inputs, {**dimensions.fixed, **smaller}, limits).values
        dynamic |= {name for name, v in inference.values.items() if v.shape != other[name].shape}
        outputs = [_unbounded_if_larger(port, other[port.name]) for port in outputs]
    network = lower(inference, (p.name for p in inputs), (p.name for p in outputs), dynamic)
    if not from_file:
        mark_narrow_integers_quantized(network)
    found = encodings(inference)
    return Analysis(
        [_with_encoding(port, found) for port in inputs],
        [_with_encoding(port, found) for port in outputs],
        inference,
        with_chains_fused(in_fixed_point(with_weights_folded(network))),
    )


def _unbounded_if_larger(port: Port, below_bounds: Value) -> Port:
    """Drop the largest shape of an output that grows as the inputs shrink, as padding does."""
    sizes = zip(below_bounds.shape or (), port.max_shape or (), strict=False)
    return replace(port, max_shape=None) if any(size > most for size, most in sizes) else port


def _with_encoding(port: Port, found: Mapping[str, Quantization]) -> Port:
    return replace(port, quantization=found.get(port.name, port.quantization))


def _output(declared: Port, value: Value, *, computed: bool, trust_author: bool) -> Port:
    """Return an output's port, with the inferred shape for the declared one if it is certain.

    A declared type that differs is refused. So is a declared shape, unless `trust_author`.
    """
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
    # Two kinds of output cannot be written in place. ONNX Runtime never writes one that is also an
    # input or a weight, and it refuses a buffer whose shape differs from the declared one.
    return replace(
        declared, shape=value.shape, max_shape=value.shape, predictable=computed and agrees
    )
