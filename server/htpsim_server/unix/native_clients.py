"""Serves a native program on the socket: its calls, its status events and its exit."""

import contextlib
import queue
import select
import socket
import threading
from collections.abc import Iterator

from htpsim_device.core.api.calls import Caller
from htpsim_device.core.api.errors import InvalidRequest, NotFound, RuleBroken
from htpsim_device.core.frames import send_frame
from htpsim_device.native.calls import Exit, Join, Listen, NativeCall, Result, Start, StatusEvent
from htpsim_server.hosted_device import HostedDevice


class NativeClient:
    """One connection of the stand-in `libcdsprpc.so`."""

    def __init__(
        self, connection: socket.socket, device: HostedDevice, clients: "NativeClients"
    ) -> None:
        self.connection = connection
        self.device = device
        self.exited = threading.Event()
        self.events: queue.SimpleQueue[StatusEvent | None] = queue.SimpleQueue()
        self._clients = clients
        self._process: str | None = None
        self._started_process = False  # So the process exits when this connection closes.

    def call(self, call: NativeCall, site: str | None) -> Result:
        """Make a call for the program. A broken rule becomes the code that a device would give."""
        if self._process and isinstance(call, Start | Listen | Join):
            raise InvalidRequest(f"this connection already belongs to process {self._process!r}")
        self._clients.wait_for_disconnected_peers(self)
        try:
            result = self.device.call(call, Caller(self._process, site), self._while_kernel_runs)
        except RuleBroken as error:
            return call.refusal(error)
        finally:
            self._clients.waiting_for_kernels.discard(self)
        self._process = result.process or self._process
        if isinstance(call, Start):
            self._started_process = True
            self._clients.add(self)
        return result

    def send_events(self) -> None:
        """Send status events until the program hangs up. A slow callback holds up nobody else."""
        sender = threading.Thread(target=self._send_queued, name="htpsim-events", daemon=True)
        sender.start()
        try:
            self.connection.recv(1)
        finally:
            self.events.put(None)
            self.connection.shutdown(socket.SHUT_RDWR)
            sender.join()

    def close(self) -> None:
        """End the process on its device, if this connection started it."""
        if not self._started_process:
            return
        try:
            with contextlib.suppress(NotFound):  # The device has gone before its program.
                self.device.call(Exit(), Caller(self._process))
        finally:
            self._clients.remove(self)
            self.exited.set()

    def _while_kernel_runs(self) -> None:
        """Note that this client waits for a kernel, and give up the call if it has hung up."""
        self._clients.waiting_for_kernels.add(self)
        # Otherwise the process's exit would not be handled until the kernel returned.
        if self._started_process and any(_hung_up([self])):
            raise NotFound(f"process {self._process!r} has gone")

    def _send_queued(self) -> None:
        with contextlib.suppress(ConnectionError):
            for event in iter(self.events.get, None):
                header = b'{"seq":0,"event":%b}' % event.model_dump_json().encode()
                send_frame(self.connection, header)


class NativeClients:
    """The main connections of the native processes that are running."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._clients: set[NativeClient] = set()
        self.waiting_for_kernels: set[NativeClient] = set()  # Any of their connections.

    def add(self, client: NativeClient) -> None:
        with self._lock:
            self._clients.add(client)

    def remove(self, client: NativeClient) -> None:
        with self._lock:
            self._clients.remove(client)

    def wait_for_disconnected_peers(self, caller: NativeClient) -> None:
        """Finish cleaning up the device's disconnected processes, before `caller` goes on.

        After `waitpid`, a parent must see its child's resources released.
        """
        with self._lock:
            peers = [each for each in self._clients if each.device is caller.device]
            dead = list(_hung_up(peers)) if peers != [caller] else []
        if caller not in dead:  # Or two that had died in mid-call would wait for each other.
            for client in dead:
                client.exited.wait()

    def end_all(self) -> None:
        """Hang up, and wait until every process has exited on its device."""
        with self._lock:
            clients = list(self._clients)
            for client in clients:
                client.connection.shutdown(socket.SHUT_RDWR)
        for client in clients:
            client.exited.wait()


def _hung_up(clients: list[NativeClient]) -> Iterator[NativeClient]:
    """Return those of the clients whose program has closed the connection."""
    by_descriptor = {client.connection.fileno(): client for client in clients}
    poll = select.poll()
    for descriptor in by_descriptor:
        poll.register(descriptor, select.POLLHUP)
    return (by_descriptor[descriptor] for descriptor, _ in poll.poll(0))
