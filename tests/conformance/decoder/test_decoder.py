"""A decoder with a KV cache, in a program that uses ONNX Runtime's I/O binding."""

import json
import sys
from pathlib import Path

from tests.conformance.cache import cached
from tests.conformance.decoder import llama
from tests.native.building import run
from tests.support import MIB, run_python

PROGRAM = Path(__file__).with_name("generate.py")


def test_smollm2_gives_the_cpus_tokens_and_copies_nothing(capfd):
    model = cached("smollm2-static", [Path(llama.__file__)], llama.save) / "model.onnx"
    numbers = json.loads(llama.downloaded("vocab.json").read_text())
    # In the vocabulary, Ġ stands for a space.
    prompt = [str(numbers[word]) for word in ("The", "Ġcapital", "Ġof", "ĠFrance", "Ġis")]
    on_cpu = run_python(PROGRAM, "CPUExecutionProvider", model, *prompt).split()
    assert (len(on_cpu), int(on_cpu[0])) == (12, numbers["ĠParis"])

    report = run(sys.executable, PROGRAM, "QNNExecutionProvider", model, *prompt)
    assert capfd.readouterr().out.split() == on_cpu
    assert (report.exit_status, report.findings, report.stats.copied_bytes) == (0, [], 0)
    assert report.stats.zero_copy_bytes > 12 * MIB  # Each of the 12 runs reads the whole cache.
