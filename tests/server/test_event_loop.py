"""Work that grows with a client's data stays off the event loop, which all clients share."""

import asyncio
import gc
import tempfile
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from fastapi.testclient import TestClient

from htpsim_device.control.calls import Close, ExitProcess
from htpsim_device.core.api.calls import Caller
from htpsim_device.memory.buffer import Buffer
from htpsim_device.memory.calls import Alloc
from htpsim_device.profiles.spec import DeviceSpec
from htpsim_server import garbage, json_codec, served_device
from htpsim_server.config import ServerConfig
from htpsim_server.devices import Devices
from htpsim_server.hosted_device import HostedDevice
from htpsim_server.protocol.messages import Problem
from htpsim_server.protocol.routes import ROUTES
from htpsim_server.rest import app, openapi
from tests.support import MIB

DEVICE = "/v1/devices/default"


@pytest.fixture(scope="module")
def shared_client():
    config = ServerConfig()
    with (
        Devices(config.limits) as devices,
        TestClient(app.create_app(config, devices), base_url="http://localhost") as client,
    ):
        yield client


@pytest.fixture
def client(shared_client):
    """A client of a server in this process, whose default device is new."""
    shared_client.delete(DEVICE)
    return shared_client


@pytest.fixture
def places(client, monkeypatch):
    """The places in which the server does its work: "loop", "thread" or both."""

    def watch(owner, name):
        def watched(*arguments, **keywords):
            try:
                asyncio.get_running_loop()
                seen.add("loop")
            except RuntimeError:
                seen.add("thread")
            return real(*arguments, **keywords)

        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, watched)

    seen = set()
    for step in ("parse_object", "validate", "encode"):
        watch(json_codec, step)
    watch(HostedDevice, "call")
    watch(openapi, "document")
    watch(app, "generate_latest")
    watch(tempfile, "TemporaryFile")
    return seen


def test_only_the_served_device_run_on_the_loop(client, places):
    on_loop = set()
    for route in ROUTES:
        places.clear()
        path = route.path.replace(":text", "").format(id="absent", name="absent")
        client.request(route.method, DEVICE + path)
        assert places, route
        if "loop" in places:
            on_loop.add(route.call)
    assert on_loop == served_device.QUICK_CALLS


@pytest.mark.parametrize("path", ["/v1/devices", DEVICE, "/metrics", "/openapi.json"])
def test_the_services_own_lists_are_made_on_a_thread(client, places, path):
    assert (client.get(path).status_code, places) == (200, {"thread"})


@pytest.mark.parametrize(("spaces", "place"), [(0, "loop"), (5000, "thread")])
@pytest.mark.parametrize(
    ("path", "body"), [("/v1/devices", "{}"), (f"{DEVICE}/buffers", '{"size": 1}')]
)
def test_only_a_small_body_is_parsed_on_the_loop(client, places, path, body, spaces, place):
    headers = {"Content-Type": "application/json"}
    response = client.post(path, content=body + " " * spaces, headers=headers)
    assert (response.status_code, places) == (201, {place})


def test_a_large_upload_is_stored_and_written_by_threads(client, places):
    client.post(f"{DEVICE}/buffers", json={"size": 9 * MIB})
    places.clear()
    response = client.put(f"{DEVICE}/buffers/buffer-1/data", content=bytes(9 * MIB))
    assert (response.json()["size"], places) == (9 * MIB, {"thread"})


ONE_BYTE = {"src": "buffer-1", "dst": "buffer-2", "size": 1}


@pytest.mark.parametrize(
    ("made", "on_loop"),
    [
        ([("buffers", {"size": MIB})], True),
        ([("buffers", {"size": MIB + 1})], False),
        ([("buffers", {"size": 1})] * 5, True),
        ([("buffers", {"size": 1})] * 6, False),
        ([("buffers", {"size": 1}), ("faults", {"call": "load"})], False),
        ([("buffers", {"size": 1})] * 2 + [("copies", ONE_BYTE)], False),
    ],
    ids=["small buffer", "large buffer", "few objects", "many objects", "a fault", "a copy"],
)
def test_a_quick_call_gets_a_thread_if_the_devices_state_could_make_it_long(
    client, places, monkeypatch, made, on_loop
):
    monkeypatch.setattr(served_device, "MAX_OBJECTS", 5)
    for collection, body in made:
        assert client.post(f"{DEVICE}/{collection}", json=body).status_code == 201
    places.clear()
    client.get(f"{DEVICE}/buffers/buffer-1/data")
    assert ("thread" not in places) == on_loop


