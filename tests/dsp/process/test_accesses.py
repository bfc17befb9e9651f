"""The checks on a skel's own loads and stores."""

import numpy as np
import pytest

from tests.dsp.process.skels import line_of, open_case, place_of, run
from tests.support import filled, refused, rules


def arguments(dev, in_bytes, out_bytes, kind="rpcmem", offset=0):
    """Return an input and an output, each followed by more of its buffer, which is full of 9s."""
    whole = [filled(dev, np.full(8192, 9), "uint8", kind).buffer for _ in range(2)]
    return [whole[0].tensor("uint8", in_bytes, offset)], [whole[1].tensor("uint8", out_bytes)]


@pytest.mark.parametrize("kind", ["rpcmem", "heap"])
@pytest.mark.parametrize(
    ("case", "sizes", "right", "wrong", "message"),
    [
        ("load_past_end", (100, 1), 0, 1, "load of 1 byte at offset 100 ends 1 byte past the end"),
        ("load_past_end", (4096, 1), 0, 1, "at offset 4096 ends 1 byte past the end of input 0"),
        ("load_before_start", (100, 1), 0, 1, "at offset -1 starts before input 0"),
        ("store_past_end", (1, 100), 0, 1, "at offset 100 ends 1 byte past the end of output 0"),
        ("copy_past_end", (500, 300), 0, 2, "store of 302 bytes at offset 0 ends 2 bytes past"),
        ("vector_load", (129, 128), 1, 2, "vector load of 128 bytes at offset 256"),
        ("vector_load", (256, 128), 1, 2, "vector load of 128 bytes at offset 256"),
        ("unaligned_load", (144, 128), 8, 9, "vector load of 128 bytes at offset 144"),
        ("vector_store", (1, 255), 0, 1, "vector store of 128 bytes at offset 128 ends 1 byte"),
        ("on_thread", (1, 1), None, 0, "at offset -1 starts before output 0"),
        ("gather", (256, 1), None, 0, "but it works only on VTCM"),
    ],
)
def test_an_access_outside_an_argument_is_caught_at_its_line(
    dev, kind, case, sizes, right, wrong, message
):
    kernel, (inputs, outputs) = open_case(dev, case), arguments(dev, *sizes, kind)
    if right is not None:
        assert set(rules(run(kernel, inputs, outputs, right).findings)) <= {"hidden-copy"}
    with refused("out-of-bounds") as caught:
        run(kernel, inputs, outputs, wrong)
    assert message in caught.value.finding.detail
    assert place_of(caught.value.finding) == line_of(case)


@pytest.mark.parametrize("bits", [12, 16, 20, 21, 22, 24, 27])
def test_a_store_that_misses_by_far_does_not_pass(dev, bits):
    with refused("out-of-bounds" if bits <= 20 else "kernel-crashed") as caught:
        run(open_case(dev, "store_far"), outputs=[dev.alloc(100)], n=bits)
    assert place_of(caught.value.finding) == line_of("store_far")


def test_a_finding_gives_the_buffers_history_the_hosts_call_and_the_dsps_callers(dev):
    with refused("out-of-bounds") as caught:
        run(open_case(dev, "store_past_end"), *arguments(dev, 1, 100), n=1)
    history = caught.value.finding.history
    assert [event.call for event in history] == ["alloc", "invoke", "call", "store"]
    assert "skels.py:" in history[1].site
    assert history[2].site == f"store_past_end() {line_of('caller_of_put')}"
    assert history[3].site == f"put() {line_of('store_past_end')}"


@pytest.mark.parametrize("mode", ["strict", "faithful"])
def test_a_refused_store_harms_nothing_counts_once_a_call_and_spares_the_session(make_device, mode):
    dev = make_device(mode=mode)
    kernel, (inputs, outputs) = open_case(dev, "store_past_end"), arguments(dev, 1, 100)
    for _ in range(2):
        with refused("out-of-bounds"):
            run(kernel, inputs, outputs, n=29)
    assert set(outputs[0].buffer.array[100:]) == {9}
    assert [finding.count for finding in dev.findings()] == [2]
    assert run(kernel, inputs, outputs).findings == []


