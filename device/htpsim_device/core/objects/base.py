"""The base class of a device's objects, which gives each an owner, pins and release hooks."""

from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar

from htpsim_device.core.api.calls import Info
from htpsim_device.core.api.kinds import Kind
from htpsim_device.core.reporting.cases import Case
from htpsim_device.core.reporting.findings import Event, Violation


@dataclass(frozen=True, slots=True)
class FreedRecord:
    """What is remembered of an object that has ended."""

    id: str
    label: str
    process: str
    created: Event
    ended: Event
    freed_with: str | None  # The owner or process with which it was deleted, if any.
    live_children: tuple[str, ...]  # The client's objects that were deleted with it.
    # Builds a more specific violation than use-after-free, such as stale-output.
    on_use_after_free: "Callable[[FreedRecord], Violation] | None"

    @property
    def history(self) -> tuple[Event, ...]:
        return self.created, self.ended


@dataclass(frozen=True, slots=True)
class StaleCause:
    """Why an object on the DSP is gone, though the host still has its handle."""

    event: Event
    cause: str
    whole_dsp: bool


@dataclass(eq=False, repr=False, kw_only=True)
class DeviceObject:
    """Something that a client can name. `ObjectTable.add` gives it its identity."""

    kind: ClassVar[Kind]
    on_dsp: ClassVar[bool] = False  # It becomes stale when the DSP restarts.
    any_process: ClassVar[bool] = False  # Every process may use it.
    is_call: ClassVar[bool] = False  # It is a call under way, which ends by returning.
    # These replace the usual case and hint of `free-while-in-use`, if what it pins is freed.
    pin_case: ClassVar[Case | None] = None
    pin_hint: ClassVar[str | None] = None

    name: str | None = None
    owner: "DeviceObject | None" = None
    implicit: bool = False  # The device made it, not the client.

    id: str = field(init=False)
    process: str = field(init=False)
    created: Event = field(init=False)
    freed: FreedRecord | None = field(init=False, default=None)
    stale_cause: StaleCause | None = field(init=False, default=None)
    on_use_after_free: Callable[[FreedRecord], Violation] | None = field(init=False, default=None)
    # Dictionaries serve as ordered sets, which keeps every message repeatable.
    children: "dict[DeviceObject, None]" = field(init=False, default_factory=dict)
    pinned_by: "dict[DeviceObject, None]" = field(init=False, default_factory=dict)
    _release_hooks: list[Callable[[], object]] = field(init=False, default_factory=list)

    def __str__(self) -> str:
        return f"{self.id} {self.name!r}" if self.name else self.id

    @property
    def id_number(self) -> int:
        """The number that ends its id, by which C code knows it."""
        return int(self.id.rpartition("-")[2])

    @property
    def history(self) -> tuple[Event, ...]:
        return self.freed.history if self.freed else (self.created,)

    @property
    def with_origin(self) -> str:
        """Describe it for a message, with the place where it was made."""
        return f"{self} (made at {self.created.place})"

    @property
    def leaks(self) -> bool:
        """Tell whether it is a leak if this object is still alive when its process ends."""
        return not self.implicit

    @property
    def ends_when_empty(self) -> bool:
        """Tell whether it is deleted once it owns none of the client's objects."""
        return False

    def borrow_identity(self, listed: "DeviceObject", created: Event) -> None:
        """Give a temporary object, which is not in the table, the id of `listed` for messages."""
        self.id, self.process, self.created = listed.id, listed.process, created

    def move_under(self, owner: "DeviceObject | None") -> None:
        """Make `owner` its owner, or with None detach it from its present one."""
        if self.owner is not None:
            self.owner.children.pop(self, None)
        self.owner = owner
        if owner is not None:
            owner.children[self] = None

    def subtree(self) -> "Iterator[DeviceObject]":
        """Yield all that it owns, newest first, and then itself. They end in this order."""
        for child in reversed(self.children):
            yield from child.subtree()
        yield self

    def ancestors(self) -> "Iterator[DeviceObject]":
        """Yield itself, its owner, that one's owner, and so on."""
        yield self
        if self.owner is not None:
            yield from self.owner.ancestors()

    def pin(self, target: "DeviceObject") -> None:
        """Keep `target` from being deleted until this object is released."""
        target.pinned_by[self] = None
        self.on_release(partial(target.pinned_by.pop, self, None))

    def users_outside(self, subtree: "Container[DeviceObject]") -> "list[DeviceObject]":
        """List the objects that pin it and are not in `subtree`."""
        return [user for user in self.pinned_by if user not in subtree]

    def on_release(self, hook: Callable[[], object]) -> None:
        """Have `hook` called when it is released. The latest hook is called first."""
        self._release_hooks.append(hook)

    def release(self) -> None:
        """Give back what it holds, by running its release hooks. This happens at a restart too."""
        while self._release_hooks:
            self._release_hooks.pop()()

    def info(self) -> Info:
        return Info(**self.identity())

    def identity(self) -> dict[str, Any]:
        """Return the fields of `Info`, for a subclass to add its own to."""
        return {
            "id": self.id,
            "name": self.name,
            "process": self.process,
            "owner": self.owner.id if self.owner else None,
            "site": self.created.site,
            "stale": self.stale_cause is not None,
        }
