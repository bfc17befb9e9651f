"""The intrinsics that clang's headers declare, read from the comments above them."""

import re
from pathlib import Path
from typing import NamedTuple

import ziglang

import htpsim_c

CLANG_HEADERS = Path(ziglang.__file__).parent / "lib/include"
OUR_SCALARS = Path(htpsim_c.__file__).parent / "dsp/intrinsics/scalar.h"
NEWEST_ARCHITECTURE = 79

ENTRY = re.compile(
    r"(?:#if __H\w+_ARCH__ >= (?P<architecture>\d+)[^\n]*\n)?/\* =+\s+"
    r"Assembly Syntax:(?P<assembly>.*?)"
    r"C Intrinsic Prototype:\s+(?P<result>\w+)\s+(?P<name>\w+)\((?P<parameters>.*?)\).*?"
    r"#define \w+.*?__builtin_HEXAGON_(?P<builtin>\w+)",
    re.DOTALL,
)


class Parameter(NamedTuple):
    type: str
    name: str


class Intrinsic(NamedTuple):
    name: str
    result: str
    parameters: tuple[Parameter, ...]
    architecture: int
    assembly: str
    builtin: str

    @property
    def is_floating(self):
        return bool(re.search(r"\.(hf|sf|bf|qf16|qf32|f8|x)\b|vfmv|qfext", self.assembly))


def declared_in(header):
    return [
        Intrinsic(
            entry["name"],
            entry["result"],
            tuple(Parameter(*each.split()) for each in entry["parameters"].split(",") if each),
            int(entry["architecture"] or 60),
            " ".join(entry["assembly"].split()),
            entry["builtin"],
        )
        for entry in ENTRY.finditer((CLANG_HEADERS / header).read_text())
    ]


def hvx_intrinsics():
    declared = declared_in("hvx_hexagon_protos.h")
    return [each for each in declared if each.architecture <= NEWEST_ARCHITECTURE]


def scalar_intrinsics():
    """Return those that htpsim has, except the ones for caches and DMA, which are services."""
    ours = re.findall(
        r"^Q6S_(?:WORD|PAIR|FLOAT)\(([^Y]\w+)\)", OUR_SCALARS.read_text(), re.MULTILINE
    )
    declared = {each.builtin: each for each in declared_in("hexagon_protos.h")}
    return [declared[builtin] for builtin in ours]


HVX = hvx_intrinsics()
FLOATING = [each for each in HVX if each.is_floating]
INTEGER = [each for each in HVX if not each.is_floating] + scalar_intrinsics()
