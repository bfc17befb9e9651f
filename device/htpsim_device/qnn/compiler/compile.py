"""A model and its dimensions become a graph's ports and its plan."""

from dataclasses import dataclass, replace

from htpsim_device.core.clock import Clock
from htpsim_device.core.errors import InvalidRequest
from htpsim_device.core.wording import tensor_type
from htpsim_device.qnn.compiler.model import OnnxModel
from htpsim_device.qnn.compiler.shapes import Inference, Value, operands
from htpsim_device.qnn.graph_calls import Plan
from htpsim_device.qnn.ports import Dimensions, Port


@dataclass(frozen=True)
class Compiled:
    inputs: list[Port]
    outputs: list[Port]
    plan: Plan


def compile_model(
    model: OnnxModel, dimensions: Dimensions, clock: Clock, *, trust_author: bool
) -> Compiled:
    """With `trust_author`, an output's declared shape may be wrong, as in many real models."""
    inputs = dimensions.bounded(model.inputs, "input")
    inference = Inference(model.proto, inputs, {**dimensions.fixed, **dimensions.bounds})
    computed = {name for node in inference.nodes for name in node.output}
    outputs = [
        _output(
            dimensions.applied(port),
            inference.values[port.name],
            computed=port.name in computed,
            trust_author=trust_author,
        )
        for port in model.outputs
    ]
    values = inference.values
    weights = {
        name
        for node in inference.nodes
        if not values[node.output[0]].constant
        for name in operands(node)
        if name in values and values[name].constant
    }
    weights_bytes = sum(values[name].size_bytes for name in weights)
    plan = Plan(weights_bytes=weights_bytes, time_us=clock.dma_us(weights_bytes))
    return Compiled(inputs, outputs, plan)


def _output(declared: Port, value: Value, *, computed: bool, trust_author: bool) -> Port:
    if value.shape is None or not value.certain:
        return declared
    agrees = declared.shape is None or (
        len(declared.shape) == len(value.shape)
        and all(
            not isinstance(dim, int) or dim == size
            for dim, size in zip(declared.shape, value.shape, strict=True)
        )
    )
    if not agrees and not trust_author:
        raise InvalidRequest(
            f"output {declared.name!r} is declared as {declared.type}, "
            f"but the nodes make {tensor_type(declared.dtype, value.shape)}"
        )
    if value.varies:
        shape = declared.shape if agrees and declared.shape else (None,) * len(value.shape)
        return replace(declared, shape=shape, max_shape=value.shape)
    # ONNX Runtime does not write an output that is an input or a weight, and it holds a bound
    # output to the model's declaration even where that is wrong.
    return Port(declared.name, declared.dtype, value.shape, value.shape, computed and agrees)
