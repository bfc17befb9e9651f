"""Inline assembly becomes calls, or an error with its line."""

import re
import subprocess
from pathlib import Path

import pytest

from htpsim.toolchain.ir.instructions import INSTRUCTIONS
from htpsim.toolchain.target import SOURCES
from tests.dsp.build import build_program


def test_each_instruction_is_called_in_order_with_its_operands():
    program = build_program(Path(__file__).with_name("programs") / "assembly.c", flags=["-mhmx"])
    assert subprocess.check_output([program], text=True).splitlines() == [
        "dmstart 1",
        "dmlink 2 3",
        "l2fetch 4 ffffffff",
        "l2fetch 4 500000000",
        "pause",
        "pause",
        "activation 7 6",
        "weight 8 6",
        "scatter_release 9",
        "vmem_load 9",
        "dmstart 16",
        "0x10 100000002 10",
        "20 17 17",
        "11 10 v0",
    ]


@pytest.mark.parametrize(("text", "function"), [row for row in INSTRUCTIONS.items() if row[1]])
def test_each_row_of_the_table_has_the_types_of_its_function(text, function):
    headers = "".join(file.read_text() for file in SOURCES.glob("dsp/*/instructions.h"))
    result, parameters = re.search(rf"(\w+) htpsim_{function}\((.*?)\);", headers).groups()
    types = {
        letters: f"uint{32 * len(letters)}_t" for letters in re.findall(r"\bR([dst]+)\b", text)
    }
    assert result == (types.pop("d", None) or types.pop("dd", "void"))
    assert re.findall(r"uint\d+_t", parameters) == list(types.values())


def test_each_statement_that_cannot_run_is_named_with_its_line(cc):
    header = 'static inline void h(void) {\n asm("trap0(#1)"); }'
    source = """#include "a.h"
        typedef long V __attribute__((vector_size(128)));
        void f(V v, int x, float y) { h();
            asm("syncht; %0.w = vadd(%0.w, %0.w)" : "+v"(v));
            asm volatile("dmstart(r0)" : : : "r0");
            asm volatile("%0 = dmwait" : : "r"(x));
            asm volatile("dmstart(%0)" : : "m"(x));
            asm volatile("dmstart(%0)" : : "r"(y));
            asm volatile("mxclracc.hf");
            asm volatile("v0 = vmem(%0+#0)" : : "r"(x));
            asm volatile("vmem(%0+#1):scatter_release" : : "r"(x));
            asm goto("jump %l0" : : : : out);
        out:;}
        asm(".globl g\\n"
            "g: jumpr r31");
    """
    status, printed = cc("-c a.c", a_c=source, a_h=header)
    unknown = "error: htpsim does not model the instruction"
    assert (status, Path("a.o").exists()) == (1, False)
    assert sorted(printed.replace(". If it has an intrinsic, use that.", "").splitlines()) == [
        "a.c:10: error: the instruction `v0 = vmem(%0+#0)` needs -mhvx",
        f"a.c:11: {unknown} `vmem(%0+#1):scatter_release`",
        "a.c:12: error: htpsim cannot run `asm goto`",
        "a.c:15: error: htpsim cannot run assembly outside a function: `g: jumpr r31`",
        f"a.c:4: {unknown} `%0.w = vadd(%0.w, %0.w)`",
        f"a.c:5: {unknown} `dmstart(r0)`",
        "a.c:6: error: `%0 = dmwait` writes %0, which is no output register",
        "a.c:7: error: `dmstart(%0)` reads %0, which is no input register",
        "a.c:8: error: htpsim can pass only integers and pointers to an instruction",
        "a.c:9: error: the instruction `mxclracc.hf` needs -mhmx",
        f"a.h:2: {unknown} `trap0(#1)`",
    ]


def test_other_messages_are_given_once_and_in_place_beside_a_hexagon_register(cc):
    source = 'void f(void) {\r\n asm("syncht" ::: "v10"); int unused; }\r\n'
    status, printed = cc("-c -Wall -MMD a.c", a_c=source)
    assert (status, printed.count("a.c:2:31: warning: unused variable")) == (0, 1)
    assert "error" not in printed
    assert Path("a.d").read_text() == "a.o: a.c\n"
