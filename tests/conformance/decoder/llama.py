"""Writes SmolLM2-135M, from its published weights, as an ONNX model with a KV cache of fixed size.

HTP needs fixed shapes, so the model has the form that Qualcomm's have. It takes the whole cache and
a mask, and gives the keys and values of its `tokens` new tokens, which the program then stores.
"""

import json
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download

from tests.support import node, onnx_model, port

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
CACHE_TOKENS = 32


def downloaded(file):
    return Path(hf_hub_download(REPOSITORY, file))


def _read_weights():
    """Read a safetensors file of bfloat16, which is the upper half of float32."""
    raw = downloaded("model.safetensors").read_bytes()
    header_bytes = int.from_bytes(raw[:8], "little")
    header, data = json.loads(raw[8 : 8 + header_bytes]), memoryview(raw)[8 + header_bytes :]
    weights = {}
    for name, entry in header.items():
        if name != "__metadata__":
            halves = np.frombuffer(data[slice(*entry["data_offsets"])], np.uint16)
            values = (halves.astype(np.uint32) << 16).view(np.float32)
            weights[name.removeprefix("model.")] = values.reshape(entry["shape"])
    return weights


class _Llama:
    def __init__(self):
        self.config = json.loads(downloaded("config.json").read_text())
        self.heads = self.config["num_attention_heads"]
        self.kv_heads = self.config["num_key_value_heads"]
        self.head_width = self.config["hidden_size"] // self.heads
        self.weights, self.nodes, self.constants = _read_weights(), [], {}

    def add(self, op, *inputs, output=None, **attributes):
        """Add a node. An input that is no name becomes a constant."""
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        output = output or f"t{len(self.nodes)}"
        self.nodes.append(node(op, " ".join(names), output, **attributes))
        return output

    def constant(self, value):
        name = f"c{len(self.constants)}"
        self.constants[name] = np.asarray(value, np.float32 if type(value) is float else None)
        return name

    def linear(self, x, name, **output):
        return self.add("MatMul", x, self.weights[f"{name}.weight"].T, **output)

    def norm(self, x, name):
        mean = self.add("ReduceMean", self.add("Mul", x, x), [-1])
        root = self.add("Sqrt", self.add("Add", mean, self.config["rms_norm_eps"]))
        return self.add("Mul", self.add("Div", x, root), self.weights[f"{name}.weight"])

    def by_head(self, x, heads, **output):
        split = self.add("Reshape", x, [-1, heads, self.head_width])
        return self.add("Transpose", split, perm=[1, 0, 2], **output)

    def rotated(self, x, **output):
        half = self.head_width // 2
        first, second = (self.add("Slice", x, [at], [at + half], [2]) for at in (0, half))
        turned = self.add("Concat", self.add("Neg", second), first, axis=2)
        return self.add("Add", self.add("Mul", x, "cos"), self.add("Mul", turned, "sin"), **output)

    def attention(self, x, layer):
        name = f"layers.{layer}.self_attn"
        query = self.rotated(self.by_head(self.linear(x, f"{name}.q_proj"), self.heads))
        key = self.by_head(self.linear(x, f"{name}.k_proj"), self.kv_heads)
        self.rotated(key, output=f"new_key_{layer}")
        self.by_head(self.linear(x, f"{name}.v_proj"), self.kv_heads, output=f"new_value_{layer}")
        for_each_head = np.arange(self.heads) // (self.heads // self.kv_heads)
        keys, values = (
            self.add("Gather", self.add("Concat", of, f"new_{of}", axis=1), for_each_head)
            for of in (f"key_{layer}", f"value_{layer}")
        )
        scores = self.add("MatMul", query, self.add("Transpose", keys, perm=[0, 2, 1]))
        scores = self.add("Add", self.add("Mul", scores, self.head_width**-0.5), "mask")
        mixed = self.add("MatMul", self.add("Softmax", scores), values)
        joined = self.add("Transpose", mixed, perm=[1, 0, 2])
        rows = self.add("Reshape", joined, [-1, self.config["hidden_size"]])
        return self.linear(rows, f"{name}.o_proj")

    def feed_forward(self, x, layer):
        name = f"layers.{layer}.mlp"
        gate = self.linear(x, f"{name}.gate_proj")
        gate = self.add("Mul", gate, self.add("Sigmoid", gate))
        hidden = self.add("Mul", gate, self.linear(x, f"{name}.up_proj"))
        return self.linear(hidden, f"{name}.down_proj")

    def model(self):
        layers = range(self.config["num_hidden_layers"])
        x = self.add("Gather", self.weights["embed_tokens.weight"], "ids")
        for layer in layers:
            normed = self.norm(x, f"layers.{layer}.input_layernorm")
            x = self.add("Add", x, self.attention(normed, layer))
            normed = self.norm(x, f"layers.{layer}.post_attention_layernorm")
            x = self.add("Add", x, self.feed_forward(normed, layer))
        self.linear(self.norm(x, "norm"), "embed_tokens", output="logits")
        caches = [f"{part}_{layer}" for layer in layers for part in ("key", "value")]
        inputs = [port("ids", ["tokens"], "int32"), port("mask", ["tokens", "all_tokens"])]
        inputs += [port(name, ["tokens", self.head_width]) for name in ("cos", "sin")]
        inputs += [port(name, [self.kv_heads, CACHE_TOKENS, self.head_width]) for name in caches]
        outputs = [port("logits", ["tokens", self.config["vocab_size"]])]
        outputs += [port(f"new_{n}", [self.kv_heads, "tokens", self.head_width]) for n in caches]
        return onnx_model(inputs, outputs, self.nodes, self.constants)


def save(folder):
    onnx.save(_Llama().model(), folder / "model.onnx", save_as_external_data=True, location="data")
