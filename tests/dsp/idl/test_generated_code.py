"""A stub and a skeleton pass every kind of value between them, in the bytes that qaic's do."""

import os
import re
import struct
import subprocess
from pathlib import Path

import pytest

from htpsim.native.library import HEADERS
from htpsim.toolchain.idl import generate
from tests.dsp.idl.generated import generated
from tests.dsp.idl.shapes import PROGRAMS, WIRE
from tests.native.building import WARNINGS
from tests.native.test_headers import each_language

COMPILE = ["cc", "-g", *WARNINGS, "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


def link(folder, name, headers, implementation, caller, entry):
    """Build both sides for this machine, and return a function that runs them back to back."""
    command = [*COMPILE, f"-I{HEADERS}", f"-I{headers}"]
    skel = [implementation, headers / f"{name}_skel.c", "-shared", "-fPIC", "-Wl,-Bsymbolic"]
    host = [caller, headers / f"{name}_stub.c", PROGRAMS / "loopback.c", "-rdynamic", "-ldl"]
    subprocess.run([*command, *skel, "-o", folder / "skel.so"], check=True)
    subprocess.run([*command, *host, "-o", folder / "caller"], check=True)
    variables = os.environ | {"SKEL": str(folder / "skel.so"), "ENTRY": entry}
    return lambda *arguments: subprocess.run(
        [folder / "caller", *arguments], env=variables, capture_output=True, text=True
    )


def run_pair(folder, idl, implementation, main):
    """Run an interface `pair` that has no handles, and return what its caller printed."""
    (folder / "pair.idl").write_text(idl)
    files = generate(folder / "pair.idl")
    files["pair.c"] = f'#include "pair.h"\n{implementation}'
    files["main.c"] = f'#include "pair.h"\nint main(void) {{ {main} }}'
    for name, text in files.items():
        (folder / name).write_text(text)
    done = link(folder, "pair", folder, folder / "pair.c", folder / "main.c", "pair_skel_invoke")()
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@pytest.fixture(scope="module")
def run_shapes(tmp_path_factory):
    sources = generated(PROGRAMS / "shapes.idl"), PROGRAMS / "shapes.c", PROGRAMS / "caller.c"
    return link(tmp_path_factory.mktemp("shapes"), "shapes", *sources, "shapes_skel_handle_invoke")


@pytest.fixture(scope="module")
def traffic(run_shapes):
    done = run_shapes()
    assert (done.returncode, done.stderr) == (0, "")  # The caller checks each result.
    return done.stdout


@pytest.mark.parametrize("method", WIRE)
def test_each_call_travels_in_the_bytes_that_qaic_sends(traffic, method):
    scalars, inputs, outputs = WIRE[method]
    expected = [f"  scalars {scalars:08x}"]
    expected += [f"  in {each.hex()}" for each in inputs]
    expected += [f"  out {each.hex()}" for each in outputs]
    lines = traffic.partition(f"{method}\n")[2].splitlines()
    assert lines[: len(expected)] == expected


@pytest.mark.parametrize(
    ("version", "status"),
    [("&_idlver=1.2.3", 0), ("&_idlver=0.9&_dom=cdsp", 0), ("&_idlver=1.10.0", 3), ("", 3)],
)
def test_a_skeleton_refuses_a_stub_of_a_newer_or_unknown_version(run_shapes, version, status):
    assert run_shapes(f"file:///libshapes_skel.so?entry{version}").returncode == status


def test_an_interface_without_handles_with_many_methods_and_rare_types(tmp_path):
    methods = "".join(f"long unused{number}();" for number in range(32))
    idl = f"""
        struct window {{ dmahandle pages; }};
        interface pair {{
            {methods}
            long last(in sequence<sequence<long>> grid, in sequence<window> windows, rout long for);
        }};"""
    implementation = "".join(f"int pair_unused{n}(void) {{ return {n}; }}\n" for n in range(32))
    implementation += """
        int pair_last(const __seq_int *grid, int gridLen, const window *windows, int windowsLen,
                      int *_cxx_for)
        {
            *_cxx_for = grid[gridLen - 1].data[1] + (int)windows[windowsLen - 1].pages.len;
            return 0;
        }"""
    main = """
        int cells[] = {5, 6}, sum;
        __seq_int grid[] = {{cells, 2}};
        window windows[] = {{{1, 0, 10}}, {{2, 0, 20}}};
        return pair_unused30() != 30 || pair_unused31() != 31 ||
               pair_last(grid, 1, windows, 2, &sum) || sum != 26;"""
    assert run_pair(tmp_path, idl, implementation, main).splitlines()[:6] == [
        "  open pair",
        "  scalars 1e000000",
        "  scalars 1f010000",
        "  in 1f000000",
        "  scalars 1f030120",
        f"  in {struct.pack('<3I', 32, 1, 2).hex()}",
    ]


def test_a_skeleton_refuses_a_call_that_does_not_suit_its_method(tmp_path):
    idl = "interface pair { long count(in sequence<string> words); };"
    implementation = """
        int pair_count(const _cstring1_t *words, int wordsLen) { return words ? wordsLen : 0; }"""
    main = """
        uint32_t count = 1, length = 2;
        char word[] = "a";
        remote_arg call[] = {{{&count, 4}}, {{&length, 4}}, {{word, 2}}, {{word, 2}}};
        #define SEND(method, inputs) \\
            printf("status %d\\n", remote_handle_invoke(1, REMOTE_SCALARS_MAKE(method, inputs, 0), call))
        SEND(0, 3);
        SEND(1, 3);
        SEND(0, 0), SEND(0, 2), SEND(0, 4);
        word[1] = 'b', SEND(0, 3);
        length = 3, SEND(0, 3);
        count = 2, SEND(0, 3);
        count = -1u, SEND(0, 3);"""  # noqa: E501
    statuses = re.findall(r"status (\d+)", run_pair(tmp_path, idl, implementation, main))
    assert statuses == ["1", "20", *["14"] * 7]  # AEE_EUNSUPPORTED, and then AEE_EBADPARM.


DECLARATIONS = r"""
#include "AEEStdDef.idl"
#include "base.idl"
const long SUM = 5 + 10 - 4 * 2 % 3;
const long TOWARDS_ZERO = -7 / 2;
const unsigned long MASK = ~0;
const long BITS = (1 << 4 | 010) & 0xff ^ 1;
const long long LEAST = MIN_INT64;
const double HALF = 1.0 / 2;
const boolean YES = TRUE;
const char LINE = '\n';
const string NAME = "a" "b";
const short break = 3;
module geometry {
    enum side { LEFT, RIGHT };
    const side START = RIGHT;
    struct box { struct size { float width, height; } outer; octet grid[2][SUM]; string label; };
};
module geometry { typedef sequence<box, 8> boxes; };
interface child : base {
    #include "inner.idl"
    const long LOCAL = ::SUM + 1;
    void place(in geometry::boxes all, in inner detail, inrout inherited value);
};
"""
USES = r"""
#include "declarations.h"
#define CHECK(condition) if (!(condition)) return __LINE__
int main(void)
{
    CHECK(SUM == 13 && TOWARDS_ZERO == -3 && MASK == 0xffffffffu && BITS == 25 && HALF == 0.5);
    CHECK(LEAST == INT64_MIN && YES && LINE == '\n' && !strcmp(NAME, "ab") && _cxx_break == 3);
    CHECK(geometry_START == RIGHT && sizeof(geometry_side) == 4 && child_LOCAL == 14);
    geometry_box box;
    CHECK(sizeof box.grid[1] == 13 && sizeof box.labelLen == 4 && sizeof(geometry_box_size) == 8);
    geometry_boxes boxes = {&box, 1};
    child_inner detail;
    base_inherited value;
    CHECK(sizeof child_first(0, 1) == sizeof child_place(0, boxes.data, 1, &detail, &value));
    return strcmp(child_URI, "file:///libdeclarations_skel.so?child_skel_handle_invoke&_modver=1.0");
}
"""


@each_language
def test_the_header_declares_what_qaic_declares(compiler, tmp_path):
    sources = {
        "base.idl": """#include "remote.idl"
            interface base : remote_handle64 { typedef long inherited; long first(in long x); };""",
        "inner.idl": "struct inner { long x; };",
        "declarations.idl": DECLARATIONS,
        "uses.c": USES,
    }
    for name, text in sources.items():
        (tmp_path / name).write_text(text)
    files = generate(tmp_path / "base.idl") | generate(tmp_path / "declarations.idl")
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    command = [*compiler, *WARNINGS, "-pedantic", "-fshort-enums", f"-I{HEADERS}", "uses.c"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert subprocess.run([tmp_path / "a.out"]).returncode == 0
    assert re.findall(r"case (\d+):\s+return idl_call_(\w+)", files["child_skel.c"]) == [
        ("0", "open"),
        ("1", "close"),
        ("2", "first"),
        ("3", "place"),
    ]


def test_standard_types_are_those_of_stdint(tmp_path):
    path = Path(tmp_path, "a.idl")
    path.write_text("interface a { long f(in uint32 x, in boolean y, rout long long z); };")
    assert "int a_f(uint32 x, boolean y, int64 *z);" in generate(path)["a.h"]
    assert "int a_f(uint32_t x, bool y, int64_t *z);" in generate(path, standard_types=True)["a.h"]


def test_odd_names_masks_and_bounds_give_code_that_runs(tmp_path):
    idl = """
        const unsigned long MASK = ~8 & ~(4 >> 2);
        const float LARGEST = 3.40282347e38;
        enum color { RED, GREEN };
        interface pair {
            long odd(in color color, in long color_, in long MASK, in long bool, in long memcpy,
                     in sequence<string<1 << 3>> class, rout long pair_odd);
        };
    """
    implementation = """
        int pair_odd(color a, int b, int c, int d, int e, const _cstring1_t *f, int n, int *sum) {
            *sum = (int)a + b + c + d + e + f[n - 1].dataLen;
            return 0;
        }
    """
    main = """
        char text[] = "ab";
        _cstring1_t word = {text, 3};
        int sum = 0, status = pair_odd(GREEN, 10, 100, 1000, 10000, &word, 1, &sum);
        printf("%d %d %x", status, sum, MASK);
    """
    assert run_pair(tmp_path, idl, implementation, main).endswith("0 11114 fffffff6")


def test_a_constant_may_be_named_like_any_variable_of_the_generated_code(tmp_path):
    idl = """
        #include "remote.idl"
        const string IDL_VERSION = "1.0";
        CONSTANTS
        interface one : remote_handle64 {
            long run(in sequence<string> words, inrout sequence<long> sums, in dmahandle memory);
        };
        interface two { long run(in long value, rout long result); };
    """
    path = tmp_path / "both.idl"
    path.write_text(idl.replace("CONSTANTS", ""))
    code = re.sub(r'/\*.*?\*/|"[^"\n]*"|#.*?\n', "", "".join(generate(path).values()), flags=re.S)
    variables = set(re.findall(r"(?:->|\.|[\w)] \*?)([a-z]\w*)(?=[,;)\[]| =)", code))
    names = variables - {"false", "void", "int", "one", "two"}
    assert names > {"bytes", "count", "error", "h", "offset", "sumsLen", "uri"}
    path.write_text(idl.replace("CONSTANTS", "".join(f"const long {name} = 3;" for name in names)))
    files = generate(path)
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    sources = [name for name in files if name.endswith(".c")]
    command = ["cc", "-fsyntax-only", *WARNINGS, f"-I{HEADERS}", *sources]
    subprocess.run(command, cwd=tmp_path, check=True)
