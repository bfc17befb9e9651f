"""Fits a 3 GB language model into one session. Its graphs are declared by size, with no file.

Each of four shards has a prefill and a decode graph, and a KV cache that both update in place.
"""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any, NamedTuple

import htpsim

MIB = 2**20
SESSION_BYTES = 3277 * MIB  # 3.2 GiB.
SHARDS = 4
WEIGHTS_BYTES = 700 * MIB
SPILL_FILL_BYTES = {"prefill": 120 * MIB, "decode": 40 * MIB}
TOKENS_AT_ONCE = {"prefill": 128, "decode": 1}
WIDTH = 4096
CACHE_SHAPE = (2, 8, 2048, 1024)  # 64 MiB of float16.


class Shard(NamedTuple):
    """One part of the model: for each phase, its graph and the tensors that it runs on."""

    graphs: dict[str, htpsim.Graph]
    inputs: dict[str, dict[str, htpsim.Registration]]
    outputs: dict[str, dict[str, htpsim.Registration]]


class LanguageModel:
    """Generates tokens, and recovers from a restart of the DSP.

    Its host buffers survive a restart, and it rebuilds everything else. With `share`, a shard's two
    graphs share their weights, and all graphs share one spill-fill buffer.
    """

    def __init__(self, dev: htpsim.Device, cleanup: ExitStack, *, share: bool) -> None:
        self._dev = dev
        self._share = share
        self._hidden = [
            cleanup.enter_context(dev.alloc(2 * 128 * WIDTH, name=f"hidden {index}"))
            for index in range(SHARDS + 1)
        ]
        self._caches = [
            cleanup.enter_context(dev.alloc(64 * MIB, name=f"KV cache {index}"))
            for index in range(SHARDS)
        ]
        self._on_dsp = cleanup.enter_context(ExitStack())
        self._shards = list(self._build())

    def generate(self, prompt: bytes, count: int) -> list[int]:
        self._hidden[0].write(prompt)
        tokens = [self._step("prefill")]
        while len(tokens) < count:
            self._hidden[0].write(tokens[-1].to_bytes(2))
            tokens.append(self._step("decode"))
        return tokens

    def _step(self, phase: str) -> int:
        """Run every shard once, and return the next token."""
        for index in range(SHARDS):
            try:
                self._run(index, phase)
            except htpsim.DeviceError as error:
                if error.rule != "stale-after-restart":
                    raise
                self._on_dsp.close()
                self._shards = list(self._build())
                self._run(index, phase)  # Earlier shards' results are still in their buffers.
        return int.from_bytes(self._hidden[-1].read(size=2))

    def _run(self, index: int, phase: str) -> None:
        shard = self._shards[index]
        shard.graphs[phase].run(shard.inputs[phase], shard.outputs[phase])

    def _build(self) -> Iterator[Shard]:
        """Make all that lives on the DSP: a session, and each shard's graphs and registrations."""
        keep = self._on_dsp.enter_context
        session = keep(self._dev.session())
        group: dict[str, Any] = {"spill_fill_bytes": max(SPILL_FILL_BYTES.values())}
        for index in range(SHARDS):
            ctx = keep(self._dev.context(session, **(group if self._share else {})))
            if index == 0:
                group = {"spill_fill_group": ctx}
            graphs = {phase: keep(self._declare(ctx, index, phase)) for phase in TOKENS_AT_ONCE}
            shard = Shard(graphs, {}, {})
            cache = keep(ctx.register(self._caches[index], "float16", CACHE_SHAPE))
            for phase, tokens in TOKENS_AT_ONCE.items():
                x, y = (
                    keep(ctx.register(buffer, "float16", (tokens, WIDTH)))
                    for buffer in self._hidden[index : index + 2]
                )
                shard.inputs[phase] = {"x": x, "past": cache}
                shard.outputs[phase] = {"y": y, "present": cache}
            yield shard

    def _declare(self, ctx: htpsim.Context, index: int, phase: str) -> htpsim.Graph:
        hidden = {"dtype": "float16", "shape": (TOKENS_AT_ONCE[phase], WIDTH)}
        cache = {"dtype": "float16", "shape": CACHE_SHAPE}
        return ctx.declare(
            name=f"shard {index} {phase}",
            inputs=[{"name": "x", **hidden}, {"name": "past", **cache}],
            outputs=[{"name": "y", **hidden}, {"name": "present", **cache}],
            aliases={"present": "past"},
            weights_bytes=WEIGHTS_BYTES,
            spill_fill_bytes=SPILL_FILL_BYTES[phase],
            weights="shard" if self._share else None,
        )


def chat(dev: htpsim.Device, *, share: bool = True, count: int = 2) -> list[int]:
    with ExitStack() as cleanup:
        return LanguageModel(dev, cleanup, share=share).generate(b"Once upon a time", count)


def main() -> None:
    with htpsim.Device(overrides={"address_space_bytes": SESSION_BYTES}) as dev:
        try:
            chat(dev, share=False)
        except htpsim.DeviceError as error:
            print(f"With nothing shared:\n{error}\n")

        print("With weights and spill-fill shared:", chat(dev, count=8))

        restart = dev.inject("execute", nth=15, effect="restart")
        print("Across a restart in mid-generation:", chat(dev, count=8))
        print(f"restarted: {restart.fired}, leaks: {len(dev.close())}")


if __name__ == "__main__":
    main()
