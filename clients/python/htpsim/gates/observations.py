"""Takes the findings and the figures from the outcome of each command."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from htpsim.gates.judging import Observed
from htpsim.gates.policy import BUDGET_NAMES
from htpsim.gates.report import ReportedFinding
from htpsim.native.child import described
from htpsim.native.report import RunReport
from htpsim_device.check.report import ChipReport, ModelReport
from htpsim_device.control.calls import Stats
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.figures import Contributor, Figure
from htpsim_device.core.reporting.findings import Finding

if TYPE_CHECKING:
    from htpsim_device.replay.replayer import Replayed


def of_run(run: RunReport, program: str) -> Observed:
    problems = []
    if run.exit_status:
        problems.append(f"the program failed with status {described(run.exit_status)}")
    if run.htpsim_failure:
        problems.append(f"a call went unanswered: {run.htpsim_failure}")
    figures = figures_of(run.stats) if _reached_device(run.findings) else {}
    return Observed(
        "run",
        program,
        run.findings,
        figures,
        problems,
        complete=not run.htpsim_failure,
        dropped_findings=run.stats.dropped_findings,
    )


def of_replay(replayed: "Replayed", recorded: Stats, journal: str) -> Observed:
    """Gather a replay's findings in the order of their calls.

    A figure is taken from the journal if it is higher there, since a replay may lack the kernels.
    A replay's status says whether the journal shows an error, so an injected one fails it too.
    """
    findings = sorted([*replayed.repeated, *replayed.trusted], key=lambda finding: finding.seq)
    figures = dict(replayed.stats.figures)
    for name, figure in figures_of(recorded).items():
        if name in figures and figure.size_bytes > figures[name].size_bytes:
            figures[name] = figure
    problems = [f"the replay differs from the journal: {each}" for each in replayed.differences[:1]]
    measured = figures if _reached_device(findings) else {}
    return Observed(
        "replay",
        journal,
        findings,
        measured,
        problems,
        dropped_findings=replayed.stats.dropped_findings,
        injected_errors_fail=True,
    )


def of_check(chips: Sequence[ChipReport], first_model: str) -> Observed:
    """Gather the findings of every chip. Each figure is the highest on any of them."""
    findings = [
        ReportedFinding(**dict(finding), profile=chip.profile)
        for chip in chips
        for finding in chip.findings
    ]
    each_chip = [_chip_figures(chip, name_chip=len(chips) > 1) for chip in chips]
    figures = {name: Figure.highest_of([each[name] for each in each_chip]) for name in each_chip[0]}
    problems = [f"{chip.profile}: {chip.no_verdict}" for chip in chips if chip.no_verdict]
    return Observed(
        "check",
        first_model,
        findings,
        figures,
        problems,
        complete=not problems,
        why_missing="a check runs nothing",
        models=list(dict.fromkeys(model.path for model in chips[0].models)),
    )


def figures_of(stats: Stats) -> dict[str, Figure]:
    """Return a device's figures. Release 0.1.0 kept only two, and not their contributors."""
    return stats.figures or {
        "copied_bytes": Figure(size_bytes=stats.copied_bytes),
        "vtcm_bytes": Figure(size_bytes=stats.vtcm.peak_bytes),
    }


def _reached_device(findings: Sequence[Finding]) -> bool:
    """Tell whether the program made a call. If it made none, its zeros are no measurements."""
    return all(finding.rule != catalogue.NOTHING_OBSERVED.id for finding in findings)


def _chip_figures(chip: ChipReport, *, name_chip: bool) -> dict[str, Figure]:
    """Work out a chip's figures from its plans, which count even a model that did not fit.

    Nothing runs in a check, so there is no `copied_bytes`.
    """
    parts: dict[str, list[Contributor]] = {name: [] for name in BUDGET_NAMES}
    unknown: dict[str, list[str]] = {name: [] for name in BUDGET_NAMES}
    for model in chip.models:
        owner = repr(model.name) + f" on {chip.profile}" * name_chip
        for name, part in _model_parts(model, owner):
            parts[name].append(part)
        for name, what in model.plan.unknown_parts(vtcm_stated=bool(model.stated_vtcm_bytes)):
            unknown[name].append(f"{what} of {model.name!r}")
    figures = {
        name: Figure.sum_of(parts[name], unknown[name])
        for name in ("address_space_bytes", "weights_bytes", "spill_fill_bytes")
    }
    # Models take turns in VTCM.
    figures["vtcm_bytes"] = Figure.highest_of(
        [Figure.sum_of([part], unknown["vtcm_bytes"]) for part in parts["vtcm_bytes"]]
    )
    if chip.fullest_session:
        update = {"unknown": unknown["address_space_bytes"]}
        figures["address_space_bytes"] = chip.fullest_session.model_copy(update=update)
    return figures


def _model_parts(model: ModelReport, owner: str) -> Iterator[tuple[str, Contributor]]:
    """Yield what a model adds to each figure, beyond what it shares with earlier models."""

    def part(what: str, size_bytes: int, *, estimated: bool = False) -> Contributor:
        return Contributor(
            size_bytes=size_bytes,
            what=f"{what} of {owner}",
            call="load",
            site=model.path,
            estimated=estimated,
        )

    plan = model.plan
    # A model shares spill-fill only with one whose weights it shares in full.
    shared_weights_bytes = min(model.shared_bytes, plan.dsp_weights_bytes)
    weights = part("weights", plan.dsp_weights_bytes - shared_weights_bytes)
    spill_fill_bytes = plan.spill_fill_bytes - (model.shared_bytes - shared_weights_bytes)
    spill_fill = part("spill-fill", spill_fill_bytes, estimated=plan.source == "estimate")
    yield "weights_bytes", weights
    yield "spill_fill_bytes", spill_fill
    vtcm_bytes = model.stated_vtcm_bytes or plan.vtcm_peak_bytes
    yield "vtcm_bytes", part("a run", vtcm_bytes, estimated=not model.stated_vtcm_bytes)
    for each in (weights, spill_fill, part("inputs and outputs", model.io_bytes)):
        yield "address_space_bytes", each
