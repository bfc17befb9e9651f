"""Rewrite a model so that values are rounded to float16 between operators, as they are on HTP.

Each operator still computes in float32, so the true peak of a result that overflows is known. How
the hardware rounds inside an operator is not public.
"""

from collections.abc import Iterable, Mapping
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from htpsim_device.qnn.compiler.network import FLOATS, NamedNode, Operation
from htpsim_device.qnn.compiler.placement.operators import parameters_of
from htpsim_device.qnn.compiler.reading.shapes import Inference, Value
from htpsim_device.qnn.execution.fp16_overflow import FP16_MAX, OverflowWatch, Probe
from htpsim_device.qnn.files.onnx_file import tensors_in

STANDS_FOR_INFINITY = 1e38
# ONNX Runtime may fuse a normalization together with the Cast before it, and then refuse its own
# node for mixing types. A copy between the two keeps the chain as it is.
_START_A_NORMALIZATION = ("Pow", "ReduceMean")


def in_half_precision(
    model: onnx.ModelProto, inference: Inference, on_htp: Iterable[Operation]
) -> tuple[onnx.ModelProto, OverflowWatch | None]:
    """Return the rewritten model, and how to read overflows from the output that it gains.

    If no operation on HTP has floating-point data, the model comes back as it is.
    """
    floating = [op for op in on_htp if any(x.is_float for x in (*op.activations, *op.outputs))]
    results = {name for op in floating for _, node in op.nodes for name in node.output if name}
    rewriter = _Rewriter(inference.values, {out.name for op in floating for out in op.outputs})
    for node in inference.nodes:
        if results.isdisjoint(node.proto.output):
            rewriter.nodes.append(node.proto)
        else:
            rewriter.rewrite(node)
    watch = rewriter.gather_peaks()
    if watch is None:
        return model, None
    rewritten = onnx.ModelProto()
    rewritten.CopyFrom(model)
    del rewritten.graph.node[:]
    rewritten.graph.node.extend(rewriter.nodes)
    rewritten.graph.output.append(
        helper.make_tensor_value_info(watch.output, TensorProto.FLOAT, [len(watch.probes)])
    )
    _saturate_infinities(rewritten)
    return rewritten, watch


class _Rewriter:
    """Collects the nodes of the rewritten model."""

    def __init__(self, values: Mapping[str, Value], exits: set[str]) -> None:
        """Prepare to round the results in `exits`. The others stay inside a fused operation."""
        self._values = values
        self._exits = exits
        self._names = (name for n in count() if (name := f"htpsim.fp16.{n}") not in values)
        self._as_float32: dict[str, str] = {}
        self._peaks: dict[str, Probe] = {}
        self.nodes: list[onnx.NodeProto] = []

    def rewrite(self, original: NamedNode) -> None:
        """Add a copy of the node that computes in float32 from rounded operands."""
        node = onnx.NodeProto()
        node.CopyFrom(original.proto)
        for index, name in enumerate(node.input):
            if self._type_of(name) not in FLOATS:
                continue
            if index not in parameters_of(node.op_type):
                node.input[index] = self._operand(name, original)
            elif self._type_of(name) == TensorProto.FLOAT16:
                node.input[index] = self._add("Cast", name, to=TensorProto.FLOAT)
        if (
            node.op_type in _START_A_NORMALIZATION
            and self._type_of(original.proto.input[0]) in FLOATS
        ):
            node.input[0] = self._add("Sum", node.input[0])
        self.nodes.append(node)
        for index, name in enumerate(original.proto.output):
            if self._type_of(name) in FLOATS:
                node.output[index] = next(self._names)
                result = self._add("Cast", node.output[index], to=TensorProto.FLOAT)
                if name in self._exits:
                    result = self._rounded(
                        result, Probe(original.name, node.op_type, name, "makes")
                    )
                self._as_float32[name] = result
                self.nodes.append(
                    helper.make_node("Cast", [result], [name], to=self._type_of(name))
                )

    def gather_peaks(self) -> OverflowWatch | None:
        """Join the peaks of all rounded tensors into one output."""
        if not self._peaks:
            return None
        flat = self._add("Constant", value=numpy_helper.from_array(np.array([-1], np.int64)))
        peaks = [self._add("Reshape", peak, flat) for peak in self._peaks]
        return OverflowWatch(self._add("Concat", *peaks, axis=0), list(self._peaks.values()))

    def _type_of(self, name: str) -> int | None:
        return self._values[name].element_type if name else None

    def _operand(self, name: str, reader: NamedNode) -> str:
        """Return the name of a float32 tensor with the operand's rounded values, made once."""
        if name not in self._as_float32:
            wide = self._add("Cast", name, to=TensorProto.FLOAT)
            probe = Probe(reader.name, reader.proto.op_type, name, "reads")
            self._as_float32[name] = self._rounded(wide, probe)
        return self._as_float32[name]

    def _rounded(self, name: str, probe: Probe) -> str:
        """Add the nodes that measure a tensor's peak and round it, and name their result."""
        self._peaks[self._add("ReduceMax", self._add("Abs", name), keepdims=0)] = probe
        half = self._add("Cast", name, to=TensorProto.FLOAT16)
        return self._add("Cast", half, to=TensorProto.FLOAT)

    def _add(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        """Add a node, and return the name of its output."""
        output = next(self._names)
        self.nodes.append(helper.make_node(op_type, inputs, [output], **attributes))
        return output


def _saturate_infinities(model: onnx.ModelProto) -> None:
    """Replace constants near float32's limit, which masks use, by float16's limit.

    Converters are assumed to do the same. Rounding would give infinity, and 0 times that is NaN.
    """
    for tensor in tensors_in(model):
        if tensor.data_type == TensorProto.FLOAT:
            array = numpy_helper.to_array(tensor)
            extreme = np.isfinite(array) & (np.abs(array) >= STANDS_FOR_INFINITY)
            if extreme.any():
                saturated = np.where(extreme, np.copysign(np.float32(FP16_MAX), array), array)
                tensor.CopyFrom(numpy_helper.from_array(saturated, tensor.name))
