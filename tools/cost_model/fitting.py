"""Find the rates that best explain some published latencies.

A few networks cannot determine five rates for each chip, so the chips share some of the unknowns:

    log(rate) = log(prior) + shared[rate] + speed[chip] + own[chip, rate]

Gauss-Newton minimizes the squared log errors, with a penalty on the size of each of the terms.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from htpsim_device.core.reporting.rules import ASSUMED
from htpsim_device.profiles.accuracy import FITTED
from htpsim_device.profiles.files import find_profile
from tools.cost_model.published import Latency, Rates

# Each rate's prior, and how far off that may be, as a standard deviation of its logarithm.
# docs/figures.md says where the priors come from.
_PRIORS = {
    "dma_bytes_per_us": (60_000, 0.1),
    "layout_bytes_per_us": (2_000, 1.5),
    "hvx_operations_per_us": (400_000, 1.0),
    "hmx_int8_macs_per_us": (17_200_000, 0.5),
    "hmx_fp16_macs_per_us": (6_000_000, 0.3),
}
_SPEED_SPREAD = 1.0
_OWN_SPREAD = 0.25
_NOISE = 0.07  # The relative noise of a published figure. It is doubled for a proxy device.
_ROUNDS = 12
_DAMPING = 0.7
_STEP = 0.02


def is_fitted(profile: str, rate: str) -> bool:
    """Return whether the fit may set this rate. One that has a measured source is left alone."""
    return find_profile(profile).sources[rate].startswith((ASSUMED, FITTED))


def fit(latencies: Sequence[Latency]) -> dict[str, Rates]:
    """Return the fitted rates of each profile that has latencies."""
    chips = list(dict.fromkeys(each.profile for each in latencies))
    spreads = np.array(
        [spread for _, spread in _PRIORS.values()]
        + [_SPEED_SPREAD] * len(chips)
        + [_OWN_SPREAD] * (len(chips) * len(_PRIORS))
    )
    mixes = {chip: _mix(index, len(chips)) for index, chip in enumerate(chips)}
    terms = np.zeros(len(spreads))
    for _ in range(_ROUNDS):
        slopes, misses = [np.diag(1 / spreads)], [-terms / spreads]
        for each in latencies:
            logs = mixes[each.profile] @ terms
            miss, *nudged = (
                math.log1p(each.error(_rates(each.profile, logs + nudge)))
                for nudge in (0, *(_STEP * np.eye(len(logs))))
            )
            noise = _NOISE * (2 if each.proxy else 1)
            slopes.append((np.array([nudged]) - miss) / _STEP @ mixes[each.profile] / noise)
            misses.append(np.array([-miss / noise]))
        terms += _DAMPING * np.linalg.lstsq(np.vstack(slopes), np.concatenate(misses))[0]
    return {chip: _rounded(_rates(chip, mix @ terms)) for chip, mix in mixes.items()}


def left_out_errors(latencies: Sequence[Latency]) -> list[float]:
    """Return each latency's error under rates that were fitted without its network."""
    fits = {
        network: fit([each for each in latencies if each.network != network])
        for network in dict.fromkeys(each.network for each in latencies)
    }
    return [each.error(fits[each.network][each.profile]) for each in latencies]


def _mix(chip: int, chips: int) -> NDArray[np.float64]:
    """Return the matrix that adds up the three terms of each of one chip's rates."""
    rates, which = np.eye(len(_PRIORS)), np.eye(chips)[chip]
    return np.hstack([rates, np.tile(which, (len(rates), 1)), np.kron(which, rates)])


def _rates(profile: str, logs: NDArray[np.float64]) -> Rates:
    """Turn log offsets from the priors into rates, leaving out those that may not be fitted."""
    return {
        rate: prior * math.exp(log)
        for (rate, (prior, _)), log in zip(_PRIORS.items(), logs, strict=True)
        if is_fitted(profile, rate)
    }


def _rounded(rates: Rates) -> Rates:
    return {rate: float(f"{value:.3g}") for rate, value in rates.items()}
