"""The manual's first skel builds with the commands that it shows, and prints as shown."""

import re
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

import htpsim
import tests.dsp.build  # noqa: F401  (It pins the cache's folder.)
from htpsim.cli.main import app
from tests.docs.pages import printed_by
from tests.support import ROOT

PAGE = (ROOT / "docs/dsp.md").read_text()
IDL, C, COMMANDS, PYTHON, SHOWN = re.findall(r"^```\w+\n(.*?)^```", PAGE, re.M | re.S)[:5]


def build(source):
    Path("scale.idl").write_text(IDL)
    Path("scale.c").write_text(source)
    for command in COMMANDS.splitlines():
        assert CliRunner().invoke(app, shlex.split(command, comments=True)[1:]).exit_code == 0


def test_from_idl_to_a_call(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    build(C)
    assert printed_by(PYTHON, {}) == SHOWN


def test_its_loop_with_one_step_too_many(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    build(C.replace("index < xLen", "index <= xLen"))
    with pytest.raises(htpsim.RuleBroken) as caught:
        printed_by(PYTHON, {})
    assert f"```text\n{caught.value}\n```".replace(f"{tmp_path}/", "") in PAGE
