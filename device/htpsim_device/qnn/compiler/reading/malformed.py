"""Find invalid nodes on which the shape inference of onnx 1.18 to 1.23 crashes or hangs.

A server and `htpsim check` survive any such crash, but an in-process device would take the user's
program down with it. So these known kinds are refused before ONNX sees them.
"""

from collections.abc import Sequence

import onnx

from htpsim_device.core.reporting.format import plural

# For each operator, the inputs that must have equal ranks.
_SAME_RANK = {
    "Conv": (0, 1),
    "ConvInteger": (0, 1),
    "ConvTranspose": (0, 1),
    "MaxUnpool": (0, 1),
    "QLinearConv": (0, 3),
}
_LEAST = {"strides": 1, "dilations": 1, "kv_num_heads": 1, "q_num_heads": 1, "batch_dims": 0}
_ELLIPSIS = "..."


def malformation(node: onnx.NodeProto, ranks: Sequence[int | None]) -> str | None:
    """Return what is wrong with a standard node, given the ranks of its inputs where known."""
    for attribute in node.attribute:
        least = _LEAST.get(attribute.name)
        values = [attribute.i] if attribute.type == attribute.INT else attribute.ints
        if least is not None and min(values, default=least) < least:
            return f"{attribute.name} must be at least {least}, not {min(values)}"
    if node.op_type == "Einsum":
        return _einsum_malformation(node, ranks)
    pair = [ranks[index] for index in _SAME_RANK.get(node.op_type, ()) if index < len(ranks)]
    known = [rank for rank in pair if rank is not None]
    if len(set(known)) > 1:
        return f"its inputs must have the same rank, not {known[0]} and {known[1]}"
    if known and known[0] < 3:
        return f"its inputs need a batch, channels and a spatial axis, but have rank {known[0]}"
    return None


def _einsum_malformation(node: onnx.NodeProto, ranks: Sequence[int | None]) -> str | None:
    equation = next((each.s for each in node.attribute if each.name == "equation"), b"")
    terms = equation.decode(errors="replace").replace(" ", "").partition("->")[0].split(",")
    for term, rank in zip(terms, ranks, strict=False):
        letters = len(term.replace(_ELLIPSIS, ""))
        if rank is not None and (rank < letters if _ELLIPSIS in term else rank != letters):
            return f"its term {term!r} has {plural(letters, 'letter')}, for an input of rank {rank}"
    return None
