"""Builds the example skel, as it is or with a mistake, and says what it computes."""

import numpy as np

from htpsim.toolchain.cache import cached, digest
from tests.dsp.build import build_skel
from tests.dsp.idl.generated import generated
from tests.support import EXAMPLES

EXAMPLE = EXAMPLES / "dsp"
SOURCE = EXAMPLE / "qadd.c"

# What app.c passes.
COUNT, A_WEIGHT, B_WEIGHT = 100_000, 96, 160
A, B = ((np.arange(COUNT) % period).astype(np.uint8) for period in (251, 241))
RELU = np.clip((np.arange(4096) - 2048) // 8, 0, 255).astype(np.uint16)
EXPECTED = RELU[(A.astype(int) * A_WEIGHT + B.astype(int) * B_WEIGHT) // 16]


def qadd_skel(text=None):
    """Return the example's skel, or one that has `text` in place of its qadd.c."""

    def make(folder):
        folder.mkdir()
        (folder / SOURCE.name).write_text(text)

    source = cached(f"tests/qadd-{digest(text)}", make) / SOURCE.name if text else SOURCE
    folder = generated(EXAMPLE / "qadd.idl")
    flags = ["-g", f"-I{folder}", f"-I{EXAMPLE}"]
    return build_skel("qadd", source, folder / "qadd_skel.c", flags=flags)


def tensor_of(dev, array):
    tensor = dev.alloc(max(1, array.nbytes)).tensor(array.dtype, array.shape)
    tensor.write(array)
    return tensor


def opened(dev):
    """Open the skel, and give it the table."""
    session, table = dev.session(), tensor_of(dev, RELU).buffer
    session.map(table, "fd_delayed")
    qadd = dev.kernel("qadd", session=session)
    assert qadd.call("use_table", fd=table.fd).status == 0
    return qadd


def add(dev, qadd):
    """Make the call that app.c makes."""
    a, b, y = (tensor_of(dev, each) for each in (A, B, np.zeros_like(A)))
    return qadd.call("run", a=a, a_weight=A_WEIGHT, b=b, b_weight=B_WEIGHT, y=y)
