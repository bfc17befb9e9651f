"""The example skel matches NumPy from each of its four callers."""

import shutil
import subprocess
import sys

import numpy as np
import pytest

import htpsim
from htpsim_device.control.calls import Inject
from tests.dsp.idl import example
from tests.dsp.idl.example import COUNT, EXAMPLE, EXPECTED, RELU, A, B, qadd_skel
from tests.dsp.idl.generated import generated
from tests.native.building import compile_c, run
from tests.support import ROOT, run_python

pytestmark = pytest.mark.usefixtures("own_cache")


def app(folder, *flags):
    headers = generated(EXAMPLE / "qadd.idl")
    return compile_c(EXAMPLE / "app.c", folder, *flags, f"-I{headers}", headers / "qadd_stub.c")


def test_from_c(tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("ADSP_LIBRARY_PATH", str(qadd_skel().parent))
    report = run(app(tmp_path), tmp_path / "y", kernels=())
    assert (report.exit_status, report.findings) == (0, [])
    assert capfd.readouterr().out == "100000 values in 13 tiles, 0 wrong\n"
    np.testing.assert_array_equal(np.fromfile(tmp_path / "y", np.uint8), EXPECTED)
    assert len(set(EXPECTED)) > 200


def test_from_the_sdk(dev):
    result = example.add(dev, example.opened(dev))
    np.testing.assert_array_equal(result[0].read(), EXPECTED)
    assert (result.status, result.results, result.dma_bytes) == (0, {"tiles": 13}, 3 * COUNT)
    assert [argument.zero_copy for argument in result.arguments] == [True] * 3
    assert dev.findings() == []


def test_from_pytest(tmp_path):
    shutil.copy(EXAMPLE / "test_qadd.py", tmp_path)
    shutil.copy(qadd_skel(), tmp_path)
    command = [sys.executable, "-m", "pytest", "-p", "no:schemathesis"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, "4 passed in" in done.stdout) == (0, True), done.stdout


def test_from_rest(rest):
    def post(path, **body):
        return rest.post(path, json=body).raise_for_status().json()

    def buffer_of(array):
        buffer = post("/buffers", size=array.nbytes)
        rest.put(f"/buffers/{buffer['id']}/data", content=array.tobytes()).raise_for_status()
        return buffer

    table, session = buffer_of(RELU), post("/sessions")["id"]
    post("/mappings", session=session, buffer=table["id"], flag="fd_delayed")
    call = f"/kernels/{post('/kernels', kernel='qadd', session=session)['id']}/call"
    post(call, method="use_table", arguments={"fd": table["fd"]})
    a, b, y = (
        {"buffer": buffer_of(x)["id"], "dtype": "uint8", "shape": [COUNT]} for x in (A, B, A)
    )
    arguments = {"a": a, "a_weight": 96, "b": b, "b_weight": 160, "y": y}
    reply = post(call, method="run", arguments=arguments)
    assert (reply["status"], reply["results"], reply["findings"]) == (0, {"tiles": 13}, [])
    assert rest.get(f"/buffers/{y['buffer']}/data").content == EXPECTED.astype(np.uint8).tobytes()


@pytest.mark.parametrize("optimization", ["-O0", "-O2"])
def test_the_sites_of_a_c_program_are_its_own_lines_and_not_the_stub_s(
    optimization, tmp_path, monkeypatch
):
    monkeypatch.setenv("ADSP_LIBRARY_PATH", str(qadd_skel().parent))
    program = app(tmp_path, optimization)
    lines = (EXAMPLE / "app.c").read_text().splitlines()
    for call, nth, function in (("open_kernel", 1, "qadd_open"), ("invoke", 2, "qadd_run")):
        [finding] = (
            each
            for each in run(program, kernels=(), faults=[Inject(call=call, nth=nth)]).findings
            if each.injected
        )
        file, _, line = finding.history[-1].site.rpartition(":")
        assert file == f"main() {EXAMPLE / 'app.c'}"
        assert f"{function}(" in lines[int(line) - 1]


def test_the_compose_examples_run_without_containers(server, tmp_path, monkeypatch):
    examples, path = ROOT / "docker" / "examples", tmp_path / "camera.sock"
    monkeypatch.setenv("HTPSIM_SOCKET", str(server.socket))
    with htpsim.connect(device="default") as dev:
        dev.reset()
        with subprocess.Popen([sys.executable, examples / "camera.py", path]) as camera:
            try:
                output = run_python(examples / "harness.py", path)
            finally:
                camera.terminate()
        dev.reset()
    assert output == "12 frames in 3 buffers, 2 graphs, 1 skel, 0 bytes copied\n"
