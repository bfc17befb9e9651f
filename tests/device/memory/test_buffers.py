import gc

import numpy as np
import pytest

import htpsim
from tests.support import GIB, MIB, holdings, refused, resident_bytes, rules, unary


@pytest.mark.parametrize("kind", ["rpcmem", "ion", "heap"])
def test_a_buffer_starts_zeroed_and_keeps_what_is_written(dev, kind):
    buffer = dev.alloc(8, kind)
    buffer.write(b"abc", offset=2)
    assert buffer.read() == b"\0\0abc\0\0\0"
    assert buffer.read(3, 2) == b"bc"
    assert (buffer.fd is None) == (kind == "heap")


def test_megabytes_cross_whole(dev):
    data = np.random.default_rng(0).bytes(9 * MIB + 1)
    buffer = dev.alloc(len(data))
    buffer.write(data)
    assert buffer.read() == data


def test_fds_and_addresses_are_reused_lowest_first_but_ids_never(dev):
    first, second = dev.alloc(5000), dev.alloc(16)
    assert (second.fd, second.address) == (first.fd + 1, first.address + 8192)
    first.close()
    third = dev.alloc(16)
    assert (third.fd, third.address) == (first.fd, first.address)
    assert third.id != first.id


def test_access_past_the_end_is_refused_and_changes_no_byte(dev):
    buffer = dev.alloc(8, name="small")
    with refused("out-of-bounds") as caught:
        buffer.write(b"\xff" * 4, offset=5)
    assert caught.value.data["excess_bytes"] == 1
    assert "'small'" in caught.value.detail
    with refused("out-of-bounds"):
        buffer.read(5, 4)
    assert buffer.read() == bytes(8)


def test_access_up_to_the_last_byte_is_legal(dev):
    buffer = dev.alloc(8)
    buffer.write(b"\xff" * 4, offset=4)
    assert buffer.read(8) == b""
    assert dev.findings() == []


def test_a_shared_buffer_outlives_the_handle_that_made_it(dev):
    frame = dev.process("camera").alloc(4, "rpcmem")
    frame.write(b"1234")
    theirs = frame.share("app")
    frame.close()
    assert (theirs.kind, theirs.process, theirs.read()) == ("ion", "app", b"1234")
    assert dev.stats().host_heap.used_bytes == 4096
    theirs.close()
    assert dev.stats().host_heap.used_bytes == 0
    assert dev.findings() == []


def test_heap_memory_cannot_be_shared(dev):
    with refused("no-fd"):
        dev.alloc(4, "heap").share("app")


def test_another_process_needs_a_handle_of_its_own(dev):
    frame = dev.process("camera").alloc(16, "ion")
    ctx = dev.process("app").context()
    with refused("wrong-process") as caught:
        ctx.register(frame, "float32", (4,))
    assert caught.value.data == {"caller": "app", "owner": "camera"}
    unary(ctx).run({"x": ctx.register(frame.share("app"), "float32", (4,))})
    assert rules(dev.findings()) == ["wrong-process"]


@pytest.mark.parametrize("size", [0, -1, 2**63, 1.5, "4", True])
def test_a_size_that_is_no_size_is_refused_by_name(dev, size):
    before = holdings(dev)
    with pytest.raises(htpsim.InvalidRequest, match="'size'"):
        dev.alloc(size)
    assert holdings(dev) == before


def test_an_array_needs_shared_pages(dev, transport):
    buffer = dev.alloc(4)
    if transport == "http":
        with pytest.raises(htpsim.InvalidRequest, match="needs shared pages"):
            _ = buffer.array
    else:
        buffer.array[:] = 7
        assert buffer.read() == b"\7" * 4


def test_a_view_that_outlives_its_device_stays_usable():
    with htpsim.Device() as dev:
        view = dev.alloc(MIB).array
    del dev
    gc.collect()
    view[:] = 1
    assert view.sum() == MIB


@pytest.mark.parametrize("values", [[0.5, 1], [256, 0], [1, 2, 3], ["a", "b"]])
def test_a_tensor_refuses_values_that_it_cannot_hold(local, values):
    with pytest.raises(htpsim.InvalidRequest, match=r"uint8\[2\]"):
        local.alloc(8).tensor("uint8", (2,)).write(values)


def test_untouched_gigabytes_take_no_memory(local):
    before = resident_bytes()
    buffers = [local.alloc(GIB, "ion") for _ in range(8)]
    views = [buffer.array for buffer in buffers]
    assert sum(view.nbytes for view in views) == 8 * GIB
    assert resident_bytes() - before < 50e6