def test_a_scattered_allocation_is_not_quick():
    device = served_device.ServedDevice(DeviceSpec())
    blocks = {"kind": "vtcm", "reservation": "reservation-1", "blocks": 2, "block_size": 128}
    assert device.is_quick(Alloc(**blocks))
    assert not device.is_quick(Alloc(**blocks, scattered=True))


@pytest.mark.parametrize(
    ("owner", "step", "method", "path"),
    [
        (Buffer, "info", "GET", "/buffers"),
        (Buffer, "release", "DELETE", "/processes/main"),
        (Buffer, "release", "DELETE", ""),
        (Problem, "to_json", "GET", "/graphs/absent"),
    ],
    ids=["a list", "an exit", "a deletion", "a refusal"],
)
def test_another_device_is_answered_in_the_midst_of(client, monkeypatch, owner, step, method, path):
    def blocked(*arguments):
        started.set()
        in_time.append(answered.wait(10))
        return real(*arguments)

    other = client.post("/v1/devices").json()["url"]
    client.post(f"{DEVICE}/buffers", json={"size": 1})
    started, answered, in_time = threading.Event(), threading.Event(), []
    real = getattr(owner, step)
    monkeypatch.setattr(owner, step, blocked)
    with ThreadPoolExecutor() as threads:
        threads.submit(client.request, method, DEVICE + path)
        assert started.wait(10)
        assert client.get(f"{other}/stats").status_code == 200
        answered.set()
    assert in_time == [True]


def test_a_deleted_devices_findings_are_freed_at_once():
    hosted = Devices(ServerConfig().limits).create(DeviceSpec())
    hosted.call(Alloc(size=1), Caller())
    leak = weakref.ref(hosted.call(ExitProcess(name="main"), Caller()).findings[0])
    assert leak() is not None
    hosted.call(Close(), Caller())
    assert leak() is None


class Cycle:
    def __init__(self):
        self.itself = self


@pytest.fixture
def heap(monkeypatch):
    """A collector, and the number of blocks that it takes the heap to have."""
    heap = SimpleNamespace(blocks=1000)
    monkeypatch.setattr("sys.getallocatedblocks", lambda: heap.blocks)
    heap.collector = garbage.Collector()
    yield heap
    gc.unfreeze()


def survivor_of_a_collection(heap, blocks):
    """Return a weak reference to a cycle that became garbage after a full collection."""
    cycle, heap.blocks = Cycle(), blocks
    heap.collector.on_collection("stop", {"generation": 2})
    return weakref.ref(cycle)


@pytest.mark.parametrize("excess", [0, 1])
def test_only_a_large_heap_is_frozen(heap, excess):
    survivor = survivor_of_a_collection(heap, heap.blocks + garbage.LARGE_HEAP_BLOCKS + excess)
    gc.collect()
    assert (survivor() is not None) == bool(excess)


def test_a_heap_that_has_grown_is_collected(heap, monkeypatch):
    collected_at, start = [], heap.blocks
    monkeypatch.setattr(gc, "collect", lambda: collected_at.append(heap.blocks - start))
    for growth in (garbage.COLLECT_AFTER_BLOCKS, garbage.COLLECT_AFTER_BLOCKS + 1):
        heap.blocks = start + growth
        heap.collector.collect_if_grown()
    assert collected_at == [garbage.COLLECT_AFTER_BLOCKS + 1]


def test_frozen_cycles_are_collected_when_the_heap_has_changed_and_the_server_is_quiet(heap):
    survivor = survivor_of_a_collection(heap, 10**6)
    heap.collector.thaw_if_due(is_quiet=False)
    assert survivor()
    heap.collector.thaw_if_due(is_quiet=True)
    assert not survivor()
    survivor = survivor_of_a_collection(heap, 10**6 + 1)
    heap.collector.thaw_if_due(is_quiet=True)
    assert survivor()


def test_a_server_that_is_never_quiet_still_collects_its_cycles(heap, monkeypatch):
    monkeypatch.setattr(garbage, "MOST_DELAY_SECONDS", 0)
    survivor = survivor_of_a_collection(heap, 10**6)
    heap.collector.thaw_if_due(is_quiet=False)
    assert not survivor()
