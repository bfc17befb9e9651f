"""Large JSON is worked on in pieces, with the same result as all at once."""

import json
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

import htpsim
from htpsim_device.control.calls import Reset
from htpsim_device.core.api.calls import Caller, reply_codec
from htpsim_device.memory.calls import Alloc
from htpsim_device.qnn.graphs.calls import Execute, Load
from htpsim_server import json_codec
from htpsim_server.protocol import json_depth
from htpsim_server.protocol.json_depth import require_shallow
from htpsim_server.protocol.routes import ROUTES
from tests.dashboard import scene
from tests.support import node, port, run_python


@pytest.fixture(scope="module", autouse=True)
def tiny_pieces():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_codec, "BYTES_AT_ONCE", 8)
        patch.setattr(json_codec, "MEMBERS_AT_ONCE", 4)
        patch.setattr(json_codec, "VALUES_AT_ONCE", 6)
        patch.setattr(json_depth, "BYTES_AT_ONCE", 3)
        yield


TRICKY = st.text('[]{}"\\aé', max_size=5)
VALUES = st.recursive(
    TRICKY | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.none(),
    lambda of: st.lists(of) | st.dictionaries(TRICKY, of),
    max_leaves=20,
)


@given(VALUES)
def test_a_value_survives_the_round_trip(value):
    text = json_codec.encode({"value": value})
    assert json.loads(text) == json_codec.parse_object(text, 64, "it") == {"value": value}


@given(VALUES)
def test_the_depth_of_json_is_measured_exactly(value):
    def depth(of):
        members = of.values() if isinstance(of, dict) else of
        return 1 + max(map(depth, members), default=0) if isinstance(of, list | dict) else 0

    text = json.dumps([value]).encode()
    require_shallow(text, 1 + depth(value))
    with pytest.raises(htpsim.LimitExceeded):
        require_shallow(text, depth(value))


@pytest.mark.parametrize("member", [1, 0.5, {}])
def test_the_parser_returns_to_python_at_each_member_so_that_threads_can_switch(member):
    text, callers = json.dumps({"data": [member] * 100}).encode(), []
    sys.setprofile(lambda frame, event, _: event == "call" and callers.append(frame.f_back.f_code))
    try:
        json_codec.parse_object(text, 64, "it")
    finally:
        sys.setprofile(None)
    assert callers.count(json.JSONDecoder.raw_decode.__code__) >= 100


def test_replies_are_encoded_as_pydantic_would():
    calls = [
        Load(**chain(11) | {"dims": {}}),
        Execute(id="graph-3", inputs={"t0": {"data": [1, 2, "NaN", "Infinity"]}}, return_data=True),
        *(route.call() for route in ROUTES if route.method == "GET" and not route.path_fields),
        Reset(),
    ]
    with htpsim.Device() as dev:
        scene.play(dev)
        for call in calls:
            reply, codec = dev._link.transport.call(call, Caller()), reply_codec(type(call))
            assert json_codec.encode(reply, codec) == codec.dump_json(reply), call


def test_a_large_value_is_never_encoded_in_one_call(monkeypatch):
    def dump_json(value):
        pieces.append(json.dumps(value).encode())
        return pieces[-1]

    value, pieces = {"y": {"data": [[7] * 100] * 3}}, []
    monkeypatch.setattr(json_codec._ANY, "dump_json", dump_json)
    assert json.loads(json_codec.encode(value)) == value
    assert max(piece.count(b"7") for piece in pieces) == json_codec.MEMBERS_AT_ONCE


def chain(length):
    return {
        "context": "context-1",
        "inputs": [port("t0")],
        "outputs": [port(f"t{length}")],
        "nodes": [node("Neg", f"t{i}", f"t{i + 1}") for i in range(length)],
        "dims": {f"d{i}": i for i in range(length)},
    }


def test_a_long_request_is_validated_as_pydantic_would():
    assert json_codec.validate(Load, chain(11)) == Load.model_validate(chain(11))


@pytest.mark.parametrize(
    "change",
    [
        {"nodes": [*chain(9)["nodes"], {"op": "Neg"}, *chain(3)["nodes"]]},
        {"dims": chain(9)["dims"] | {"bad": -1}},
        {"nodes": dict.fromkeys("abcdefg")},
        {"context": [1] * 9},
        {"colour": [1] * 9},
    ],
    ids=["a node", "a dimension", "a dict for a list", "a list for a name", "an unknown field"],
)
def test_a_mistake_in_a_long_request_is_reported_as_pydantic_would(change):
    with pytest.raises(ValidationError) as expected:
        Load.model_validate(chain(11) | change)
    with pytest.raises(htpsim.InvalidRequest) as caught:
        json_codec.validate(Load, chain(11) | change)
    assert str(caught.value) == str(htpsim.InvalidRequest.from_validation(expected.value.errors()))


def test_the_search_for_mistakes_stops_at_the_first_piece_that_has_any():
    with pytest.raises(htpsim.InvalidRequest, match=r"'nodes\.3'[^']*$") as bad_nodes:
        json_codec.validate(Load, chain(1) | {"nodes": [None] * 1000})
    with pytest.raises(htpsim.InvalidRequest, match=r"unknown field 'k3'$") as unknown:
        json_codec.validate(Alloc, {f"k{i}": 1 for i in range(1000)} | {"size": 1})
    assert "more" not in f"{bad_nodes.value} {unknown.value}"


def test_a_reply_keeps_its_nan_though_its_codec_was_first_used_for_parsing():
    script = """
from htpsim_device.core.api.calls import reply_codec
from htpsim_device.qnn.graphs.calls import Execute
y = {"buffer": "b", "offset": 0, "dtype": "float32", "shape": [1], "registration": None}
reply = {"outputs": {"y": y | {"data": [float("nan")]}}, "copied_bytes": 0, "time_us": 0}
codec = reply_codec(Execute)
print(codec.dump_json(codec.validate_python(reply)))
"""
    assert '"data":["NaN"]' in run_python("-c", script)
