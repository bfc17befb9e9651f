"""`htpsim cc` takes hexagon-clang's arguments, and refuses what it cannot build with the reason."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from htpsim.toolchain import zig
from htpsim.toolchain.cache import VARIABLE, cached
from htpsim.toolchain.elf import ElfObject

ENTRY = "int scale_skel_handle_invoke(unsigned long long h, unsigned s, void *p) { return 0; }\n"
MAIN = "int answer(void); int main(void) { return answer(); }"


def status_of(program):
    return subprocess.run([f"./{program}"]).returncode


def description(skel):
    described = json.loads(ElfObject(Path(skel).read_bytes()).section(".htpsim"))
    del described["runtime"]
    return described


def test_a_skel_describes_the_newest_of_its_objects(cc):
    flags = "-flto -G0 -fpic -fvectorize -ffast-math -mllvm -hexagon-anything -O3 -g -Wall -Werror"
    assert cc(f"-mcpu=v75 -mv75 -mhvx=v75 -mhmx {flags} -c a.c", a_c=ENTRY) == (0, "")
    linking = "-Wl,-Bsymbolic,--no-threads,-soname,libscale.so -Wl,--start-group -s -lc -lm"
    assert cc(f"-shared {linking} a.o b.c -Wl,--end-group -o libscale.so", b_c="int b;")[0] == 0
    assert description("libscale.so") == {
        "version": 1,
        "interface": "scale",
        "handles": True,
        "architecture": 75,
        "hvx": True,
        "hmx": True,
    }


def test_a_skel_may_define_the_names_that_the_runtime_uses(cc):
    source = "int old_skel_invoke(unsigned s, void *p) { return 0; } int main, write, access_check;"
    assert cc("-w -shared a.c -o a.so", a_c=source)[0] == 0
    symbols = {each.name for each in ElfObject(Path("a.so").read_bytes()).symbols()}
    assert {"main", "_start"} <= symbols
    assert (description("a.so")["interface"], description("a.so")["handles"]) == ("old", False)


def test_archives_response_files_and_partial_links(cc):
    assert cc("-c a.c b.c", a_c=MAIN, b_c="int answer(void) { return 42; }")[0] == 0
    Path("my libs").mkdir()
    zig.run("ar", "rcs", "my libs/libanswer.a", "b.o")
    Path("more").write_bytes(b'\xef\xbb\xbf-L "my libs"\r\n-lanswer\r\n')
    assert cc("-r a.o -o whole.o") == (0, "")
    assert cc("@all.rsp", all_rsp="whole.o @more -o program")[0] == 0
    assert status_of("program") == 42


def test_a_wrapper_takes_the_users_calls_and_one_that_is_missing_is_the_function_itself(cc):
    source = """#include <stdlib.h>
        #include <string.h>
        static volatile int count; void *volatile kept; void *__real_malloc(size_t);
        void *__wrap_malloc(size_t size) { count++; return __real_malloc(size); }
        int main(void) { kept = malloc(1); free(kept); kept = strdup("libc's own"); return count; }
    """
    assert cc("a.c -Wl,--wrap=malloc -Xlinker --wrap -Xlinker free", a_c=source)[0] == 0
    assert status_of("a.out") == 1


@pytest.mark.parametrize(
    ("options", "file", "rule"),
    [
        ("-c -MMD", "a.d", "a.o: a.c a.h\n"),
        ("-c -MMD -MP -o out.obj", "out.d", "out.obj: a.c a.h\na.h:\n"),
        ("-c -MMD -MT goal -MFrules -oout.o", "rules", "goal: a.c a.h\n"),
        ("-MM -o rules", "rules", "a.o: a.c a.h\n"),
    ],
)
def test_dependency_files_name_the_real_output(cc, options, file, rule):
    assert cc(f"{options} a.c", a_c='#include "a.h"', a_h="int a;") == (0, "")
    assert Path(file).read_text() == rule


def test_the_earlier_steps(cc):
    assert cc("-E -P -D VALUE=3 -mv73 a.c", a_c="VALUE __HEXAGON_ARCH__")[1].split() == ["3", "73"]
    assert cc("-fsyntax-only -x c++ b.txt", b_txt="class B {};") == (0, "")
    assert cc("--driver-mode=g++ -S c.c", c_c="void f() {}") == (0, "")
    assert "_Z1fv:" in Path("c.s").read_text()
    assert sorted(map(str, Path().iterdir())) == ["a.c", "b.txt", "c.c", "c.s"]


def test_a_name_need_not_be_ascii(cc):
    Path("größe.c").write_text('void f(void) { asm("brkpt"); }')
    assert cc("-c größe.c")[1].startswith("größe.c:1: error: htpsim does not model")


def test_an_unknown_function_is_named_with_its_line_even_if_nothing_calls_its_caller(cc):
    source = f"{ENTRY}int HAP_invented(void);\nint spare(void) {{\n return HAP_invented(); }}"
    status, printed = cc("-shared a.c -o a.so", a_c=source)
    assert (status, Path("a.so").exists()) == (1, False)
    for part in ("undefined symbol: HAP_invented", "a.c:4", "that htpsim does not model"):
        assert part in printed


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("", "no input files"),
        ("-c a.o", "no input files"),
        ("a.c -o", "-o needs a value"),
        ("-c a.c a.c -o a.o", "-o names one file"),
        ("-c missing.c", "there is no file missing.c"),
        ("-c a.c -o ./a.c", "-o would overwrite the source a.c"),
        ("-c a.S", "a.S: htpsim cannot run an assembly file"),
        ("-c a.ll", "a.ll: htpsim compiles C and C++"),
        ("-mv74 a.c", "-mv74 names no architecture that htpsim knows. It knows v60,"),
        ("-mhvx -mhvx-length=64B a.c", "only 128-byte vectors"),
        ("-mhvx-ieee-fp a.c", "add -mhvx"),
        ("-mavx2 a.c", "-mavx2 is not an option for Hexagon"),
        ("-target aarch64-linux a.c", "-target=aarch64-linux is not an option for Hexagon"),
        ("-fsanitize=address a.c", "-fsanitize=address is not supported"),
        ("@missing", "cannot read the response file missing: No such file"),
        ("@loop.rsp", "loop.rsp includes itself"),
        ("@open.rsp", "open.rsp: no closing quotation"),
        ("missing.o", "cannot read missing.o: No such file"),
        ("loop.rsp", "loop.rsp is not a source file, an object or a static archive"),
        ("-lmissing", "-lmissing: there is no libmissing.a"),
        ("-T script.ld", "the linker's option -T=script.ld is not supported"),
        ("a.c", "the program has no `main`. To build a skel, add -shared."),
        ("-shared a.c", "NAME_skel_invoke, and this has none"),
        ("-shared two.c", "this has other_skel_invoke and scale_skel_handle_invoke"),
    ],
)
def test_wrong_use_is_one_line_with_the_reason(cc, arguments, reason):
    two = f"{ENTRY}int other_skel_invoke;"
    status, printed = cc(
        arguments, a_c="", a_S="", a_ll="", two_c=two, loop_rsp="@loop.rsp", open_rsp="'"
    )
    assert (status, reason in printed.splitlines()[-1]) == (1, True), printed


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("--target=hexagon", "machine code for a real Hexagon"),
        ("--target=hexagon -flto", "LLVM bitcode from another compiler"),
        ("--target=i386-linux", "machine code from another compiler"),
        ("--target=x86_64-linux", "machine code from another compiler"),
    ],
)
def test_code_from_another_compiler_is_refused_alone_and_in_an_archive(cc, flags, reason):
    Path("a.c").write_text("int a;")
    zig.run("clang", *flags.split(), "-c", "a.c")
    zig.run("ar", "rcs", "liba.a", "a.c", "a.o")
    for file in ("a.o", "liba.a"):
        status, printed = cc(f"-shared {file}")
        assert (status, f"{file} holds {reason}" in printed) == (1, True)


def test_a_shared_library_is_refused(cc):
    Path("a.c").write_text("int a;")
    zig.run("clang", "--target=hexagon", "-c", "a.c")
    zig.run("ld.lld", "-shared", "a.o", "-o", "libreal.so")
    assert "libreal.so holds machine code for a real Hexagon" in cc("-shared -L. -lreal")[1]
    assert cc("-shared b.c -o libours.so", b_c=ENTRY)[0] == 0
    assert "libours.so is already linked" in cc("-shared libours.so")[1]


def run_command(*arguments, before=""):
    script = f"import sys; {before}\nfrom htpsim.__main__ import main; main()"
    return subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True
    )


def test_the_command_starts_without_the_device():
    report = "import atexit; atexit.register(lambda: print(*sys.modules))"
    done = run_command("cc", "-mv73", "--version", before=report)
    assert (done.returncode, "clang version" in done.stdout) == (0, True)
    assert not {"htpsim_device", "pydantic", "numpy"} & set(done.stdout.split())


@pytest.mark.parametrize("arguments", [["cc", "-c", "a.c"], ["sdk"]])
def test_a_missing_compiler_names_the_extra(arguments):
    done = run_command(*arguments, before="sys.modules['ziglang'] = None")
    assert (done.returncode > 0, done.stdout) == (True, "")
    assert done.stderr.endswith("run `pip install '.[dsp]'`.\n")


def test_a_cache_that_cannot_be_written_is_named(cc, monkeypatch):
    monkeypatch.setenv(VARIABLE, os.devnull)
    assert f"Set {VARIABLE} to a folder" in cc("-c a.c", a_c="")[1]


def test_parallel_builds_make_each_file_once_and_a_failure_leaves_none(tmp_path, monkeypatch):
    monkeypatch.setenv(VARIABLE, str(tmp_path))
    made = []

    def fail(path):
        path.write_text("half")
        raise KeyboardInterrupt

    def make(path):
        made.append(path)
        subprocess.run(["sh", "-c", 'sleep 0.1; echo whole >"$0"', path], check=True)

    with pytest.raises(KeyboardInterrupt):
        cached("file", fail)
    with ThreadPoolExecutor(4) as pool:
        texts = set(pool.map(lambda _: cached("file", make).read_text(), range(4)))
    assert (texts, len(made)) == ({"whole\n"}, 1)


def test_a_source_on_standard_input_survives_a_second_run_of_the_front_end(tmp_path):
    source = """#include <hexagon_types.h>
        char bytes[999];
        HVX_Vector f(int n) { return *(HVX_Vector *)(bytes + n); }"""
    command = [sys.executable, "-m", "htpsim", "cc", "-mhvx", "-S", "-", "-o", tmp_path / "a.s"]
    subprocess.run(command, input=source, text=True, check=True)
    assert "htpsim_inspect_vector_load" in (tmp_path / "a.s").read_text()
