"""The address space that a graph's weights take, given what the context holds already."""

from collections.abc import Container, Mapping, Sequence

from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Subject, Violation
from htpsim_device.core.reporting.format import format_bytes, join_words
from htpsim_device.fastrpc.address_space import Claim
from htpsim_device.qnn.graphs.graph import Graph, graphs_of

# Two forms of one model differ in a few constants, such as masks. With less in common than this
# share of the smaller one's weights, they are taken for different models.
_LEAST_COMMON_SHARE = 0.9


def common_share(weight_sizes: Mapping[str, int], held: Container[str]) -> float:
    """Return the share of a graph's weights, by size, whose digests are among those `held`."""
    common_bytes = sum(size for digest, size in weight_sizes.items() if digest in held)
    return common_bytes / (sum(weight_sizes.values()) or 1)


def assign_weight_claims(graph: Graph) -> Violation | None:
    """Set `graph.weight_claims`, sharing weights with the graphs that have the same key.

    Returns a warning if those graphs turn out to have different weights.
    """
    key = graph.weights_key
    others = [
        g for g in graphs_of(graph.context) if key and g.weights_key == key and g is not graph
    ]
    if graph.plan.binaries:
        return _claim_binaries(graph, others)
    others = [other for other in others if not other.plan.binaries]
    if graph.weight_sizes is not None and all(other.weight_sizes is not None for other in others):
        return _claim_by_contents(graph, graph.weight_sizes, others)
    # A declared graph has no contents to compare, so its key is believed.
    shared = max((other.weight_claims for other in others), key=_total_bytes, default=[])
    extra_bytes = max(0, graph.plan.dsp_weights_bytes - _total_bytes(shared))
    graph.weight_claims = [*shared, _own_claim(graph, extra_bytes)]
    return None


def weights_mismatch(
    graph: str,
    others: Sequence[str],
    common_bytes: int,
    weights_bytes: int,
    *subjects: Subject,
    outcome: str = "The rest is charged in full.",
) -> Violation:
    """Return the warning that `graph` was meant to share weights that `others` do not have."""
    return Violation(
        catalogue.WEIGHTS_MISMATCH,
        f"{graph} is meant to share its weights with {join_words(others, most=3)}, but of its "
        f"{format_bytes(weights_bytes)} they have {format_bytes(common_bytes)} in common. "
        + outcome,
        *subjects,
        common_bytes=common_bytes,
        weights_bytes=weights_bytes,
    )


def _claim_binaries(graph: Graph, others: Sequence[Graph]) -> Violation | None:
    """Claim a compiled graph's binaries, which graphs of a context share even with no key.

    Returns a warning if `others`, which have the same key, use none of those binaries.
    """
    graph.weight_claims = [
        Claim(
            (graph.context, binary.id, binary.size_bytes) if binary.id else (graph, index),
            binary.size_bytes,
            "weights",
            graph,
        )
        for index, binary in enumerate(graph.plan.binaries)
    ]
    held = {claim.key for other in others for claim in other.weight_claims}
    if others and held.isdisjoint(claim.key for claim in graph.weight_claims):
        return _mismatch(graph, others, 0)
    return None


def _claim_by_contents(
    graph: Graph, sizes: Mapping[str, int], others: Sequence[Graph]
) -> Violation | None:
    """Share the weights that `others` hold already, by digest, and claim the rest.

    Returns a warning if too few are shared for the graphs to be forms of one model.
    """
    held = {digest: claim for other in others for digest, claim in other.claim_by_weight.items()}
    weights_bytes = graph.plan.dsp_weights_bytes
    common_bytes = round(weights_bytes * common_share(sizes, held))
    own = _own_claim(graph, weights_bytes - common_bytes)
    graph.claim_by_weight = {digest: held.get(digest, own) for digest in sizes}
    graph.weight_claims = list(dict.fromkeys([*graph.claim_by_weight.values(), own]))
    largest_other_bytes = max((other.plan.dsp_weights_bytes for other in others), default=0)
    if sizes and common_bytes < _LEAST_COMMON_SHARE * min(weights_bytes, largest_other_bytes):
        return _mismatch(graph, others, common_bytes)
    return None


def _mismatch(graph: Graph, others: Sequence[Graph], common_bytes: int) -> Violation:
    names, weights_bytes = list(map(str, others)), graph.plan.dsp_weights_bytes
    return weights_mismatch(str(graph), names, common_bytes, weights_bytes, graph, *others[:3])


def _own_claim(graph: Graph, size_bytes: int) -> Claim:
    return Claim((graph, "weights"), size_bytes, "weights", graph)


def _total_bytes(claims: Sequence[Claim]) -> int:
    return sum(claim.size_bytes for claim in claims)
