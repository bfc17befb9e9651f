"""`htpsim check`."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from htpsim.cli import check_report
from htpsim.cli.exits import FOUND_ERRORS, reporting_wrong_use
from htpsim.cli.gate import (
    Allow,
    Budget,
    FailOn,
    Gate,
    JunitFile,
    ReportFile,
    SarifFile,
    SettingsFile,
    json_text,
    policy_from,
    show_judged,
    show_notes,
)
from htpsim.cli.outputs import write_all
from htpsim.cli.terminal import err, out
from htpsim.gates import observations
from htpsim.gates.report import Verdict
from htpsim.specs import device_spec
from htpsim_device.check.isolation import CheckProcess
from htpsim_device.check.qnn_compiler import DEFAULT_TIMEOUT_S
from htpsim_device.check.report import Report
from htpsim_device.check.request import CheckRequest
from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.api.fields import MAX_NUMBER
from htpsim_device.core.reporting.format import printable
from htpsim_device.profiles.files import DEFAULT_PROFILE, builtin_profiles
from htpsim_device.qnn.graphs.calls import Precision

_EVERY_PROFILE = "all"
_QUIET_SECONDS = 2
_MOST_SECONDS = 10**6


def check(
    models: Annotated[
        list[Path],
        typer.Argument(
            metavar="MODEL...",
            help="ONNX or EPContext models, ExecuTorch .pte files, or context binaries (.bin).",
        ),
    ],
    profile: Annotated[
        str, typer.Option(help="A chip's name, a .toml file, or `all` for a table across chips.")
    ] = DEFAULT_PROFILE,
    dim: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=SIZE", help="Fix a named dimension. FILE:NAME=SIZE is for one model."
        ),
    ] = None,
    bound: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=SIZE", help="Let a dimension vary up to a size, as for --dim."),
    ] = None,
    precision: Annotated[
        Precision, typer.Option(help="No effect: HTP stores float weights at 16 bits either way.")
    ] = "exact",
    cpu_fallback: Annotated[bool, typer.Option(help="Let the CPU run what HTP cannot.")] = True,
    auto_sessions: Annotated[
        bool, typer.Option("--auto-sessions", help="Open another session when one is full.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
    share_weights: Annotated[
        bool, typer.Option("--share-weights", help="Charge the models' common weights once.")
    ] = False,
    compiler: Annotated[
        Literal["estimate", "qnn"],
        typer.Option(help="With qnn, ask Qualcomm's compiler, which the extra `qnn` installs."),
    ] = "estimate",
    max_compiler_seconds: Annotated[
        float, typer.Option(help="The compiler's time limit for one model on one chip.")
    ] = DEFAULT_TIMEOUT_S,
    fail_on: FailOn = None,
    allow: Allow = None,
    budget: Budget = None,
    settings: SettingsFile = None,
    report: ReportFile = None,
    sarif: SarifFile = None,
    junit: JunitFile = None,
) -> None:
    """Say whether models will run together on a chip, without running them."""
    with reporting_wrong_use():
        if not max_compiler_seconds > 0:
            raise InvalidRequest("--max-compiler-seconds must be more than 0")
        gate = Gate(policy_from(settings, fail_on, allow, budget), report, sarif, junit)
        every = profile.lower() == _EVERY_PROFILE
        request = CheckRequest(
            models,
            builtin_profiles() if every else [device_spec(profile).resolved_profile()],
            dims=_sizes("--dim", dim, least=0),
            bounds=_sizes("--bound", bound, least=1),
            cpu_fallback=cpu_fallback,
            auto_sessions=auto_sessions,
            share_weights=share_weights,
            use_compiler=compiler == "qnn",
            compiler_timeout_s=min(max_compiler_seconds, _MOST_SECONDS),
        )
        gate.clear_files({f"model {path}": path for path in models})
        step_count = 2 * len(models) + len(request.profiles)
        with CheckProcess(request) as process, _Steps(step_count) as steps:
            outcome = process.wait(steps.begin)
        verdict = gate.judge(observations.of_check(outcome.chips, str(models[0])))
        own_fields = _own_fields(outcome, verdict)
        try:
            if as_json:
                typer.echo(json_text(verdict, own_fields), nl=False)
                show_notes(verdict, err)
            else:
                if every:
                    check_report.show_chips(outcome.chips)
                else:
                    check_report.show_chip(outcome.chips[0])
                if not gate.policy.is_default:
                    _show_gate(verdict)
        finally:  # Standard output may be a pipe that has closed.
            write_all(gate.texts(verdict, own_fields))
    if not verdict.passed:
        raise typer.Exit(FOUND_ERRORS)


def _own_fields(outcome: Report, verdict: Verdict) -> dict[str, Any]:
    """Return a check's part of the JSON report, with each chip's findings as they were judged."""
    fields = outcome.model_dump(mode="json")
    for chip in fields["chips"]:
        findings = [each for each in verdict.findings if each.profile == chip["profile"]]
        chip["findings"] = [each.model_dump(mode="json") for each in findings]
    return fields


def _show_gate(verdict: Verdict) -> None:
    """Print what the policy adds to the chips' own report."""
    out.print()
    for finding in verdict.findings:
        if finding.profile is None:  # It is about a budget, so no chip's report has shown it.
            show_judged(finding, out)
            out.print()
    decisions = (
        f"{each.rule} in {each.location} " + (f"is {each.allowance}" if each.allowed else "fails")
        for each in verdict.findings
        if each.profile and (each.allowed or each.failing)
    )
    for decision in dict.fromkeys(decisions):
        out.print(printable(f"htpsim: {decision}"), soft_wrap=True)
    show_notes(verdict, out)
    out.print(f"htpsim: {verdict.counts}", style="bold")


def _sizes(option: str, given: Sequence[str] | None, *, least: int) -> dict[str, int]:
    """Parse the values of --dim or --bound."""
    sizes: dict[str, int] = {}
    for pair in given or ():
        name, _, digits = pair.rpartition("=")
        size = int(digits) if digits.isdecimal() and len(digits) < 20 else -1
        if not name or not least <= size <= MAX_NUMBER:
            raise InvalidRequest(
                f"{option} takes NAME=SIZE or FILE:NAME=SIZE, with a whole number from {least} to "
                f"{MAX_NUMBER}, not {pair!r}"
            )
        if sizes.setdefault(name, size) != size:
            raise InvalidRequest(f"{option} gives {name!r} two sizes")
    return sizes


class _Steps(Progress):
    """Shows progress on standard error: a bar in a terminal, or else lines once it gets slow."""

    def __init__(self, count: int) -> None:
        columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
        super().__init__(*columns, console=err, transient=True, disable=not err.is_terminal)
        self._task = self.add_task("", total=count, completed=-1)
        self._quiet_until = time.monotonic() + _QUIET_SECONDS

    def begin(self, step: str) -> None:
        self.update(self._task, description=printable(step), advance=1)
        if self.disable and time.monotonic() > self._quiet_until:
            err.print(f"htpsim: {printable(step)}")
