import numpy as np
import pytest

import htpsim
from tests.support import holdings, next_line, refused, registered, unary


@pytest.fixture
def frame(dev):
    return dev.alloc(64, "ion", name="camera")


def test_the_same_key_again_is_a_duplicate_that_names_the_handle(dev, ctx, frame):
    site = next_line()
    first = ctx.register(frame, "float32", (4,))
    before = holdings(dev)
    with refused("duplicate-registration", 8002) as caught:
        ctx.register(frame, "float32", (4,))
    assert first.id in caught.value.hint
    assert site in caught.value.detail
    assert holdings(dev) == before


def test_the_key_is_the_memory_and_not_the_handle_on_it(ctx, frame):
    ctx.register(frame, "float32", (4,))
    with refused("duplicate-registration"):
        ctx.register(frame.share("main"), "float32", (4,))


def test_another_offset_type_shape_or_context_is_a_handle_of_its_own(dev, ctx, frame):
    handles = [
        ctx.register(frame, "float32", (4,)),
        ctx.register(frame, "float32", (4,), offset=16),
        ctx.register(frame, "int32", (4,)),
        ctx.register(frame, "float32", (2, 2)),
        dev.context().register(frame, "float32", (4,)),
    ]
    assert len({handle.id for handle in handles}) == 5
    assert dev.findings() == []


def test_reuse_gives_the_handle_and_takes_one_more_delete(dev, ctx, frame):
    first, second = (ctx.register(frame, "float32", (4,), reuse=True) for _ in range(2))
    assert first.id == second.id
    first.close()
    with refused("double-free"):
        first.close()
    unary(ctx).run({"x": second})
    second.close()
    assert frame.close() == []


def test_an_fd_of_type_ion_has_one_handle(ctx, frame):
    first = ctx.register(frame, "float32", (4,), mem_type="ion")
    assert ctx.register(frame, "float32", (4,), mem_type="ion", reuse=True).id == first.id
    for mem_type in ("ion", "custom"):
        with refused("duplicate-registration", 8002):
            ctx.register(frame, "uint8", (16,), mem_type=mem_type)
    with refused("duplicate-registration") as caught:
        ctx.register(frame, "uint8", (16,), mem_type="ion", reuse=True)
    assert "'custom'" in caught.value.hint


def test_type_ion_has_no_offset(ctx, frame):
    with pytest.raises(htpsim.InvalidRequest, match="no offset"):
        ctx.register(frame, "float32", (4,), offset=16, mem_type="ion")


def test_heap_memory_cannot_be_registered(dev, ctx):
    with refused("no-fd"):
        ctx.register(dev.alloc(16, "heap"), "float32", (4,))


def test_a_tensor_must_lie_within_its_buffer(ctx, frame):
    ctx.register(frame, "float32", (4,), offset=48)
    with refused("out-of-bounds", 8000):
        ctx.register(frame, "float32", (4,), offset=52)


def test_an_offset_must_be_a_multiple_of_the_element_size(ctx, frame):
    ctx.register(frame, "int8", (1,), offset=9)
    with refused("misaligned") as caught:
        ctx.register(frame, "int32", (1,), offset=9)
    assert caught.value.data == {"offset": 9, "element_bytes": 4, "aligned_offset": 12}


@pytest.mark.parametrize(
    ("dtype", "shape", "cause"),
    [
        ("float", (4,), "'dtype'"),
        ("uint8", (-1,), "'shape.0'"),
        ("uint8", (2**40,) * 2, "overflow"),
    ],
)
def test_a_malformed_tensor_is_refused_by_its_field(ctx, frame, dtype, shape, cause):
    with pytest.raises(htpsim.InvalidRequest, match=cause):
        ctx.register(frame, dtype, shape)


def test_faithful_mode_keeps_a_freed_buffers_pages_for_its_registration(make_device):
    dev = make_device(mode="faithful")
    ctx = dev.context()
    tensor = registered(dev, ctx, [1, 2, 3, 4])
    tensor.buffer.close()
    result = unary(ctx).run({"x": tensor})
    assert np.array_equal(result["y"].read(), [-1, -2, -3, -4])
    assert [finding.rule for finding in dev.findings()] == ["free-while-in-use", "use-after-free"]
