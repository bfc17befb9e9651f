"""Native calls as any client of the socket could make them, and the index behind pointers."""

import os
from dataclasses import dataclass

from hypothesis import given, settings
from hypothesis import strategies as st

import htpsim
from htpsim_device.memory import memfd
from htpsim_device.native.calls import NATIVE_CALLS
from htpsim_device.native.process.address_index import AddressIndex
from tests.server.probes import RawSocket

HANDLE, ADDRESS = 0x4854_0001, 0x10000
SMALL = st.sampled_from([-1, 0, 1, 2, 3, 4, 8, 11, 128])
WIDE = st.sampled_from([0, 4, 12, 4096, ADDRESS, ADDRESS + 4, 2 * ADDRESS, HANDLE, 2**64 - 1])
POINTER = st.fixed_dictionaries({"address": WIDE, "size": WIDE, "faults": st.booleans()})
VALUES = {
    "address": WIDE,
    "size": WIDE,
    "handle": st.just(HANDLE) | WIDE,
    "uri": st.sampled_from([None, "", "copy&_dom=cdsp", "add&_dom=cdsp&_session=-1"]) | st.text(),
    "bits": st.sampled_from([32, 64]),
    "has_result": st.booleans(),
    "offset": st.just(0) | SMALL,
    "request": st.integers(0, 18),
    "scalars": st.sampled_from([0, 0x010100, 0x000011]),
    "pointers": st.lists(POINTER, min_size=2, max_size=2) | st.just([]),
    "fds": st.lists(st.fixed_dictionaries({"fd": SMALL, "offset": SMALL}), max_size=2),
    "domain_name": st.sampled_from([None, "cdsp"]),
    "module_uri": st.text(max_size=4),
    "function": st.text(max_size=4),
}
STRUCTS = st.lists(st.sampled_from([b"\0\0\0\0", b"\3\0\0\0", b"\xff" * 4]), max_size=12)


@st.composite
def calls(draw):
    name = draw(st.sampled_from(sorted(NATIVE_CALLS.keys() - {"native_start", "native_listen"})))
    fields = NATIVE_CALLS[name].model_fields
    args = {field: draw(VALUES.get(field, SMALL)) for field in fields if field != "payload"}
    payload = b"".join(draw(STRUCTS)) if "payload" in fields else b""
    sized = {"size": len(payload)} if "request" in fields else {}
    return name, args | sized, payload


def ask(raw, name, args, payload=b"", descriptor=None):
    answer = raw.ask(name, payload, descriptor, args=args)
    if raw.frame.descriptor is not None:
        os.close(raw.frame.descriptor)
    return answer


def test_no_sequence_of_calls_is_a_fault_of_htpsims_or_outlasts_its_process(server):
    memory = memfd.create("fuzzed")
    os.ftruncate(memory, 4096)

    @settings(max_examples=40)
    @given(st.lists(st.tuples(calls(), st.sampled_from([memory, None])), min_size=15))
    def play(sequence):
        with RawSocket(server) as raw:
            raw.hello({"mode": "faithful"})
            ask(raw, "native_start", {"program": "fuzzer"})
            ask(raw, "remote_handle_open", {"uri": "copy", "bits": 32, "has_result": True})
            ask(raw, "rpcmem_alloc", {"size": 4096, "address": ADDRESS, "fd": 3})
            for call, descriptor in sequence:
                answer = ask(raw, *call, descriptor)
                assert "reply" in answer or answer["problem"]["status"] < 500, call
            ask(raw, "exit", {"name": "fuzzer#1"})
            stats = ask(raw, "stats", {})["reply"]
            assert (sum(stats["live"].values()), stats["host_heap"]["used_bytes"]) == (0, 0)
            ask(raw, "close", {})

    play()
    os.close(memory)


def test_a_connection_is_one_process_from_its_start(server):
    with htpsim.connect(server.url) as dev, RawSocket(server) as raw:
        raw.hello(dev.id)
        assert "native_start" in ask(raw, "rpcmem_free", {"address": 0})["problem"]["detail"]
        assert "problem" in ask(raw, "native_start", {"program": "app", "parent": 9})
        assert ask(raw, "native_start", {"program": "app"})["reply"]["value"] == 1
        assert (
            "to process 'app#1'"
            in ask(raw, "native_start", {"program": "app"})["problem"]["detail"]
        )


@dataclass(eq=False)
class Range:
    address: int
    size_bytes: int


@given(st.lists(st.builds(Range, st.integers(0, 70), st.integers(1, 40))), st.integers(0, 99))
def test_the_index_finds_what_a_search_of_every_range_does(ranges, address):
    index = AddressIndex()
    for each in ranges:
        index.add(each)
    for each in ranges[::3]:
        index.remove(each)
    del ranges[::3]
    assert index.holding(address) == [r for r in ranges if 0 <= address - r.address < r.size_bytes]
