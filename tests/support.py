"""What many tests share: a server process, tiny graphs, and the check for a refusal."""

import contextlib
import inspect
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from onnx import helper, numpy_helper

import htpsim

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "clients" / "examples"
KIB, MIB, GIB = 2**10, 2**20, 2**30


@dataclass
class Server:
    process: subprocess.Popen
    url: str
    socket: Path

    @property
    def socket_url(self):
        return f"unix://{self.socket}"


@contextlib.contextmanager
def serving(folder, *options, **popen):
    """Run `htpsim serve` on a free loopback port, and on a socket in `folder`."""
    socket = folder / "htpsim.sock"
    command = [sys.executable, "-m", "htpsim", "serve", "--port", "0", "--socket", socket, *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **popen) as process:
        try:
            url, _ = (process.stdout.readline().split()[-1] for _ in range(2))
            yield Server(process, url, socket)
        finally:
            process.terminate()


@contextlib.contextmanager
def refused(rule, code=...):
    """Expect a broken rule, with the device's code if one is given. Yields pytest's record."""
    with pytest.raises(htpsim.RuleBroken) as caught:
        yield caught
    assert caught.value.rule == rule, str(caught.value)
    if code is not ...:
        assert (caught.value.code and caught.value.code.value) == code


def rules(findings):
    return [finding.rule for finding in findings]


def next_line():
    """Return the site (`file:line`) of the caller's next line."""
    caller = inspect.currentframe().f_back
    return f"{caller.f_code.co_filename}:{caller.f_lineno + 1}"


def port(name, shape=(4,), dtype="float32"):
    """Describe a graph's input or output, as `Context.build` takes it."""
    return {"name": name, "dtype": dtype, "shape": list(shape)}


def node(op, inputs, outputs, **attributes):
    """Describe a node for `Context.build`. Spaces separate its inputs' and outputs' names."""
    return {
        "op": op,
        "inputs": inputs.split(),
        "outputs": outputs.split(),
        "attributes": attributes,
    }


def unary(ctx, op="Neg", shape=(4,), dtype="float32", **options):
    """Build a graph of one operator, from `x` to `y`."""
    ports = [port("x", shape, dtype)], [port("y", shape, dtype)]
    return ctx.build(*ports, [node(op, "x", "y")], **options)


def declared(ctx, weights_bytes=0, spill_fill_bytes=0, **options):
    """Declare a graph from `x` to `y` that has only sizes, and no operators."""
    return ctx.declare([port("x")], [port("y")], weights_bytes, spill_fill_bytes, **options)


def registered(dev, ctx, values, dtype="float32", **options):
    """Put `values` in a new buffer, and return their registration in `ctx`."""
    values = np.asarray(values, dtype)
    tensor = ctx.register(dev.alloc(max(values.nbytes, 1), **options), dtype, values.shape)
    tensor.write(values)
    return tensor


def onnx_model(inputs, outputs, nodes, constants=None, opset=21):
    """Build a `ModelProto` from the same dictionaries that `Context.build` takes."""

    def value(spec):
        element_type = helper.np_dtype_to_tensor_dtype(np.dtype(spec["dtype"]))
        return helper.make_tensor_value_info(spec["name"], element_type, spec["shape"])

    graph = helper.make_graph(
        [helper.make_node(n["op"], n["inputs"], n["outputs"], **n["attributes"]) for n in nodes],
        "test",
        list(map(value, inputs)),
        list(map(value, outputs)),
        [numpy_helper.from_array(array, name) for name, array in (constants or {}).items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)


def holdings(dev):
    """Return the counters that a refused call must leave unchanged."""
    return dev.stats().model_dump(exclude={"time_us"})


def run_python(*arguments, **options):
    """Run a fresh interpreter, require it to succeed, and return its output."""
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def minilm_path():
    """Return the path of the quantized MiniLM, which is downloaded once and then cached."""
    from huggingface_hub import hf_hub_download

    return hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx")


def resident_bytes(pid="self"):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmRSS:")[1].split()[0]) * KIB


def filled(dev, values, dtype="float32", kind="rpcmem"):
    """Return a tensor that holds `values`, in a new buffer."""
    values = np.asarray(values, dtype)
    tensor = dev.alloc(max(values.nbytes, 1), kind).tensor(dtype, values.shape)
    tensor.write(values)
    return tensor


def room(dev, shape, dtype="float32", kind="rpcmem"):
    """Return a tensor of zeros in a new buffer, to receive an output."""
    return filled(dev, np.zeros(shape), dtype, kind)


@contextlib.contextmanager
def running(function, mode="strict", profile="SM8650", **overrides):
    """Make an in-process device, and yield it with `function` opened on it as a kernel."""
    definition = htpsim.kernel("own")(function)
    with htpsim.Device(profile, mode=mode, overrides=overrides, kernels=[definition]) as dev:
        yield dev, dev.kernel("own")


def line_with(function, text):
    """Return the site (`file:line`) of the first line of `function` that holds `text`."""
    lines, first = inspect.getsourcelines(function)
    index = next(index for index, line in enumerate(lines) if text in line)
    return f"{inspect.getsourcefile(function)}:{first + index}"


def line_of(source, text):
    """Return the number of the first line that holds `text`, in a file or in a string of code."""
    lines = (source if isinstance(source, str) else source.read_text()).splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)
