"""`htpsim run` and `htpsim flags`, with the examples."""

import json
import os
import shlex
import signal
import subprocess
import sys

import pytest
from typer.testing import CliRunner

import htpsim
from htpsim.cli.main import app
from htpsim.native.library import built_library
from tests.native.building import (
    NATIVE_EXAMPLES,
    PROGRAMS,
    WARNINGS,
    blamed,
    compile_c,
    needs_cpp,
    run,
)
from tests.support import line_of, rules

ADD, MISTAKES = NATIVE_EXAMPLES / "add.c", NATIVE_EXAMPLES / "mistakes.c"


def htpsim_run(*arguments):
    return CliRunner().invoke(app, ["run", *map(str, arguments)])


def test_the_example_runs_with_no_copy(tmp_path, capfd):
    flags = shlex.split(CliRunner().invoke(app, ["flags"]).stdout)
    program, report = tmp_path / "add", tmp_path / "report.json"
    subprocess.run(["cc", *WARNINGS, ADD, *flags, "-o", program], check=True)
    result = htpsim_run("--report", report, "--fail-on", "leak", "--", program)
    assert (result.exit_code, result.stdout) == (0, "")
    assert capfd.readouterr().out == "the last sum is 1023.5\n"
    written = json.loads(report.read_text())
    assert (written["version"], written["findings"]) == (1, [])
    assert (written["stats"]["copied_bytes"], written["stats"]["zero_copy_bytes"]) == (0, 3 * 4096)


@pytest.mark.parametrize(
    ("variant", "rule", "status"),
    [
        ("heap_argument", "hidden-copy", 0),
        ("leak", "leak", 0),
        ("double_free", "double-free", 1),
        ("interior_free", "bad-free", 1),
        ("free_while_mapped", "free-while-in-use", 1),
        ("forked_child", "wrong-process", 1),
    ],
)
def test_each_variant_gets_its_finding_and_line(built, tmp_path, variant, rule, status):
    report = tmp_path / "report.json"
    result = htpsim_run("--report", report, built(MISTAKES), variant)
    (finding,) = map(htpsim.Finding.model_validate, json.loads(report.read_text())["findings"])
    line = line_of(MISTAKES, f"/* {rule} */")
    assert (finding.rule, blamed(finding)) == (rule, f"{variant}() {MISTAKES}:{line}")
    assert result.exit_code == status
    assert f"{rule}: " in result.stderr
    assert f"mistakes.c:{line}" in result.stderr


def test_a_warning_fails_the_run_if_it_is_named(built):
    assert htpsim_run("--fail-on", "leak", built(MISTAKES), "leak").exit_code == 1


@pytest.mark.parametrize(
    "fault", ["alloc", "alloc:2", "open_kernel", "invoke:1:restart", "invoke:1:kill-session"]
)
def test_the_example_cleans_up_after_each_fault(built, tmp_path, fault):
    report = tmp_path / "report.json"
    assert htpsim_run("--inject", fault, "--report", report, built(ADD)).exit_code == 1
    assert [each["injected"] for each in json.loads(report.read_text())["findings"]] == [True]


def test_a_fault_that_the_program_survives_is_no_failure(built):
    result = htpsim_run("--inject", "invoke", "--inject", "map:9", built(MISTAKES), "heap_argument")
    assert result.exit_code == 0
    assert "injected-fault: " in result.stderr
    assert "map number 9 never came" in result.stderr


def test_kernels_overrides_and_the_journal(built, tmp_path, capfd):
    journal = tmp_path / "journal.json"
    result = htpsim_run(
        *("--kernels", NATIVE_EXAMPLES / "calculator.py", "--journal", journal),
        *("--override", 'missing_requests=["FASTRPC_GET_URI"]', "--override", "driver=mainline"),
        built(PROGRAMS / "stranger.c", linked=False),
    )
    assert CliRunner().invoke(app, ["replay", str(journal)]).exit_code == 0
    assert (result.exit_code, "uri 0x14" in capfd.readouterr().out) == (0, True)
    assert (
        f"stranger.c:{line_of(PROGRAMS / 'stranger.c', 'release(values)')}" in journal.read_text()
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--", "cannot run 'true/x'"),
        ("--profile SM0", "SM0"),
        ("--inject aloc", "'call'"),
        ("--inject alloc:first", "'nth'"),
        ("--inject alloc:1:fail:more", "'effect'"),
        ("--fail-on leek", "'leak'"),
        ("--override driver", "SETTING=JSON"),
        ("--override drivr=mainline", "'driver'"),
        ('--override missing_symbols=["rpcmem_aloc2"]', "'rpcmem_alloc2'"),
        ('--override missing_requests=["GET_URI"]', "'FASTRPC_GET_URI'"),
        ("--kernels nowhere.py", "nowhere.py"),
        ("--report /nowhere/report.json", "cannot write"),
        ("--report /nowhere/run.json --journal /nowhere/run.json", "each need a file"),
    ],
)
def test_wrong_use_is_explained(options, cause):
    result = htpsim_run(*options.split(), "true/x")
    assert (result.exit_code, cause in result.stderr) == (2, True), result.stderr


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [
        ("CC", "no-such-cc", "a C compiler is needed"),
        ("CC", "cc --no-such-flag", "no-such-flag"),
        ("CC", "'cc", "CC is not a valid command"),
        ("XDG_CACHE_HOME", f"{os.devnull}/a:b", "because of its ':'"),
        ("XDG_CACHE_HOME", os.devnull, "Set XDG_CACHE_HOME"),
    ],
)
def test_a_library_that_cannot_be_built_is_explained(monkeypatch, variable, value, cause):
    monkeypatch.setenv(variable, value)
    result = htpsim_run("true")
    assert (result.exit_code, cause in result.stderr) == (2, True), result.stderr


