"""Continues a prompt greedily, and prints the tokens: `python generate.py PROVIDER MODEL TOKEN...`.

One session takes the prompt, and another one token at a time. Both are bound to the same cache,
which with QNN is in shared memory, as every other tensor is.
"""

import sys

import numpy as np
import onnxruntime as ort

CACHE_TOKENS, NEW_TOKENS, ROPE_BASE = 32, 12, 100_000
provider, model, *prompt = sys.argv[1:]
memory = ort.OrtMemoryInfo(
    "QnnHtpShared" if provider == "QNNExecutionProvider" else "Cpu",
    ort.OrtAllocatorType.ORT_DEVICE_ALLOCATOR,
    0,
    ort.OrtMemType.CPU,
)
cache = {}


def allocated(port):
    dtype = np.int32 if port.name == "ids" else np.float32
    where = {"memory_info": memory} if memory.name != "Cpu" else {}
    tensor = ort.OrtValue.ortvalue_from_shape_and_type(port.shape, dtype, **where)
    tensor.numpy()[...] = 0
    return tensor


class Step:
    """A session for a fixed number of tokens, with all of its tensors bound once."""

    def __init__(self, tokens):
        options = ort.SessionOptions()
        options.add_free_dimension_override_by_name("tokens", tokens)
        options.add_free_dimension_override_by_name("all_tokens", CACHE_TOKENS + tokens)
        settings = {"enable_htp_shared_memory_allocator": "1"} if memory.name != "Cpu" else {}
        self.session = ort.InferenceSession(model, options, [(provider, settings)])
        self.binding, self.tensors = self.session.io_binding(), {}
        for port in self.session.get_inputs():
            holder = cache if port.name.startswith(("key", "value")) else self.tensors
            if port.name not in holder:
                holder[port.name] = allocated(port)
            self.binding.bind_ortvalue_input(port.name, holder[port.name])
        for port in self.session.get_outputs():
            self.tensors[port.name] = allocated(port)
            self.binding.bind_ortvalue_output(port.name, self.tensors[port.name])

    def next_token(self, ids, cached):
        """Run `ids` after the `cached` tokens before them, and add them to the cache."""
        arrays = {name: tensor.numpy() for name, tensor in self.tensors.items()}
        count, width = arrays["cos"].shape
        rates = ROPE_BASE ** -(np.arange(0, width, 2) / width)
        angles = np.tile(np.outer(cached + np.arange(count), rates), 2)
        arrays["ids"][:], arrays["cos"][:], arrays["sin"][:] = ids, np.cos(angles), np.sin(angles)
        arrays["mask"][:, :CACHE_TOKENS] = np.where(np.arange(CACHE_TOKENS) < cached, 0, -1e4)
        arrays["mask"][:, CACHE_TOKENS:] = np.triu(np.full((count, count), -1e4), 1)
        self.session.run_with_iobinding(self.binding)
        for name, tensor in cache.items():
            tensor.numpy()[:, cached : cached + count] = arrays[f"new_{name}"]
        return int(arrays["logits"][-1].argmax())


prefill, decode = Step(len(prompt)), Step(1)
tokens = [prefill.next_token(list(map(int, prompt)), 0)]
for cached in range(len(prompt), len(prompt) + NEW_TOKENS - 1):
    tokens.append(decode.next_token(tokens[-1:], cached))
print(*tokens)
