"""A transport, and the simulated process that calls over it."""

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

# The commands are users of the SDK like any other, so their lines are sites.
SDK_FILES = tuple(str(path) for path in Path(__file__).parent.iterdir() if path.name != "cli")


@dataclass(frozen=True)
class Link:
    transport: Transport
    process: str | None = None
    closed: Event = field(default_factory=Event)  # Shared by every link to the device.

    def call(
        self,
        call_type: Callable[FieldsT, Call[ReplyT]],
        *args: FieldsT.args,
        **fields: FieldsT.kwargs,
    ) -> ReplyT:
        """Checking here is what makes a malformed request read the same on every transport."""
        __tracebackhide__ = True
        if self.closed.is_set():
            raise NotFound("the device has been closed")
        try:
            call = call_type(*args, **fields)
        except ValidationError as error:
            raise InvalidRequest.from_validation(error.errors()) from None
        try:
            return self.transport.call(call, Caller(self.process, site_outside(SDK_FILES)))
        except DeviceError as error:  # The mistake is the caller's, and our frames would bury it.
            raise error.with_traceback(None) from None
