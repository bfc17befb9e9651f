"""`htpsim run` and `htpsim flags`."""

import contextlib
import json
import shlex
import shutil
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import ValidationError

from htpsim.cli.exits import FOUND_ERRORS, WRONG_USE, reporting_wrong_use
from htpsim.cli.gate import (
    Allow,
    Budget,
    FailOn,
    Gate,
    JunitFile,
    ReportFile,
    SarifFile,
    SettingsFile,
    policy_from,
    show_judged,
    show_notes,
)
from htpsim.cli.outputs import require_apart, write, write_all
from htpsim.cli.startup import resume_collector
from htpsim.cli.terminal import err
from htpsim.gates import observations
from htpsim.gates.report import Verdict
from htpsim.native.child import catching_signals, described
from htpsim.native.report import RunReport
from htpsim.specs import device_spec
from htpsim_device.control.calls import Inject
from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.limits import DEFAULT_KERNEL_SECONDS
from htpsim_device.core.reporting.format import format_size, plural, printable
from htpsim_device.core.reporting.rules import Mode
from htpsim_device.kernels.discovery import load_kernels
from htpsim_device.profiles.files import DEFAULT_PROFILE


def _repeatable(metavar: str, description: str) -> Any:
    return typer.Option(metavar=metavar, help=f"{description} Repeatable.")


def run(
    program: Annotated[list[str], typer.Argument(help="The program and its arguments, after --.")],
    profile: Annotated[str, typer.Option(help="A chip's name, or a .toml file.")] = DEFAULT_PROFILE,
    mode: Annotated[
        Mode, typer.Option(help="strict also refuses the errors that a device lets through.")
    ] = "faithful",
    override: Annotated[
        list[str] | None, _repeatable("SETTING=JSON", "Change one of the profile's settings.")
    ] = None,
    kernels: Annotated[
        list[str] | None,
        _repeatable("MODULE_OR_FILE", "Python kernels or a skel, for handles to open."),
    ] = None,
    inject: Annotated[
        list[str] | None,
        _repeatable("CALL[:NTH[:EFFECT]]", "A fault, such as alloc:2 or invoke:3:restart."),
    ] = None,
    max_kernel_seconds: Annotated[
        float, typer.Option(help="Real time for one call of your skel or Python kernel.")
    ] = DEFAULT_KERNEL_SECONDS,
    redirect_dlopen: Annotated[
        bool,
        typer.Option(
            "--redirect-dlopen", help="For a program that opens libonnxruntime.so by dlopen."
        ),
    ] = False,
    journal: Annotated[
        Path | None, typer.Option(help="Save the calls, for `htpsim replay` and `htpsim report`.")
    ] = None,
    dashboard: Annotated[
        bool, typer.Option("--dashboard", help="Serve the dashboard on loopback during the run.")
    ] = False,
    dashboard_port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help="Serve the dashboard on this port, not a free one."),
    ] = None,
    fail_on: FailOn = None,
    allow: Allow = None,
    budget: Budget = None,
    settings: SettingsFile = None,
    report: ReportFile = None,
    sarif: SarifFile = None,
    junit: JunitFile = None,
) -> None:
    """Run a program that uses libcdsprpc.so or ONNX Runtime's QNN provider, and check it."""
    from htpsim.native.running import Dashboard, run_program

    resume_collector()
    with reporting_wrong_use():
        spec = device_spec(profile, mode, overrides=dict(map(_setting, override or [])))
        faults = list(map(_fault, inject or []))
        gate = Gate(policy_from(settings, fail_on, allow, budget), report, sarif, junit)
        if not max_kernel_seconds > 0:
            raise InvalidRequest(f"--max-kernel-seconds must be above 0 (got {max_kernel_seconds})")
        own_kernels = load_kernels(kernels or [])
        executable = Path(shutil.which(program[0]) or program[0])
        require_apart(program=executable, journal=journal, settings=gate.policy.file)
        page = Dashboard(
            dashboard_port or 0,
            lambda url: err.print(f"htpsim: the dashboard is at {url}", soft_wrap=True),
        )
        texts: dict[Path, str] = {}
        with catching_signals() as signals:
            gate.clear_files({"program": executable, "journal": journal})
            if journal:
                write(journal, "")  # Better to learn now that it cannot be written.
            outcome = run_program(
                program,
                spec,
                kernels=own_kernels,
                faults=faults,
                kernel_seconds=max_kernel_seconds,
                redirect_dlopen=redirect_dlopen,
                signals=signals,
                take_journal=partial(texts.__setitem__, journal) if journal else None,
                dashboard=page if dashboard or dashboard_port is not None else None,
            )
            verdict = gate.judge(observations.of_run(outcome, program[0]))
            texts |= gate.texts(verdict, outcome.model_dump(mode="json"))
            try:
                _show(outcome, verdict)
            finally:  # Standard error may be a pipe that has closed.
                write_all(texts)
    if outcome.htpsim_failure:
        raise typer.Exit(WRONG_USE)
    raise typer.Exit(outcome.exit_status or (0 if verdict.passed else FOUND_ERRORS))


def flags() -> None:
    """Print the compiler's flags for the stand-in, as in: cc app.c $(htpsim flags)"""
    from htpsim.native.library import HEADERS, built_library

    with reporting_wrong_use():
        typer.echo(shlex.join([f"-I{HEADERS}", f"-L{built_library()}", "-lcdsprpc"]))


def _setting(text: str) -> tuple[str, Any]:
    """Parse one --override into a name and a value. A value that is not JSON is taken as text."""
    name, equals, value = text.partition("=")
    if not equals:
        raise InvalidRequest(f"--override takes SETTING=JSON, such as io_coherent=false: {text!r}")
    try:
        return name, json.loads(value)
    except (ValueError, RecursionError):
        return name, value  # A word needs no quotes, as in driver=mainline.


def _fault(text: str) -> Inject:
    """Parse one --inject, CALL[:NTH[:EFFECT]]."""
    fields: dict[str, Any] = dict(zip(("call", "nth", "effect"), text.split(":", 2), strict=False))
    with contextlib.suppress(KeyError, ValueError):
        fields["nth"] = int(fields["nth"])
    try:
        return Inject(**fields)
    except ValidationError as error:
        raise InvalidRequest.from_validation(error.errors(), f"--inject {text!r}") from None


def _show(outcome: RunReport, verdict: Verdict) -> None:
    """Print the findings and a summary on standard error, as standard output is the program's."""
    for finding in verdict.findings:
        err.print()
        show_judged(finding, err)
    if verdict.findings:
        err.print()
    show_notes(verdict, err)
    for fault in outcome.faults:
        if not fault.fired:
            err.print(f"htpsim: no fault was injected: {fault.call} number {fault.nth} never came")
    if outcome.exit_status:  # A shell reports a crash only when its own child has one.
        err.print(f"htpsim: the program failed with status {described(outcome.exit_status)}")
    err.print(f"htpsim: {printable(_summary(outcome, verdict))}", soft_wrap=True)


def _summary(outcome: RunReport, verdict: Verdict) -> str:
    if outcome.htpsim_failure:
        findings = plural(len(verdict.findings), "finding")
        return f"{findings}, but no verdict, as a call went unanswered: {outcome.htpsim_failure}"
    shared, copied = map(format_size, (outcome.stats.zero_copy_bytes, outcome.stats.copied_bytes))
    return f"{verdict.counts}; {shared} shared, {copied} copied"
