"""A program's memory that the device must not map, because the file could shrink beneath it."""

import os
from functools import partial

import numpy as np

from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.call_context import CallContext, Hooks
from htpsim_device.core.core import Core
from htpsim_device.memory.hazards import Access, Use
from htpsim_device.memory.memory import Memory, PageSource
from htpsim_device.memory.pages import Bytes, Pages
from htpsim_device.memory.ranges import Span

_EXCHANGED_AT_ONCE_BYTES = 2**20  # Bounds the temporaries, and keeps them in the CPU's cache.


class CopiedFile(Memory):
    """A memory that is a copy of a program's file, kept in step with it range by range.

    A range is exchanged before each access, after a kernel's step that wrote it, and at the end of
    a call that took a raw view of it. So a kernel and a program can still poll each other's flags.
    """

    def __init__(
        self, core: Core, number: int, source: PageSource, descriptor: int, copy: Pages
    ) -> None:
        """Take over `descriptor`, and use `copy` as the device's side of its file."""
        super().__init__(number, copy.bytes.size, source, self._close, copy)
        self.hazards.append(self)
        self._core = core
        self._descriptor = descriptor
        self._copy = copy.bytes
        self._agreed = np.zeros(copy.bytes.size, np.uint8)  # Each byte as last exchanged.
        self._due: set[tuple[int, Span]] = set()  # With the id of the hooks that will exchange it.
        self._wholly_exchanged_in: CallContext | None = None

    @property
    def pages(self) -> Pages:
        context = self._core.call_context
        # Cache maintenance uses the pages directly, and does not say which of them.
        if self.cpu_cache and self._wholly_exchanged_in is not context:
            self._wholly_exchanged_in, whole = context, Span(0, self.size_bytes)
            self._exchange(whole)
            self._exchange_later(whole, context.on_end)
        return super().pages

    def inspect(self, access: Access) -> tuple[()]:
        """Find nothing wrong. This class is a hazard only so that it learns of each access."""
        return ()

    def note(self, access: Access) -> None:
        """Exchange the accessed ranges with the file now, and again later if they may be written.

        The second exchange is after the kernel's step for a write, and at the end of the call for a
        raw view, since only then are the new bytes in the copy.
        """
        context = self._core.call_context
        for _, span in access.pieces:
            self._exchange(span)
            if access.use is not Use.READ:
                hooks = context.after_step if access.use is Use.WRITE else context.on_end
                self._exchange_later(span, hooks)

    def _exchange_later(self, span: Span, hooks: Hooks) -> None:
        """Have `hooks` exchange a range when they are run, unless they are due to already."""
        if (key := (id(hooks), span)) not in self._due:
            self._due.add(key)
            hooks.append(partial(self._exchange_if_due, key))

    def _exchange_if_due(self, key: tuple[int, Span]) -> None:
        if key in self._due:
            self._due.remove(key)
            self._exchange(key[1])

    def _exchange(self, span: Span) -> None:
        """Write to the file what the device has changed, and read what the program has."""
        for start in range(span.start, span.end, _EXCHANGED_AT_ONCE_BYTES):
            part = slice(start, min(start + _EXCHANGED_AT_ONCE_BYTES, span.end))
            ours = self._copy[part].copy()
            merged = self._read(start, ours.size)
            if (changed := ours != self._agreed[part]).any():
                np.copyto(merged, ours, where=changed)
                first, end = int(np.argmax(changed)), ours.size - int(np.argmax(changed[::-1]))
                self._write(merged[first:end], start + first)
            # Only these bytes, since a kernel may be storing to others through a raw view.
            np.copyto(self._copy[part], merged, where=merged != ours)
            self._agreed[part] = merged

    def _read(self, offset: int, size_bytes: int) -> Bytes:
        """Read from the file, with zeros for whatever the program has cut off its end."""
        rest = data = np.zeros(size_bytes, np.uint8)
        while rest.size and (count := os.preadv(self._descriptor, [rest.data], offset)):
            rest, offset = rest[count:], offset + count
        return data

    def _write(self, data: Bytes, offset: int) -> None:
        """Write to the program's file, and drop whatever lies past its present end."""
        # A write past the end would undo the program's shrinking of its file.
        data = data[: max(0, os.fstat(self._descriptor).st_size - offset)]
        try:
            while data.size:
                count = os.pwrite(self._descriptor, data.data, offset)
                data, offset = data[count:], offset + count
        except OSError as error:
            raise InvalidRequest(
                f"the DSP's results cannot be written to the program's fd: {error.strerror}"
            ) from None

    def _close(self) -> None:
        try:
            for key in list(self._due):
                self._exchange_if_due(key)
        finally:
            self._due.clear()
            self._copy = self._agreed = np.empty(0, np.uint8)
            os.close(self._descriptor)
