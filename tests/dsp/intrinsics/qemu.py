"""Builds programs for a real Hexagon, and runs them under qemu-hexagon."""

import subprocess
from pathlib import Path

from tests.dsp.intrinsics.debian import unpacked
from tests.dsp.intrinsics.prototypes import CLANG_HEADERS

ZIG = CLANG_HEADERS.parent.parent / "zig"
FLAGS = [
    *("-target", "hexagon-unknown-linux-musl", "-mv73", "-mhvx", "-mhvx-length=128b", "-G0"),
    *("-O2", "-ffreestanding", "-isystem", CLANG_HEADERS, "-I", Path(__file__).parent),
]


def command_for(sources, folder):
    """Build a program that needs no C library in `folder`, and return the command that runs it."""
    objects = [folder / f"{source.stem}.o" for source in sources]
    for source, output in zip(sources, objects, strict=True):
        subprocess.run([ZIG, "clang", *FLAGS, "-c", source, "-o", output], check=True)
    subprocess.run([ZIG, "ld.lld", *objects, "-o", folder / "program"], check=True)
    files = unpacked("qemu-user", release="trixie")  # The one in bookworm stops at v67.
    return [files / "usr/bin/qemu-hexagon", "-cpu", "v73", folder / "program"]


def output_of(command, given):
    return subprocess.run(command, input=given, stdout=subprocess.PIPE, check=True).stdout
