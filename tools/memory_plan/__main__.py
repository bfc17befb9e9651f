"""`python -m tools.memory_plan`: print the tables of docs/figures.md, using `htpsim[qnn]`."""

import statistics
from collections.abc import Sequence

from htpsim_device.check.qnn_compiler import QnnCompiler
from htpsim_device.core.reporting.format import MIB
from tools.memory_plan.cases import KNOWN, UNSEEN, Case
from tools.memory_plan.measuring import compiled_bytes, estimated_bytes, first_cells, in_mib


def main() -> None:
    with QnnCompiler() as compiler:
        _print_table("Known when the planner was written", KNOWN, compiler)
        _print_table("First compiled afterwards", UNSEEN, compiler)


def _print_table(title: str, cases: Sequence[Case], compiler: QnnCompiler) -> None:
    print(f"\n{title}\n| Network | Input | Precision | VTCM | htpsim | QNN |\n{'|---' * 6}|")
    errors_mib = []
    for case in cases:
        estimated, compiled = estimated_bytes(case), compiled_bytes(case, compiler)
        print(f"{first_cells(case)} {in_mib(estimated)} | {in_mib(compiled)} |", flush=True)
        errors_mib += [(ours - qnn) / MIB for ours, qnn in zip(estimated, compiled, strict=True)]
    print(
        f"Of {len(errors_mib)} plans, {sum(abs(error) <= 1 for error in errors_mib)} are within "
        f"1 MiB, {sum(error < -1 for error in errors_mib)} are lower and "
        f"{sum(error > 1 for error in errors_mib)} higher. The median error is "
        f"{statistics.median(map(abs, errors_mib)):.1f} MiB, and the worst "
        f"{max(errors_mib, key=abs):+.1f} MiB."
    )


if __name__ == "__main__":
    main()
