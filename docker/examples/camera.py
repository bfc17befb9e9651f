"""A camera service: it fills a ring of ION buffers, and lends each frame to one consumer.

Usage: camera.py SOCKET

No pixel crosses SOCKET. The camera sends a line, "BUFFER BRIGHTNESS", and the consumer answers
with an empty one when it has finished with that frame.
"""

import contextlib
import socket
import sys
from pathlib import Path

import htpsim

FRAME_BYTES = 480 * 640
FRAMES = 12
RING = 3


def stream(camera: htpsim.Device, consumer: socket.socket) -> None:
    with contextlib.ExitStack() as stack:
        lines = stack.enter_context(consumer.makefile("rw"))
        ring = [stack.enter_context(camera.alloc(FRAME_BYTES, "ion")) for _ in range(RING)]
        views = [buffer.array for buffer in ring]
        lent = [buffer.share("harness", name=f"frame {i}").id for i, buffer in enumerate(ring)]
        for number in range(FRAMES):
            brightness = 10 + 20 * number
            views[number % RING][:] = brightness  # Straight into the device's pages, with no call.
            print(lent[number % RING], brightness, file=lines, flush=True)
            lines.readline()


def main(path: str) -> None:
    Path(path).unlink(missing_ok=True)
    with (
        htpsim.connect(device="default") as dev,
        socket.create_server(path, family=socket.AF_UNIX) as listener,
    ):
        while True:
            with listener.accept()[0] as consumer:
                stream(dev.process("camera"), consumer)


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt):
        main(*sys.argv[1:])
