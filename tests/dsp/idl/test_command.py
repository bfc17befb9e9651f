"""`htpsim idl`, as people and build files run it."""

import codecs
from pathlib import Path

import pytest
from typer.testing import CliRunner

from htpsim.cli.main import app
from htpsim.toolchain.idl import generate
from tests.dsp.idl.shapes import PROGRAMS

SCALE = """\
#include "remote.idl"
#include "types.idl"
interface scale : remote_handle64 { long run(in sequence<ELEMENT> x, in factor by); };
"""


def idl(*arguments):
    return CliRunner().invoke(app, ["idl", *arguments])


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("shared").mkdir()
    Path("shared/types.idl").write_text("typedef long factor;")
    Path("scale.idl").write_text(SCALE)


@pytest.mark.parametrize(
    ("options", "written"),
    [
        ("-I shared -D ELEMENT=float", "scale.h scale_skel.c scale_stub.c"),
        ("-mdll -I=shared -DELEMENT=float -o=a/b -ho", "a/b/scale.h"),
        ("-Ishared -D=ELEMENT=float -o out -ro", "out/scale_skel.c out/scale_stub.c"),
    ],
)
def test_it_writes_the_files_that_are_asked_for(options, written):
    result = idl(*options.split(), "scale.idl")
    assert (result.exit_code, result.output) == (0, "")
    assert sorted(map(str, Path().rglob("*.[ch]"))) == written.split()
    assert "from scale.idl" in Path(written.split()[0]).read_text()


def test_a_mistake_is_worded_as_a_compiler_s_and_nothing_is_written():
    result = idl("shared/types.idl", "scale.idl", "-I", "shared")
    assert result.exit_code == 1
    assert result.output.startswith("scale.idl:3: error: 'ELEMENT' is not declared")
    assert not list(Path().rglob("*.[ch]"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("absent.idl", "cannot read absent.idl"),
        ("shared", "cannot read shared"),
        ("shared/types.idl -o scale.idl", "cannot make the folder scale.idl"),
    ],
)
def test_wrong_use_exits_with_2(arguments, cause):
    result = idl(*arguments.split())
    assert (result.exit_code, cause in result.output) == (2, True)


def test_a_file_saved_on_windows_gives_the_same_code():
    text = (PROGRAMS / "shapes.idl").read_bytes().replace(b"One method", b"\xa9 One method")
    Path("shapes.idl").write_bytes(codecs.BOM_UTF8 + text.replace(b"\n", b"\r\n"))
    assert generate(Path("shapes.idl")) == generate(PROGRAMS / "shapes.idl")
