"""Finds and runs clang, lld and ar, which the `ziglang` package holds in one program."""

import functools
import importlib.util
import os
import subprocess
import sys
from pathlib import Path

from htpsim.toolchain.errors import BuildError

Argument = str | Path


@functools.cache
def home() -> Path:
    """Return the folder of the `ziglang` package."""
    package = importlib.util.find_spec("ziglang")
    if package is None or package.origin is None:
        raise BuildError(
            "the compiler for DSP code is not installed. It comes with htpsim's extra `dsp`: "
            "in htpsim's folder, run `pip install '.[dsp]'`."
        )
    return Path(package.origin).parent


@functools.cache
def release() -> str:
    """Return a name for the installed release, without the time that it takes to start it."""
    return f"zig-{(home() / 'zig').stat().st_size}"


def attempt(
    *arguments: Argument,
    folder: Path | None = None,
    environment: dict[str, str] | None = None,
    standard_input: str | None = None,
) -> subprocess.CompletedProcess[str]:
    """Run one of zig's tools, and return its status with what it wrote to standard error."""
    return subprocess.run(
        [home() / "zig", *arguments],
        cwd=folder,
        env=os.environ | (environment or {}),
        stderr=subprocess.PIPE,
        input=standard_input,
        encoding="utf-8",
        errors="surrogateescape",
    )


def run(*arguments: Argument) -> None:
    """Run one of zig's tools, pass on its messages, and raise `BuildError` if it fails."""
    report(attempt(*arguments))


def output(*arguments: Argument) -> str:
    """Run one of zig's tools, and return what it prints."""
    return subprocess.check_output([home() / "zig", *arguments], text=True)


def report(done: subprocess.CompletedProcess[str]) -> None:
    """Pass on the messages of a tool that has run, and raise `BuildError` if it failed."""
    sys.stderr.write(done.stderr)
    if done.returncode < 0:
        raise BuildError(f"{done.args[1]} was ended by signal {-done.returncode}")
    if done.returncode:
        raise BuildError
