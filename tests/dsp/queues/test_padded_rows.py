"""ggml-org/llama.cpp#24470, which gave wrong numbers on a device and no error."""

import numpy as np

import htpsim
from tests.dsp.queues.building import place_of, skel

ROWS = np.arange(3 * 24, dtype=np.int32).reshape(3, 24)


def summed(*, at_padded_stride):
    with (
        htpsim.Device(kernels=[skel("padded_rows")]) as dev,
        dev.alloc(ROWS.nbytes) as source,
        dev.alloc(ROWS[0].nbytes) as target,
        dev.kernel("padded_rows") as kernel,
    ):
        rows, totals = source.tensor("int32", ROWS.size), target.tensor("int32", 24)
        rows.write(ROWS.ravel())
        arguments = {"row_length": 24, "at_padded_stride": at_padded_stride}
        result = kernel.call("sum", rows=rows, totals=totals, **arguments)
        return totals.read(), result.findings


def test_loading_at_the_unpadded_stride_gives_the_devices_wrong_numbers_and_a_warning():
    totals, (finding,) = summed(at_padded_stride=False)
    assert finding.rule == "misaligned-vector"
    assert finding.history[-1].site.endswith(place_of("padded_rows.c", "Q6_Vw_vadd_VwVw"))
    # The rows at bytes 96 and 192 are read from bytes 0 and 128.
    assert np.array_equal(totals, ROWS[[0, 0, 1]].sum(axis=0))


def test_loading_at_the_padded_stride_is_right():
    totals, findings = summed(at_padded_stride=True)
    assert findings == []
    assert np.array_equal(totals, ROWS.sum(axis=0))
