"""Programs in C and C++, on conda-forge's build of the oldest ONNX Runtime that has plugins."""

import re
import subprocess

import pytest

from htpsim.native.library import ORT_HEADERS
from tests.native.building import (
    WARNINGS,
    rules_and_lines,
    run,
    scenarios,
    without_random_addresses,
)
from tests.onnxruntime.versions import CPP, HEADERS, PROGRAMS, TOO_OLD_PYTHON, compile_program
from tests.support import rules

pytestmark = pytest.mark.other_onnxruntime


@pytest.mark.parametrize("sanitizers", [None, "address,undefined", "thread"])
def test_scenarios(sanitizers, models, tmp_path, monkeypatch, capfd):
    flags, source = [], PROGRAMS / "scenarios.c"
    if sanitizers:
        flags = [f"-fsanitize={sanitizers}", "-fno-sanitize-recover=all"]
        monkeypatch.setenv("CC", " ".join(["cc", *WARNINGS, "-Wconversion", "-Wshadow", *flags]))
        # ONNX Runtime is not built with the sanitizer, which therefore cannot see its atomics.
        monkeypatch.setenv("TSAN_OPTIONS", "ignore_noninstrumented_modules=1 die_after_fork=0")
        (tmp_path / "leaks").write_text("leak:cpuinfo_")  # Those are ONNX Runtime's own.
        monkeypatch.setenv("LSAN_OPTIONS", f"suppressions={tmp_path}/leaks:print_suppressions=0")
    monkeypatch.chdir(models)
    unrandomized = without_random_addresses()
    report = run(*unrandomized, compile_program(source, tmp_path / "scenarios", *flags))
    errors = capfd.readouterr().err
    assert (report.exit_status, errors) == (0, ""), errors
    assert rules_and_lines(report) == sorted(sum(scenarios(source).values(), []))  # noqa: RUF017


@pytest.mark.parametrize("optimization", ["-O0", "-O2"])
def test_cpp_findings_name_the_programs_own_lines(optimization, models, tmp_path, monkeypatch):
    monkeypatch.chdir(models)
    source = PROGRAMS / "copies.cpp"
    (finding,) = run(compile_program(source, tmp_path / "copies", optimization)).findings
    lines = source.read_text().splitlines()
    blamed = [lines[int(event.site.rpartition(":")[2]) - 1] for event in finding.history]
    assert (finding.count, [line.rpartition("// ")[2] for line in blamed]) == (
        2,
        ["the load", "the run"],
    )


def test_a_program_may_open_the_library_itself(models, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(models)
    program = compile_program(PROGRAMS / "opens_library.c", tmp_path / "opens", linked=False)
    report = run(program, CPP / "lib/libonnxruntime.so", redirect_dlopen=True)
    assert (capfd.readouterr().out, rules(report.findings)) == ("loaded\n", ["cpu-fallback"])
    (too_old,) = TOO_OLD_PYTHON.parent.parent.rglob("libonnxruntime.so.1.22*")
    run(program, too_old, redirect_dlopen=True)
    assert "needs ONNX Runtime 1.24 or later, and this program has 1.22" in capfd.readouterr().out


def test_opening_it_without_the_flag_is_said_to_be_unchecked(models, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(models)
    program = compile_program(PROGRAMS / "opens_library.c", tmp_path / "opens", linked=False)
    (finding,) = run(program, CPP / "lib/libonnxruntime.so").findings
    assert (finding.rule, "--redirect-dlopen" in finding.hint) == ("nothing-observed", True)
    assert "QNN execution provider is not supported" in capfd.readouterr().out


def probe_of_our_header():
    """Write a program that prints each size, offset and constant that our header declares."""
    text = re.sub(r"/\*.*?\*/", "", (ORT_HEADERS / "ort_types.h").read_text(), flags=re.DOTALL)
    facts = ["ORT_API_VERSION"]
    for body, name in re.findall(r"typedef enum \{(.*?)\} (\w+);", text, re.DOTALL):
        facts += [f"sizeof({name})", *re.findall(r"(\w+) =", body)]
    for name, body in re.findall(r"struct (\w+) \{(.*?)\}", text, re.DOTALL):
        members = re.findall(r"\(\*(\w+)\)|(\w+);", body)
        facts += [f"sizeof({name})", *(f"offsetof({name}, {a or b})" for a, b in members)]
    prints = "".join(f'printf("{fact} %zu\\n", (size_t){fact});\n' for fact in facts)
    return (
        f"#include <ort_types.h>\n#include <stddef.h>\n#include <stdio.h>\nint main() {{{prints}}}"
    )


@pytest.fixture
def with_real_headers(tmp_path):
    """The flags with which `ort_types.h` is ONNX Runtime's own header."""
    (tmp_path / "real").mkdir()
    (tmp_path / "real/ort_types.h").write_text("#include <onnxruntime_c_api.h>\n")
    return [f"-I{tmp_path / 'real'}", "-isystem", HEADERS]


def test_our_header_has_the_real_sizes_offsets_and_constants(tmp_path, with_real_headers):
    (tmp_path / "probe.c").write_text(probe_of_our_header())

    def facts(*flags):
        subprocess.run(["cc", *flags, "probe.c", "-o", "probe"], cwd=tmp_path, check=True)
        return subprocess.check_output([tmp_path / "probe"], text=True).splitlines()

    ours = facts(f"-I{ORT_HEADERS}")
    assert "offsetof(OrtEp, Compile) 24" in ours
    assert ours == facts(*with_real_headers)


def test_our_functions_have_the_real_positions_and_signatures(tmp_path, with_real_headers):
    """Compiling the provider against the real header checks the signatures of its callbacks."""
    (tmp_path / "check.c").write_text("""
        #include <ort_types.h>
        #include <stddef.h>
        #define FUNCTION(table, position, result, name, ...) \\
            _Static_assert(offsetof(table, name) == position * sizeof(void *), #name); \\
            _Static_assert(_Generic(((table *)0)->name, result (*)(__VA_ARGS__): 1), #name);
        #include "ort_functions.h"
    """)
    folder = ORT_HEADERS.parent
    ours = [f"-I{ORT_HEADERS}", f"-I{folder.parent / 'shared'}", "-D_GNU_SOURCE"]
    sources = [tmp_path / "check.c", *folder.rglob("*.c")]
    subprocess.run(
        ["cc", "-fsyntax-only", *WARNINGS, *with_real_headers, *ours, *sources], check=True
    )
