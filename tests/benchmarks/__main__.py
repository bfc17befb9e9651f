"""`make bench`: time each row beside its baseline. Arguments select rows by words in the name."""

import importlib.util
import os
import sys
from pathlib import Path

from tests.benchmarks import (
    device,
    emulator,
    graphs,
    provider,
    queues,
    service,
    skels,
    vector_kernel,
)
from tests.dsp.intrinsics import debian

ROWS = [
    (
        "Quantized MiniLM, 128 tokens, in-process",
        "plain ONNX Runtime",
        1.10,
        device.minilm_in_process,
    ),
    ("The same through a server's socket", "plain ONNX Runtime", 1.15, service.minilm_over_socket),
    (
        "Float MiniLM, in an ONNX Runtime program under `htpsim run`",
        "its CPU provider",
        1.25,
        provider.float_minilm_in_a_program,
    ),
    ("QDQ ResNet-18", "Qualcomm's x86 emulator", 1 / 50, emulator.resnet18_beside_the_emulator),
    ("An HVX kernel, with every check on", "qemu-hexagon", 1 / 50, vector_kernel.beside_qemu),
    ("A one-node graph, in-process", "ONNX Runtime's `run`", 10, graphs.one_node_run),
    ("Allocate or free over REST", "an empty route", 1.6, service.allocate_or_free_over_rest),
    ("The same over the socket", "an empty route", 0.3, service.allocate_or_free_over_socket),
    ("A dspqueue round trip", "an empty route", 1, queues.round_trip),
    ("An empty call from C to a skel", "an empty route", 1, skels.empty_call_from_c),
    ("Starting a session for a skel, from C", "an empty route", None, skels.start_a_session),
    ("A token of SmolLM2-135M in llama.cpp", "its CPU backend", 10, queues.llama_token),
    ("64 MiB up and down over REST", "a bare streaming route", 1.5, service.up_and_down_over_rest),
    ("Register and bind 1 GiB", "4 KiB", 1.3, device.register_and_bind),
    ("The worst call among 10,000 objects", "among 10", 1.3, device.calls_among_many_objects),
    ("2,000 DMA copies in flight", "200", 13, device.copies_in_flight),
    ("2,000 refused uses after a restart", "200", 13, device.refused_uses_after_a_restart),
    ("A new device over REST", "an empty route", 3, service.new_device_over_rest),
    ("`htpsim serve` until healthy", "a bare FastAPI app", 2, service.serve_until_healthy),
    (
        "`htpsim run -- true`",
        "`htpsim serve` until healthy",
        1,
        service.run_a_program_that_does_nothing,
    ),
    ("Load and plan 10,000 nodes", "1,000 nodes", 13, graphs.load_and_plan),
    ("Peak memory of `check` on 2 GiB", "on MiniLM", 2, graphs.check_memory),
    ("`check` on 5 GiB of compiled binaries", "on MiniLM", 2, graphs.compiled_check_time),
    ("Its peak memory on those compiled binaries", "on MiniLM", 2, graphs.compiled_check_memory),
    ("`dynamic_linear`, 128 x 768 x 768", "`MatMulInteger`", 2.5, device.dynamic_linear),
    ("Calls beside another device's long graph", "when idle", 5, service.calls_beside_a_long_graph),
    (
        "The longest wait while another device lists 50,000 buffers",
        "that request",
        0.2,
        service.wait_beside_a_long_list,
    ),
    (
        "The longest wait while another device gets 60 MB of JSON",
        "that request",
        0.1,
        service.wait_beside_a_large_body,
    ),
]


def shown(amount, unit):
    """Format an amount. A time is given in seconds, milliseconds or microseconds."""
    if unit != "s":
        return f"{amount:.0f} {unit}"
    scale, unit = next(
        each for each in ((1, "s"), (1e3, "ms"), (1e6, "µs")) if amount * each[0] >= 1
    )
    return f"{amount * scale:.3g} {unit}"


# The emulator prints from native code, which would break the table.
sys.stdout = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)

print("| Work | Measured | Baseline | Ratio | At most |\n|---|---|---|---|---|")
for work, against, most, row in ROWS:
    if not all(word in work for word in sys.argv[1:]):
        continue
    if row.__module__ == emulator.__name__ and not importlib.util.find_spec("onnxruntime_qnn"):
        print(f"| {work} | not run: it needs `pip install '.[qnn]'` | {against} | | {most:g} |")
        continue
    if row is vector_kernel.beside_qemu and not Path(debian.KEYRING).exists():
        print(f"| {work} | not run: it needs apt, and Debian's keyring | {against} | | {most:g} |")
        continue
    measured, baseline, unit, note = row()
    ratio = measured / baseline
    two_digits = f"{ratio:#.2g}".rstrip(".")
    missed, target = ("", "none") if most is None else (", missed" * (ratio > most), f"{most:g}")
    print(
        f"| {work}{f' ({note})' if note else ''} | {shown(measured, unit)} "
        f"| {against}: {shown(baseline, unit)} | {two_digits}{missed} | {target} |",
        flush=True,
    )
