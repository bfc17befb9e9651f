"""XNNPACK's HVX kernels, from Debian's source, build unchanged and match its scalar ones."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import htpsim
from tests.dsp.build import build_skel
from tests.dsp.idl.generated import generated
from tests.dsp.intrinsics.debian import unpacked
from tests.support import filled, room

HERE = Path(__file__).parent
DEPTH = 19


class Family(NamedTuple):
    folder: str
    scalar_twin: str
    dtype: str = "float32"
    rows: int = 1  # The output has this many elements for each that is asked for,
    extra: int = 0  # and this many more.
    tolerance: float = 0


# In the order of `enum family` in twins.c.
FAMILIES = [
    Family("f32-gemm", "4x4-minmax-scalar", rows=4, tolerance=1e-5),
    Family("f32-igemm", "4x4-minmax-scalar", rows=4, tolerance=1e-5),
    Family("f32-qs8-vcvt", "scalar-lrintf-u1", "int8"),
    Family("f32-raddstoreexpminusmax", "scalar-rr2-p5-u1", extra=1, tolerance=1e-7),
    Family("f32-rsum", "scalar-u1", rows=0, extra=1, tolerance=1e-4),
    Family("f32-spmm", "1x1-minmax-scalar", rows=2, tolerance=1e-6),
    Family("f32-vbinary", "vsqrdiff-scalar-u1"),
    Family("f32-vgelu", "scalar-rational-12-10-div", tolerance=1e-6),
    Family("f32-vunary", "vabs-scalar"),
    Family("qs8-vadd", "minmax-scalar-u1", "int8"),
]


@pytest.fixture(scope="module")
def sources():
    return unpacked("xnnpack", source=True) / "src"


@pytest.fixture(scope="module")
def skel(sources):
    """A skel that holds every HVX kernel, and a scalar twin from each family."""
    interface = generated(HERE / "twins.idl")
    twins = [next(sources.glob(f"{each.folder}/gen/*-{each.scalar_twin}.c")) for each in FAMILIES]
    threads = unpacked("libpthreadpool-dev") / "usr/include"
    folders = [interface, sources, sources.parent / "include", threads]
    return build_skel(
        "twins",
        *(
            *sorted(HERE.glob("*.c")),
            interface / "twins_skel.c",
            *twins,
            *sorted(sources.rglob("*hvx*.c")),
        ),
        flags=[
            "-mhvx",
            "-mhvx-ieee-fp",
            "-w",
            "-DXNN_ENABLE_HVX=1",
            *(f"-I{each}" for each in folders),
        ],
    )


def test_every_family_has_a_twin(sources):
    kernels = list(sources.rglob("*hvx*.c"))
    assert len(kernels) >= 95
    assert {each.parent.parent.name for each in kernels} == {each.folder for each in FAMILIES}


@pytest.mark.parametrize("count", [1, 64, 333])
@pytest.mark.parametrize("family", FAMILIES, ids=lambda each: each.folder)
def test_an_hvx_kernel_matches_its_scalar_twin(skel, family, count):
    random = np.random.default_rng(count)
    with htpsim.Device(kernels=[skel]) as dev:
        a, b = (filled(dev, random.normal(0, 2, (count + 4) * (DEPTH + 1) + 32)) for _ in "ab")
        kernel, outputs = dev.kernel("twins"), []
        for on_hvx in (False, True):
            size_bytes = (count * family.rows + family.extra) * np.dtype(family.dtype).itemsize
            output = room(dev, size_bytes, "uint8")
            number = FAMILIES.index(family)
            kernel.call("run", family=number, on_hvx=on_hvx, count=count, a=a, b=b, output=output)
            outputs.append(output.read().view(family.dtype))
        assert dev.findings(severity="error") == []
    expected, actual = outputs
    assert expected.any()
    np.testing.assert_allclose(actual, expected, rtol=1e-6, atol=family.tolerance)


def test_its_gelu_gives_zeros_until_it_is_mended(skel):
    """XNN_SIMD_CONST_F32 passes a float to Q6_V_vsplat_R, which takes an int. So 0.5 becomes 0."""
    with htpsim.Device(kernels=[skel]) as dev:
        x, y = filled(dev, np.ones(64)), filled(dev, np.ones(256), "uint8")
        unmended = len(FAMILIES)
        dev.kernel("twins").call("run", family=unmended, on_hvx=True, count=64, a=x, b=x, output=y)
        assert not y.read().any()
