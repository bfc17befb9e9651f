"""Files that are not ONNX are named for what they are, and Hugging Face's cache is understood."""

import os
import signal

import numpy as np
import onnx
import pytest

import htpsim
from htpsim_device.check.isolation import CheckProcess
from htpsim_device.check.request import CheckRequest
from htpsim_device.profiles.files import builtin_profiles
from tests.device.qnn.checking import refusal, report
from tests.support import node, onnx_model, port

WEIGHT = np.arange(2048, dtype=np.float32)
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 8192\n"
each_format = pytest.mark.parametrize(
    ("raw", "name"),
    [
        (b"\x14\0\0\0ORTM" + bytes(9000), ".ort format"),
        (b"\x1c\0\0\0TFL3" + bytes(9000), "TFLite"),
        (POINTER, "Git LFS pointer"),
    ],
    ids=["ort", "tflite", "pointer"],
)


def save_adder(folder, **options):
    ports = [port("x", [1])], [port("y", WEIGHT.shape)]
    model = onnx_model(*ports, [node("Add", "x w", "y")], {"w": WEIGHT})
    onnx.save(model, folder / "m.onnx", save_as_external_data=True, location="weights", **options)
    return folder / "m.onnx"


@each_format
def test_another_format_in_place_of_the_model_is_named(context, rest, tmp_path, raw, name):
    (path := tmp_path / "m.onnx").write_bytes(raw)
    messages = [refusal(path), rest.post("models", content=raw).json()["detail"]]
    for given in (path, raw):
        with pytest.raises(htpsim.InvalidRequest) as caught:
            context.load(given)
        messages.append(str(caught.value))
    assert [(name in each, "corrupt" in each) for each in messages] == [(True, False)] * 4


@each_format
def test_another_format_in_place_of_the_data_is_named(context, tmp_path, raw, name):
    path = save_adder(tmp_path)
    (tmp_path / "weights").write_bytes(raw)
    with pytest.raises(htpsim.InvalidRequest, match=f"'weights' is .*{name}"):
        context.load(path)
    assert name in report(path)[0]["models"][0]["notes"][0]


@pytest.mark.parametrize("in_store", [["m.onnx", "weights"], ["weights"], ["m.onnx"]])
def test_hugging_faces_cache_loads_whichever_files_are_in_its_store(context, tmp_path, in_store):
    save_adder(tmp_path)
    repository = tmp_path / "hub" / "models--a--b"
    (snapshot := repository / "snapshots" / "main" / "onnx").mkdir(parents=True)
    (repository / "blobs").mkdir()
    for name, prefix in (("m.onnx", "0a"), ("weights", "f3")):
        blob = (tmp_path / name).rename(repository / "blobs" / prefix)
        (snapshot / name).symlink_to(f"../../../blobs/{prefix}")
        if name in in_store:
            (store := tmp_path / "hub" / "blobs" / prefix).mkdir(parents=True)
            blob.rename(store / "hash")
            blob.symlink_to(f"../../blobs/{prefix}/hash")
    (tmp_path / "latest.onnx").symlink_to(snapshot / "m.onnx")
    for path in (snapshot / "m.onnx", tmp_path / "latest.onnx"):
        assert np.array_equal(context.load(path).run({"x": [1]})["y"].read(), WEIGHT + 1)
        assert report(path)[0]["models"][0]["notes"] == []


def test_a_folder_named_like_the_store_opens_no_way_out(context, tmp_path):
    (folder := tmp_path / "download" / "blobs").mkdir(parents=True)
    path = save_adder(folder)
    (private := tmp_path / "blobs" / "private").mkdir(parents=True)
    (folder / "weights").symlink_to((folder / "weights").rename(private / "key"))
    with pytest.raises(htpsim.InvalidRequest, match="outside the model's folder"):
        context.load(path)


def test_a_crash_inside_a_check_is_a_message(tmp_path, monkeypatch):
    def crash(*_, **__):
        signal.signal(signal.SIGSEGV, signal.SIG_DFL)  # Else pytest would print a traceback.
        os.kill(os.getpid(), signal.SIGSEGV)

    monkeypatch.setattr("onnx.shape_inference.infer_node_outputs", crash)
    message = refusal(path := save_adder(tmp_path))
    assert f"died of signal 11 (Segmentation fault) while analysing {path}" in message


def test_a_checks_child_ends_when_nobody_listens(tmp_path):
    request = CheckRequest([save_adder(tmp_path)], builtin_profiles())  # More than a pipe holds.
    with CheckProcess(request) as process:
        process._messages.close()
        process._child.join(60)
        assert process._child.exitcode == 0
