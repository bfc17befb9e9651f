"""The interface that has a method for each kind of value, and the bytes in which each travels."""

from functools import partial
from pathlib import Path
from struct import pack

from tests.dsp.build import build_skel
from tests.dsp.idl.generated import generated

PROGRAMS = Path(__file__).parent / "programs"


def shapes_skel():
    folder = generated(PROGRAMS / "shapes.idl")
    sources = PROGRAMS / "shapes.c", folder / "shapes_skel.c"
    return build_skel("shapes", *sources, flags=[f"-I{folder}"])


def _words(*values):
    return pack(f"<{len(values)}I", *values)


def _shorts(*values):
    return pack(f"<{len(values)}h", *values)


_point = partial(pack, "<B7xd2h4x")
_layer_in = partial(pack, "<B3xIqII")  # Its depth, name's length, id, values' length and shade.
_layer_out = partial(pack, "<B7xqI4x")  # Its depth, id and shade.

# For each call of caller.c: the scalars word, the input buffers, and the output buffers as the
# skeleton leaves them. The stub and the skeleton of qaic 01.00.51 exchange the same, but for
# padding that they leave unset.
WIRE = {
    "numbers": (
        0x02010100,
        [pack("<B7xqh2xf?3xI", 1, 2**40, -3, 0.5, True, 1)],
        [pack("<h6xdI4x", -4, 2**40 - 0.5, 2)],
    ),
    "scale": (0x03020100, [_words(2, 3, 3), pack("<2f", 1, 2)], [pack("<3f", 3, 6, 0)]),
    "update": (
        0x04020200,
        [_words(10, 3, 3, 0) + _point(1, 0.5, 2, 3), _shorts(1, 2, 3)],
        [_words(13, 0) + _point(1, 1.5, 2, 3), _shorts(2, 4, 6)],
    ),
    "fixed": (
        0x05010100,
        [_point(1, 0.5, 2, 3) + _words(1, 2, 3, 0)],
        [_point(2, 1, 4, 6) + _words(3, 2, 1, 0)],
    ),
    "points": (
        0x06020100,
        [_words(2), _point(1, 0.5, 0, 0) + _point(2, 0.25, 0, 0)],
        [pack("<d", 0.75)],
    ),
    "greet": (0x07030200, [_words(3, 6, 4, 8), b"ab\0", b"hey\0"], [b"ababab", b"HEY\0\0\0\0\0"]),
    "wide": (0x08020100, [_words(3), _shorts(0x100, 0x41, 0)], [_words(2)]),
    "join": (
        0x09040100,
        [_words(2, 16), _words(3, 1), b"to\0", b"\0"],
        [b"to/3 /1 ".ljust(16, b"\0")],
    ),
    "negate": (
        0x0A060300,
        [_words(3, 3), _words(2, 0, 1), _shorts(1, 2), b"", _shorts(3), _words(2, 0, 1)],
        [_shorts(-1, -2), b"", _shorts(-3)],
    ),
    "copy_layer": (
        0x0B030300,
        [_words(8, 0) + _layer_in(1, 2, 2, 2, 1) + _words(4, 2), b"a\0", _shorts(1, 2)],
        [_layer_out(1, 2, 1) + _words(9, 0), b"a\0\0\0", _shorts(1, 2)],
    ),
    "copy_layers": (
        0x0C070500,
        [
            _words(2, 2),
            _layer_in(1, 2, 2, 2, 1) + _layer_in(3, 3, 4, 1, 2),
            *(b"a\0", _shorts(1, 2), b"bc\0", _shorts(3)),
            _words(4, 2, 4, 1),
        ],
        [
            _layer_out(1, 2, 1) + _layer_out(3, 4, 2),
            *(b"a\0\0\0", _shorts(1, 2), b"bc\0\0", _shorts(3)),
        ],
    ),
    "handles": (0x0D000111, [], [_words(16032)]),
    "fail": (0x0E010100, [_words(5)], [_words(0)]),
    "nothing": (0x0F000000, [], []),
}
