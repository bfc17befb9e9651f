from pathlib import Path

import pytest

import tests.dsp.build  # noqa: F401 (It keeps the cache in one place.)
from htpsim.toolchain import driver


@pytest.fixture
def cc(tmp_path, monkeypatch, capfd):
    """Run `htpsim cc` in an empty folder, and return its status and all that it printed.

    Each keyword is a file to write first: `a_c` is `a.c`.
    """
    monkeypatch.chdir(tmp_path)

    def run(arguments, **files):
        for name, text in files.items():
            Path(".".join(name.rsplit("_", 1))).write_text(text)
        status = driver.main(arguments.split())
        return status, "".join(capfd.readouterr())

    return run
