"""Invalid nodes on which the shape inference of onnx 1.18 to 1.23 crashes."""

import onnx
import pytest

import htpsim
from tests.device.qnn.checking import refusal
from tests.support import node, onnx_model, port, unary

IMAGE, KERNEL = (1, 1, 4, 4), (1, 1, 3, 3)
CASES = [
    (node("Conv", "a b", "y"), (1, 1, 4, 4), (1, 1, 3, 3, 3), "the same rank, not 4 and 5"),
    (node("Conv", "a b", "y"), (4, 4), (3, 3), "a spatial axis"),
    (node("Conv", "a b", "y", strides=[0, 0]), IMAGE, KERNEL, "strides must be at least 1"),
    (node("ConvTranspose", "a b", "y"), IMAGE, (3,), "the same rank"),
    (node("MaxPool", "a", "y", kernel_shape=[2, 2], strides=[1, 0]), IMAGE, (), "strides"),
    (node("Einsum", "a b", "y", equation="ij,jk->ik"), (), (3, 3), "'ij' has 2 letters"),
    (node("GatherND", "a b", "y", batch_dims=-9), IMAGE, (1, 1), "batch_dims"),
]


def model_of(only_node, a, b):
    return onnx_model([port("a", a), port("b", b)], [port("y", [None])], [only_node])


def test_each_is_refused_with_its_cause_and_the_device_goes_on(ctx):
    for *case, cause in CASES:
        with pytest.raises(htpsim.InvalidRequest, match=f"is not valid: .*{cause}"):
            ctx.load(model_of(*case).SerializeToString())
    assert unary(ctx).run({"x": [1, 2, 3, 4]})["y"].read()[0] == -1


def test_check_does_not_say_that_one_fits(tmp_path):
    onnx.save(model_of(*CASES[2][:3]), path := tmp_path / "m.onnx")
    assert "node 'Conv_0' (Conv) is not valid" in refusal(path)


@pytest.mark.parametrize(("equation", "shape"), [("...ij, jk", (2, 3, 3)), ("...ij,jk", (3, 3))])
def test_an_ellipsis_may_stand_for_any_number_of_axes(context, equation, shape):
    model = model_of(node("Einsum", "a b", "y", equation=equation), shape, (3, 3))
    assert context.load(model.SerializeToString()).inputs[0].shape == shape
