"""Each floating-point intrinsic is within its format's rounding of NumPy's double precision."""

import re

import numpy as np
import pytest

from tests.dsp.intrinsics import cases
from tests.dsp.intrinsics.floats import FORMATS, last_place, random_bytes, values_of
from tests.dsp.intrinsics.prototypes import FLOATING

ROWS = 32
# These move the extra bits of v79's registers, and compute nothing.
EXTRA_BITS = [each for each in FLOATING if re.search("qfext|vmerge", each.name)]
COMPUTING = [each for each in FLOATING if each not in EXTRA_BITS]
# A qfloat's mantissa is odd, so at its highest exponent it cannot hold a multiple of these.
NO_ODD_MANTISSA = {"qf16": 2.0**7, "qf32": 2.0**105}
OPERATIONS = {
    "vadd": np.add,
    "vsub": np.subtract,
    "vmpy": np.multiply,
    "vmpyacc": lambda x, u, v: x + u * v,
    "vdmpy": lambda u, v: (u * v)[:, ::2] + (u * v)[:, 1::2],
    "vdmpyacc": lambda x, u, v: x + (u * v)[:, ::2] + (u * v)[:, 1::2],
    "vmax": np.maximum,
    "vfmax": np.maximum,
    "vmin": np.minimum,
    "vfmin": np.minimum,
    "vabs": np.abs,
    "vfneg": np.negative,
    "vfmv": np.positive,
    "equals": np.positive,
    "vcvt": np.positive,
    "vcvt2": np.positive,
}
COMBINATIONS = {
    "gt": lambda _, result: result,
    "gtand": np.logical_and,
    "gtor": np.logical_or,
    "gtxacc": np.logical_xor,
}


def format_of(intrinsic, operand):
    """Return the format that the instruction's syntax gives an operand, such as Vu."""
    return re.search(rf"\b{operand}32\.(\w+)", intrinsic.assembly)[1]


def interleaved(first, second, group):
    groups = [each.reshape(len(each), -1, group) for each in (first, second)]
    return np.stack(groups, axis=2).reshape(len(first), -1)


def lanes_of(raw, kind, name, group=1):
    """Return an operand's numbers in order. A pair has the even ones first, and then the odd."""
    if kind == "HVX_VectorPair":
        return interleaved(values_of(raw[:, :128], name), values_of(raw[:, 128:], name), group)
    return values_of(np.tile(raw[:, :4], 32) if kind == "Word32" else raw[:, :128], name)


def random_records(intrinsic):
    random, records = cases.random_for(intrinsic), cases.empty_records(intrinsic, ROWS)
    for position, (kind, name) in enumerate(intrinsic.parameters):
        records["operands"][:, position] = (
            255 * random.integers(0, 2, (ROWS, 256))
            if kind == "HVX_VectorPred"
            else random_bytes(random, format_of(intrinsic, name), ROWS)
        )
    return records


def operands_of(intrinsic, records):
    return [
        lanes_of(records["operands"][:, position], kind, format_of(intrinsic, name))
        for position, (kind, name) in enumerate(intrinsic.parameters)
        if kind != "HVX_VectorPred"
    ]


def assert_rounded(actual, exact, name, slack):
    """Assert that results are the exact ones in a format, to half a place and `slack`."""
    _, _, smallest, largest = FORMATS[name]
    places = last_place(exact, name)
    allowed = places / 2 + slack
    if name in NO_ODD_MANTISSA:
        nearest = np.rint(exact / places) * places
        allowed += places * ((nearest != 0) & (nearest % NO_ODD_MANTISSA[name] == 0))
    if name == "qf32":  # It has no subnormals here.
        allowed += smallest * (np.abs(exact) < smallest)
    is_close = np.abs(actual - exact) <= allowed
    overflows = np.isnan(actual) if name == "f8" else actual * np.sign(exact) >= largest
    is_right = np.where(np.abs(exact) > largest, is_close | overflows, is_close)
    assert is_right.all(), list(zip(actual[~is_right], exact[~is_right], strict=True))[:5]


