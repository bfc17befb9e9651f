"""A CMake project for the Hexagon SDK builds on the folder that `htpsim sdk` prints."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from typer.testing import CliRunner

from htpsim.cli.main import app
from htpsim.toolchain.elf import ElfObject
from tests.support import ROOT

PROJECT = Path(__file__).with_name("programs") / "project"
needs_cmake = pytest.mark.skipif(
    not shutil.which("cmake") and not os.environ.get("CI"), reason="needs CMake"
)


@pytest.fixture(scope="module")
def sdk():
    return Path(CliRunner().invoke(app, ["sdk"]).stdout.removesuffix("\n"))


def build(sdk, folder, *options):
    configure = ["cmake", "-S", PROJECT, "-B", folder, f"-DHEXAGON_SDK_ROOT={sdk}", *options]
    for command in (configure, ["cmake", "--build", folder]):
        done = subprocess.run(command, capture_output=True, text=True)
        assert (done.returncode, "Warning" in done.stderr) == (0, False), done.stdout + done.stderr


@needs_cmake
def test_the_skel_builds(sdk, tmp_path):
    toolchain = sdk / "build/cmake/hexagon_toolchain.cmake"
    build(sdk, tmp_path, f"-DCMAKE_TOOLCHAIN_FILE={toolchain}", "-DDSP_VERSION=v79")
    skel = ElfObject((tmp_path / "libtwice_skel.so").read_bytes())
    described = json.loads(skel.section(".htpsim"))
    assert (described["interface"], described["architecture"]) == ("twice", 79)
    assert b"run" in skel.section(".htpsim.idl")


@needs_cmake
def test_the_host_side_builds(sdk, tmp_path):
    build(sdk, tmp_path)
    assert b"twice_run" in (tmp_path / "libtwice_stub.a").read_bytes()


def test_the_description_leads_to_the_tools(sdk):
    path = json.loads((sdk / "hexagon_sdk.json").read_text())["root"]["tools"]["info"][0]["path"]
    command = [sdk / path / "Tools/bin/hexagon-clang++", "-E", "-P", "-"]
    assert subprocess.check_output(command, input=b"__cplusplus").strip().startswith(b"20")


def test_it_links_only_to_files_of_htpsim(sdk):
    linked = [file.resolve(strict=True) for file in sdk.rglob("*") if file.is_symlink()]
    assert len(linked) > 20
    assert all(file.is_relative_to(ROOT / "clients") for file in linked)
