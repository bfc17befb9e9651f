"""An integer HVX kernel as a skel with every check on, beside real Hexagon code under qemu."""

import tempfile
from pathlib import Path

import numpy as np

import htpsim
from tests.benchmarks.timing import interleaved, seconds
from tests.dsp.build import build_skel
from tests.dsp.idl.generated import generated
from tests.dsp.intrinsics import qemu
from tests.support import MIB, filled

SOURCES = Path(__file__).parent / "vectors"
PASSES = 100


def beside_qemu():
    """Time the whole call on htpsim. From qemu's time, take off that of a run with no passes."""
    images = np.random.default_rng(0).integers(0, 256, MIB, np.uint8)
    kernel_source, skeleton = SOURCES / "blend.c", generated(SOURCES / "blend.idl") / "blend_skel.c"
    skel = build_skel("blend", kernel_source, skeleton)
    with tempfile.TemporaryDirectory() as folder, htpsim.Device(kernels=[skel]) as dev:
        command = qemu.command_for([kernel_source, SOURCES / "blend_on_qemu.c"], Path(folder))
        kernel, tensor = dev.kernel("blend"), filled(dev, images, "uint8")

        def on_htpsim():
            kernel.call("run", images=tensor, passes=PASSES)

        def on_qemu(passes):
            return qemu.output_of(command, passes.to_bytes(4, "little") + images.tobytes())

        on_htpsim()
        assert tensor.read().tobytes() == on_qemu(PASSES)
        assert dev.findings() == []
        return interleaved(
            lambda: seconds(on_htpsim), lambda: seconds(on_qemu, PASSES) - seconds(on_qemu, 0), 5
        )
