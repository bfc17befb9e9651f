"""Splits a site into its function, file and line, and picks a finding's own site."""

import os
import re
from pathlib import Path
from typing import NamedTuple, Self
from urllib.parse import unquote

from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Finding

_SITE = re.compile(
    r"""
    (?: (?P<function> [^/] .*? \) (?:[ ](?:const|volatile|&&?))* ) [ ] (?=\.{0,2}/)  # C++
      | (?P<c_function> [\w.]+ \(\) ) [ ] )?
    (?P<path> .+? )
    (?: : (?P<line>[1-9][0-9]{0,8}) | (?P<offset>(?:\+0x[0-9a-f]+)+) )?
    """,
    re.VERBOSE | re.DOTALL,
)
_LINE = re.compile(r":[1-9][0-9]{0,8}\Z")


class Location(NamedTuple):
    """A place in the user's code, or a whole file such as a model."""

    path: str  # Relative to the working folder if it lies in it, and else absolute.
    line: int | None = None
    function: str | None = None
    offset: str = ""  # Within a binary that has no debug information, as in `+0x12f4`.

    @classmethod
    def parse(cls, site: str | None, folder: Path) -> Self | None:
        """Read a site, such as `main() /src/app.c:12`, for a command that runs in `folder`."""
        match = _SITE.fullmatch(site or "")
        if match is None:
            return None
        # The stand-in library escapes a binary's path, as in a URL.
        path = (
            unquote(match["path"], errors="surrogateescape") if match["offset"] else match["path"]
        )
        return cls(
            relative_to(folder, path),
            int(match["line"]) if match["line"] else None,
            match["function"] or match["c_function"],
            match["offset"] or "",
        )

    @property
    def file_name(self) -> str:
        return self.path.rpartition("/")[2]

    def __str__(self) -> str:
        return f"{self.path}:{self.line}" if self.line else self.path + self.offset


def own_site(finding: Finding) -> str | None:
    """Return the site that a finding is blamed on, which is the latest of its history.

    A leak is blamed on the line that made the object, and not on the one that ended its process.
    """
    events = finding.history[:1] if finding.rule == catalogue.LEAK.id else finding.history
    return next((event.site for event in reversed(events) if event.site), None)


def other_lines(finding: Finding) -> frozenset[str]:
    """Return the sites of the source lines that led to a finding, besides its own.

    They tell apart two mistakes that surface on one line, such as in a shared function. The line
    that ends a leak's process has no part in the leak.
    """
    events = () if finding.rule == catalogue.LEAK.id else finding.history
    sites = {event.site for event in events if event.site and _LINE.search(event.site)}
    return frozenset(sites - {own_site(finding)})


def shortened(text: str, folder: Path) -> str:
    """Make the paths in a message relative, if they lie in `folder`."""
    return text.replace(f"{folder}/", "") if folder.name else text


def relative_to(folder: Path, path: str) -> str:
    """Return `path` relative to `folder` if it lies in it, by a symbolic link or not."""
    file = Path(os.path.normpath(folder / path))
    if file.is_relative_to(folder):
        file = file.relative_to(folder)
    elif "\0" not in path and (real := Path(os.path.realpath(file))).is_relative_to(folder):
        file = real.relative_to(folder)
    return str(file).encode(errors="replace").decode()  # JSON holds only names that are UTF-8.
