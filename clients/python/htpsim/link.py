"""`Link`, through which every SDK object sends its calls."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event
from typing import ParamSpec

from pydantic import ValidationError

from htpsim.transports import Transport
from htpsim_device.core.api.calls import Call, Caller, ReplyT
from htpsim_device.core.api.errors import DeviceError, InvalidRequest, NotFound
from htpsim_device.core.reporting.call_sites import site_outside

FieldsT = ParamSpec("FieldsT")

# A call's site is the innermost line outside these files. The commands in cli/ count as user code.
SDK_FILES = tuple(str(path) for path in Path(__file__).parent.iterdir() if path.name != "cli")


@dataclass(frozen=True)
class Link:
    """A transport to a device, and the simulated process in whose name calls are made."""

    transport: Transport
    process: str | None = None
    closed: Event = field(default_factory=Event)  # Shared by every link to the device.

    def call(
        self,
        call_type: Callable[FieldsT, Call[ReplyT]],
        *args: FieldsT.args,
        **fields: FieldsT.kwargs,
    ) -> ReplyT:
        """Build a call from its fields, send it, and return the reply.

        The fields are checked here, so that a bad one gives the same error on every transport.
        """
        __tracebackhide__ = True
        if self.closed.is_set():
            raise NotFound("the device has been closed")
        try:
            call = call_type(*args, **fields)
        except ValidationError as error:
            raise InvalidRequest.from_validation(error.errors()) from None
        try:
            return self.transport.call(call, Caller(self.process, site_outside(SDK_FILES)))
        except DeviceError as error:  # Drop our frames, so the traceback ends at the caller's line.
            raise error.with_traceback(None) from None
