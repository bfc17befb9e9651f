"""Finds the skel that a native program's URI names, as the FastRPC library does."""

import os
from pathlib import Path

from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.core import Core
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.core.reporting.format import printable
from htpsim_device.kernels.skel import ForeignFile, Skel, read_skel
from htpsim_device.native.calls import HandleOpen


class SkelSearch:
    """Looks in the program's folders. The journal keeps the facts of what was found."""

    def __init__(self, core: Core, *, enabled: bool) -> None:
        """Only a device that belongs to the program may be `enabled` to run what that names."""
        self._core = core
        self._enabled = enabled

    def folders(self, call: HandleOpen) -> list[str]:
        """List the folders to search, which semicolons separate, and last "", the working one."""
        if not self._enabled or call.working_folder is None:
            return []
        listed = [each for each in _as_path(call.library_path or "").split(";") if each]
        return [*dict.fromkeys(listed), ""]

    def find(self, call: HandleOpen, file: str, *, has_stand_in: bool) -> Skel | None:
        """Return the first skel with this name or path that `htpsim cc` built.

        A project keeps its skels for a real Hexagon under the same names. So such a file raises
        `InvalidRequest` only if nothing else can answer, and warns if a built-in kernel does.
        """
        learned = self._core.call_context.learned
        try:
            skel = self._search(call, file)
        except InvalidRequest as error:
            reason = printable(str(error))
            if has_stand_in and isinstance(error, ForeignFile):
                learned["foreign_skel"] = reason
                self._core.record(_not_run(reason))
                return None
            learned["unusable_skel"] = reason
            raise InvalidRequest(reason) from None
        if skel:
            learned["skel"] = skel.facts
        return skel

    def _search(self, call: HandleOpen, file: str) -> Skel | None:
        """Read the first file that `htpsim cc` built. With only others, raise `ForeignFile`."""
        working, name = _as_path(call.working_folder or ""), _as_path(file)
        paths = [Path(working, folder, name) for folder in self.folders(call)]
        foreign = []
        for path in filter(os.path.isfile, paths):  # `Path.is_file` raises for some bad paths.
            try:
                return read_skel(path)
            except ForeignFile as error:
                foreign.append(error)
        if foreign:
            raise foreign[0]
        return None


def _not_run(reason: str) -> Violation:
    return Violation(
        catalogue.UNSUPPORTED_CALL,
        f"a built-in kernel runs in place of the program's skel, which goes unchecked: {reason}.",
        hint="Build the skel with `htpsim cc`, and put its folder on ADSP_LIBRARY_PATH.",
        case="foreign-skel",
    )


def _as_path(text: str) -> str:
    """Decode a string of the C library's, which has one character for each byte."""
    return os.fsdecode(text.encode("latin-1", "replace"))
