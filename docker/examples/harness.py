"""An integration test: two graphs read the camera's frames in place. It exits 1 on any fault.

Usage: harness.py CAMERA_SOCKET
"""

import socket
import sys
import time
from collections.abc import Iterator

import htpsim

SHAPE = (480, 640)
WAIT_SECONDS = 60


def frames(path: str) -> Iterator[tuple[str, int]]:
    """The id of each frame's buffer, and the brightness that the camera gave it."""
    with socket.socket(socket.AF_UNIX) as camera:
        deadline_s = time.monotonic() + WAIT_SECONDS
        while camera.connect_ex(path) != 0:
            if time.monotonic() > deadline_s:
                sys.exit(f"no camera is listening on {path}")
            time.sleep(0.1)
        with camera.makefile("rw") as lines:
            while line := lines.readline():
                buffer_id, brightness = line.split()
                yield buffer_id, int(brightness)
                print(file=lines, flush=True)


def graph_of(ctx: htpsim.Context, op: str, shape: tuple[int, ...]) -> htpsim.Graph:
    return ctx.build(
        [{"name": "image", "dtype": "uint8", "shape": SHAPE}],
        [{"name": "result", "dtype": "uint8", "shape": shape}],
        [{"op": op, "inputs": ["image"], "outputs": ["result"]}],
    )


def main(camera_path: str) -> None:
    with htpsim.connect(device="default") as dev, dev.process("harness") as harness:
        ctx = harness.context()
        peak, rotate = graph_of(ctx, "ReduceMax", (1, 1)), graph_of(ctx, "Transpose", SHAPE[::-1])
        images: dict[str, htpsim.Tensor] = {}
        faults, count = [], 0
        for buffer_id, brightness in frames(camera_path):
            count += 1
            if buffer_id not in images:  # Once a buffer, for both graphs.
                images[buffer_id] = ctx.register(harness.buffer(buffer_id), "uint8", SHAPE)
            image = images[buffer_id]
            results = [graph.run({"image": image})["result"] for graph in (peak, rotate)]
            if not all((tensor.array == brightness).all() for tensor in (image, *results)):
                faults.append(f"frame {count} does not have the brightness {brightness}")
        faults += map(str, dev.findings(severity="error"))
        copied_bytes = dev.stats().copied_bytes
    print(f"{count} frames in {len(images)} buffers, 2 graphs, {copied_bytes} bytes copied")
    if faults or copied_bytes or not count:
        sys.exit("\n".join(["FAILED", *faults]))


if __name__ == "__main__":
    main(*sys.argv[1:])
