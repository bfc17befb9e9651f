"""Lists, samples and runs the cases of llama.cpp's test-backend-ops on HTP0."""

import csv
import math
import re
from collections import defaultdict
from typing import NamedTuple

from tests.conformance.llama_cpp import building
from tests.conformance.llama_cpp.running import on_htp

_CASES_A_RUN = 300  # They are named in one argument, which Linux limits to 128 KiB.
_RESULT = re.compile(r"  (\w+)\((.*)\): (?:\x1b\[[\d;]*m)?(OK|FAIL|not supported)")
_PARAMETER = re.compile(r"(\w+)=(?:(\d+)(?![\d.])|\[([\d,]+)\])")
# The parameters that multiply a case's work, beside the largest of its shapes.
_EXTENTS = {
    *("m", "n", "k", "bs", "nr", "nr23", "n_mats", "hsk", "nh", "kv", "nb", "n_kv", "n_embd"),
    *("n_token", "N", "IC", "ID", "IH", "IW", "OC", "KD", "KH", "KW", "n_seqs", "n_seq_tokens"),
    *("d_state", "head_dim", "n_head", "head_count", "head_size", "v_repeat", "be1", "be2"),
    "dim",
}
_PRODUCTS = ("MUL_MAT", "CONV", "FLASH_ATTN", "LIGHTNING_INDEXER", "SSM_SCAN")


class SizeClass(NamedTuple):
    """The cases up to a size, and how many of an operator's are run."""

    most: int
    one_in: int
    at_least: int


SIZE_CLASSES = [SizeClass(200_000, one_in=5, at_least=6), SizeClass(3_000_000, 40, 1)]


class Case(NamedTuple):
    operator: str
    parameters: str

    def __str__(self):
        return f"{self.operator}({self.parameters})"

    @property
    def size(self):
        """Estimate its elements from its parameters. A hundred multiplications count as one."""
        sizes = {
            name: math.prod(map(int, (number or numbers).split(",")))
            for name, number, numbers in _PARAMETER.findall(self.parameters)
        }
        shapes = [size for name, size in sizes.items() if name.startswith("ne")]
        extents = [size or 1 for name, size in sizes.items() if name in _EXTENTS]
        if self.operator in ("TOP_K", "ARGSORT"):
            extents = []
        kernel = sizes.get("ne_kernel", 1) if self.operator.startswith("CONV") else 1
        work = max(shapes, default=1) * math.prod(extents) * kernel
        return work // 100 if self.operator.startswith(_PRODUCTS) else work


def _command(*arguments, programs=None):
    program = (programs or building.host_build() / "bin") / "test-backend-ops"
    return ["stdbuf", "--output=L", program, *arguments, "-b", "HTP0"]


def accepted_cases(architecture):
    """List the cases that the backend says it supports, in the order in which they run."""
    outcome = on_htp(_command("support", "--output", "csv"), architecture)
    rows = csv.DictReader(outcome.output.splitlines())
    cases = (Case(row["op_name"], row["op_params"]) for row in rows if row["supported"] == "1")
    return list(dict.fromkeys(cases))


def sample(cases):
    """Keep a share of each operator's small and medium cases, evenly spaced and in their order."""
    groups = defaultdict(list)
    for case in cases:
        if size_class := next((each for each in SIZE_CLASSES if case.size <= each.most), None):
            groups[case.operator, size_class].append(case)
    kept = set()
    for (_, size_class), own in groups.items():
        count = min(len(own), max(size_class.at_least, len(own) // size_class.one_in))
        kept |= {own[index * len(own) // count] for index in range(count)}
    return [case for case in cases if case in kept]


def run_cases(cases, architecture, *, programs=None, **how):
    """Return each case's result, and the outcome of each run that it took.

    A result is "OK", "FAIL", "not supported" or how the program died. A new run then goes on.
    """
    results, outcomes = {}, []
    while left := [case for case in cases if case not in results][:_CASES_A_RUN]:
        command = _command("test", "-o", ",".join(map(str, left)), programs=programs)
        outcome = on_htp(command, architecture, **how)
        outcomes.append(outcome)
        for operator, parameters, result in _RESULT.findall(outcome.output):
            if results.get(case := Case(operator, parameters), "OK") == "OK":
                results[case] = result
        if unfinished := [case for case in left if case not in results]:
            results[unfinished[0]] = f"exit status {outcome.report.exit_status}"
    return results, outcomes
