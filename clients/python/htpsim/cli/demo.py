"""`htpsim demo`: one camera buffer and two graphs, the wrong ways and the right one."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

import htpsim
from htpsim.cli.terminal import out, show_finding

FRAME = (1, 3, 224, 224)
FRAME_BYTES = 4 * 3 * 224 * 224
RUNS = 100


def demo() -> None:
    """Share one camera buffer between two graphs: in two wrong ways, and then correctly."""
    _show("1. Wrong: register the frame again before every run", _register_every_run)
    _show("2. Wrong: cache the handle by address alone", _cache_by_address)
    _show("3. Right: register once, and let both graphs read it in place", _register_once)


def _show(title: str, scenario: Callable[[htpsim.Context, htpsim.Buffer], str]) -> None:
    """Run a scenario on a new device, and print its findings, its outcome and what it copied."""
    out.print(f"\n{title}\n", style="bold")
    with htpsim.Device("SM8650") as dev:
        frame = dev.alloc(FRAME_BYTES, kind="ion", name="camera")
        outcome = scenario(dev.context(), frame)
        for finding in dev.findings():
            show_finding(finding, within=Path(__file__).parent)
            out.print()
        stats = dev.stats()
        out.print(outcome)
        out.print(f"copied_bytes = {stats.copied_bytes}, zero_copy_bytes = {stats.zero_copy_bytes}")


def _register_every_run(ctx: htpsim.Context, frame: htpsim.Buffer) -> str:
    graph = _reducer(ctx, "ReduceMean", "float32", FRAME)
    refusals = 0
    for _ in range(RUNS):
        image: htpsim.Tensor
        try:
            image = ctx.register(frame, "float32", FRAME)
        except htpsim.DeviceError:  # Runtimes log the error, and fall back to copying.
            refusals += 1
            image = frame.tensor("float32", FRAME)
        graph.run({"image": image})
    return f"All {RUNS} runs gave results, but {refusals} of them logged an error and copied."


def _cache_by_address(ctx: htpsim.Context, frame: htpsim.Buffer) -> str:
    graph = _reducer(ctx, "ReduceMax", "uint8", (1, 3, 448, 448))
    handles = {frame.address: ctx.register(frame, "float32", FRAME)}
    try:
        graph.run({"image": handles[frame.address]})
    except htpsim.DeviceError as error:
        return f"The run was refused: {error.rule}."
    return "The run was accepted."


def _register_once(ctx: htpsim.Context, frame: htpsim.Buffer) -> str:
    graphs = [_reducer(ctx, op, "float32", FRAME) for op in ("ReduceMean", "ReduceMax")]
    image = ctx.register(frame, "float32", FRAME)
    for step in range(RUNS):
        image.array[:] = np.linspace(0, step, FRAME[-1])  # The camera fills the frame in place.
        mean, peak = (graph.run({"image": image})["result"].array.item() for graph in graphs)
    return f"Both graphs ran on {RUNS} frames. The last has mean {mean:.1f} and peak {peak:.1f}."


def _reducer(ctx: htpsim.Context, op: str, dtype: str, shape: tuple[int, ...]) -> htpsim.Graph:
    """Build a graph that reduces a whole image to one number with the ONNX operator `op`."""
    return ctx.build(
        name=op,
        inputs=[{"name": "image", "dtype": dtype, "shape": shape}],
        outputs=[{"name": "result", "dtype": dtype, "shape": [1, 1, 1, 1]}],
        nodes=[{"op": op, "inputs": ["image"], "outputs": ["result"]}],
    )
