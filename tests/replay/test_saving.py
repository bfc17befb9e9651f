import base64
import json

import numpy as np

from htpsim_device.core.reporting.journal import digest
from tests.support import MIB, node, onnx_model, port, refused, rules

SECRET = np.frombuffer(b"top secret bytes", "float32")


def saved(dev, folder):
    path = folder / "journal é.json"
    dev.save_journal(path)
    return path.read_text(encoding="utf-8")


def test_a_saved_journal_has_the_settings_the_calls_and_the_final_state(make_device, tmp_path):
    dev = make_device("SM8550", "faithful", 7, vtcm_bytes=MIB)
    buffer = dev.alloc(64, name="caméra")
    with refused("out-of-bounds"):
        buffer.write(bytes(8), 60)
    journal = json.loads(saved(dev, tmp_path))
    assert (journal["format"], journal["version"]) == ("htpsim-journal", 1)
    assert (journal["profile"], journal["mode"], journal["seed"]) == ("SM8550", "faithful", 7)
    assert journal["settings"]["vtcm_bytes"] == MIB
    write = journal["calls"][1]
    assert (write["request"]["offset"], write["learned"]["payload"]["size"]) == (60, 8)
    assert [finding["rule"] for finding in journal["findings"]] == rules(dev.findings())
    assert [each["name"] for each in journal["buffers"]] == ["caméra"]


def test_it_holds_no_payload_node_or_weight(local, tmp_path):
    ctx = local.context()
    local.alloc(16).write(SECRET)
    graph = [port("x")], [port("y")], [node("Mul", "x hidden_weight", "y")]
    model = onnx_model(*graph, {"hidden_weight": SECRET}).SerializeToString()
    for loaded in ctx.build(*graph, {"hidden_weight": SECRET}), ctx.load(model):
        loaded.run({"x": SECRET})
        loaded.run({"x": [31337.5, 0, 0, 0]})
    text = str(json.loads(saved(local, tmp_path)) | {"settings": "which list operators"})
    encoded = base64.b64encode(SECRET.tobytes()).decode()[:12]
    for secret in "top secret", encoded, "31337.5", "hidden_weight", "Mul":
        assert secret not in text


def test_a_digest_tells_payloads_apart_and_reads_both_ends_of_a_large_one():
    payloads = [bytes(size) for size in (1, 4096, MIB + 1)]
    payloads += [b"\1" + each[1:] for each in payloads] + [each[1:] + b"\2" for each in payloads]
    assert len({digest(memoryview(each)) for each in payloads}) == len(payloads)
