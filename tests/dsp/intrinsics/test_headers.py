"""The intrinsics' headers suit the ways in which people compile, and say what they lack."""

import pytest

from htpsim.toolchain import driver
from htpsim.toolchain.errors import BuildError
from tests.dsp.build import FLAGS

USES = """\
#include <hexagon_types.h>

int use(HVX_Vector *to, HVX_Vector u, HVX_VectorPred q)
{
    HVX_VectorPair uu = Q6_W_vshuff_VVR(Q6_Vw_vadd_VwVwQ_carry(u, u, &q), u, -2);
    Q6_vmem_QRIV(q, to, Q6_Vsf_equals_Vqf32(Q6_Vqf32_vmpy_VsfVsf(Q6_V_hi_W(uu), u)));
    Q6_vgather_ARMWw(to, 0, 127, uu);
    return Q6_R_cl0_R(Q6_R_vextract_VR(u, 0));
}
"""


def compile_text(folder, name, text, *flags):
    (folder / name).write_text(text)
    driver.build([*FLAGS, *flags, "-c", str(folder / name), "-o", str(folder / "use.o")])


@pytest.mark.parametrize(
    ("name", "flags"), [("use.c", ["-std=c99", "-O0"]), ("use.cpp", ["-std=c++11"])]
)
def test_they_give_no_warning_of_their_own(tmp_path, name, flags):
    compile_text(tmp_path, name, USES, "-pedantic", "-Wshadow", "-Wconversion", *flags)
    assert (tmp_path / "use.o").exists()


def test_the_conversion_that_llama_cpp_uses_on_v81_compiles(tmp_path):
    compile_text(
        tmp_path, "use.c", USES.replace("vmpy_VsfVsf(Q6_V_hi_W(uu), ", "equals_Vsf("), "-mv81"
    )
    assert b"vconv_qf32_sf" in (tmp_path / "use.o").read_bytes()


@pytest.mark.parametrize(
    ("call", "flags", "error"),
    [
        ("Q6_R_parity_PP(1, 2)", [], "unknown builtin '__builtin_HEXAGON_S2_parityp'"),
        ("Q6_Vsf_equals_Vw(u)", ["-mv68"], "undeclared function 'Q6_Vsf_equals_Vw'"),
        ("Q6_Vsf_vadd_VsfVsf(u, u)", [], "undeclared function 'Q6_Vsf_vadd_VsfVsf'"),
    ],
)
def test_an_intrinsic_that_is_missing_is_named_at_its_line(tmp_path, capfd, call, flags, error):
    text = f"#include <hexagon_types.h>\nvoid use(HVX_Vector u) {{ (void)u; (void){call}; }}\n"
    with pytest.raises(BuildError):
        compile_text(tmp_path, "use.c", text, *flags)
    first_line = capfd.readouterr().err.splitlines()[0]
    assert "use.c:2:" in first_line
    assert error in first_line
