"""`kernel.call` passes each kind of value to a skel's method, or says why it cannot."""

import math

import httpx2
import numpy as np
import pytest

import htpsim
from htpsim_device.replay.journal_file import read_journal
from htpsim_device.replay.replayer import replay
from tests.dsp.build import build_skel
from tests.dsp.idl.example import tensor_of
from tests.dsp.idl.generated import generated
from tests.dsp.idl.shapes import PROGRAMS, shapes_skel
from tests.native.building import compile_c, run
from tests.support import refused, rules

POINT = {"tag": 1, "weight": 0.5, "xy": [2, 3]}
NUMBERS = {"a": 1, "b": 2**40, "c": -3, "d": 0.5, "e": True, "f": "GREEN"}


def shorts(dev, *values):
    return tensor_of(dev, np.array(values, np.int16))


def use_every_method(dev):
    call = dev.kernel("shapes").call

    assert call("numbers", **NUMBERS).results == {"small": -4, "sum": 2**40 - 0.5, "next": "BLUE"}
    numpy_numbers = NUMBERS | {"a": np.uint8(1), "d": np.float32("-inf"), "f": 2}
    assert call("numbers", **numpy_numbers).results == {"small": -4, "sum": -math.inf, "next": 3}
    assert math.isnan(call("numbers", **NUMBERS | {"d": math.nan}).results["sum"])
    assert call("fixed", p=POINT, t=(1, 2, 3)).results == {
        "doubled": {"tag": 2, "weight": 1, "xy": [4, 6]},
        "reversed": [3, 2, 1],
    }
    assert (call("nothing").status, call("nothing").results) == (0, {})
    failed = call("fail", status=5)
    assert (failed.status, failed.results) == (5, {})

    x, y = (tensor_of(dev, np.full((2, 3), value, np.float32)) for value in (1.5, 0))
    result = call("scale", x=x, y=y, factor=2)
    assert [each.read().tolist() for each in result] == [[[3] * 3] * 2]
    assert [each.zero_copy for each in result.arguments] == [True, True]
    assert (result.copied_bytes, result.findings) == (12, [])  # Two lengths and the factor.

    values = shorts(dev, 1, 2, 3)
    updated = call("update", count=10, values=values, p=POINT).results
    assert (updated, values.read().tolist()) == (
        {"count": 13, "p": POINT | {"weight": 1.5}},
        [2, 4, 6],
    )
    points = np.zeros(2, np.dtype("u1, f8, 2i2", align=True))
    points["f1"] = 0.5, 0.25
    assert call("points", all=tensor_of(dev, points.view(np.uint8))).results == {"weight": 0.75}

    greeted = call("greet", name="ab", greeting=6, shout="hey").results
    assert greeted == {"greeting": "ababa", "shout": "HEY"}
    assert call("greet", name="NaN", greeting=4, shout="").results["greeting"] == "NaN"
    assert call("wide", text="\u0100A").results == {"length": 2}
    assert call("join", words=["t\u00f6", ""], joined=16).results == {"joined": "t\u00f6/4 /1 "}

    rows = [shorts(dev, 1, 2), shorts(dev), shorts(dev, 3)]
    negated = call("negate", rows=rows, negated=[shorts(dev, *[0] * n) for n in (2, 0, 1)])
    assert [each.read().tolist() for each in negated] == [[-1, -2], [], [-3]]
    layers = [{"depth": n, "name": "ab"[:n], "id": -n, "shade": "BLUE"} for n in (1, 2)]
    given = [layer | {"values": values} for layer in layers]
    rooms = [{"name": 4, "values": shorts(dev, 0, 0, 0)} for _ in layers]
    one = call("copy_layer", before=8, given=given[0], copy=rooms[0])
    assert one.results == {"copy": layers[0], "after": 9}
    both = call("copy_layers", given=given, copies=rooms)
    assert (both.results, both[1].read().tolist()) == ({"copies": layers}, [2, 4, 6])

    source, target = dev.alloc(4096).tensor("uint8", 8, 16), dev.alloc(8192).tensor("uint8", 8, 32)
    assert call("handles", source=source, target=target).results == {"offsets": 16032}


def test_each_kind_of_value_goes_and_comes_back(dev):
    use_every_method(dev)
    assert dev.findings() == []