def test_a_cached_library_needs_no_compiler_and_sites_no_binutils(built, monkeypatch):
    program = built(MISTAKES)
    monkeypatch.setenv("PATH", "")
    (finding,) = run(program, "leak").findings
    assert finding.history[0].site.startswith(f"{program}+0x")


def test_sites_survive_odd_paths_and_missing_debug_information(tmp_path):
    folder = tmp_path / 'a "b" +0x1 é%20'
    folder.mkdir()
    source = folder / "mistakes.c"
    source.write_text(MISTAKES.read_text())
    (finding,) = run(compile_c(source, folder), "leak").findings
    assert finding.history[0].site == f"leak() {source}:{line_of(source, '/* leak */')}"
    (finding,) = run(compile_c(source, tmp_path, "-g0"), "leak").findings
    assert finding.history[0].site.startswith(f"leak() {tmp_path}/mistakes+0x")


@needs_cpp
def test_a_site_in_cpp_names_its_function_without_the_parameters_types(tmp_path):
    source = tmp_path / "pool.cpp"
    source.write_text(
        '#include "rpcmem.h"\n'
        "struct Pool { void grow(void (*)(int), long) const; };\n"
        "void Pool::grow(void (*)(int), long size) const { rpcmem_alloc(25, 1, size); }\n"
        "int main() { Pool().grow(nullptr, 1); }\n"
    )
    (finding,) = run(compile_c(source, tmp_path, "-fno-exceptions")).findings
    assert finding.history[0].site == f"Pool::grow() const {source}:3"


def test_a_stripped_binarys_site_blames_no_neighbouring_function(tmp_path):
    source = tmp_path / "stripped.c"
    source.write_text(
        '#include "rpcmem.h"\n'
        "void innocent(void) {}\n"
        "static void guilty(void) { rpcmem_alloc(25, 1, 1); }\n"
        "int main(void) { guilty(); }\n"
    )
    (finding,) = run(compile_c(source, tmp_path, "-s", "-rdynamic")).findings
    assert finding.history[0].site.startswith(f"{tmp_path}/stripped+0x")


@pytest.mark.parametrize(
    ("script", "status"), [("exit 3", "3\n"), ("kill -KILL $$", "137 (Killed)")]
)
def test_a_failed_program_is_not_summed_up_as_clean(script, status):
    assert f"the program failed with status {status}" in htpsim_run("sh", "-c", script).stderr


def test_the_report_is_written_though_nobody_reads_the_findings(tmp_path):
    report = tmp_path / "report.json"
    command = [sys.executable, "-m", "htpsim", "run", "--report", report, "true"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        process.stderr.close()
    assert json.loads(report.read_text())["exit_status"] == 0


def test_a_scripts_programs_share_the_device_and_its_status_is_passed_on(built):
    program = built(MISTAKES)
    report = run("sh", "-c", f"{program} leak; {program} leak; kill -KILL $$")
    assert report.exit_status == 128 + signal.SIGKILL
    assert [each.data["process"] for each in report.findings] == ["mistakes#1", "mistakes#2"]


@pytest.mark.parametrize(("io_coherent", "preloaded"), [(True, False), (False, True)])
def test_the_library_is_preloaded_only_where_cache_work_matters(io_coherent, preloaded):
    report = run("grep", "-q", "libcdsprpc", "/proc/self/maps", io_coherent=io_coherent)
    assert (report.exit_status == 0) == preloaded


def test_streams_and_signals_reach_the_program():
    script = (
        'trap "echo bye >&2; exit 7" TERM; read line; echo "$line"; while :; do sleep .01; done'
    )
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [sys.executable, "-m", "htpsim", "run", "sh", "-c", script]
    with subprocess.Popen(command, text=True, **pipes) as process:
        print("hello", file=process.stdin, flush=True)
        echoed = process.stdout.readline()
        process.terminate()
        _, errors = process.communicate(timeout=60)
    assert (echoed, process.returncode, errors.split("\n")[0]) == ("hello\n", 7, "bye")


def test_a_program_can_use_a_shared_servers_device(built, server):
    with htpsim.connect(server.url, mode="faithful") as dev:
        address = {"HTPSIM_SOCKET": server.socket, "HTPSIM_DEVICE": dev.id}
        environment = address | {"LD_LIBRARY_PATH": built_library()}
        subprocess.run([built(MISTAKES), "double_free"], env=environment, check=True)
        assert rules(dev.findings()) == ["double-free"]


@pytest.mark.parametrize(
    ("address", "cause"),
    [({}, "htpsim run -- PROGRAM"), ({"HTPSIM_SOCKET": "/nowhere"}, "the device at /nowhere")],
)
def test_with_no_device_calls_fail_and_say_why_once(built, address, cause):
    environment = address | {"LD_LIBRARY_PATH": built_library()}
    done = subprocess.run([built(ADD)], env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count(cause)) == (1, 1)
