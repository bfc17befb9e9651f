"""Ask Qualcomm's library whether context binaries are whole, since their format is closed.

The library can crash and prints to the standard streams, so this file also runs as a child process.
"""

import importlib.util
import json
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

_PROVIDER = "QNNExecutionProvider"
# The provider reads a binary, then checks the context's priority, and only then loads the graphs.
# Loading them can crash on a binary with shared weights, so an invalid priority stops it there.
_STOP_AFTER_READING = {"qnn_context_priority": "invalid"}
_READ = "Invalid Qnn context priority"
_UNREADABLE = "Failed to get context binary info"
_FATAL_ONLY = 4


class ProbeResult(NamedTuple):
    """Whether the library could read each file. A file with no clear answer is left out."""

    qnn_version: str  # Such as "2.51".
    readable: dict[Path, bool]


def probe(files: Sequence[Path], timeout_s: float) -> ProbeResult | None:
    """Have the library read each file. Returns None if it is not installed, or does not start."""
    if not files or importlib.util.find_spec("onnxruntime_qnn") is None:
        return None
    command = [sys.executable, "-P", __file__, *map(str, files)]
    try:
        printed = subprocess.run(command, capture_output=True, timeout=timeout_s).stdout
    except subprocess.TimeoutExpired as late:
        printed = late.stdout or b""
    if not printed:
        return None
    version, *verdicts = map(json.loads, printed.splitlines())
    answers = zip(files, verdicts, strict=False)
    readable = {file: verdict for file, verdict in answers if verdict is not None}
    return ProbeResult(".".join(version.split(".")[:2]), readable)


def _main(files: Sequence[Path]) -> None:
    """Print the library's version and then a verdict on each file, as lines of JSON."""
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    import onnxruntime
    import onnxruntime_qnn

    onnxruntime.register_execution_provider_library(_PROVIDER, onnxruntime_qnn.get_library_path())
    devices = [device for device in onnxruntime.get_ep_devices() if device.ep_name == _PROVIDER]
    print(json.dumps(onnxruntime_qnn.build_and_package_info.qnn_version), file=replies, flush=True)
    for file in files:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = _FATAL_ONLY
        # Nothing is written there. It tells the provider which folder the binary is in.
        options.add_session_config_entry("ep.context_file_path", f"{file}.onnx")
        options.add_provider_for_devices(
            devices, {"backend_path": onnxruntime_qnn.get_qnn_htp_path(), **_STOP_AFTER_READING}
        )
        failure = ""
        try:
            onnxruntime.InferenceSession(_model_naming(file), options, enable_fallback=0)
        except Exception as error:  # ONNX Runtime's exceptions share no narrower base.
            failure = str(error)
        readable = False if _UNREADABLE in failure else (_READ in failure or None)
        print(json.dumps(readable), file=replies, flush=True)


def _model_naming(file: Path) -> bytes:
    """Return a minimal EPContext model that refers to the context binary `file`."""
    from onnx import TensorProto, helper

    node = helper.make_node(
        "EPContext",
        ["x"],
        ["y"],
        domain="com.microsoft",
        embed_mode=0,
        main_context=1,
        source="QNN",
        ep_cache_context=file.name,
    )
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1]) for name in "xy")
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph([node], "probe", [x], [y])
    return helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()


if __name__ == "__main__":
    _main(list(map(Path, sys.argv[1:])))
