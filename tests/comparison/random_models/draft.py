"""A model of one node while it is being drawn, and the tensors that the node reads."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

# For each quantization scheme, the types of its activations and of its weights.
SCHEMES = {
    "w8a8": ("uint8", "uint8"),
    "signed w8a8": ("int8", "int8"),
    "w8a16": ("uint16", "uint8"),
    "signed w8a16": ("uint16", "int8"),
    "w16a16": ("uint16", "uint16"),
    "signed w16a16": ("int16", "int16"),
}
_SCALE = np.float32(0.02)


class Draft:
    """`kind` is the element type of the node's data, or a key of `SCHEMES`."""

    def __init__(self, chance, op, kind, rank):
        self.chance, self.op, self.kind, self.rank = chance, op, kind, rank
        self.dtype = "float32" if kind in SCHEMES else kind
        self.opset = 21
        self.domain = ""
        self.outputs = 1
        self._inputs, self._constants, self._nodes = [], [], []
        self._count = 0

    def pick(self, *choices):
        return self.chance.choice(choices)

    def sometimes(self, share=0.5):
        return self.chance.random() < share

    def some(self, **choices):
        """Attributes: each is left out half of the time, or else takes one of its choices."""
        return {name: self.pick(*values) for name, values in choices.items() if self.sometimes()}

    def shape(self, rank=None):
        return [self.pick(1, 2, 3, 4, 4, 6) for _ in range(self.rank if rank is None else rank)]

    def axis(self):
        return self.chance.randrange(-self.rank, self.rank) if self.rank else 0

    def axes(self):
        chosen = self.chance.sample(range(self.rank), self.chance.randint(0, self.rank))
        return [axis - self.rank * self.sometimes(0.3) for axis in chosen]

    def data(self, shape):
        """An input of the graph, which is quantized if the draft is."""
        name = self.input(shape, self.dtype)
        return self._requantized(name) if self.kind in SCHEMES else name

    def input(self, shape, dtype):
        name = self._new_name()
        element_type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self._inputs.append(helper.make_tensor_value_info(name, element_type, shape))
        return name

    def constant(self, values, dtype=None):
        name = self._new_name()
        self._constants.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def parameter(self, values, dtype="int64"):
        """Nearly always a constant."""
        if self.sometimes(0.07):
            return self.input(np.shape(values), dtype)
        return self.constant(values, dtype)

    def operand(self, shape):
        """Data, or a constant of the same type."""
        return self.data(shape) if self.sometimes() else self._stored(shape, 0)

    def weight(self, shape, channel_axis=None):
        if self.sometimes(0.1):
            return self.data(shape)
        return self._stored(shape, 1, channel_axis if self.sometimes(0.3) else None)

    def bias(self, shape):
        if self.kind not in SCHEMES:
            return self.weight(shape)
        stored = self.constant(np.full(shape, 3, "int32"))
        return self._add("DequantizeLinear", stored, self.constant(_SCALE**2))

    def model(self, inputs, attributes):
        results = [self._new_name() for _ in range(self.outputs)]
        self._nodes.append(
            helper.make_node(self.op, inputs, results, "node", domain=self.domain, **attributes)
        )
        model = self._inferred(results)
        if self.kind in SCHEMES:
            floats = [
                port.type.tensor_type.elem_type in (onnx.TensorProto.FLOAT, 0)
                for port in model.graph.output
            ]
            pairs = zip(results, floats, strict=True)
            model = self._inferred([self._requantized(x) if real else x for x, real in pairs])
        return model

    def _inferred(self, results):
        ports = [onnx.ValueInfoProto(name=name) for name in results]
        graph = helper.make_graph(self._nodes, "random", self._inputs, ports, self._constants)
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
        model = onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
        for port in model.graph.output:
            if not port.type.tensor_type.elem_type:  # ONNX does not know ONNX Runtime's operators.
                port.type.tensor_type.elem_type = self._inputs[0].type.tensor_type.elem_type
        return model

    def _stored(self, shape, role, channel_axis=None):
        values = np.random.default_rng(self.chance.getrandbits(32)).integers(2, 9, shape)
        if self.kind not in SCHEMES:
            return self.constant(values, self.dtype)
        dtype = SCHEMES[self.kind][role]
        channels = () if channel_axis is None else (shape[channel_axis],)
        scale, zero = np.full(channels, _SCALE), np.zeros(channels, dtype)
        names = map(self.constant, (values.astype(dtype), scale, zero))
        return self._add("DequantizeLinear", *names, **({"axis": channel_axis} if channels else {}))

    def _requantized(self, name):
        encoding = self.constant(_SCALE), self.constant(0, SCHEMES[self.kind][0])
        stored = self._add("QuantizeLinear", name, *encoding)
        return self._add("DequantizeLinear", stored, *encoding)

    def _add(self, op, *inputs, **attributes):
        name = self._new_name()
        self._nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        return name

    def _new_name(self):
        self._count += 1
        return f"t{self._count}"
