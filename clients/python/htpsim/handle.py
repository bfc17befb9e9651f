"""`Handle`, the base class of the SDK's objects: buffers, sessions, graphs and the rest."""

import os
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, cast

from htpsim.link import Link
from htpsim_device.core.api.calls import Delete, Get, InfoT
from htpsim_device.core.reporting.findings import Finding


class Handle(Generic[InfoT]):
    """A reference to one object on a device.

    Its attributes are the fields of the reply that made the object, and do not change. `info()`
    asks the device for their present values.
    """

    _get: ClassVar[type[Get[Any]]]
    _delete: ClassVar[type[Delete]]

    name: str | None
    process: str
    site: str | None
    findings: list[Finding]

    def __init__(self, link: Link, made: InfoT | str) -> None:
        """Wrap the reply that made the object. Given only an id, fetch the fields when needed."""
        self._link = link
        self._made = None if isinstance(made, str) else made
        self._closed = False
        self._entered_pid = os.getpid()
        self.id = made if isinstance(made, str) else made.id

    if not TYPE_CHECKING:  # So that a type checker still catches a misspelt attribute.

        def __getattr__(self, name: str) -> Any:
            if name not in self._get.reply_type().model_fields:
                raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
            if self._made is None:
                self._made = self.info()
            return getattr(self._made, name)

    def info(self) -> InfoT:
        """Ask the device for the object's present state."""
        return cast("InfoT", self._link.call(self._get, id=self.id))

    @property
    def stale(self) -> bool:
        """Whether the object was lost when the DSP restarted or its session died."""
        return self.info().stale

    def close(self) -> list[Finding]:
        """Delete the object. Doing so twice is a `double-free`."""
        return self._close(missing_ok=False)

    def _close(self, *, missing_ok: bool) -> list[Finding]:
        reply = self._link.call(self._delete, id=self.id, missing_ok=missing_ok, **self._which())
        self._closed = True
        return reply.findings

    def _which(self) -> dict[str, Any]:
        """Return any extra fields of the delete call, such as which reference this handle is."""
        return {}

    def __enter__(self) -> Self:
        self._entered_pid = os.getpid()
        return self

    def __exit__(self, *_: object) -> None:
        if self._entered_pid != os.getpid():  # A forked child leaves the closing to its parent.
            return
        if not self._closed and not self._link.closed.is_set():
            self._close(missing_ok=True)  # Deleting its owner may have deleted it already.

    def __eq__(self, other: object) -> bool:
        """A handle equals its id, so that `buffer in finding.objects` works."""
        if isinstance(other, Handle):
            return other.id == self.id and other._link.transport is self._link.transport
        return other == self.id

    def __hash__(self) -> int:
        return hash(self.id)

    def __str__(self) -> str:
        return self.id

    def __repr__(self) -> str:
        name = f" {self._made.name!r}" if self._made and self._made.name else ""
        return f"<{type(self).__name__} {self.id}{name}>"


def id_of(handle: Handle[Any] | str | None) -> Any:
    """Return a handle's id. An id, or None, is returned as it is."""
    return handle.id if isinstance(handle, Handle) else handle
