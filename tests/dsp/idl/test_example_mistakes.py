"""For each check on loads and stores, a wrong version of the example is caught at its line.

The example itself is the mended version of them all, and test_example.py shows it has no finding.
"""

import contextlib
from typing import NamedTuple

import pytest

import htpsim
from tests.dsp.idl import example


class Mistake(NamedTuple):
    rule: str
    right: str  # A part of qadd.c.
    wrong: str  # What takes its place.
    blamed: str  # A part of the line that a finding must name.
    words: str  # A part of that finding.


COPY_TABLE = "memcpy(state->vtcm->table, state->table, TABLE_BYTES);"
RELEASE = "HAP_compute_res_release_cached(state->context);"
COUNT_TILES = "*tiles = (aLen + TILE_BYTES - 1) / TILE_BYTES;"

MISTAKES = {
    "outside an argument": Mistake(
        "out-of-bounds",
        RELEASE,
        f"y[aLen] = 0;\n{RELEASE}",
        "y[aLen] = 0",
        "past the end of output 'y'",
    ),
    "outside a mapping": Mistake(
        "out-of-bounds",
        COPY_TABLE,
        "memcpy(state->vtcm->table, state->table + 1, TABLE_BYTES);",
        "state->table + 1",
        "2 bytes past the end of fd",
    ),
    "outside a VTCM grant": Mistake(
        "out-of-bounds",
        "&request, sizeof(struct vtcm), 1",
        "&request, TABLE_BYTES / 2, 1",
        COPY_TABLE,
        "VTCM",
    ),
    "after a release": Mistake(
        "use-after-free",
        "*handle = (uintptr_t)state;",
        "HAP_compute_res_release(state->context);\n"
        "state->vtcm->table[0] = 1;\n*handle = (uintptr_t)state;",
        "table[0] = 1",
        "released",
    ),
    "after a yield": Mistake(
        "vtcm-yielded",
        COPY_TABLE,
        f"{RELEASE}\n{COPY_TABLE}",
        COPY_TABLE,
        "VTCM",
    ),
    "after an unmap": Mistake(
        "use-after-free",
        "state->table = table;",
        "state->table = table;\nHAP_munmap(table, TABLE_BYTES);",
        COPY_TABLE,
        "unmap",
    ),
    "after the call's end": Mistake(
        "use-after-free",
        COUNT_TILES,
        f"static uint8 *last_y;\nif (last_y) last_y[0] = 0;\nlast_y = y;\n{COUNT_TILES}",
        "last_y[0] = 0",
        "only for the call",
    ),
    "on a DMA copy in flight": Mistake(
        "dma-in-flight",
        "tiles[offset / TILE_BYTES % 2]",
        "tiles[offset / TILE_BYTES % 1]",
        "tile->a[index]",
        "from input 'a'",
    ),
    "bypassing DMA over unflushed stores": Mistake(
        "stale-cache",
        COUNT_TILES,
        f"((uint8 *)a)[0] = 7;\n{COUNT_TILES}",
        "((uint8 *)a)[0] = 7",
        "bypass",
    ),
    "an aligned access off its boundary": Mistake(
        "misaligned-vector",
        "HVX_VectorPair sums = Q6_Wuh_vmpy_VubRub(tile->a[index],",
        "const uint8_t *a = (uint8_t *)tile->a + index * 64;\n"
        "HVX_VectorPair sums = Q6_Wuh_vmpy_VubRub(*(const HVX_Vector *)a,",
        "*(const HVX_Vector *)a",
        "64 bytes past a 128-byte boundary",
    ),
    "a gather outside VTCM": Mistake(
        "out-of-bounds",
        ".table = state->vtcm->table,",
        ".table = state->table,",
        "Q6_vgather_ARMVh(&gathered[0]",
        "VTCM",
    ),
    "a scatter outside VTCM": Mistake(
        "out-of-bounds",
        COUNT_TILES,
        f"Q6_vscatter_RMVhV((size_t)y, 255, Q6_V_vzero(), Q6_V_vzero());\n{COUNT_TILES}",
        "Q6_vscatter_RMVhV",
        "VTCM",
    ),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_a_wrong_version_is_caught_at_its_line(name):
    mistake, right = MISTAKES[name], example.SOURCE.read_text()
    assert right.count(mistake.right) == 1
    wrong = right.replace(mistake.right, mistake.wrong)
    [line] = (n for n, text in enumerate(wrong.splitlines(), 1) if mistake.blamed in text)
    with htpsim.Device(kernels=[example.qadd_skel(wrong)]) as dev:
        with contextlib.suppress(htpsim.RuleBroken):
            qadd = example.opened(dev)
            example.add(dev, qadd)
            example.add(dev, qadd)
        finding = dev.findings()[0]
    assert finding.rule == mistake.rule, str(finding)
    assert f"qadd.c:{line}" in str(finding)
    assert mistake.words in finding.detail
    assert any("example.py:" in (event.site or "") for event in finding.history)  # The host's call.
