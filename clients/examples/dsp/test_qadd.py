"""The skel against NumPy. `make test` builds it first."""

from pathlib import Path

import numpy as np
import pytest

import htpsim

SKEL = Path(__file__).with_name("libqadd_skel.so")
RELU = np.clip((np.arange(4096) - 2048) // 8, 0, 255).astype(np.uint16)

pytestmark = pytest.mark.htp(kernels=[SKEL])


# Nothing whole, one vector, a tile and a bit, and several tiles for each thread.
@pytest.mark.parametrize("count", [1, 128, 8200, 100_000])
def test_it_matches_numpy(htp: htpsim.Device, count: int) -> None:
    a, b, y = (htp.alloc(count).tensor("uint8", count) for _ in range(3))
    a.array[:], b.array[:] = np.random.default_rng(count).integers(0, 256, (2, count))
    table = htp.alloc(RELU.nbytes)
    table.write(RELU)

    with htp.session() as session:
        session.map(table, flag="fd_delayed")
        qadd = htp.kernel("qadd", session=session)
        assert qadd.call("use_table", fd=table.fd).status == 0
        result = qadd.call("run", a=a, a_weight=96, b=b, b_weight=160, y=y)

    assert (result.status, result.results) == (0, {"tiles": -(-count // 8192)})
    sums = a.array.astype(int) * 96 + b.array.astype(int) * 160
    np.testing.assert_array_equal(y.array, RELU[sums // 16])
