"""Models of one node, with a random operator, element type, rank and attributes."""

import random

import onnx

from tests.comparison.random_models.draft import SCHEMES, Draft
from tests.comparison.random_models.operators import DRAWS

_TYPES = ("float16", "float64", "int64", "int32", "int16", "int8", "uint32", "uint16", "uint8")
KINDS = ("float32", "bool", *_TYPES, *SCHEMES)
_LIKELY_KINDS = (*KINDS, *["float32"] * 6, *["float16", "w8a8", "w8a16", "int64", "int32"] * 2)
_LIKELY_RANKS = (0, 1, 2, 2, 3, 3, 4, 4, 4, 4, 5, 5, 6)


def drawn(chance, op, kind, rank):
    """A model, or None if the draw is not valid ONNX."""
    draft = Draft(chance, op, kind, rank)
    try:
        return draft.model(*DRAWS[op](draft))
    except (onnx.shape_inference.InferenceError, IndexError, ValueError):
        return None


def random_models(seed):
    """An endless series of (name, model). The same seed gives the same series."""
    chance = random.Random(seed)
    while True:
        choices = [chance.choice(each) for each in (sorted(DRAWS), _LIKELY_KINDS, _LIKELY_RANKS)]
        if model := drawn(chance, *choices):
            yield "{}, {}, rank {}".format(*choices), model
