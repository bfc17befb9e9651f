"""Rules for loading and running graphs."""

from htpsim_device.core.api import codes
from htpsim_device.core.reporting.catalogue.registry import (
    DRIVER,
    ORT_TESTS,
    rule,
)
from htpsim_device.core.reporting.rules import fails, silent

TENSOR_MISMATCH = rule(
    "tensor-mismatch",
    "error",
    "A tensor's type or shape is not the one that is expected.",
    "Each type and shape needs its own handle: key a cache by buffer, offset, dtype and shape.",
)
SHAPE_EXCEEDS_BOUND = rule(
    "shape-exceeds-bound",
    "error",
    "A dynamic dimension is larger than the bound that the graph was loaded with.",
    "Load the graph with a larger bound, or split the input.",
)
OVERLAPPING_BINDINGS = rule(
    "overlapping-bindings",
    "error",
    "An output shares bytes with an input or with another output.",
    "Bind the output to separate memory, or declare the pair in the graph's aliases.",
)
STALE_OUTPUT = rule(
    "stale-output",
    "error",
    "An output that the graph allocated is read after a later run put its result elsewhere.",
    "Use the tensor that the latest run returned, or bind a buffer of your own.",
)
GRAPH_FAILED = rule(
    "graph-failed",
    "error",
    "An operator could not compute on the values it was given.",
    "Check the inputs' values, such as indices and shapes passed as data.",
)
SPILL_FILL_TOO_SMALL = rule(
    "spill-fill-too-small",
    "error",
    "A graph needs more scratch memory than its context's spill-fill group has.",
    "Size the group, through its first context, for the member that needs the most.",
)
WEIGHTS_MISMATCH = rule(
    "weights-mismatch",
    "warning",
    "Graphs that are meant to share their weights have different ones.",
    "Give each model a `weights` key of its own. Only equal weights, or one binary, are shared.",
)
EXTRA_SESSION = rule(
    "extra-session",
    "warning",
    "A context fits only because another session was opened for it.",
    "Make it fit the sessions that are open, or test with max_sessions_per_process=1 as well.",
    fails(codes.MEM_ALLOC, "the phone refuses another session", "pytorch/executorch#18862"),
)
IO_OVERESTIMATED = rule(
    "io-overestimated",
    "warning",
    "QNN would add up the inputs and outputs of a context's graphs, and find no room for them.",
    "Give the context `reused_io_bytes`: the memory that its graphs really use together.",
    fails(
        codes.MEM_ALLOC,
        "QNN's estimate of the inputs and outputs does not fit",
        "onnxruntime/onnxruntime-qnn#752",
    ),
)
UNSUPPORTED_OP = rule(
    "unsupported-op",
    "error",
    "HTP cannot run a node, and the graph may not fall back to the CPU.",
    "Replace the node with operators that HTP has, or allow `cpu_fallback`.",
    fails(codes.OP_INVALID, "a node fails validation", f"{ORT_TESTS}/simple_op_test.cc", case="op"),
)
TARGET_MISMATCH = rule(
    "target-mismatch",
    "error",
    "A graph was built for a newer architecture, or for more VTCM, than the chip has.",
    "Build the graph for the oldest and smallest chip that must run it.",
    fails(
        codes.BINARY_NOT_LOADED,
        "the graph was built for more VTCM",
        "pytorch/executorch#9084",
        case="vtcm",
    ),
    fails(
        codes.DEVICE_NOT_CREATED,
        "the graph was built for a newer architecture",
        "pytorch/executorch#1176",
        case="arch",
    ),
)
CPU_FALLBACK = rule(
    "cpu-fallback",
    "warning",
    "HTP cannot run some nodes, so they run on the CPU and their tensors cross back and forth.",
    "Replace those nodes with operators that HTP has.",
    silent(
        "the runtime splits the graph between HTP and the CPU",
        "onnxruntime/onnxruntime-qnn, its provider's manual",
    ),
)
DYNAMIC_SHAPE_UNSUPPORTED = rule(
    "dynamic-shape-unsupported",
    "warning",
    "A shape varies through a node that HTP runs only with static shapes.",
    "Pad to a fixed size with a mask, or load several static graphs that share their weights.",
)
FP16_OVERFLOW = rule(
    "fp16-overflow",
    "warning",
    "A value exceeds 65504, the largest that HTP's 16-bit floating point can hold.",
    "Scale the node's inputs or weights down, or quantize it.",
    silent("the result holds Inf or NaN", "onnxruntime/onnxruntime-qnn#686"),
)
KNOWN_DEFECT = rule(
    "known-defect",
    "warning",
    "A node matches a publicly reported fault of Qualcomm's compiler.",
    "Change the node as the finding says, or compare the results on your device with the CPU's.",
    silent("the results are wrong", "the reports that the finding names"),
)
HIDDEN_COPY = rule(
    "hidden-copy",
    "warning",
    "A tensor is copied on its way to or from the DSP.",
    "Keep the tensor in an ION buffer, and register that buffer.",
    silent(
        "QNN copies a tensor that is not registered", "Qualcomm 80-63442, htp_qmem_graph", "execute"
    ),
    silent("FastRPC copies an argument that is not registered", DRIVER),
)
