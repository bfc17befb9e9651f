"""A kernel that fetches the next tile while it works on this one: two wrong versions, one right.

A server can load the same kernels: `htpsim serve --kernels double_buffering.py`.
"""

from collections.abc import Iterator

import numpy as np

import htpsim
from htpsim import Dsp, DspTensor

TILE = 2048  # Elements: 8 KiB of float32.
VTCM_BYTES = 20 * 1024  # Two tiles, and 4 KiB to spare.


def prefetched(
    dsp: Dsp, x: DspTensor, pair: list[htpsim.Tile]
) -> Iterator[tuple[slice, DspTensor, htpsim.DspCopy]]:
    """Yield each part of `x` with its tile and its copy, after starting the next part's copy."""
    previous = None
    for index, start in enumerate(range(0, len(x), TILE)):
        part = slice(start, start + TILE)
        tile = pair[index % 2][: len(x[part])]
        started = part, tile, dsp.copy(x[part], tile, wait=False)
        if previous:
            yield previous
        previous = started
    if previous:
        yield previous


@htpsim.kernel("forgets_to_wait")
def forgets_to_wait(dsp: Dsp, inputs: list[DspTensor], outputs: list[DspTensor]) -> None:
    pair = [dsp.vtcm("float32", TILE, name=name) for name in ("ping", "pong")]
    for part, tile, _ in prefetched(dsp, inputs[0], pair):
        outputs[0][part].write(tile.read() ** 2)  # The copy may not have arrived.


@htpsim.kernel("fragments_the_pool")
def fragments_the_pool(dsp: Dsp, inputs: list[DspTensor], outputs: list[DspTensor]) -> None:
    with dsp.vtcm("uint8", 6 * 1024, name="set-up"):
        dsp.vtcm("uint8", 1024, name="table")  # It outlives the tile below it, and splits the pool.
    ping = dsp.vtcm("float32", TILE, name="ping")
    pong = dsp.vtcm("float32", TILE, name="pong")  # 11 KiB are free, in two gaps.
    square(dsp, inputs[0], outputs[0], [ping, pong])


@htpsim.kernel("right")
def right(dsp: Dsp, inputs: list[DspTensor], outputs: list[DspTensor]) -> None:
    dsp.vtcm("uint8", 1024, name="table")  # Allocate first what lives longest.
    dsp.vtcm("uint8", 6 * 1024, name="set-up").close()
    square(dsp, inputs[0], outputs[0], [dsp.vtcm("float32", TILE) for _ in range(2)])


def square(dsp: Dsp, x: DspTensor, y: DspTensor, pair: list[htpsim.Tile]) -> None:
    for part, tile, copy in prefetched(dsp, x, pair):
        copy.wait()
        y[part].write(tile.read() ** 2)


def main() -> None:
    versions = [forgets_to_wait, fragments_the_pool, right]
    values = np.arange(10_000, dtype=np.float32)
    with htpsim.Device(kernels=versions) as dev:
        vtcm = dev.reserve_vtcm(VTCM_BYTES)
        x, y = (dev.alloc(values.nbytes).tensor("float32", values.shape) for _ in range(2))
        x.write(values)
        for version in versions:
            try:
                dev.kernel(version, reservation=vtcm).invoke([x], [y])
            except htpsim.DeviceError as error:
                print(f"{version.name}: {error}\n")
            else:
                print(f"{version.name}: correct is {np.array_equal(y.read(), values**2)}")


if __name__ == "__main__":
    main()
