"""The IDL compiler: from an IDL file to a C header, a stub and a skeleton, as qaic maps them."""

from collections.abc import Iterable
from pathlib import Path

from htpsim.toolchain.idl.declarations import read_unit
from htpsim.toolchain.idl.header import header
from htpsim.toolchain.idl.skeleton import skeleton
from htpsim.toolchain.idl.source import Source
from htpsim.toolchain.idl.stub import stub


def generate(
    path: Path,
    *,
    include_folders: Iterable[Path] = (),
    macros: Iterable[str] = (),
    standard_types: bool = False,
) -> dict[str, str]:
    """Return the text of the header, and of each interface's stub and skeleton, by file name."""
    source = Source(path, include_folders, macros)
    unit = read_unit(source, path.stem, standard_types=standard_types)
    files = {f"{unit.name}.h": header(unit)}
    for interface in unit.interfaces:
        files[f"{interface.name}_stub.c"] = stub(unit, interface)
        files[f"{interface.name}_skel.c"] = skeleton(unit, interface)
    return files
