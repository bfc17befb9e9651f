"""The sockets between the device and a DSP process."""

import socket

from pydantic_core import to_json

from htpsim_device.core.api.errors import LimitExceeded


class PairedSocket(socket.socket):
    """One end of a socket pair. It may be left to close when its last holder lets go of it."""

    def __del__(self) -> None:
        self.close()


def connected_pair() -> tuple[PairedSocket, PairedSocket]:
    """Return the device's end of a new connection, and the DSP process's."""
    try:
        ours, theirs = (PairedSocket(fileno=each.detach()) for each in socket.socketpair())
    except OSError as error:
        raise LimitExceeded(
            f"htpsim cannot make a socket for a DSP process ({error.strerror}). See `ulimit -n`"
        ) from None
    for each in (ours, theirs):
        each.setblocking(True)
    return ours, theirs


def event_header(event: str, **fields: object) -> bytes:
    """Return an event as JSON with no spaces, which is all that the runtime can read."""
    return to_json({"event": event, **fields})
