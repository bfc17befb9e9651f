"""What a new user gets: installed outside the checkout, in an environment of its own.

These take a minute or two, so they are run by `make installs` and not by `make test`.
"""

import subprocess
import sys

from tests.support import ROOT

USERS_TESTS = """\
import contextlib

def test_five_lines(htp):
    ctx = htp.context()
    frame = htp.alloc(16, kind="ion")
    ctx.register(frame, "float32", 4).write([1, 2, 3, 4])
    assert htp.stats().copied_bytes == 0

def test_freed(htp):
    frame = htp.alloc(16)
    frame.close()
    frame.read()

def test_swallowed(htp):
    with contextlib.suppress(Exception):
        test_freed(htp)
"""


def run(folder, *command):
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def install(folder, requirement):
    subprocess.run([sys.executable, "-m", "venv", folder / "env"], check=True)
    pinned = ["--constraint", ROOT / "constraints.txt"]
    done = run(folder, "env/bin/pip", "install", "--quiet", *pinned, requirement, "pytest")
    assert done.returncode == 0, done.stderr


def assert_it_works(folder):
    demo = run(folder, "env/bin/htpsim", "demo")
    assert (demo.returncode, "duplicate-registration" in demo.stdout) == (0, True)
    assert_the_plugin_works(folder)


def assert_the_plugin_works(folder, *options):
    (folder / "test_app.py").write_text(USERS_TESTS)
    # Without -rN, the summary repeats each failure when CI is set.
    output = run(folder, "env/bin/pytest", "-rN", *options).stdout
    assert "2 failed, 1 passed" in output
    for line in (10, 11, 12):
        assert output.count(f"at test_app.py:{line}\n      frame") == 2


def test_from_a_wheel(tmp_path):
    built = run(ROOT, sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path)
    assert built.returncode == 0, built.stderr
    install(tmp_path, next(tmp_path.glob("*.whl")))
    assert_it_works(tmp_path)

    # The oldest pytest that runs on Python 3.11. Installing htpsim must not break its users.
    done = run(tmp_path, "env/bin/pip", "install", "--quiet", "pytest==6.2.5", "pluggy==0.13.1")
    assert done.returncode == 0, done.stderr
    assert_the_plugin_works(tmp_path, "-p", "no:anyio")  # anyio's plugin needs pytest 7.


def test_from_git(tmp_path):
    install(tmp_path, f"git+file://{ROOT}")
    assert_it_works(tmp_path)
