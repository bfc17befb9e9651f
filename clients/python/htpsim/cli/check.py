"""`htpsim check`."""

import contextlib
import shlex
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from htpsim.cli.exits import FOUND_ERRORS, reporting_wrong_use
from htpsim.cli.terminal import err
from htpsim.device import device_spec
from htpsim_device.core.api.errors import DeviceError, InvalidRequest
from htpsim_device.core.api.fields import MAX_NUMBER
from htpsim_device.core.reporting.format import printable, quoted
from htpsim_device.profiles.files import DEFAULT_PROFILE, builtin_profiles
from htpsim_device.qnn.graphs.calls import Precision
from htpsim_device.qnn.graphs.ports import Dimensions

if TYPE_CHECKING:
    from htpsim_device.check.fit import ModelToCheck

_EVERY_PROFILE = "all"
_QUIET_SECONDS = 2


def check(
    models: Annotated[list[Path], typer.Argument(metavar="MODEL...", help="ONNX files.")],
    profile: Annotated[
        str, typer.Option(help="A chip's name, a .toml file, or `all` for a table across chips.")
    ] = DEFAULT_PROFILE,
    dim: Annotated[
        list[str] | None, typer.Option(metavar="NAME=SIZE", help="Fix a named dimension.")
    ] = None,
    bound: Annotated[
        list[str] | None, typer.Option(metavar="NAME=SIZE", help="Let one vary up to a size.")
    ] = None,
    precision: Annotated[
        Precision, typer.Option(help="With fp16, float32 weights take half the room.")
    ] = "exact",
    cpu_fallback: Annotated[bool, typer.Option(help="Let the CPU run what HTP cannot.")] = True,
    auto_sessions: Annotated[
        bool, typer.Option("--auto-sessions", help="Open another session when one is full.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
) -> None:
    """Say whether models will run together on a chip, without running them."""
    from htpsim.cli import check_report  # They import onnx, which is slow.
    from htpsim_device.check import fit as check_fit

    with reporting_wrong_use():
        dimensions = Dimensions(_sizes("--dim", dim, least=0), _sizes("--bound", bound, least=1))
        every = profile.lower() == _EVERY_PROFILE
        profiles = builtin_profiles() if every else [device_spec(profile).resolved_profile()]
        choices = check_fit.Choices(precision, cpu_fallback, auto_sessions)
        candidates, analysed, chips = [], [], []
        with _Steps(2 * len(models) + len(profiles)) as steps:
            for path in models:
                with steps.doing("reading", path):
                    candidates.append(check_fit.ModelToCheck(path))
            _require_sizes(candidates, dimensions)
            for candidate in candidates:
                with steps.doing("analysing", candidate.path):
                    analysed.append((candidate, candidate.analyse(dimensions)))
            for each in profiles:
                with steps.doing("planning for", each.model):
                    chips.append(check_fit.checked(analysed, each, choices))
    report = check_fit.Report(fits=all(chip.fits for chip in chips), chips=chips)
    if as_json:
        typer.echo(report.model_dump_json(indent=2))
    elif every:
        check_report.show_chips(chips)
    else:
        check_report.show_chip(chips[0])
    if not report.fits:
        raise typer.Exit(FOUND_ERRORS)


def _sizes(option: str, given: Sequence[str] | None, *, least: int) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for pair in given or ():
        name, _, digits = pair.rpartition("=")
        size = int(digits) if digits.isdecimal() and len(digits) < 20 else -1
        if not name or not least <= size <= MAX_NUMBER:
            raise InvalidRequest(
                f"{option} takes NAME=SIZE, with a whole number from {least} to {MAX_NUMBER}, "
                f"not {pair!r}"
            )
        if sizes.setdefault(name, size) != size:
            raise InvalidRequest(f"{option} gives {name!r} two sizes")
    return sizes


def _require_sizes(candidates: Sequence["ModelToCheck"], dimensions: Dimensions) -> None:
    given = [*dimensions.fixed, *dimensions.bounds]
    known = dict.fromkeys(name for each in candidates for name in each.dimension_names)
    if both := [name for name in dimensions.fixed if name in dimensions.bounds]:
        raise InvalidRequest(f"{quoted(both)} cannot have both --dim and --bound")
    if unknown := [name for name in given if name not in known]:
        raise InvalidRequest(f"no dimension is named {quoted(unknown)}; there are {quoted(known)}")
    for candidate in candidates:
        if missing := [name for name in candidate.input_dimensions if name not in given]:
            options = " ".join(f"--dim {shlex.quote(f'{name}=SIZE')}" for name in missing)
            raise InvalidRequest(
                f"{candidate.path}: HTP sets memory aside at load, so each dimension needs a "
                f"size. Add {options}, or --bound for one that varies."
            )


class _Steps(Progress):
    """Progress on standard error: a bar in a terminal, and in a log a line for each late step."""

    def __init__(self, count: int) -> None:
        columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
        super().__init__(*columns, console=err, transient=True, disable=not err.is_terminal)
        self._task = self.add_task("", total=count)
        self._quiet_until = time.monotonic() + _QUIET_SECONDS

    @contextlib.contextmanager
    def doing(self, verb: str, subject: object) -> Iterator[None]:
        """An error on the way is put down to `subject`."""
        description = printable(f"{verb} {subject}")
        self.update(self._task, description=description)
        if self.disable and time.monotonic() > self._quiet_until:
            err.print(f"htpsim: {description}")
        try:
            yield
        except DeviceError as error:
            raise InvalidRequest(f"{subject}: {error}") from None
        self.advance(self._task)