def test_calls_are_journalled_and_replay_with_no_skel(dev, tmp_path):
    use_every_method(dev)
    kernel, heap = dev.kernel("shapes"), dev.alloc(4000, "heap").tensor("float32", 1000)
    kernel.call("scale", x=heap, y=heap, factor=1)
    with pytest.raises(htpsim.InvalidRequest):
        kernel.call("scale", x=heap)
    heap.buffer.close()
    with refused("use-after-free"):
        kernel.call("scale", x=heap, y=heap, factor=1)
    assert rules(dev.findings()) == ["hidden-copy", "use-after-free"]
    assert "input 'x'" in dev.findings()[0].detail
    first = next(entry for entry in dev.journal() if entry.call == "call_method")
    assert (first.request["method"], first.request["arguments"]) == ("numbers", NUMBERS)
    dev.save_journal(tmp_path / "journal.json")
    replayed = replay(read_journal(tmp_path / "journal.json"))
    assert (replayed.differences, rules(replayed.repeated)) == ([], rules(dev.findings()))


@pytest.mark.usefixtures("own_cache")
def test_a_c_program_passes_each_kind_of_value_to_the_same_skel(tmp_path):
    folder = generated(PROGRAMS / "shapes.idl")
    caller = compile_c(PROGRAMS / "caller.c", tmp_path, f"-I{folder}", folder / "shapes_stub.c")
    report = run(caller, kernels=[shapes_skel()])
    assert (report.exit_status, report.findings) == (0, [])


def wrong_calls(dev):
    """Return calls that must be refused, each with a part of its error."""
    x, row = tensor_of(dev, np.zeros(4, np.float32)), shorts(dev, 1)
    scale = {"x": x, "y": x, "factor": 2}
    layer = {"depth": 1, "name": "a", "id": 1, "values": row, "shade": "RED"}
    return [
        ("scal", scale, "kernel 'shapes' has no method 'scal'; it has 'numbers', 'scale'"),
        ("scale", scale | {"facter": 2}, "no parameter 'facter'; it takes 'x', 'y' and 'factor'"),
        ("scale", {"x": x}, "method 'scale' of kernel 'shapes': the call lacks 'y' and 'factor'"),
        ("scale", scale | {"factor": 2.5}, "'factor' must be an integer from -2147483648 to"),
        ("scale", scale | {"factor": 2**31}, "to 2147483647, not 2147483648"),
        ("scale", scale | {"factor": True}, "not True"),
        ("scale", scale | {"factor": x}, "not a tensor"),
        ("scale", scale | {"factor": object()}, "factor"),
        ("scale", scale | {"x": 1}, "'x' must be a tensor in a buffer, not 1"),
        ("scale", scale | {"x": row}, "'x' must be a tensor of float32, not int16[1]"),
        ("scale", scale | {"x": x.buffer}, "'x' must be a tensor of float32, not uint8[16]"),
        ("scale", scale | {"x": np.zeros(4)}, "write it to a buffer"),
        ("scale", scale | {"x": {"buffer": x.buffer.id}}, "the tensor 'x': missing field 'dtype'"),
        ("numbers", NUMBERS | {"sum": 0}, "'sum' is not given: it comes back in `results`"),
        ("numbers", NUMBERS | {"d": 1e39}, "'d' must be a number that a float32 can hold"),
        ("numbers", NUMBERS | {"d": "1"}, "'d' must be a number, not '1'"),
        ("numbers", NUMBERS | {"e": 2}, "'e' must be true or false"),
        ("numbers", NUMBERS | {"f": "PINK"}, "'f' must be one of 'RED', 'GREEN' and 'BLUE'"),
        ("fixed", {"p": POINT, "t": [1, 2]}, "'t' must be a list of 3 elements, not a list of 2"),
        ("fixed", {"p": POINT | {"xy": [1, None]}, "t": [1, 2, 3]}, "'p.xy[1]' must be an integer"),
        ("fixed", {"p": {"tag": 1}, "t": [1, 2, 3]}, "'p' lacks 'weight' and 'xy'"),
        ("fixed", {"p": POINT | {"z": 1}, "t": [1, 2, 3]}, "and no 'z'"),
        ("fixed", {"p": x, "t": [1, 2, 3]}, "'p' must be a dict with 'tag', 'weight' and 'xy'"),
        ("points", {"all": x.buffer}, "'all' has 16 bytes, but each point has 24"),
        ("wide", {"text": "a\0b"}, "'text' must be a string with no NUL in it"),
        ("wide", {"text": "\ud800"}, "arguments"),
        ("join", {"words": [], "joined": 2**40}, "'joined' must be the room for the string"),
        ("join", {"words": ["a"] * 254, "joined": 1}, "at most 255 input buffers"),
        ("negate", {"rows": row, "negated": []}, "'rows' must be a list"),
        ("copy_layers", {"given": [layer | {"name": 1}], "copies": []}, "'given[0].name' must be"),
    ]


