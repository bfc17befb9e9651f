"""Builds the backend from a copy of its source in which one file has been changed."""

import shlex
import shutil
import subprocess
from pathlib import Path

from tests.conformance.llama_cpp import building


def skel_with(name, edits, folder):
    """Build the v73 skel in `folder`, with a changed copy of the file htp/`name`."""
    building.skel_folder("v73")
    original = building.source() / building.BACKEND / "htp" / name
    _rebuild(building.skel_build("v73"), "libggml-htp-v73.so", original, edits, folder)
    return folder


def programs_with(name, edits, folder):
    """Put test-backend-ops in `folder`, beside a backend that has a changed copy of a host file."""
    build = building.host_build()
    original = building.source() / building.BACKEND / name
    _rebuild(build, "bin/libggml-hexagon.so", original, edits, folder)
    for each in ("test-backend-ops", "libggml-cpu.so"):
        shutil.copy(build / "bin" / each, folder)
    return folder


def _rebuild(build, library, original, edits, folder):
    """Repeat the build's own two commands, which compile a file and link it, on a changed copy.

    `edits` has a function for each line number, which is given the line. Numbers do not shift.
    """
    lines = original.read_text().split("\n")
    for number, edit in edits.items():
        changed = edit(lines[number - 1])
        assert changed != lines[number - 1]
        lines[number - 1] = changed
    copy = folder / original.name
    copy.write_text("\n".join(lines))

    listed = subprocess.check_output(["ninja", "-C", build, "-t", "commands", library], text=True)
    commands = [shlex.split(each) for line in listed.splitlines() for each in line.split(" && ")]
    compiling = next(each for each in commands if str(original) in each)
    linking = next(each for each in commands if "-shared" in each and library in each)
    object_file = compiling[compiling.index("-o") + 1]
    instead = {
        str(original): copy,
        object_file: folder / "changed.o",
        f"{object_file}.d": folder / "changed.d",
        library: folder / Path(library).name,
    }
    for command in ([*compiling, "-w", f"-I{original.parent}"], linking):
        subprocess.run([instead.get(each, each) for each in command], cwd=build, check=True)
