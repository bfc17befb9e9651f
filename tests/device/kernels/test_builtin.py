"""The built-in kernels equal NumPy, whatever VTCM they are given."""

import numpy as np
import pytest

import htpsim
from tests.support import KIB, MIB, filled, refused, room

chance = np.random.default_rng(0)


@pytest.fixture(params=[(2 * KIB, "best-fit"), (20 * KIB, "best-fit"), (MIB, "tvm")], ids=str)
def run(request):
    """Runs a kernel on arrays, and checks that it left its reservation whole."""
    size, pool = request.param
    with htpsim.Device("SM8550") as dev:
        vtcm = dev.reserve_vtcm(size, pool=pool)

        def run(name, inputs, dtype, shape, **params):
            kernel = dev.kernel(name, reservation=vtcm, params=params)
            tensors = [filled(dev, array, array.dtype) for array in inputs]
            result = kernel.invoke(tensors, [room(dev, shape, dtype)])
            assert result.dma_bytes >= result.outputs[0].size_bytes
            assert (result.findings, [gap.size for gap in vtcm.free]) == ([], [size])
            return result.outputs[0].read()

        yield run


@pytest.mark.parametrize("shape", [(), (0, 3), (1,), (7, 1001)])
@pytest.mark.parametrize("dtype", ["uint8", "float16", "int64"])
def test_copy_and_add(run, shape, dtype):
    a, b = (np.asarray(chance.integers(0, 200, shape)).astype(dtype) for _ in range(2))
    np.testing.assert_array_equal(run("copy", [a], dtype, 8000), a, strict=True)
    np.testing.assert_array_equal(run("add", [a, b], dtype, 8000), np.add(a, b))


@pytest.mark.parametrize(("a_shape", "n"), [((1, 1), 1), ((2, 19, 70), 45), ((3, 0), 2), ((5,), 3)])
def test_matmul(run, a_shape, n):
    a, b = chance.integers(-128, 128, a_shape), chance.integers(-128, 128, (a_shape[-1], n))
    exact = run("matmul", [a.astype("int8"), b.astype("int8")], "int32", 4000)
    np.testing.assert_array_equal(exact, a @ b)
    halves = run("matmul", [(a / 8).astype("float16"), (b / 8).astype("float16")], "float16", 4000)
    np.testing.assert_array_equal(halves, (a @ b / 64).astype("float16"))


def test_matmul_goes_row_by_row_where_a_stride_is_too_long(run):
    a, b = chance.integers(0, 256, (2, 66000)), chance.integers(0, 256, (66000, 1))
    result = run("matmul", [a.astype("uint8"), b.astype("uint8")], "int32", 2)
    np.testing.assert_array_equal(result, (a @ b).astype("int32"))


@pytest.mark.parametrize(("dtype", "zero_point"), [("uint8", 128), ("int8", -3), ("uint16", 9)])
def test_quantize_rounds_to_even_and_saturates(run, dtype, zero_point):
    x = np.tile(np.float32([0.25, 0.75, -0.25, 1.3, 1e9, -np.inf, np.nan]), 300)
    limits = np.iinfo(dtype)
    codes = [*(zero_point + step for step in (0, 2, 0, 3)), limits.max, limits.min, zero_point]
    q = run("quantize", [x], dtype, x.size, scale=0.5, zero_point=zero_point)
    assert q.tolist() == codes * 300
    y = run("dequantize", [q], "float32", x.size, scale=0.5, zero_point=zero_point)
    assert y.tolist() == [(code - zero_point) / 2 for code in codes] * 300


@pytest.mark.parametrize("shape", [(8, 8, 32), (2, 9, 13, 70), (3, 17, 5)])
@pytest.mark.parametrize("dtype", ["uint8", "float16"])
def test_croutons_have_tvms_layout_and_come_back(run, shape, dtype):
    x = chance.integers(1, 256, shape).astype(dtype)
    packed = run("crouton_pack", [x], dtype, 100_000)
    *batch, row, column, channel = np.indices(shape)
    width = 8 if dtype == "uint8" else 4
    y, w, c = row % 8, column % width, channel % 32
    within = 256 * y + 32 * w + c if width == 8 else 128 * y + 64 * (w // 2) + 2 * c + w % 2
    expected = np.zeros_like(packed)
    expected[*batch, row // 8, column // width, channel // 32, within] = x
    np.testing.assert_array_equal(packed, expected)
    np.testing.assert_array_equal(run("crouton_unpack", [packed], dtype, shape), x)


def test_a_reservation_with_no_room_for_a_tile_is_refused(local):
    kernel = local.kernel("crouton_pack", reservation=local.reserve_vtcm(KIB))
    with refused("vtcm-exhausted"):
        kernel.invoke([room(local, (8, 8, 32), "uint8")], [room(local, 2048, "uint8")])


@pytest.mark.parametrize(
    ("name", "inputs", "output"),
    [
        ("copy", [("float32", 4)], ("int32", 4)),
        ("add", [("bool", 4)] * 2, ("bool", 4)),
        ("matmul", [("float32", (2, 2))] * 2, ("float32", 4)),
        ("matmul", [("int8", (2, 3))] * 2, ("int32", 9)),
        ("crouton_pack", [("uint8", (8, 8))], ("uint8", 2048)),
        ("crouton_unpack", [("uint8", 2048)], ("uint8", (9, 8, 32))),
    ],
)
def test_wrong_arguments_are_refused(local, name, inputs, output):
    *tensors, y = (room(local, shape, dtype) for dtype, shape in (*inputs, output))
    with refused("tensor-mismatch"):
        local.kernel(name).invoke(tensors, [y])
    assert local.stats().dma_bytes == 0


def test_an_empty_product_takes_no_time_however_many_rows_it_has(local):
    buffer = local.alloc(4)
    operands = [buffer.tensor("int8", shape) for shape in ((2**48, 0), (0, 0))]
    (y,) = local.kernel("matmul").invoke(operands, [buffer.tensor("int32", 1)])
    assert y.shape == (2**48, 0)


@pytest.mark.parametrize("kind", ["rpcmem", "heap"])
def test_an_output_may_lie_over_an_input_however_small_the_tiles(local, kind):
    x = filled(local, chance.integers(0, 256, 9000), "uint8", kind)
    expected = x.read()[:8000]
    kernel = local.kernel("copy", reservation=local.reserve_vtcm(2 * KIB))
    (y,) = kernel.invoke([x.shaped(8000)], [x.buffer.tensor("uint8", 8000, offset=100)])
    np.testing.assert_array_equal(y.read(), expected)
