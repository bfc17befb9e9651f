"""Each mistake in an IDL file gets its line and its cause."""

import pytest

from htpsim.toolchain.idl import generate
from htpsim.toolchain.idl.source import IdlError

DOUBLING = "struct s0 { long a; };" + "".join(
    f"struct s{n + 1} {{ s{n} a, b; }};" for n in range(40)
)
NESTING = "typedef long t0;" + "".join(f"typedef sequence<t{n}> t{n + 1};" for n in range(40))
HANDLES = ", ".join(f"in dmahandle h{n}" for n in range(16))

# Each text is put on the third line of a file.
MISTAKES = {
    "interface a { long f() };": "expected ';' before '}'",
    "struct a { long x; }\n\nstruct b { long x; };": "expected ';' before 'struct'",
    "interface a { long f(long x); };": "expected 'in', 'rout' or 'inrout' before 'long'",
    "interface a { long f(out long x); };": "FastRPC has no 'out'; write 'rout'",
    "interface a { long f(inout long x); };": "FastRPC has no 'inout'; write 'inrout'",
    "interface a { long f(in long *x); };": "a name before '*'",
    "interface a { long f(in int x); };": "'int' is not declared; in IDL, write 'long'",
    "interface a { AEEResult f(); };": 'add #include "AEEStdDef.idl"',
    "interface a : remote_handle64 {};": 'add #include "remote.idl"',
    "struct point { long x; }; typedef pont p;": "the nearest name before it is 'point'",
    "struct a { sequence<a> children; };": "'a' is not declared",
    "interface a { long f();": "the end of the file",
    "interface a { float f(); };": "'f' must return a status",
    "interface a { long f(); long f(); };": "already has a method 'f'",
    "typedef long a; struct a { long x; };": "'a' is declared twice",
    "module m { enum e { A }; }; module n { enum e { A }; };": "'A' would stand twice",
    "typedef long a_f; interface a { long f(); };": "'a_f' would stand twice",
    "interface a { long skel_invoke(); };": "'a_skel_invoke' would stand twice",
    "const long x = 1; struct a { long x; };": "the constant 'x' is a macro in C",
    "struct a { string x; }; const long xLen = 1;": "the constant 'xLen' is a macro in C",
    "const long data = 1; typedef sequence<long> a;": "the constant 'data' is a macro in C",
    "const long data = 1; struct a { sequence<sequence<long>> x; };": "'data' is a macro in C",
    "typedef string<8 a;": "expected '>' or an operator before 'a'",
    "const float A = 3.5e38;": "3.5e+38 does not fit",
    "const octet A = ~256 & ~1;": "-258 does not fit",
    "struct a { long x, x; };": "'x' would stand twice",
    "interface a { long f(in sequence<long> x, in long xLen); };": "'xLen' would stand twice",
    "interface a { long f(inrout sequence<string> x); };": "'x' cannot be inrout",
    "interface a { long f(inrout dmahandle x); };": "'x' cannot be inrout",
    "typedef string names[2]; interface a { long f(in names x); };": "an array of sequences",
    f"interface a {{ long f({HANDLES}); }};": "16 input dma handles; a call holds 15",
    "struct s { long x; }; interface a : s {};": "'s' is no interface",
    "const long A = 1; typedef A b;": "'A' is not a type",
    "union u switch (long) { case 1: long x; };": "'union' is not supported",
    "interface a { async long f(); };": "'async' is not supported",
    "enum e { A = 1 };": "expected ',' or '}' before '='",
    "const octet A = 256;": "256 does not fit",
    'const long A = "a";': '"a" does not fit',
    "const long A = 1 / (2 - 2);": "divides by 0",
    "const long A = 1 << 4000000000;": "a shift must be from 0 to 63 bits",
    "const long A = 1.5 % 2;": "'%' does not apply",
    "const double A = 1e300 * 1e300;": "overflows",
    f"const long A = {'9' * 5000};": "more than 64 bits",
    "typedef long t; const long A = t;": "'t' is not a constant",
    'const string IDL_VERSION = "v2";': 'must be like "1.2.3"',
    "typedef long a[0];": "must be a positive integer",
    "typedef long a[65536][65536];": "more than 1048576 numbers",
    DOUBLING: "more than 4096 members",
    NESTING: "nests more than 32 deep",
    f"const long A = {'-~' * 5000}1;": "nests deeper than 200 levels",
    "const long A = 1 @ 2;": "unexpected character '@'",
    '#include "absent.idl"': "'absent.idl' file not found",
    "/* never closed": "unterminated /* comment",
}


@pytest.mark.parametrize("text", MISTAKES, ids=lambda text: text[:60])
def test_a_mistake_gets_its_line_and_its_cause(text, tmp_path):
    path = tmp_path / "a.idl"
    path.write_text(f"/* Two lines\n   of comment. */\n{text}\n")
    with pytest.raises(IdlError) as caught:
        generate(path)
    assert str(caught.value).startswith(f"{path}:3: ")
    assert MISTAKES[text] in str(caught.value)


def test_an_empty_file_is_a_mistake(tmp_path):
    (tmp_path / "a.idl").touch()
    with pytest.raises(IdlError, match="the file declares nothing"):
        generate(tmp_path / "a.idl")


def test_a_mistake_in_an_included_file_gets_that_file_s_line(tmp_path):
    folder = tmp_path / 'd\u00e9j\u00e0 "vu"'
    folder.mkdir()
    (folder / "b.idl").write_text("\n" * 20 + "typedef nothing b;")
    (tmp_path / "a.idl").write_text('#include "remote.idl"\n#include "b.idl"')
    with pytest.raises(IdlError) as caught:
        generate(tmp_path / "a.idl", include_folders=[folder])
    assert str(caught.value).startswith(f"{folder}/b.idl:21: error: 'nothing' is not declared")
