"""`demo`, `profiles` and `explain`, and what importing the SDK costs."""

import pytest
from typer.testing import CliRunner

from htpsim.cli.main import app
from tests.support import run_python


def htpsim(*arguments):
    result = CliRunner().invoke(app, arguments, env={"COLUMNS": "200"})
    return result.exit_code, " ".join(result.output.split())


def test_the_demo_shows_the_wrong_ways_and_the_right_one():
    status, output = htpsim("demo")
    assert status == 0
    for part in ("duplicate-registration (99 times)", "8002", "tensor-mismatch", "mean 49.5"):
        assert part in output
    assert output.endswith("copied_bytes = 0, zero_copy_bytes = 120423200")


@pytest.mark.parametrize(
    ("arguments", "part"),
    [
        (["profiles"], "SM8650 Snapdragon 8 Gen 3 v75 8 MiB"),
        (["profiles", "8 gen 2"], "arch v73"),
        (["explain"], "dma-in-flight error"),
        (["explain", "USE_AFTER_FREE"], "use-after-free (error)"),
        (["explain", "1002"], "vtcm-exhausted"),
        (["explain", "0x1f42"], "duplicate-registration"),
        (["explain", "ealready"], "already-mapped"),
        (["explain", "--", "-2147482611"], "kernel-crashed"),
        (["explain", "-2147482611"], "kernel-crashed"),
    ],
)
def test_a_lookup(arguments, part):
    status, output = htpsim(*arguments)
    assert status == 0
    assert part in output


@pytest.mark.parametrize(
    ("arguments", "part"),
    [(["profiles", "SM865"], "SM8650"), (["explain", "[bold]leek\x1b"], "'[bold]leek\\x1b'")],
)
def test_an_unknown_name_is_wrong_use(arguments, part):
    status, output = htpsim(*arguments)
    assert status == 2
    assert part in output


def test_a_code_lists_each_rule_once():
    assert htpsim("explain", "1002")[1].count("address-space-exhausted") == 1


def test_a_device_with_no_graph_loads_neither_the_server_nor_onnx():
    loaded = run_python("-c", "import htpsim, sys; htpsim.Device().alloc(8); print(*sys.modules)")
    assert {"fastapi", "onnx", "onnxruntime", "httpx2", "pytest"}.isdisjoint(loaded.split())


@pytest.mark.parametrize(
    ("modules", "unused"),
    [
        ("htpsim.cli.run, htpsim.native.running", {"fastapi", "uvicorn", "htpsim.device"}),
        ("htpsim.cli.serve, htpsim_server.service", {"htpsim.gates", "htpsim_server.unix"}),
    ],
)
def test_run_and_serve_start_without_what_they_may_not_need(modules, unused):
    on_demand = {f"htpsim_device.native.{name}" for name in ("dsp.assembly", "ort.assembly")}
    slow = {"onnx", "onnxruntime", "htpsim.toolchain", "htpsim_device.native.dsp.child"}
    loaded = run_python("-c", f"import {modules}, sys; print(*sys.modules)").split()
    assert (unused | on_demand | slow).isdisjoint(loaded)
