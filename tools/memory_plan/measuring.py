"""Plan a case with htpsim, and compile it with Qualcomm's compiler."""

import tempfile
from pathlib import Path

import onnx

from htpsim_device.check.qnn_compiler import QnnCompiler
from htpsim_device.core.limits import Limits
from htpsim_device.core.reporting.format import MIB
from htpsim_device.profiles.files import find_profile
from htpsim_device.qnn.compiler.analysis import analysed
from htpsim_device.qnn.compiler.compile import Compilation, Options
from htpsim_device.qnn.compiler.reading.model import OnnxModel
from htpsim_device.qnn.graphs.ports import Dimensions
from tools.memory_plan.cases import Case

_CHIP = "SM8650"


def estimated_bytes(case: Case) -> list[int]:
    """Return the planner's spill-fill at each of the case's VTCM sizes."""
    model = OnnxModel.of(case.model(with_values=False), Limits())
    network = analysed(model, Dimensions({}, {}), Limits()).network
    chip = find_profile(_CHIP).settings
    plans = [Compilation(network, chip, Options(size * MIB)).plan for size in case.vtcm_mib]
    assert not plans[0].cpu_nodes, f"htpsim puts part of {case.name} on the CPU"
    return [plan.spill_fill_bytes for plan in plans]


def compiled_bytes(case: Case, compiler: QnnCompiler) -> list[int]:
    """Return the compiler's spill-fill at each of the case's VTCM sizes."""
    chip = find_profile(_CHIP).settings
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(case.model(with_values=True), path := Path(folder, "case.onnx"))
        results = [compiler.compile(path, chip, vtcm_bytes=size * MIB) for size in case.vtcm_mib]
    assert not results[0].cpu_nodes, f"QNN puts part of {case.name} on the CPU"
    return [result.spill_fill_bytes for result in results]


def first_cells(case: Case) -> str:
    """Return the start of the case's row in the manual's table, up to its figures."""
    shape, sizes = " × ".join(map(str, case.shape[1:])), " / ".join(map(str, case.vtcm_mib))
    return f"| {case.name} | {shape} | {case.precision} | {sizes} |"


def in_mib(sizes_bytes: list[int]) -> str:
    return " / ".join(f"{size / MIB:.1f}" if size else "0" for size in sizes_bytes)
