"""A C program that opens a skel. `run` also checks that each journal replays with no skel."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from htpsim.native.library import built_library
from htpsim_device.kernels.discovery import load_kernels
from tests.dsp.process.skels import line_of, place_of
from tests.native import building
from tests.support import rules, serving

NOT_LOADED = "0x80000406"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return building.compile_c(Path(__file__).with_name("host.c"), tmp_path_factory.mktemp("host"))


@pytest.fixture
def run(own_cache, program, tmp_path, monkeypatch, capfd):
    """Run the program in an empty folder, and return what it printed, and the findings."""
    monkeypatch.chdir(tmp_path)
    for variable in ("ADSP_LIBRARY_PATH", "DSP_LIBRARY_PATH"):
        monkeypatch.delenv(variable, raising=False)

    def run(*arguments, kernels=(), **options):
        report = building.run(program, *arguments, kernels=kernels, **options)
        return capfd.readouterr().out, report.findings

    return run


def uri(case, file="libprobe_skel.so", interface="probe"):
    return f"file:///{file}?{interface}_skel_handle_invoke&_modver=1.0&_dom=cdsp&case={case}"


@pytest.mark.parametrize(
    "where", ["ADSP_LIBRARY_PATH", "DSP_LIBRARY_PATH", "working folder", "uri", "--kernels"]
)
def test_a_skel_is_found(run, probe, monkeypatch, where):
    folder, options, file = Path("skels é"), {}, "libprobe_skel.so"
    folder.mkdir()
    shutil.copy(probe, "." if where == "working folder" else folder)
    if where.endswith("PATH"):
        monkeypatch.setenv(where, f"/nowhere;;{folder}")
    elif where == "uri":
        file = (folder / file).absolute()
    elif where == "--kernels":
        Path(file).write_text("A kernel that was given comes first.")
        options["kernels"] = load_kernels([str(probe)])
    assert run(uri("add_one", file), 2, **options) == ("0 0 0 42", [])


def test_a_skels_file_comes_before_a_built_in_kernel(run, probe):
    shutil.copy(probe, "libcopy_skel.so")
    assert run(uri("add_one", "libcopy_skel.so"), 2) == ("0 0 0 42", [])


def test_a_skel_with_no_handles_is_opened_by_its_name(run, plain):
    shutil.copy(plain, ".")
    printed, findings = run("plain")
    assert (printed, findings) == ("0 0x64 0", [])


def test_a_dma_handle_reaches_the_skel(run, probe):
    assert run(uri("dma_handle", probe), 2, "dma") == ("0 0x7 0 0", [])


def test_the_skels_own_refusal_to_open_is_the_status_and_leaves_no_session(run, probe):
    assert run(uri("unknown", probe), 2) == ("0xbad", [])


def test_a_real_hexagons_skel_gives_way_to_a_built_in_kernel_with_a_warning(run, for_hexagon):
    shutil.copy(for_hexagon, "libcopy_skel.so")
    output, [finding] = run("file:///libcopy_skel.so?copy_skel_handle_invoke&_dom=cdsp", 2)
    assert (output, finding.rule, finding.severity) == ("0 0 0 41", "unsupported-call", "warning")
    assert "libcopy_skel.so was built for a real Hexagon" in finding.detail


def test_a_real_hexagons_skel_gives_way_to_one_in_a_later_folder(
    run, probe, for_hexagon, monkeypatch
):
    Path("android").mkdir()
    monkeypatch.setenv("ADSP_LIBRARY_PATH", "android")
    shutil.copy(for_hexagon, "android/libprobe_skel.so")
    shutil.copy(probe, ".")
    assert run(uri("add_one"), 2) == ("0 0 0 42", [])


def test_a_skel_that_cannot_be_loaded_gives_the_devices_code_and_the_reason(
    run, probe, for_hexagon
):
    shutil.copy(for_hexagon, "libreal_skel.so")
    outdated = probe.read_bytes().replace(b".htpsim.protocol", b".htpsim.xxxxxxxx")
    Path("libadd_skel.so").write_bytes(outdated)
    for text, overrides, reason in [
        (uri("nothing"), {}, "Nor is the file 'libprobe_skel.so' in the working folder"),
        (uri("nothing", "libreal_skel.so"), {}, "was built for a real Hexagon"),
        (uri("nothing", "libadd_skel.so"), {}, "was built by another version of htpsim"),
        (uri("nothing", probe, "other"), {}, "has the interface 'probe', not 'other'"),
        (uri("nothing", probe), {"arch": "v68"}, "for Hexagon v73, and this chip is v68"),
    ]:
        printed, findings = run(text, 2, **overrides)
        assert (printed, rules(findings)) == (NOT_LOADED, ["module-not-loaded"])
        assert reason in findings[0].detail


@pytest.mark.parametrize(
    ("case", "rule", "printed", "line"),
    [
        ("store_past_end", "out-of-bounds", "0 0x1 0 7", "store_past_end"),
        ("null_store", "kernel-crashed", "0 0x8000040d 0 0", "null_store"),
        ("crash_in_open", "kernel-crashed", "0x8000040d", "crash_in_open"),
        ("crash_in_close", "kernel-crashed", "0 0 0x8000040d 0", "crash_in_close"),
        ("spin", "kernel-timeout", "0 0x1 0 0", "spin"),
    ],
)
def test_a_mistake_names_the_dsps_line_and_the_programs(run, probe, case, rule, printed, line):
    output, (finding,) = run(uri(case, probe), 3, kernel_seconds=0.5 if case == "spin" else 100)
    assert (output, finding.rule, place_of(finding)) == (printed, rule, line_of(line))
    assert any(event.site.startswith("main() ") for event in finding.history)


def test_a_server_runs_no_file_that_a_client_names(own_cache, program, probe, tmp_path):
    with serving(tmp_path) as server:
        address = {"HTPSIM_SOCKET": str(server.socket), "LD_LIBRARY_PATH": str(built_library())}
        command = [program, uri("add_one", probe), "2"]
        assert subprocess.check_output(command, env=os.environ | address, text=True) == NOT_LOADED
