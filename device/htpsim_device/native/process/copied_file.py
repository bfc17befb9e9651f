"""A program's memory that the device must not map, because the file could shrink beneath it."""

import os

import numpy as np

from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.memory.hazards import Access
from htpsim_device.memory.memory import Memory, PageSource
from htpsim_device.memory.pages import Bytes, Pages
from htpsim_device.memory.ranges import RangeSet, Span


class CopiedFile(Memory):
    """A call works on a copy: read from the file as it is reached, and written back at the end."""

    def __init__(
        self,
        number: int,
        source: PageSource,
        descriptor: int,
        copy: Pages,
        in_use: "dict[CopiedFile, None]",
    ) -> None:
        """It takes `descriptor` over, and is in `in_use` while there is anything to write back."""
        super().__init__(number, copy.bytes.size, source, self._close, copy)
        self.hazards.append(self)
        self._descriptor = descriptor
        self._in_use = in_use
        self._fetched = RangeSet()
        self._parts: list[tuple[int, Bytes, Bytes]] = []  # Offset, bytes now, bytes as fetched.

    @property
    def pages(self) -> Pages:
        if self.cpu_cache:  # Cache work goes to the pages, with no word of which.
            self._fetch(Span(0, self.size_bytes))
        return super().pages

    def inspect(self, access: Access) -> tuple[()]:
        """No access is wrong. It is a hazard only so as to learn of each."""
        return ()

    def note(self, access: Access) -> None:
        for piece in access.pieces:
            self._fetch(piece.span)

    def write_back(self) -> None:
        """Only what changed, since the program's other threads may be writing beside it."""
        parts, self._parts, self._fetched = self._parts, [], RangeSet()
        self._in_use.pop(self, None)
        for offset, now, before in parts:
            if (differs := now != before).any():
                first, end = int(np.argmax(differs)), now.size - int(np.argmax(differs[::-1]))
                self._write(now[first:end], offset + first)

    def _fetch(self, span: Span) -> None:
        for part in list(self._fetched.outside(span)):
            view = super().pages.bytes[part.start : part.end]
            self._read(view, part.start)
            self._parts.append((part.start, view, view.copy()))
            self._in_use[self] = None
        self._fetched.add(span)

    def _read(self, into: Bytes, offset: int) -> None:
        while into.size and (count := os.preadv(self._descriptor, [into.data], offset)):
            into, offset = into[count:], offset + count
        into[:] = 0  # What the program has cut off the file.

    def _write(self, data: Bytes, offset: int) -> None:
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
            self.write_back()
        finally:
            os.close(self._descriptor)
