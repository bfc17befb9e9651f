"""Identify weights by their contents, so that two models are charged once for what they share."""

import hashlib
from collections.abc import Iterable

import numpy as np
import onnx
from onnx import TensorProto, helper

from htpsim_device.qnn.compiler.network import Operand
from htpsim_device.qnn.compiler.reading.shapes import Inference

CHECKSUM_KEY = "checksum"  # In an outline, this entry of external data stands for the data.


def new_hash() -> "hashlib._Hash":
    return hashlib.sha256()


def constant_digests(model: onnx.ModelProto, inference: Inference) -> dict[str, bytes]:
    """Return a digest of each constant, by name. Equal digests mean equal contents.

    A constant that nodes compute is identified by those nodes and their inputs.
    """
    digests = {tensor.name: _of_tensor(tensor) for tensor in model.graph.initializer}
    for sparse in model.graph.sparse_initializer:
        digests[sparse.values.name] = _digest(*map(_of_tensor, (sparse.values, sparse.indices)))
    for _, node in inference.nodes:
        results = [name for name in node.output if name and inference.values[name].constant]
        if not results:
            continue
        parts = [node.op_type.encode()]
        # The input of a Shape node is no constant, and only its shape matters.
        parts += [
            digests.get(name) or repr(name and inference.values[name].dims).encode()
            for name in node.input
        ]
        parts += [
            _of_tensor(each.t) if each.HasField("t") else each.SerializeToString()
            for each in node.attribute
        ]
        digests |= {name: _digest(b"%d" % index, *parts) for index, name in enumerate(results)}
    return digests


def weight_sizes(weights: Iterable[Operand], digests: dict[str, bytes]) -> dict[str, int]:
    """Return the size of each weight on HTP, by a digest of its contents."""
    # A weight that a fusion made up has no digest. It is shared only if every constant is.
    of_all = _digest(*sorted(digests.values()))
    return {
        _digest(digests.get(each.name, of_all + each.name.encode()), each.type.encode()).hex()[
            :16
        ]: (each.htp_bytes)
        for each in weights
        if each.element_type != TensorProto.INT64  # Shapes and axes, which differ with the sizes.
    }


def _of_tensor(tensor: TensorProto) -> bytes:
    """Return a digest of a tensor's type, shape and data, or of its outline's checksum."""
    checksums = [entry.value for entry in tensor.external_data if entry.key == CHECKSUM_KEY]
    if checksums and not tensor.HasField("raw_data"):
        contents = checksums[-1].encode()
    else:
        contents = _digest_of_data(tensor)
    return _digest(repr((tensor.data_type, list(tensor.dims))).encode(), contents)


def _digest_of_data(tensor: TensorProto) -> bytes:
    """Return the checksum that an outline would give the tensor."""
    digest = new_hash()
    if tensor.HasField("raw_data"):
        digest.update(tensor.raw_data)
    elif tensor.data_type == TensorProto.FLOAT:  # These are the bytes that `raw_data` would hold.
        digest.update(np.array(tensor.float_data, "<f4").data)
    elif tensor.data_type in helper.get_all_tensor_dtypes():
        field = helper.tensor_dtype_to_field(tensor.data_type)
        digest.update(TensorProto(**{field: getattr(tensor, field)}).SerializeToString())
    return digest.hexdigest().encode()


def _digest(*parts: bytes) -> bytes:
    digest = new_hash()
    for part in parts:
        digest.update(b"%d:%s" % (len(part), part))
    return digest.digest()
