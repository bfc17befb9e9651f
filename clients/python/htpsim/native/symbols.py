"""Turns the library's sites, `/path/of/binary+0x1234`, into functions, files and lines."""

import json
import re
import subprocess
from collections import defaultdict
from urllib.parse import unquote

_SITE = re.compile(r"(/[A-Za-z0-9/._%-]++)\+(0x[0-9a-f]+)")
_LINE = re.compile(r"(?!\?\?:).+:[1-9]\d*(?= \(discriminator \d+\)$|$)")


def symbolized(json_text: str) -> str:
    """Replace each site in a JSON text with its function, file and line, where they are known."""
    offsets: defaultdict[str, list[str]] = defaultdict(list)
    for binary, offset in dict.fromkeys(_SITE.findall(json_text)):
        offsets[binary].append(offset)
    sites = {
        f"{binary}+{offset}": json.dumps(site)[1:-1]
        for binary, wanted in offsets.items()
        for offset, site in _look_up(binary, wanted).items()
    }
    return _SITE.sub(lambda match: sites.get(match[0], match[0]), json_text)


def _look_up(binary: str, offsets: list[str]) -> dict[str, str]:
    """Ask addr2line for the site of each offset. The result is empty if it cannot be asked."""
    path = unquote(binary, errors="surrogateescape")
    command = ["addr2line", "--functions", "--demangle", "--exe", path]
    try:
        answer = subprocess.check_output(
            command, input="\n".join(offsets), stderr=subprocess.DEVNULL, errors="replace"
        )
        lines = answer.splitlines()
        # In a stripped binary, addr2line gives the name of whichever exported function is nearest.
        named = all(map(_LINE.match, lines[1::2])) or _has_symbols(path)
    except (OSError, subprocess.CalledProcessError):  # No binutils, or the binary has gone.
        return {}
    sites = {}
    for offset, function, place in zip(offsets, lines[::2], lines[1::2], strict=False):
        line = _LINE.match(place)
        where = line[0] if line else f"{binary}+{offset}"
        called = function if "(" in function else f"{function}()"  # C++ names have their own.
        sites[offset] = f"{called} {where}" if function != "??" and (line or named) else where
    return sites


def _has_symbols(path: str) -> bool:
    return b" .symtab " in subprocess.check_output(
        ["readelf", "--wide", "--sections", path], stderr=subprocess.DEVNULL
    )
