"""Makes a folder that is laid out as projects' build files expect the Hexagon SDK to be."""

import json
import shlex
import sys
from pathlib import Path

from htpsim.toolchain import zig
from htpsim.toolchain.cache import SDK_FOLDER, cached, digest
from htpsim.toolchain.target import ARCHITECTURES, SOURCES

_HERE = Path(__file__).parent
_TOOLS = "tools/HEXAGON_Tools/htpsim"
_DESCRIPTION = {"root": {"tools": {"info": [{"name": "htpsim", "path": _TOOLS}]}}}


def sdk_folder() -> Path:
    """Return the folder for this installation of htpsim, after making it if it is not cached."""
    links, programs = _links(), _programs()

    def make(folder: Path) -> None:
        for name in (*links, *programs):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
        for name, file in links.items():
            (folder / name).symlink_to(file)
        for name, command in programs.items():
            (folder / name).write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
            (folder / name).chmod(0o755)
        (folder / "utils" / "examples").mkdir(parents=True)
        (folder / "hexagon_sdk.json").write_text(json.dumps(_DESCRIPTION, indent=2))

    return cached(f"{SDK_FOLDER}/{digest(links, programs)}", make)


def _links() -> dict[str, Path]:
    """Return htpsim's headers and CMake files, by their paths in the folder.

    The intrinsics' headers belong to the compiler, which finds them itself.
    """
    shared, dsp = SOURCES / "include", SOURCES / "dsp" / "include"
    idl = list((_HERE / "idl" / "include").glob("*.idl"))
    folders = {
        "incs": [*shared.glob("*.h"), *dsp.glob("HAP_*.h"), *idl],
        "incs/stddef": [*shared.glob("AEE*.h"), *(each for each in idl if "AEE" in each.name)],
        "ipc/fastrpc/incs": list(shared.glob("dspqueue.h")),
        "ipc/fastrpc/rpcmem/inc": [shared / "rpcmem.h"],
        "build/cmake": list(_HERE.glob("cmake/*.cmake")),
        "build/cmake/Platform": list(_HERE.glob("cmake/Platform/*.cmake")),
    }
    for arch in ARCHITECTURES:
        folders[f"rtos/qurt/computev{arch}/include/qurt"] = list(dsp.glob("qurt*.h"))
    return {
        f"{folder}/{file.name}": file for folder, files in folders.items() for file in sorted(files)
    }


def _programs() -> dict[str, list[str]]:
    """Return the command that each program runs, by the program's path in the folder."""
    # With -P, no file of the project can hide a module.
    htpsim = [sys.executable, "-P", "-m", "htpsim"]
    return {
        f"{_TOOLS}/Tools/bin/hexagon-clang": [*htpsim, "cc"],
        f"{_TOOLS}/Tools/bin/hexagon-clang++": [*htpsim, "cc", "--driver-mode=g++"],
        f"{_TOOLS}/Tools/bin/hexagon-ar": [str(zig.home() / "zig"), "ar"],
        f"{_TOOLS}/Tools/bin/hexagon-ranlib": [str(zig.home() / "zig"), "ranlib"],
        "ipc/fastrpc/qaic/bin/qaic": [*htpsim, "idl"],
        "ipc/fastrpc/qaic/Ubuntu/qaic": [*htpsim, "idl"],
    }