def test_a_wrong_name_type_or_size_is_refused_with_its_cause(dev):
    kernel = dev.kernel("shapes")
    for method, arguments, cause in wrong_calls(dev):
        with pytest.raises(htpsim.InvalidRequest) as caught:
            kernel.call(method, **arguments)
        assert cause in str(caught.value)
    assert (dev.findings(), kernel.call("nothing").status) == ([], 0)


def test_a_tensor_that_overruns_its_buffer_breaks_the_usual_rule(local):
    x = {"buffer": local.alloc(16).id, "dtype": "float32", "shape": [5]}
    with refused("out-of-bounds"):
        local.kernel("shapes").call("scale", x=x, y=x, factor=1)


def test_a_call_counts_as_an_invoke_for_faults_and_sweeps(local):
    kernel = local.kernel("shapes")
    local.inject("invoke", nth=2, target=kernel)
    kernel.call("nothing")
    with refused("injected-fault"):
        kernel.call("nothing")

    def program(dev):
        with dev.kernel("shapes") as shapes:
            shapes.call("nothing")

    report = htpsim.sweep(program, kernels=[shapes_skel()])
    assert (report.calls, report) == (2, [])  # The open and the call.


def test_a_kernel_with_no_description_says_what_to_do(local):
    with pytest.raises(htpsim.InvalidRequest, match="is written in Python"):
        local.kernel("copy").call("run")
    skel = build_skel("bare", PROGRAMS / "bare_skel.c")
    dev = htpsim.Device(kernels=[skel])
    with pytest.raises(htpsim.InvalidRequest, match="only a skeleton from `htpsim idl`"):
        dev.kernel("bare").call("run")
    assert dev.close() == []  # Its interface has no `close`, so its handle is no leak.


def test_the_description_of_a_skel_lists_its_methods(server):
    kernels = {each["name"]: each for each in httpx2.get(f"{server.url}/v1/kernels").json()}
    assert kernels["copy"]["methods"] is None
    assert kernels["shapes"]["methods"][1] == {
        "name": "scale",
        "number": 3,
        "parameters": [
            {"name": "x", "direction": "in", "type": "sequence<float32>"},
            {"name": "y", "direction": "rout", "type": "sequence<float32>"},
            {"name": "factor", "direction": "in", "type": "int32"},
        ],
    }
    types = {p["type"] for method in kernels["shapes"]["methods"] for p in method["parameters"]}
    assert {"color", "point", "int32[3]", "wstring", "sequence<string>", "dmahandle"} <= types


def test_the_largest_float_passes_as_it_is_printed(local):
    called = local.kernel("shapes").call("numbers", **NUMBERS | {"d": 3.4028235e38})
    assert called.results["sum"] == float(np.finfo(np.float32).max)


def test_a_value_that_is_far_too_large_or_an_array_gets_the_right_advice(local):
    call = local.kernel("shapes").call
    with pytest.raises(htpsim.InvalidRequest, match=r"'b' must be .* not a number of 20001 bits"):
        call("numbers", **NUMBERS | {"b": 2**20000})
    with pytest.raises(htpsim.InvalidRequest, match="'shout' must be a string of fewer than 65536"):
        call("greet", name="", greeting=1, shout="a" * 65536)
    with pytest.raises(htpsim.InvalidRequest, match=r"pass its \.tolist"):
        call("fixed", p=POINT, t=np.arange(3))


def test_an_argument_that_contains_itself_is_refused(local):
    endless = []
    endless.append(endless)
    with pytest.raises(htpsim.InvalidRequest, match="contains itself"):
        local.kernel("shapes").call("fixed", p=POINT, t=endless)
