"""What a new user gets: installed outside the checkout, in an environment of its own.

These take a minute or two, so they are run by `make installs` and not by `make test`.
"""

import os
import shutil
import subprocess
import sys

from tests.support import EXAMPLES, ROOT, node, onnx_model, port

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


ONNX_RUNTIME_PROGRAM = """\
import numpy as np
import onnxruntime as ort
import onnxruntime_qnn as qnn

ort.register_execution_provider_library(qnn.EP_NAME, qnn.get_library_path())
devices = [device for device in ort.get_ep_devices() if device.ep_name == qnn.EP_NAME]
options = ort.SessionOptions()
options.add_provider_for_devices(devices, {"backend_path": qnn.get_qnn_htp_path()})
session = ort.InferenceSession("relu.onnx", options)
print("sum", session.run(None, {"x": np.arange(-512, 512, dtype=np.float32)})[0].sum())
"""


def run(folder, *command):
    """Run a command as if the folder's environment had been activated."""
    variables = os.environ | {"PATH": f"{folder}/env/bin:{os.environ['PATH']}"}
    return subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)


def install(folder, requirement):
    subprocess.run([sys.executable, "-m", "venv", folder / "env"], check=True)
    pinned = ["--constraint", ROOT / "constraints.txt"]
    done = run(folder, "env/bin/pip", "install", "--quiet", *pinned, requirement, "pytest")
    assert done.returncode == 0, done.stderr


def assert_it_works(folder):
    demo = run(folder, "env/bin/htpsim", "demo")
    assert (demo.returncode, "duplicate-registration" in demo.stdout) == (0, True)
    assert_the_plugin_works(folder)
    assert_a_skel_runs(folder)
    assert_an_onnx_runtime_program_runs(folder)


def assert_a_skel_runs(folder):
    built = shutil.ignore_patterns(*(EXAMPLES / "dsp/.gitignore").read_text().split())
    shutil.copytree(EXAMPLES / "dsp", folder / "dsp", ignore=built)
    done = run(folder, "make", "--directory", "dsp", "run", "test")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "100000 values in 13 tiles, 0 wrong" in done.stdout
    assert "4 passed" in done.stdout


def assert_an_onnx_runtime_program_runs(folder):
    model = onnx_model([port("x", [1024])], [port("y", [1024])], [node("Relu", "x", "y")])
    (folder / "relu.onnx").write_bytes(model.SerializeToString())
    (folder / "relu.py").write_text(ONNX_RUNTIME_PROGRAM)
    done = run(folder, "env/bin/htpsim", "run", "--", "env/bin/python", "relu.py")
    assert (done.returncode, "sum 130816.0" in done.stdout) == (0, True), done.stderr
    assert "hidden-copy" in done.stdout + done.stderr  # So it ran on htpsim, and not on the CPU.


def assert_the_plugin_works(folder, *options):
    (folder / "test_app.py").write_text(USERS_TESTS)
    # Without -rN, the summary repeats each failure when CI is set.
    output = run(folder, "env/bin/pytest", "-rN", "test_app.py", *options).stdout
    assert "2 failed, 1 passed" in output
    for line in (10, 11, 12):
        assert output.count(f"at test_app.py:{line}\n      frame") == 2


def test_from_a_wheel(tmp_path):
    built = run(ROOT, sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path)
    assert built.returncode == 0, built.stderr
    install(tmp_path, f"{next(tmp_path.glob('*.whl'))}[dsp]")
    assert_it_works(tmp_path)

    # The oldest pytest that runs on Python 3.11. Installing htpsim must not break its users.
    done = run(tmp_path, "env/bin/pip", "install", "--quiet", "pytest==6.2.5", "pluggy==0.13.1")
    assert done.returncode == 0, done.stderr
    assert_the_plugin_works(tmp_path, "-p", "no:anyio")  # anyio's plugin needs pytest 7.


def test_from_git(tmp_path):
    install(tmp_path, f"htpsim[dsp] @ git+file://localhost{ROOT}")
    assert_it_works(tmp_path)
