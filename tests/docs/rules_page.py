"""Generates docs/rules.md from the catalogue of rules, and by running the examples in the page."""

import contextlib
import re
import tempfile
import time
from functools import cache
from pathlib import Path

import htpsim
from htpsim.gates import budgets
from htpsim.gates.policy import parse_budgets
from htpsim.toolchain.cache import cached, digest
from htpsim_device.core.reporting.catalogue import RULES
from tests.docs.pages import printed_by
from tests.dsp.build import build_skel
from tests.native import building
from tests.support import ROOT

PAGE = ROOT / "docs" / "rules.md"
_INTRODUCTION, *_SECTIONS = re.split(r"^## ", PAGE.read_text(), flags=re.MULTILINE)
_PRELUDE = re.search(r"```python\n(.*?)```", _INTRODUCTION, re.DOTALL)[1]
EXAMPLES = {
    section.split("\n")[0]: re.search(r"```diff\n(.*?)```", section, re.DOTALL)[1]
    for section in _SECTIONS
}


@cache
def findings_of(rule, *, fixed):
    """Run a rule's example, with its mistake or with its fix, and return the findings.

    The other version's lines are left blank, so that line numbers in messages match the page.
    """
    lines = EXAMPLES[rule].splitlines()
    code = "\n".join("" if line[0] == "+-"[fixed] else line[1:] for line in lines)
    if code.startswith("/* In a skel"):
        return _findings_of_skel(code)
    if code.rstrip().endswith(";"):
        return _findings_of_c(code)
    names = {}
    exec(compile(_PRELUDE, "prelude.py", "exec"), names)
    with contextlib.nullcontext() if fixed else contextlib.suppress(htpsim.RuleBroken):
        printed_by(code, names)
    with names["dev"] as dev:
        limits = parse_budgets(names.get("budget", {}))
        return [*dev.findings(), *budgets.exceeded(limits, dev.stats().figures)]


def _findings_of_c(body):
    start = '#include "remote.h"\n#include "rpcmem.h"\nint main(void) { remote_handle64 handle;'
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "example.c")
        source.write_text(f'{start} (void)handle;\n#line 1 "example.c"\n{body}\n}}\n')
        program = building.compile_c(source, Path(folder))
        findings = building.run(program, kernels=[_sleeper()], kernel_seconds=1).findings
    return _without_folders(findings)


def _findings_of_skel(body):
    """Run DSP code as a skel's one method, with an input `in` and an output `out`."""
    text = f"""
        #include <hexagon_types.h>
        #include "remote.h"
        static void scale(const char *in, char *out) {{
        #line 1 "example.c"\n{body}
        }}
        int example_skel_invoke(uint32_t scalars, remote_arg *arguments) {{
            return (void)scalars, scale(arguments[0].buf.pv, arguments[1].buf.pv), 0;
        }}"""
    source = cached(f"tests/{digest(text)}.c", lambda file: file.write_text(text))
    with htpsim.Device(kernels=[build_skel("example", source)]) as dev:
        call = 'x, y = dev.alloc(256), dev.alloc(256)\ndev.kernel("example").invoke([x], [y])'
        printed_by(call, {"dev": dev})
        return _without_folders(dev.findings())


def _without_folders(findings):
    sites = re.compile(r"/[^\s'\"]*/(?=example\b)")
    return [type(f).model_validate_json(sites.sub("", f.model_dump_json())) for f in findings]


def _sleeper():
    """Make the kernel that the example of `kernel-timeout` calls, in a file name of its own."""
    code = compile("lambda dsp, method, *_: time.sleep(method)", "sleeper.py", "eval")
    return htpsim.kernel("sleeper", raw=True)(eval(code, {"time": time}))


def section(rule):
    message = next(each for each in findings_of(rule.id, fixed=False) if each.rule == rule.id)
    # How a traceback underlines its line differs between versions of Python.
    shown = re.sub(r"\n *[~^]+$", "", str(message), flags=re.MULTILINE)
    return (
        f"## {rule.id}\n\n*{rule.severity.capitalize()}.* {rule.summary}\n\n"
        f"```diff\n{EXAMPLES[rule.id]}```\n\n```text\n{shown}\n```\n"
    )


def page():
    return _INTRODUCTION + "\n".join(map(section, RULES.values()))
