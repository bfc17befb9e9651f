"""A declared graph: it takes memory and checks its bindings, but has no operators."""

import hashlib

import numpy as np

from htpsim_device.memory.ranges import PAGE_BYTES
from htpsim_device.qnn.engines.base import Arrays

# Even reading a page makes it resident, and these graphs' tensors can take gigabytes.
_TOUCHED_BYTES = PAGE_BYTES


class DeclaredProgram:
    """Stands in for the operators of a declared or compiled graph, with made-up results."""

    def __init__(self, seed: int) -> None:
        self._seed = seed

    def run(self, inputs: Arrays, outputs: Arrays) -> Arrays:
        """Fill the first page of each output with values that follow from the seed and inputs.

        Every output is written in place, so the result is always empty.
        """
        digest = hashlib.blake2b(digest_size=16)
        for name in sorted(inputs):
            digest.update(inputs[name].reshape(-1).view(np.uint8)[:_TOUCHED_BYTES].data)
        chance = np.random.default_rng([self._seed, int.from_bytes(digest.digest())])
        for name in sorted(outputs):
            head = outputs[name].reshape(-1)[: _TOUCHED_BYTES // outputs[name].itemsize]
            if head.dtype.kind in "iu":
                head[:] = np.frombuffer(chance.bytes(head.nbytes), head.dtype)
            else:  # Random bytes would hold NaNs, which compare unequal, and invalid booleans.
                values = chance.uniform(-1, 1, head.size)
                head[:] = values > 0 if head.dtype.kind == "b" else values
        return {}
