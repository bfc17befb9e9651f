"""The three ways to reach a device: in this process, over HTTP and over a Unix socket."""

from typing import Protocol

from htpsim_device.core.api.calls import Call, Caller, ReplyT


class Transport(Protocol):
    """Carries calls to one device, and brings back its replies and errors."""

    device_id: str | None
    url: str | None

    def call(self, call: Call[ReplyT], caller: Caller) -> ReplyT: ...

    def disconnect(self) -> None: ...
