"""The program that `QnnCompiler` starts: it reads requests and writes replies, as lines of JSON.

It uses Qualcomm's provider through ONNX Runtime's public API alone, and imports nothing of htpsim.
"""

import json
import os
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import onnx
import onnxruntime
import onnxruntime_qnn

_PROVIDER = "QNNExecutionProvider"
_ERRORS_ONLY = 3
_NO_REASON = "The provider gave no reason."


def main() -> None:
    """Compile a model for each line of stdin, and answer each with a line of JSON on stdout.

    A compilation that raises is answered with its `error`, and the next request is still served.
    """
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # What the libraries print goes to the log.
    onnxruntime.set_default_logger_severity(_ERRORS_ONLY)
    onnxruntime.register_execution_provider_library(_PROVIDER, onnxruntime_qnn.get_library_path())
    for line in sys.stdin:
        try:
            reply = _compile(**json.loads(line))
        except Exception as error:  # ONNX Runtime's exceptions share no narrower base.
            reply = {"error": str(error)}
        print(json.dumps(reply), file=replies, flush=True)


def _compile(
    model: str, folder: str, soc_model: int, arch: str, vtcm_mib: int, dims: dict[str, int]
) -> dict[str, Any]:
    """Compile one model into `folder`, and return the fields of a `CompilerResult`."""
    compiled, trace = Path(folder, "compiled.onnx"), Path(folder, "qnn_op_trace.json")
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _ERRORS_ONLY
    options.intra_op_num_threads = 1
    for key, value in {
        "ep.context_enable": "1",
        "ep.context_file_path": str(compiled),
        "session.record_ep_graph_assignment_info": "1",
        "session.model_external_initializers_file_folder_path": str(Path(model).parent),
    }.items():
        options.add_session_config_entry(key, value)
    options.add_provider_for_devices(
        [device for device in onnxruntime.get_ep_devices() if device.ep_name == _PROVIDER],
        {
            "backend_path": onnxruntime_qnn.get_qnn_htp_path(),
            **({"soc_model": str(soc_model)} if soc_model else {"htp_arch": arch}),
            "vtcm_mb": str(vtcm_mib),
            # By default the provider leaves a graph's first Quantize and last Dequantize to the
            # CPU by choice, which would hide the nodes that HTP cannot run.
            "offload_graph_io_quantization": "0",
            "enable_htp_spill_fill_buffer": "1",  # Without it, the spill-fill is given as 0.
            "enable_framework_op_trace": "1",
            "framework_op_trace_dir": folder,
        },
    )
    session = onnxruntime.InferenceSession(_prepared(model, dims), options, enable_fallback=0)
    parts = session.get_provider_graph_assignment_info()
    on_htp = [part.get_nodes() for part in parts if part.ep_name == _PROVIDER]
    on_cpu = [node for part in parts if part.ep_name != _PROVIDER for node in part.get_nodes()]
    refusals = json.loads(trace.read_bytes())["unsupported_nodes"] if trace.exists() else []
    reasons = {each["node_name"]: " ".join(each["reason"].split()) for each in refusals}
    return {
        "provider_version": onnxruntime_qnn.__version__,
        "qnn_version": onnxruntime_qnn.build_and_package_info.qnn_version,
        "partitions": len(on_htp),
        "htp_ops": Counter(node.op_type for nodes in on_htp for node in nodes),
        "cpu_nodes": [
            {"name": node.name, "op": node.op_type, "reason": reasons.get(node.name, _NO_REASON)}
            for node in on_cpu
        ],
        "binary_bytes": sum(binary.stat().st_size for binary in Path(folder).glob("*.bin")),
        "spill_fill_bytes": _spill_fill_bytes(compiled) if on_htp else 0,
    }


def _prepared(path: str, dims: dict[str, int]) -> bytes:
    """Return the model with `dims` fixed, and with htpsim's names for its unnamed nodes."""
    model = onnx.load(path, format="protobuf", load_external_data=False)
    for index, node in enumerate(model.graph.node):
        node.name = node.name or f"{node.op_type}_{index}"
    for value in (*model.graph.input, *model.graph.value_info, *model.graph.output):
        for axis, dim in enumerate(value.type.tensor_type.shape.dim):
            size = dims.get(dim.dim_param, dims.get(f"{value.name}:{axis}"))
            if size is not None:
                dim.dim_value = size
    return model.SerializeToString()


def _spill_fill_bytes(compiled: Path) -> int:
    """Return the largest spill-fill that any partition of a compiled model states."""
    nodes = onnx.load(compiled, load_external_data=False).graph.node
    contexts = (node for node in nodes if node.op_type == "EPContext")
    return max(each.i for node in contexts for each in node.attribute if each.name == "max_size")


if __name__ == "__main__":
    main()