@pytest.mark.parametrize(
    "intrinsic", [each for each in COMPUTING if "vcmp" not in each.name], ids=lambda each: each.name
)
def test_a_result_is_the_exact_one_rounded(run, intrinsic):
    records = run(random_records(intrinsic))
    operation, name = intrinsic.name.split("_")[2], format_of(intrinsic, "V[dx]+")
    group = 2 if operation == "vcvt" and re.search(r"\.u?b\b", intrinsic.assembly) else 1
    operands = operands_of(intrinsic, records)
    if operation.startswith("vcvt") and len(operands) == 2:
        operands = [interleaved(*operands, group)]
    exact = OPERATIONS[operation](*operands)
    actual = lanes_of(records["result"], intrinsic.result, name, group)

    if FORMATS[name].precision_bits:
        # A sum is rounded to single precision on the way, and one of three terms twice.
        slack = np.abs(exact) * 2.0**-24 * (FORMATS[name].precision_bits < 24)
        if operation == "vdmpyacc":
            slack = last_place(exact - operands[0], "sf") / 2
        if operation == "vmpyacc" and "bf" in intrinsic.name:  # The product has a range of its own.
            product = np.abs(operands[1] * operands[2])
            slack = np.where(product > FORMATS["sf"].largest, np.inf, 2.0**-150)
        assert_rounded(actual, exact, name, slack)
    else:
        limits = np.iinfo(FORMATS[name].storage)
        whole = np.rint(exact) if operation.startswith("vcvt") else np.trunc(exact)
        np.testing.assert_array_equal(actual, whole.clip(limits.min, limits.max))