def test_a_vector_load_may_start_before_its_data_within_the_first_vector(dev):
    inputs, outputs = arguments(dev, 10, 128, offset=64)
    result = run(open_case(dev, "vector_load"), inputs, outputs)
    assert rules(result.findings) == ["misaligned-vector"]


def test_a_misaligned_vector_drops_its_low_bits_and_warns_once(dev):
    x, y = filled(dev, range(256), "uint8"), filled(dev, [0] * 128, "uint8")
    kernel = open_case(dev, "misaligned_load")
    assert run(kernel, [x], [y], n=0).findings == []
    (finding,) = run(kernel, [x], [y], n=5).findings
    assert (finding.rule, finding.severity, finding.count) == ("misaligned-vector", "warning", 1)
    assert (finding.data["low_bits"], place_of(finding)) == (5, line_of("misaligned_load"))
    assert y.read().tolist() == list(range(128))


@pytest.mark.parametrize("kind", ["rpcmem", "heap"])
def test_a_pointer_is_stale_after_its_call_even_if_the_buffer_is_passed_again(dev, kind):
    kernel, x = open_case(dev, "keep_pointer"), filled(dev, [5], "uint8", kind)
    assert run(kernel, [x]).status == 5
    with refused("use-after-free") as caught:
        run(kernel, [x])
    assert "was good only for the call" in caught.value.finding.detail
    assert place_of(caught.value.finding) == line_of("keep_pointer")


@pytest.mark.parametrize("holder", ["static", "keep_map"])
def test_a_pointer_into_a_buffer_that_stays_mapped_lasts_until_the_unmap(make_device, holder):
    dev = make_device(overrides={"driver": "android"})
    kernel, other = open_case(dev, "keep_pointer"), filled(dev, [6], "uint8")
    x = filled(dev, [5], "uint8", "ion")
    x.buffer.register_fastrpc(attributes=["keep_map"] * (holder == "keep_map"))
    if holder == "static":
        session = dev.session()
        kernel = open_case(dev, "keep_pointer", session=session)
        unmap = session.map(x.buffer, "static").close
    else:
        unmap = x.buffer.deregister_fastrpc
    assert [run(kernel, [x]).status for _ in range(3)] == [5, 5, 5]
    unmap()
    with refused("use-after-free") as caught:
        run(kernel, [other])
    assert "was unmapped" in caught.value.finding.detail


def test_many_calls_with_large_arguments_do_not_use_up_the_dsps_addresses(dev):
    kernel, large = open_case(dev, "load_past_end"), dev.alloc(2**30)
    assert [run(kernel, [large]).status for _ in range(10)] == [0] * 10


def test_an_argument_for_which_the_heap_has_left_no_room_is_refused(dev):
    kernel = open_case(dev, "load_past_end")
    assert run(open_case(dev, "fill_heap")).status == 1
    with refused("address-space-exhausted"):
        run(kernel, [dev.alloc(2**30)])
    assert run(kernel, [dev.alloc(1)]).status == 0


@pytest.mark.parametrize("mode", ["strict", "faithful"])
def test_a_load_of_what_the_cpu_has_not_synced_is_stale(make_device, mode):
    dev = make_device(mode=mode, overrides={"io_coherent": False})
    session, buffer = dev.session(), dev.alloc(4096)
    kernel, fd = open_case(dev, "load_mapped", session=session), filled(dev, [buffer.fd], "uint8")
    session.map(buffer, "fd")
    buffer.write(b"\7", 100)
    assert run(kernel, [fd], n=0).findings == []
    if mode == "strict":
        with refused("stale-cache"):
            run(kernel, [fd], n=1)
    else:
        assert run(kernel, [fd], n=1).status == 0
    assert [(each.rule, place_of(each)) for each in dev.findings()] == [
        ("stale-cache", line_of("load_mapped"))
    ]
    buffer.sync("to_device")
    result = run(kernel, [fd], n=1)
    assert (result.status, result.findings) == (7, [])
