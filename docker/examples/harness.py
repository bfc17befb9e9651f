"""An integration test: two graphs and a skel read the camera's frames in place.

Usage: harness.py CAMERA_SOCKET

The server must have the skel of clients/examples/dsp. It exits 1 on any fault.
"""

import socket
import sys
import time
from collections.abc import Iterator

import numpy as np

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


class Inverter:
    """Makes the negative of a frame on the DSP: the mean of it and itself, through a table."""

    def __init__(self, dev: htpsim.Device) -> None:
        session = dev.session()
        table = dev.alloc(8192)
        table.write(255 - np.arange(4096, dtype=np.uint16) // 16)
        session.map(table, "fd_delayed")
        self._qadd = dev.kernel("qadd", session=session)
        # FastRPC always copies a call's numbers, so these bytes are no fault.
        self.scalar_bytes = self._qadd.call("use_table", fd=table.fd).copied_bytes
        self._negative = dev.alloc(SHAPE[0] * SHAPE[1]).tensor("uint8", SHAPE)

    def run(self, image: htpsim.Tensor) -> htpsim.Tensor:
        y = self._negative
        result = self._qadd.call("run", a=image, a_weight=128, b=image, b_weight=128, y=y)
        self.scalar_bytes += result.copied_bytes - sum(a.copied_bytes for a in result.arguments)
        return y


def main(camera_path: str) -> None:
    with htpsim.connect(device="default") as dev, dev.process("harness") as harness:
        ctx = harness.context()
        peak, rotate = graph_of(ctx, "ReduceMax", (1, 1)), graph_of(ctx, "Transpose", SHAPE[::-1])
        inverter = Inverter(harness)
        images: dict[str, htpsim.Tensor] = {}
        faults, count = [], 0
        for buffer_id, brightness in frames(camera_path):
            count += 1
            if buffer_id not in images:  # Once a buffer, for both graphs and the skel.
                buffer = harness.buffer(buffer_id)
                buffer.register_fastrpc()
                images[buffer_id] = ctx.register(buffer, "uint8", SHAPE)
            image = images[buffer_id]
            results = [graph.run({"image": image})["result"] for graph in (peak, rotate)]
            if not all((tensor.array == brightness).all() for tensor in (image, *results)):
                faults.append(f"frame {count} does not have the brightness {brightness}")
            if not (inverter.run(image).array == 255 - brightness).all():
                faults.append(f"the negative of frame {count} is wrong")
        faults += map(str, dev.findings(severity="error"))
        copied_bytes = dev.stats().copied_bytes - inverter.scalar_bytes
    print(f"{count} frames in {len(images)} buffers, 2 graphs, 1 skel, {copied_bytes} bytes copied")
    if faults or copied_bytes or not count:
        sys.exit("\n".join(["FAILED", *faults]))


if __name__ == "__main__":
    main(*sys.argv[1:])
