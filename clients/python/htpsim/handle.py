"""What every object of the device looks like from Python."""

from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, cast

from htpsim.link import Link
from htpsim_device.core.api.calls import Delete, Get, InfoT
from htpsim_device.core.reporting.findings import Finding


class Handle(Generic[InfoT]):
    """Its attributes are the fields of the reply that made it. `info()` asks for them anew."""

    _get: ClassVar[type[Get[Any]]]
    _delete: ClassVar[type[Delete]]

    name: str | None
    process: str
    site: str | None
    findings: list[Finding]

    def __init__(self, link: Link, made: InfoT | str) -> None:
        """`made` is that reply, or an id whose fields are fetched at first need."""
        self._link = link
        self._made = None if isinstance(made, str) else made
        self._closed = False
        self.id = made if isinstance(made, str) else made.id

    if not TYPE_CHECKING:  # So that a type checker still catches a misspelt attribute.

        def __getattr__(self, name: str) -> Any:
            if name not in self._get.reply_type().model_fields:
                raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
            if self._made is None:
                self._made = self.info()
            return getattr(self._made, name)

    def info(self) -> InfoT:
        """The object as it is now."""
        return cast("InfoT", self._link.call(self._get, id=self.id))

    @property
    def stale(self) -> bool:
        """Whether a restart has lost it."""
        return self.info().stale

    def close(self) -> list[Finding]:
        """Delete the object. Doing so twice is a `double-free`."""
        return self._close(missing_ok=False)

    def _close(self, *, missing_ok: bool) -> list[Finding]:
        reply = self._link.call(self._delete, id=self.id, missing_ok=missing_ok, **self._which())
        self._closed = True
        return reply.findings

    def _which(self) -> dict[str, Any]:
        """What tells this handle from others on the same object."""
        return {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if not self._closed and not self._link.closed.is_set():
            self._close(missing_ok=True)  # It may have gone with its owner.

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
    return handle.id if isinstance(handle, Handle) else handle
