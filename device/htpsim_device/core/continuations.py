"""What a handler returns in place of a reply, when the dispatcher must do more to get one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Generic, TypeAlias

from htpsim_device.core.api.calls import ReplyT
from htpsim_device.core.objects.base import DeviceObject

# A turn holds the device's lock, with the work's own call as the present one.
TakeTurn = Callable[[], AbstractContextManager[None]]


@dataclass(frozen=True)
class DriverCall(Generic[ReplyT]):
    """The part of a C function that goes to the driver, once the library's own checks have passed.

    A call that the library rejects never reaches the chip, so this is where the dispatcher counts
    it towards injected faults. It then calls `perform`, and passes the result to `then`.
    """

    perform: Callable[[], Any]
    objects: Sequence[DeviceObject] = ()  # What it acts on, for a fault that has a target.
    then: "Callable[[Any], Answer[ReplyT]]" = lambda answer: answer
    counts_as: str | None = None  # Given if it is not what the C function as a whole counts as.


class UnlockedWork(ABC, Generic[ReplyT]):
    """The part of a call that runs outside the device's lock, while other calls are answered.

    Only `start` and `wait` are called without the lock. If the caller gives up, `end` is never
    called, so whatever must be given back belongs in `CallContext.on_end`.
    """

    @abstractmethod
    def start(self, take_turn: TakeTurn) -> None:
        """Start it on another thread, which must take a turn whenever it touches the device."""

    @abstractmethod
    def wait(self, timeout_s: float) -> bool:
        """Wait for up to `timeout_s`, and tell whether it is time to call `end`."""

    @abstractmethod
    def pause(self) -> dict[str, Any]:
        """Protect what the work holds from the call that comes next.

        Returns those holdings as JSON, which the journal keeps for a replay.
        """

    @abstractmethod
    def resume(self) -> None:
        """Undo `pause`, because the work is about to use the device again."""

    @abstractmethod
    def end(self) -> ReplyT:
        """Return the call's reply, or raise its refusal."""


Answer: TypeAlias = ReplyT | DriverCall[ReplyT] | UnlockedWork[ReplyT]
