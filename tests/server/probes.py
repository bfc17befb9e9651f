"""Ways to look at a running server from outside."""

import json
import socket
import time
import urllib.request
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from htpsim_device.core.frames import PROTOCOL_VERSION, receive_frame, send_frame


class RawSocket:
    """A connection that sends frames as they are, without the SDK's checks."""

    def __init__(self, server):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(30)
        self.socket.connect(str(server.socket))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def receive(self):
        self.frame = receive_frame(self.socket)
        return json.loads(self.frame.header)

    def ask(self, call, payload=b"", descriptor=None, **header):
        text = json.dumps({"call": call, "seq": 1} | header).encode()
        send_frame(self.socket, text, payload, descriptor)
        return self.receive()

    def hello(self, device="default"):
        return self.ask("hello", version=PROTOCOL_VERSION, device=device)


def samples(server):
    with urllib.request.urlopen(f"{server.url}/metrics") as response:
        text = response.read().decode()
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


def metric(server, name, **labels):
    """Return the sum of a metric's samples that have these labels."""
    return sum(
        s.value for s in samples(server) if s.name == name and labels.items() <= s.labels.items()
    )


def descriptors(server):
    return len(list(Path(f"/proc/{server.process.pid}/fd").iterdir()))


def workers(server):
    """Return the process ids of the server's workers."""
    threads = Path(f"/proc/{server.process.pid}/task").glob("*/children")
    return [int(pid) for children in threads for pid in children.read_text().split()]


def cpu_ticks(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11])


def eventually(condition, within_s=60):
    """Wait until `condition()` is true, and fail if that takes too long."""
    deadline_s = time.monotonic() + within_s
    while not condition():
        assert time.monotonic() < deadline_s, "it never came true"
        time.sleep(0.02)
