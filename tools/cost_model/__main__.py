"""`python -m tools.cost_model`: fit the rates, write them into the profiles, print the errors."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from htpsim_device.profiles import accuracy
from htpsim_device.profiles.files import DEFAULT_PROFILE, builtin_profiles, find_profile
from tools.cost_model.fitting import fit, is_fitted, left_out_errors
from tools.cost_model.published import FITTED_TO, OTHERS, Latency, Rates, read_latencies

_PROFILES = accuracy.FILE.parent


def main() -> None:
    latencies, others = read_latencies(FITTED_TO), read_latencies(OTHERS)
    fitted = fit(latencies)
    measured = accuracy.Accuracy(
        left_out=_summary("Left out of the fit in turn", latencies, left_out_errors(latencies)),
        others=_summary("Never in the fit", others, [x.error(fitted[x.profile]) for x in others]),
    )
    accuracy.FILE.write_text(measured.model_dump_json(indent=2) + "\n")
    _write_profiles(fitted)


def _summary(title: str, latencies: Sequence[Latency], errors: list[float]) -> accuracy.Errors:
    """Print a table of the errors for the manual, and return their median and worst."""
    by_network = defaultdict(list)
    for each, error in zip(latencies, errors, strict=True):
        by_network[each.network, each.precision].append((abs(error), error, each.profile))
    print(f"\n{title}\n| Network | Precision | Chips | Median | Worst |\n|---|---|---|---|---|")
    for (network, precision), rows in by_network.items():
        median, (_, worst, chip) = statistics.median(size for size, *_ in rows), max(rows)
        print(f"| {network} | {precision} | {len(rows)} | {median:.0%} | {worst:+.0%} on {chip} |")
    sizes = [abs(error) for error in errors]
    print(f"| All | | {len(sizes)} | {statistics.median(sizes):.0%} | {max(sizes):.0%} |")
    return accuracy.Errors(
        networks=len({each.network for each in latencies}),
        latencies=len(latencies),
        median=round(statistics.median(sizes), 2),
        worst=round(max(sizes), 2),
    )


def _write_profiles(fitted: dict[str, Rates]) -> None:
    """Write the rates into every profile.

    A chip with no published latencies gets the rates of the fitted chip that has the same
    architecture and the nearest size of VTCM.
    """
    names = list(dict.fromkeys(rate for rates in fitted.values() for rate in rates))

    def rates_of(model: str) -> Rates:
        return {name: getattr(find_profile(model).settings, name) for name in names} | fitted[model]

    _write(_PROFILES / "defaults.toml", rates_of(DEFAULT_PROFILE), f"assumed, as {DEFAULT_PROFILE}")
    for profile in builtin_profiles():
        model, chip = profile.model, profile.settings
        alike = [each for each in map(find_profile, fitted) if each.settings.arch == chip.arch]
        lender = min(alike, key=lambda each: abs(each.settings.vtcm_bytes - chip.vtcm_bytes)).model
        rates = {name: rate for name, rate in rates_of(lender).items() if is_fitted(model, name)}
        source = accuracy.FITTED if lender == model else f"assumed, as {lender}"
        _write(_PROFILES / "socs" / f"{model}.toml", rates, source)


def _write(path: Path, rates: Rates, source: str) -> None:
    """Write the rates at the end of `[settings]`, replacing any earlier lines for them."""
    settings, gap, tables = path.read_text().partition("\n[settings.")
    lines = [line for line in settings.splitlines() if line.partition(" ")[0] not in rates]
    lines += [
        f'{name} = {{ value = {rate:_}, source = "{source}" }}' for name, rate in rates.items()
    ]
    path.write_text("\n".join(lines) + "\n" + gap + tables)


if __name__ == "__main__":
    main()
