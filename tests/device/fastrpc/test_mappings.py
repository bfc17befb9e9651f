"""`fastrpc_mmap` and `remote_register_buf`."""

import pytest

from tests.support import MIB, filled, refused, room, rules, running


def is_shared(dev, tensor):
    with dev.kernel("copy") as kernel:
        result = kernel.invoke([tensor], [room(dev, tensor.shape, tensor.dtype)])
    return result.arguments[0].zero_copy


@pytest.mark.parametrize(
    ("flag", "name", "at_once"),
    [
        (0, "static", True),
        (2, "fd", True),
        ("FASTRPC_MAP_FD_DELAYED", "fd_delayed", False),
        (16, "fd_nomap", False),
    ],
)
def test_a_flag_says_when_addresses_are_taken(dev, flag, name, at_once):
    session = dev.session()
    mapping = session.map(dev.alloc(100), flag)
    assert (mapping.flag, mapping.address is not None) == (name, at_once)
    assert session.address_space.used_bytes == 4096 * at_once


@pytest.mark.parametrize("options", [{"flag": f} for f in (1, 17, 18, 0x10002)] + [{"offset": 1}])
def test_what_the_library_rejects_is_ebadparm(local, options):
    with refused("bad-map-argument", 0x0E):
        local.session().map(local.alloc(8192), **options)


def test_a_reserved_flag_has_no_known_code(local):
    with refused("bad-map-argument", None):
        local.session().map(local.alloc(8), 4)


def test_heap_memory_cannot_be_mapped_or_registered(dev):
    heap = dev.alloc(8, "heap")
    with refused("no-fd", 0x0E):
        dev.session().map(heap)
    with refused("no-fd"):
        heap.register_fastrpc()


def test_an_fd_is_mapped_once_in_each_session(dev):
    buffer, session = dev.alloc(8), dev.session()
    mapping = session.map(buffer)
    with refused("already-mapped", 0x1A):
        session.map(buffer, "fd_delayed")
    dev.session().map(buffer)
    mapping.close()
    with refused("double-free", 0x48):
        mapping.close()
    assert session.map(buffer).fd == buffer.fd


def test_a_failed_unmap_leaves_the_mapping(dev):
    mapping = dev.session().map(dev.alloc(8))
    dev.inject("unmap")
    with refused("injected-fault", 1):
        mapping.close()
    assert mapping.close() == []


def test_freeing_while_mapped_is_refused_when_strict(dev):
    buffer = dev.alloc(8)
    mapping = dev.session().map(buffer)
    with refused("free-while-in-use") as caught:
        buffer.close()
    assert mapping in caught.value.objects


def test_faithfully_freed_memory_still_takes_address_space(make_device):
    dev = make_device(mode="faithful", address_space_bytes=MIB)
    session, buffer = dev.session(), dev.alloc(MIB)
    mapping = session.map(buffer)
    assert rules(buffer.close()) == ["free-while-in-use"]
    assert dev.stats().host_heap.used_bytes == MIB
    heir, other = dev.alloc(8), dev.alloc(8)
    with refused("already-mapped", 0x1A) as caught:
        session.map(heir)
    assert "without being unmapped" in caught.value.detail
    with refused("address-space-exhausted") as caught:
        session.map(other)
    assert "freed, but still mapped" in caught.value.detail
    mapping.close()
    assert session.map(heir).fd == buffer.fd


@pytest.mark.parametrize(
    ("driver", "old_mainline", "seen"),
    [("mainline", True, [1, 1]), ("mainline", False, [2, 2]), ("android", True, [2, 2])],
)
def test_a_reused_fd_reaches_the_old_pages_only_on_old_mainline(
    make_device, driver, old_mainline, seen
):
    dev = make_device(mode="faithful", driver=driver, old_mainline=old_mainline)
    session, y, old = dev.session(), room(dev, 2), filled(dev, [1, 1])
    session.map(old.buffer)
    old.buffer.close()
    new = filled(dev, [2, 2])
    result = dev.kernel("copy", session=session).invoke([new], [y])
    assert y.read().tolist() == seen
    assert rules(result.findings) == ["stale-mapping"] * (seen == [1, 1])


def test_registrations_are_counted(dev):
    x = filled(dev, [1], kind="ion")
    assert [x.buffer.register_fastrpc().count for _ in range(2)] == [1, 2]
    for _ in range(2):
        assert is_shared(dev, x)
        x.buffer.deregister_fastrpc()
    assert not is_shared(dev, x)


def test_new_attributes_replace_the_old_and_none_keep_them(local):
    buffer = local.alloc(8, "ion")
    given = (["coherent"], [], ["FASTRPC_ATTR_NON_COHERENT", "nomap"])
    kept = [buffer.register_fastrpc(each).attributes for each in given]
    assert kept == [["coherent"], ["coherent"], ["non_coherent", "nomap"]]


def test_a_wrong_deregistration_is_silent_or_fatal_on_hardware(make_device):
    buffer = make_device(mode="faithful").alloc(64, "ion")
    assert rules(buffer.deregister_fastrpc()) == ["bad-free"]
    buffer.register_fastrpc()
    with refused("bad-free") as caught:
        buffer.deregister_fastrpc(size=32)
    assert (caught.value.data["registered_size"], caught.value.data["aborts"]) == (64, True)


def test_try_map_static_reaches_present_and_later_sessions(dev):
    present, buffer = dev.session(), dev.alloc(4096, "ion")
    buffer.register_fastrpc(["try_map_static"])
    sessions = [present, dev.session()]
    assert [session.address_space.used_bytes for session in sessions] == [4096, 4096]
    dev.restart()
    reopened = dev.session()
    assert reopened.address_space.used_bytes == 4096
    buffer.deregister_fastrpc()
    assert reopened.address_space.used_bytes == 0


def test_try_map_static_ignores_failure(make_device):
    dev = make_device(address_space_bytes=4096)
    session = dev.session()
    assert dev.alloc(8192, "ion").register_fastrpc(["try_map_static"]).findings == []
    assert session.address_space.used_bytes == 0


@pytest.mark.parametrize(("driver", "kept_bytes"), [("android", 4096), ("mainline", 0)])
def test_keep_map_holds_addresses_until_deregistration(make_device, driver, kept_bytes):
    dev = make_device(driver=driver)
    session, x = dev.session(), filled(dev, [1], kind="ion")
    x.buffer.register_fastrpc(["keep_map"])
    dev.kernel("copy", session=session).invoke([x], [room(dev, 1)])
    assert session.address_space.used_bytes == kept_bytes
    x.buffer.deregister_fastrpc()
    assert session.address_space.used_bytes == 0


def test_a_kernel_reaches_a_delayed_mapping_by_its_fd():
    def stamp(dsp, inputs, outputs):
        dsp.mapped(inputs[0].read()[0]).write(7)

    with running(stamp) as (dev, _):
        session, buffer = dev.session(), dev.alloc(MIB)
        kernel, fd = dev.kernel("own", session=session), filled(dev, [buffer.fd], "int32")
        with refused("not-mapped"):
            kernel.invoke([fd])
        session.map(buffer, "fd_delayed")
        kernel.invoke([fd])
        assert set(buffer.read()) == {7}
        space = session.address_space
        assert (space.used_bytes, space.peak_bytes) == (0, MIB + 4096)
