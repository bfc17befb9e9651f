"""An unmodified ONNX Runtime program, on htpsim's provider and on the CPU's."""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime

from htpsim.native.running import run_program
from htpsim.specs import device_spec
from tests.benchmarks.timing import Figures, beside
from tests.onnxruntime.versions import float_minilm

_ROUNDS, _BATCH = 40, 5


def float_minilm_in_a_program():
    """Run this module as the program, and count its calls to the device in the journal."""
    journals = []
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder, "figures.json")
        command = [sys.executable, "-m", __name__, str(result)]
        run_program(command, device_spec("SM8650", "faithful"), take_journal=journals.append)
        measured, baseline, *_ = json.loads(result.read_text())
    names = [entry["call"] for entry in json.loads(journals[0])["calls"]]
    while_running = names[names.index("ort_run") : names.index("ort_close")]
    calls = len(while_running) / ((_ROUNDS + 1) * _BATCH)
    return Figures(measured, baseline, note=f"{calls:g} call to the device for each run")


def _session(provider):
    options = onnxruntime.SessionOptions()
    options.add_free_dimension_override_by_name("batch_size", 1)
    options.add_free_dimension_override_by_name("sequence_length", 128)
    # Its threads would otherwise spin on into the other side's turn.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(float_minilm(), options, providers=[provider])


if __name__ == "__main__":
    qnn, cpu = _session("QNNExecutionProvider"), _session("CPUExecutionProvider")
    feeds = {each.name: np.ones((1, 128), np.int64) for each in cpu.get_inputs()}
    figures = beside(lambda: qnn.run(None, feeds), lambda: cpu.run(None, feeds), _ROUNDS, _BATCH)
    Path(sys.argv[1]).write_text(json.dumps(figures))
