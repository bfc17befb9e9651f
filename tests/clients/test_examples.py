"""The examples do what they say."""

import ast
import os
import runpy
import subprocess

import numpy as np
import pytest

import htpsim
from tests.support import EXAMPLES, MIB, node, onnx_model, port, run_python


def example(name):
    return runpy.run_path(str(EXAMPLES / name))


def shell(server, name):
    environment = os.environ | {"HTPSIM_URL": server.url}
    return subprocess.check_output([EXAMPLES / name], env=environment, text=True).splitlines()


@pytest.fixture
def models(tmp_path):
    image = port("image", ["batch", 3, 224, 224])
    layers = {"boxes": ("GlobalMaxPool", "detect.onnx"), "logits": ("GlobalAveragePool", "c.onnx")}
    for output, (op, name) in layers.items():
        model = onnx_model([image], [port(output, ["batch", 3, 1, 1])], [node(op, "image", output)])
        (tmp_path / name).write_bytes(model.SerializeToString())
    return [str(tmp_path / name) for _, name in layers.values()]


def test_the_shared_frame_on_each_transport(server, transport, models, capsys):
    url = {"local": None, "http": server.url, "socket": server.socket_url}[transport]
    example("shared_frame.py")["main"](*models, url)
    label = np.random.default_rng(0).random((3, 224 * 224), np.float32).mean(1).argmax()
    assert capsys.readouterr().out == f"3 boxes, label {label}, 0 bytes copied\n"


def test_the_shared_frame_with_curl(server):
    *runs, _, refusal = shell(server, "shared_frame.sh")
    assert runs == [f'{{"result":[{n}],"copied_bytes":0,"findings":[]}}' for n in (64, 16)]
    assert refusal.startswith("duplicate-registration (8002)")


def test_the_camera_pipeline_with_curl(server):
    lines = shell(server, "camera_pipeline.sh")
    copied = [line.split('"copied_bytes":')[1][0] for line in lines if line.startswith("{")]
    assert (copied, lines[-1]) == (list("844000"), "leaks: 0")


def test_the_language_model_fails_fits_and_survives_in_little_memory():
    measured = (
        "import runpy, sys; runpy.run_path(sys.argv[1], run_name='__main__');"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    *refusal, shared, restarted, outcome, peak_kib = run_python(
        "-c", measured, EXAMPLES / "language_model.py"
    ).splitlines()
    for advice in ("1002", "free, of 3.2 GiB", "one `weights` key", "`spill_fill_group`"):
        assert advice in "".join(refusal)
    tokens = [ast.literal_eval(line.split(": ")[1]) for line in (shared, restarted)]
    assert tokens[0] == tokens[1]
    assert len(set(tokens[0])) == 8
    assert outcome == "restarted: True, leaks: 0"
    assert int(peak_kib) * 1024 < 300e6


SESSION = {"address_space_bytes": 3277 * MIB}


def test_a_sweep_finds_nothing_in_the_language_model():
    report = htpsim.sweep(example("language_model.py")["chat"], overrides=SESSION)
    assert report == []
    assert report.runs == 2 * report.calls + 1 > 100


def test_a_sweep_finds_a_cleanup_bug_planted_in_it(tmp_path):
    """The session's cleanup is arranged only once everything in it has been built."""
    source = (EXAMPLES / "language_model.py").read_text()
    planted = source.replace("session = keep(self._dev.session())", "session = self._dev.session()")
    planted = planted.replace(
        "            yield shard\n",
        "            yield shard\n        self._on_dsp._exit_callbacks.appendleft("
        "(True, session.__exit__))\n",
    )
    (tmp_path / "planted.py").write_text(planted)
    chat = runpy.run_path(str(tmp_path / "planted.py"))["chat"]
    report = htpsim.sweep(chat, effects=["fail"], overrides=SESSION)
    assert {point.call for point in report} == {"open_context", "load", "register"}
    assert {leak.data["kind"] for point in report for leak in point.leaks} == {"session"}


@pytest.mark.parametrize(
    ("version", "rule", "line"),
    [
        ("forgets_to_wait", "dma-in-flight", "may not have arrived"),
        ("fragments_the_pool", "vtcm-fragmented", "in two gaps"),
    ],
)
def test_each_wrong_double_buffering_is_told_its_line(version, rule, line, capsys):
    example("double_buffering.py")["main"]()
    *wrong, right = capsys.readouterr().out.split("\n\n")
    source = (EXAMPLES / "double_buffering.py").read_text().splitlines()
    number = next(number for number, text in enumerate(source, 1) if line in text)
    (message,) = (each for each in wrong if each.startswith(f"{version}: {rule}: "))
    assert message.splitlines()[-2].endswith(f"double_buffering.py:{number}")
    assert right == "right: correct is True\n"
