"""Turns the library's sites, `/path/of/binary+0x1234`, into functions, files and lines.

Some sites add the offsets of callers, as in `+0x1234+0x5678`. Generated stubs and ONNX Runtime's
C++ interface are compiled into the program, so the program's own line may be that of one of them.
"""

import json
import re
import subprocess
from collections import defaultdict
from typing import NamedTuple
from urllib.parse import unquote

_SITE = re.compile(r"(/[A-Za-z0-9/._%-]++)((?:\+0x[0-9a-f]+)+)")
_LINE = re.compile(r"(?!\?\?:).+:[1-9]\d*(?= \(discriminator \d+\)$|$)")
_ADDRESS_LINE = re.compile(r"^0x[0-9a-f]+\n", re.MULTILINE)
# The functions and the files of ONNX Runtime's C++ interface, the standard library and stubs.
_NOT_THE_PROGRAMS = re.compile(
    r"^(?:Ort|std)::|/onnxruntime_cxx_\w+\.h:|/include/c\+\+/|_stub\.c:\d"
)


class _Frame(NamedTuple):
    """A function, which may be inlined, and a place in it, as addr2line gives them."""

    function: str
    place: str
    offset: str


def symbolized(json_text: str) -> str:
    """Replace each site in a JSON text with its function, file and line, where they are known."""
    chains: defaultdict[str, list[str]] = defaultdict(list)
    for binary, chain in dict.fromkeys(_SITE.findall(json_text)):
        chains[binary].append(chain)
    sites = {
        binary + chain: json.dumps(site)[1:-1]
        for binary, wanted in chains.items()
        for chain, site in _look_up(binary, wanted).items()
    }
    return _SITE.sub(lambda match: sites.get(match[0], match[0]), json_text)


def _look_up(binary: str, chains: list[str]) -> dict[str, str]:
    """Return the site of each chain of offsets. The result is empty if addr2line cannot be run."""
    path = unquote(binary, errors="surrogateescape")
    offsets = {chain: chain.split("+")[1:] for chain in chains}
    try:
        frames = _frames(path, list({each: None for of in offsets.values() for each in of}))
        chosen = {
            chain: _programs_own([frame for each in of for frame in frames[each]])
            for chain, of in offsets.items()
        }
        # In a stripped binary, addr2line gives the name of whichever exported function is nearest.
        named = all(_LINE.match(frame.place) for frame in chosen.values()) or _has_symbols(path)
    except (OSError, subprocess.CalledProcessError):  # No binutils, or the binary has gone.
        return {}
    sites = {}
    for chain, (function, place, offset) in chosen.items():
        line = _LINE.match(place)
        where = line[0] if line else f"{binary}+{offset}"
        called = _without_parameters(function)
        sites[chain] = f"{called} {where}" if function != "??" and (line or named) else where
    return sites


def _without_parameters(function: str) -> str:
    """Return a name such as `f()`. The types of a C++ function's parameters can fill a screen."""
    kept, depth = "", 0
    for part in re.split(r"([()])", function.replace("(anonymous namespace)::", "")):
        depth -= part == ")"
        kept += "" if depth else part
        depth += part == "("
    return kept if "(" in kept else f"{kept}()"


def _frames(path: str, offsets: list[str]) -> dict[str, list[_Frame]]:
    """Ask addr2line for the functions at each offset, from the innermost outwards."""
    command = ["addr2line", "--addresses", "--functions", "--inlines", "--demangle", "--exe", path]
    answer = subprocess.check_output(
        command, input="\n".join(offsets), stderr=subprocess.DEVNULL, errors="replace"
    )
    frames = {offset: [_Frame("??", "??:0", offset)] for offset in offsets}
    for offset, text in zip(offsets, _ADDRESS_LINE.split(answer)[1:], strict=False):
        lines = text.splitlines()
        pairs = zip(lines[::2], lines[1::2], strict=False)
        frames[offset] = [_Frame(function, place, offset) for function, place in pairs]
    return frames


def _programs_own(frames: list[_Frame]) -> _Frame:
    own = (each for each in frames if not _NOT_THE_PROGRAMS.search(f"{each.function} {each.place}"))
    return next(own, frames[0])


def _has_symbols(path: str) -> bool:
    return b" .symtab " in subprocess.check_output(
        ["readelf", "--wide", "--sections", path], stderr=subprocess.DEVNULL
    )
