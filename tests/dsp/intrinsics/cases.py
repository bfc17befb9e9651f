"""Writes a C function that uses each intrinsic, and makes the operands that it is tried with."""

import re
import zlib

import numpy as np

from tests.dsp.intrinsics.prototypes import FLOATING, INTEGER

ALL = INTEGER + FLOATING  # A record names its intrinsic by its place here.
OPERAND = (np.uint8, 256)
RECORD = np.dtype(
    [
        ("intrinsic", np.int32, 64),
        ("variant", np.int32, 64),
        ("operands", OPERAND, 5),
        ("result", OPERAND),
        ("memory", np.uint8, 1024),
    ]
)
FIELDS = {
    "HVX_Vector": "vector",
    "HVX_VectorPred": "vector",
    "HVX_VectorPair": "pair",
    "Float32": "single",
    "Word32": "word",
    "UWord32": "word",
    "Word64": "double_word",
    "UWord64": "double_word",
}
VARIANTS = 8  # How many values an immediate operand takes. The compiler needs each as a constant.
RECORDS_EACH = 256
REGION_START = 256  # Where in the record's memory a gather's or a scatter's region begins.
REGION_BYTES = 512


def has_region(intrinsic):
    return bool(re.match("Q6_v(gather|scatter)", intrinsic.name))


def argument(intrinsic, position, variant):
    parameter, operand = intrinsic.parameters[position], f"record->operands[{position}]"
    if immediate := re.fullmatch(r"I[uU](\d)", parameter.name):
        highest = 2 ** int(immediate[1]) - 1
        return str((variant + 3 * position) % VARIANTS * max(highest, 7) // 7 % (highest + 1))
    if parameter.type == "HVX_VectorPred*":
        return f"&{operand}.vector"
    if parameter.type == "HVX_Vector*":
        return f"(HVX_Vector *)(vtcm + ({operand}.word & 255))"
    if has_region(intrinsic) and parameter.name == "Rt":
        # The instruction drops the bits of the base that are below an element's size.
        return f"(int)vtcm + {REGION_START} + ({operand}.word & {element_bytes(intrinsic) - 1})"
    return f"{operand}.{FIELDS[parameter.type]}"


def statement(intrinsic, variant):
    arguments = (argument(intrinsic, each, variant) for each in range(len(intrinsic.parameters)))
    call = f"{intrinsic.name}({', '.join(arguments)});"
    if intrinsic.result == "void":
        return call
    return f"record->result.{FIELDS[intrinsic.result]} = {call}"


def source_for(intrinsics):
    """Return the C source of `uses`, which has a function for each intrinsic."""
    lines = ['#include "record.h"']
    for intrinsic in intrinsics:
        statements = list(dict.fromkeys(statement(intrinsic, each) for each in range(VARIANTS)))
        lines += [
            f"static void use_{intrinsic.name}(struct record *record, char *vtcm) {{",
            f"switch ((unsigned)record->variant.word & {len(statements) - 1}) {{",
            *(f"case {number}: {each} break;" for number, each in enumerate(statements)),
            "}}",
        ]
    names = ", ".join(f"use_{each.name}" for each in intrinsics)
    return "\n".join([*lines, f"use *const uses[] = {{{names}}};\n"])


def random_for(intrinsic):
    return np.random.default_rng(zlib.crc32(intrinsic.name.encode()))


def empty_records(intrinsic, count):
    records = np.zeros(count, RECORD)
    records["intrinsic"][:, 0] = ALL.index(intrinsic)
    records["variant"][:, 0] = np.arange(count)
    return records


def edge_bytes(random, lane_bytes, shape):
    """Return bytes whose lanes are at or next to zero and the limits of their type."""
    sign = 1 << (8 * lane_bytes - 1)
    edges = np.array(
        [0, 1, 2, sign - 2, sign - 1, sign, sign + 1, 2 * sign - 2, 2 * sign - 1], "u8"
    )
    lanes = random.choice(edges, (*shape[:-1], shape[-1] // lane_bytes))
    return lanes.astype(f"u{lane_bytes}").view(np.uint8)


def integer_records(intrinsic):
    """Return records of random bytes, of edge values in lanes of each width, and of both."""
    random, records = random_for(intrinsic), empty_records(intrinsic, RECORDS_EACH)
    operands = records["operands"]
    operands[:] = random.integers(0, 256, operands.shape)
    records["memory"] = random.integers(0, 256, records["memory"].shape)
    for block, lane_bytes in enumerate((1, 2, 4, 8)):
        chosen = operands[32 * block : 32 * block + 32]
        is_edge = random.random((32, 5, 1)) < 0.85
        chosen[:] = np.where(is_edge, edge_bytes(random, lane_bytes, chosen.shape), chosen)
    # Lanes of every size, so that some results are not saturated and some counts are small.
    operands[128:160].view(np.int16)[:] >>= random.integers(0, 16, (32, 5, 128), np.int16)
    operands[160:192].view(np.int32)[:] >>= random.integers(0, 32, (32, 5, 64), np.int32)
    for position, parameter in enumerate(intrinsic.parameters):
        operand = operands[:, position]
        if parameter.type.startswith("HVX_VectorPred"):
            density = random.choice([0, 0.1, 0.5, 0.5, 0.9, 1], (RECORDS_EACH, 1))
            operand[:] = 255 * (random.random(operand.shape) < density)
        elif parameter.type == "Float32":
            operand[192:].view(np.float32)[:, 0] = np.arange(-32, 32) / 4
        elif parameter.type == "Word32":
            # The second half gives a count or a control every value of its low seven bits.
            operand[128:, 0] = operand[128:, 0] & 128 | random.permutation(128)
    if has_region(intrinsic):
        place_in_region(intrinsic, operands, random)
    return records


def place_in_region(intrinsic, operands, random):
    """Give a gather or a scatter a region, and offsets inside it.

    Many of them are the same. In every second record, they are aligned to the size of an element.
    """
    limit = position_of(intrinsic, "Mu")
    operands[:, limit].view(np.uint32)[:] = REGION_BYTES - 1
    offsets = operands[:, limit + 1].view(np.uint16 if "MVh" in intrinsic.name else np.uint32)
    offsets[:] = random.integers(0, REGION_BYTES - element_bytes(intrinsic) + 1, offsets.shape)
    offsets[::2] -= offsets[::2] % element_bytes(intrinsic)
    if "gather" in intrinsic.name:
        operands[:, position_of(intrinsic, "Rs"), 0] &= 128


def element_bytes(intrinsic):
    return 4 if "MVw" in intrinsic.name else 2


def position_of(intrinsic, parameter):
    return [each.name for each in intrinsic.parameters].index(parameter)
