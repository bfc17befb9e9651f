"""The README's commands print what it shows. test_pages.py runs its Python."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tests.dsp.build  # noqa: F401  (It pins the cache's folder.)
from tests.support import EXAMPLES, ROOT, serving

README = (ROOT / "README.md").read_text()
SESSIONS = re.findall(r"```console\n((?:\$ [^\n]*\n)+)(.*?)```", README, re.DOTALL)


@pytest.mark.usefixtures("own_cache")
@pytest.mark.parametrize(
    ("commands", "shown"),
    [
        pytest.param(*SESSIONS[0], id="onnxruntime", marks=pytest.mark.python_allocator),
        pytest.param(*SESSIONS[1], id="dsp"),
        pytest.param(*SESSIONS[2], id="check"),
    ],
)
def test_a_session_prints_the_lines_that_are_shown(commands, shown, minilm, tmp_path, monkeypatch):
    shutil.copytree(EXAMPLES, tmp_path / "clients/examples")
    shutil.copy(minilm, tmp_path / "model.onnx")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    script = "exec 2>&1\n" + re.sub(r"(?m)^\$ ", "", commands)
    output = subprocess.run(["bash", "-c", script], cwd=tmp_path, capture_output=True, text=True)
    pieces = [re.escape(" ".join(piece.split())) for piece in shown.split("...")]
    assert re.search(".*".join(pieces), " ".join(output.stdout.split())), output.stdout


def test_the_curl_lines(tmp_path):
    (script,) = re.findall(r"```bash\n(.*?)```", README, re.DOTALL)
    with serving(tmp_path) as server:
        script = script.replace("http://127.0.0.1:8750", server.url)
        output = subprocess.run(["bash", "-c", script], capture_output=True, text=True).stdout
    assert re.findall(r'"(?:rule|value)":"?([\w-]+)', output) == ["duplicate-registration", "8002"]


def test_every_page_of_the_manual_is_listed():
    listed = re.findall(r"\| \[[^]]+\]\(docs/([\w-]+\.md)\) \|", README)
    assert sorted(listed) == sorted(page.name for page in (ROOT / "docs").glob("*.md"))