@pytest.mark.parametrize(
    "intrinsic", [each for each in COMPUTING if "vcmp" in each.name], ids=lambda each: each.name
)
def test_a_comparison_sets_every_byte_of_a_lane(run, intrinsic):
    records = random_records(intrinsic)
    last = len(intrinsic.parameters) - 1
    records["operands"][::4, last] = records["operands"][::4, last - 1]
    records = run(records)
    u, v = operands_of(intrinsic, records)
    greater = np.repeat(u > v, 128 // u.shape[1], axis=1)
    expected = COMBINATIONS[intrinsic.name.split("_")[3]](records["operands"][:, 0, :128], greater)
    np.testing.assert_array_equal(records["result"][:, :128], 255 * expected)


def test_every_qf16_has_the_value_of_its_formula(apply):
    """Its product with one is a qf32, which holds each of them exactly."""
    patterns, ones = np.arange(2**16, dtype="u2"), np.ones(2**16, "f2")
    for raw in (patterns, np.roll(patterns, 1)):  # The first vector of a pair has the even lanes.
        products = apply("Q6_Wqf32_vmpy_Vqf16Vhf", raw, ones)
        np.testing.assert_array_equal(values_of(products, "qf32"), values_of(raw[::2], "qf16"))


def test_a_qf32_of_any_exponent_has_the_value_of_its_formula(apply):
    mantissas = np.int32([0, 1, -1, -2, 0x400000, -0x400000, 0x555555, 0x7FFFFF, -0x800000])
    raw = (mantissas[:, None] << 8 | np.arange(1, 255, dtype="i4")).flatten()
    actual = apply("Q6_Vsf_equals_Vqf32", raw).view("f4")
    np.testing.assert_array_equal(actual, values_of(raw, "qf32").astype("f4"))


@pytest.mark.parametrize(
    ("name", "dtype", "last_place_of_one"),
    [("hf", "f4", 2.0**-10), ("bf", "f4", 2.0**-7), ("f8", "f2", 2.0**-3)],
)
def test_a_tie_rounds_to_even(apply, name, dtype, last_place_of_one):
    narrowing = {"hf": "Q6_Vhf_vcvt_VsfVsf", "bf": "Q6_Vbf_vcvt_VsfVsf", "f8": "Q6_V_vcvt_VhfVhf"}
    ties = (1 + np.array([0.5, 1.5]) * last_place_of_one).astype(dtype)
    rounded = values_of(apply(narrowing[name], ties, ties), name)
    assert ((rounded - 1) / last_place_of_one).tolist() == [0, 0, 2, 2]


def test_every_half_comes_back_from_qf16(apply):
    halves = np.arange(2**16, dtype="u2").view("f2")
    halves = halves[~np.isnan(halves)]
    ones = np.ones_like(halves)
    back = apply("Q6_Vhf_equals_Vqf16", apply("Q6_Vqf16_vmpy_VhfVhf", halves, ones)).view("f2")
    with np.errstate(invalid="ignore"):
        is_held_exactly = halves.astype(float) % 128 != 0  # Exponent 31 has a last place of 64.
    np.testing.assert_array_equal(back[is_held_exactly], halves[is_held_exactly])
    np.testing.assert_allclose(back, halves, rtol=2.0**-10)


def test_a_single_comes_back_from_qf32(apply):
    singles = np.array([0, 1, -1, 0.1, 3, 2.0**-126, 12582912, 2.0**100, np.inf, -np.inf], "f4")
    sums = apply("Q6_Vqf32_vadd_VsfVsf", singles, np.zeros_like(singles))
    assert not np.array_equal(sums.view("f4"), singles)
    np.testing.assert_array_equal(apply("Q6_Vsf_equals_Vqf32", sums).view("f4"), singles)


def test_the_qf32_constants_of_real_kernels_have_their_values(apply):
    constants = np.array([0x4000007F, 0x5A5A5A7F, 0x8787877D], "u4")
    values = apply("Q6_Vsf_equals_Vqf32", constants).view("f4")
    np.testing.assert_allclose(values, [1, 24 / 17, -8 / 17], rtol=2e-7)


@pytest.mark.parametrize(
    ("name", "u", "v", "expected"),
    [
        ("Q6_Vqf32_vmpy_VsfVsf", np.inf, 0, 0),
        ("Q6_Vqf32_vmpy_VsfVsf", 0, np.nan, 0),
        ("Q6_Vqf32_vsub_VsfVsf", -np.inf, -np.inf, 0),
        ("Q6_Vqf32_vadd_VsfVsf", np.inf, -np.inf, 0),
        ("Q6_Vqf32_vadd_VsfVsf", np.nan, 1, np.inf),
        ("Q6_Vqf32_vmpy_VsfVsf", -1e30, 1e30, -np.inf),
    ],
)
def test_qfloat_makes_no_nan(apply, name, u, v, expected):
    result = apply("Q6_Vsf_equals_Vqf32", apply(name, np.float32([u]), np.float32([v])))
    assert result.view("f4") == [expected]


@pytest.mark.parametrize(
    ("name", "operands", "expected"),
    [
        ("Q6_Vsf_vmpy_VsfVsf", np.float32([[np.inf], [0]]), np.float32([np.nan])),
        ("Q6_Vsf_vfmax_VsfVsf", np.float32([[1, -np.nan], [np.nan, 1]]), np.float32([np.nan] * 2)),
        ("Q6_Vhf_vfmin_VhfVhf", np.float16([[1, np.nan], [np.nan, 1]]), np.float16([np.nan] * 2)),
        ("Q6_Vsf_vmax_VsfVsf", np.float32([[-np.inf, 1], [-1, np.inf]]), np.float32([-1, np.inf])),
        ("Q6_Q_vcmp_gt_VsfVsf", np.float32([[0, np.inf], [-0.0, 1]]), np.int32([0, -1])),
        ("Q6_Vw_equals_Vsf", np.float32([[np.inf, -np.inf]]), np.int32([2**31 - 1, -(2**31)])),
        ("Q6_Vh_vcvt_Vhf", np.float16([[np.inf, -np.inf, 2.5]]), np.int16([32767, -32768, 2])),
        ("Q6_V_vfneg_V", np.uint8([[0, 0x80, 0x40]]), np.uint8([0, 0x80, 0xC0])),
        ("Q6_V_vabs_V", np.uint8([[0x80, 0xC0]]), np.uint8([0x80, 0x40])),
        ("Q6_V_vfmax_VV", np.uint8([[0x80, 0x40], [0x40, 0x80]]), np.uint8([0x80, 0x80])),
    ],
)
def test_special_values(apply, name, operands, expected):
    np.testing.assert_array_equal(apply(name, *operands).view(expected.dtype), expected)


def test_a_qfloat_survives_saving_and_restoring_its_extra_bits(apply):
    assert len(EXTRA_BITS) == 4
    singles, anywhere = np.linspace(1, 2, 32, dtype="f4"), np.int32([0x01010101])
    value = apply("Q6_Vqf32_vmpy_VsfVsf", singles, singles)
    saved = apply(
        "Q6_V_vgetqfextor_VVR", apply("Q6_V_vgetqfext_VR", value, anywhere), value, anywhere
    )
    restored = apply("Q6_V_vmerge_VVw", apply("Q6_V_vsetqfext_VR", saved, anywhere), value)
    assert not saved.any()
    np.testing.assert_array_equal(apply("Q6_Vsf_equals_Vqf32", restored).view("f4"), singles**2)
