"""The manual's first example of IDL builds with the commands that it shows, and prints as shown."""

import re
import shlex
from pathlib import Path

from typer.testing import CliRunner

import tests.dsp.build  # noqa: F401  (It pins the cache's folder.)
from htpsim.cli.main import app
from tests.docs.pages import printed_by
from tests.support import ROOT


def test_from_idl_to_a_call(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"^```\w+\n(.*?)^```", (ROOT / "docs/dsp.md").read_text(), re.M | re.S)
    idl, c, commands, python, shown = blocks[:5]
    Path("scale.idl").write_text(idl)
    Path("scale.c").write_text(c)
    for command in commands.splitlines():
        assert CliRunner().invoke(app, shlex.split(command, comments=True)[1:]).exit_code == 0
    assert printed_by(python, {}) == shown
