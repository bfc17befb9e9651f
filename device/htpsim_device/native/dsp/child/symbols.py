"""Turns addresses in a skel into the functions, files and lines of the user's code."""

import re
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import PurePosixPath
from typing import Any
from weakref import WeakKeyDictionary

from htpsim_device.kernels.skel import Skel

# The runtime, the headers and the C library that htpsim supplies.
_NOT_THE_USERS = re.compile(r"^/<htpsim>/|/ziglang/lib/")
_IN_A_SKELETON = re.compile(r"_skel_(handle_)?invoke\(\) |_skel\.c(:\d+)?$")
_MOST_CALLERS = 24


class Symbols:
    """Finds the user's frames in the stacks that one skel's processes send."""

    def __init__(self, skel: Skel, *, hide_folders: bool) -> None:
        # Imported here, because it is slow to import and most runs have no skel.
        from htpsim_device.native.dsp.child.debug_info import DebugInfo

        self._debug_info = DebugInfo(skel.program, _is_the_users)
        self._file = skel.facts.file
        self._hide_folders = hide_folders
        self._sites: dict[int, list[str]] = {}

    def backtrace(self, stack: Mapping[str, Any]) -> Iterator[str]:
        """Yield the user's sites, innermost first, in a stack as `backtrace.c` describes it.

        The skeleton that called them is left out, unless it is where the code is.
        """
        sites = (site for address in self._addresses(stack) for site in self._sites_at(address))
        yield from islice(sites, 1)
        callers = list(islice(sites, _MOST_CALLERS))
        while callers and _IN_A_SKELETON.search(callers[-1]):
            callers.pop()
        yield from callers

    def _addresses(self, stack: Mapping[str, Any]) -> Iterator[int]:
        """Yield an address in each frame. A return address may belong to the line after a call."""
        if (stopped_at := stack.get("stopped_at")) is not None:
            yield stopped_at
            # The chain skips the caller of code that has no frame, such as the C library's.
            if not self._debug_info.has_frame(stopped_at):
                # An address that the chain has too is only left over from an earlier call.
                nearby = (each for each in stack["nearby"] if each not in stack["frames"])
                callers = filter(self._debug_info.has_frame, nearby)
                yield from (address - 1 for address in islice(callers, 1))
        yield from (address - 1 for address in stack["frames"])

    def _sites_at(self, address: int) -> list[str]:
        if self._debug_info.is_stripped:
            return [f"{self._file}+{address:#x}"]
        if address not in self._sites:
            self._sites[address] = [
                self._site(*frame)
                for frame in self._debug_info.frames_at(address)
                if _is_the_users(frame.file)
            ]
        return self._sites[address]

    def _site(self, function: str, file: str, line: int) -> str:
        place = PurePosixPath(file).name if self._hide_folders else file
        return f"{function}() {place}:{line}" if line else f"{function}() {place}"


def _is_the_users(file: str) -> bool:
    return not _NOT_THE_USERS.search(file)


_known: WeakKeyDictionary[Skel, dict[bool, Symbols]] = WeakKeyDictionary()


def symbols_of(skel: Skel, *, hide_folders: bool) -> Symbols:
    """Return a skel's symbols, which all of its processes share."""
    known = _known.setdefault(skel, {})
    if hide_folders not in known:
        known[hide_folders] = Symbols(skel, hide_folders=hide_folders)
    return known[hide_folders]
