"""Explains why an address space has no room, and what would make some."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from htpsim_device.core.objects.base import DeviceObject
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.cases import Case
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.core.reporting.format import format_bytes, format_size, join_words, plural
from htpsim_device.fastrpc.address_space import AddressSpace, Charge, Claim
from htpsim_device.memory import usage_table


def exhausted(
    session: DeviceObject,
    space: AddressSpace,
    claims: Sequence[Claim],
    *,
    seq: int,
    spare_sessions: int,
    case: Case | None,
) -> Violation:
    """Build `address-space-exhausted` for claims that do not fit, with the largest holders."""
    asked = list({c.key: c for c in claims if c.size_bytes and c.key not in space.charges}.values())
    held = [charge.as_held for charge in space.charges.values()]
    asked_bytes = sum(claim.charged_bytes for claim in asked)
    use = space.use()
    by_purpose: Counter[str] = Counter()
    for claim in held:
        by_purpose[claim.purpose] += claim.charged_bytes
    top = usage_table.largest(map(_holder, space.charges.values()))
    savings = _savings(held + asked)
    fits_alone = asked_bytes <= use.capacity_bytes and all(
        claim.charged_bytes <= space.max_mapping_bytes for claim in asked
    )
    table = usage_table.table(
        [
            *(
                (claim.charged_bytes, f"asked: {_describe(claim, [claim.holder])}")
                for claim in asked
            ),
            (use.free_bytes, f"free, of {format_size(use.capacity_bytes)}"),
            (use.largest_gap_bytes, "the largest gap"),
            *((size, f"held in all as {purpose}") for purpose, size in by_purpose.most_common()),
            *usage_table.rows(top),
        ]
    )
    ways = [
        f"{advice}: that saves {format_size(savings[purpose])}."
        for purpose, advice in _ADVICE.items()
        if savings[purpose]
    ]
    ways.append(_advice_on_room(space, asked_bytes, fits_alone, spare_sessions))
    return Violation(
        catalogue.ADDRESS_SPACE_EXHAUSTED,
        f"{session} has no room for {format_bytes(asked_bytes)}: {_cause(space, asked)}.{table}",
        # What this very call made will not outlive its refusal.
        *(obj for obj in (session, *(c.holder for c in asked)) if obj.created.seq < seq),
        hint=" ".join(ways),
        case=case,
        space="session",
        asked_bytes=asked_bytes,
        free_bytes=use.free_bytes,
        largest_gap_bytes=use.largest_gap_bytes,
        capacity_bytes=use.capacity_bytes,
        held_bytes=dict(by_purpose),
        holders=[holder.data() for holder in top],
        savings_bytes=savings,
        fits_in_new_session=fits_alone,
        spare_sessions=spare_sessions,
    )


_ADVICE = {
    "weights": "Graphs of one context have weights of equal size; if they are the same weights, "
    "give the graphs one `weights` key",
    "spill-fill": "Share one spill-fill buffer, by giving the first context `spill_fill_bytes` "
    "and the others `spill_fill_group`",
    "staging": "Register the tensors that are now copied, so that nothing is staged",
    "freed": "Unmap and deregister the buffers that were freed",
    "unmapped": "This driver keeps an unmapped buffer's addresses, so free those buffers",
}


_DESCRIPTIONS = {
    "buffer": "{}",
    "unmapped": "{} (unmapped, but held until it is freed)",
    "spill-fill": "spill-fill of {}, which the runtime allocates for itself",
}


def _savings(claims: Sequence[Claim]) -> dict[str, int]:
    """Work out how many bytes each piece of advice in `_ADVICE` would save."""
    # Only graphs of one context can share, and equal size is the best sign of equal weights.
    twins: defaultdict[object, list[int]] = defaultdict(list)
    for claim in claims:
        if claim.purpose == "weights":
            twins[claim.holder.owner, claim.size_bytes].append(claim.charged_bytes)
    scratch = [claim.charged_bytes for claim in claims if claim.purpose == "spill-fill"]
    return {
        "weights": sum(sum(sizes[1:]) for sizes in twins.values()),
        "spill-fill": sum(scratch) - max(scratch, default=0),
        **{
            purpose: sum(claim.charged_bytes for claim in claims if claim.purpose == purpose)
            for purpose in ("staging", "unmapped")
        },
        "freed": sum(claim.charged_bytes for claim in claims if _is_orphan(claim)),
    }


def _cause(space: AddressSpace, asked: Sequence[Claim]) -> str:
    """Say why the claims do not fit: too few bytes, too large a mapping, or fragmentation."""
    sizes = [claim.charged_bytes for claim in asked]
    free_bytes = space.ranges.free_size
    if sum(sizes) > free_bytes:
        return f"its 32-bit address space is {format_bytes(sum(sizes) - free_bytes)} short"
    if max(sizes) > space.max_mapping_bytes:
        return f"no single mapping may exceed {format_bytes(space.max_mapping_bytes)}"
    return (
        f"its address space is fragmented, and {join_words(map(format_size, sizes))} "
        "must each lie in one gap"
    )


def _advice_on_room(space: AddressSpace, asked_bytes: int, fits_alone: bool, spare: int) -> str:
    """Advise on how to get room: split the request, release memory or open another session."""
    if not fits_alone:
        return "The request would not fit even an empty session: split it into smaller parts."
    release = (
        "Release what lies between the gaps, or make the large requests first"
        if asked_bytes <= space.ranges.free_size
        else "Release some of the holders"
    )
    if spare == 0:
        return f"{release}; no further session can be opened."
    return (
        f"{release}, or use another session: it would fit an empty one, and "
        f'{plural(spare, "more session")} can be opened (`session="auto"` on a context does so).'
    )


def _is_orphan(claim: Claim) -> bool:
    """Tell whether a claim is for a buffer that has been freed but is still mapped."""
    return claim.purpose == "buffer" and claim.holder.freed is not None


def _describe(claim: Claim, holders: Sequence[DeviceObject]) -> str:
    names = join_words(holders, most=3)
    if _is_orphan(claim):
        return f"{names} (freed, but still mapped)"
    return _DESCRIPTIONS.get(claim.purpose, f"{claim.purpose} of {{}}").format(names)


def _holder(charge: Charge) -> usage_table.Holder:
    claim = charge.as_held
    return usage_table.holder_of(
        claim.holder, claim.charged_bytes, _describe(claim, charge.holders)
    )
