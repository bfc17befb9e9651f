"""The options, the output and the report files that `run`, `check` and `replay` share."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console

from htpsim.cli.outputs import require_apart, write
from htpsim.cli.terminal import show_finding
from htpsim.gates.judging import Observed, judge
from htpsim.gates.junit import junit_text
from htpsim.gates.policy import Policy, known_rule, parse_budgets
from htpsim.gates.report import ReportedFinding, Verdict
from htpsim.gates.sarif import sarif_text
from htpsim.gates.settings_file import naming, nearest_policy, read_policy
from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.reporting.format import printable, quoted


def _option(metavar: str, description: str) -> Any:
    return typer.Option(metavar=metavar, help=description, rich_help_panel="Gates")


FailOn = Annotated[
    list[str] | None, _option("RULE", "Fail on this warning too, such as leak. Repeatable.")
]
Allow = Annotated[
    list[str] | None, _option("RULE", "Report this error, but do not fail on it. Repeatable.")
]
Budget = Annotated[
    list[str] | None,
    _option(
        "NAME=SIZE",
        "Fail past this size, as in copied_bytes=1MiB. The others are address_space_bytes, "
        "vtcm_bytes, weights_bytes and spill_fill_bytes. Repeatable.",
    ),
]
SettingsFile = Annotated[
    Path | None, _option("FILE", "Read this in place of the nearest htpsim.toml or pyproject.toml.")
]
ReportFile = Annotated[Path | None, _option("FILE", "Write a JSON report, for `htpsim diff`.")]
SarifFile = Annotated[Path | None, _option("FILE", "Write the findings as SARIF 2.1.0.")]
JunitFile = Annotated[Path | None, _option("FILE", "Write the findings and budgets as JUnit XML.")]


def policy_from(
    settings: Path | None,
    fail_on: Sequence[str] | None,
    allow: Sequence[str] | None,
    budget: Sequence[str] | None,
) -> Policy:
    """Read the settings file, and let the flags override it."""
    with naming("--fail-on"):
        failing = list(map(known_rule, fail_on or ()))
    with naming("--allow"):
        allowed = list(map(known_rule, allow or ()))
    if both := sorted({*failing} & {*allowed}):
        raise InvalidRequest(f"--fail-on and --allow both name {quoted(both)}")
    with naming("--budget"):
        budgets = parse_budgets(dict(map(_name_and_size, budget or ())))
    from_file = read_policy(settings) if settings else nearest_policy(Path.cwd())
    return from_file.overridden(fail_on=failing, allow=allowed, budgets=budgets)


class Gate:
    """Judges one command's outcome, and makes the report files that were asked for."""

    def __init__(
        self, policy: Policy, report: Path | None, sarif: Path | None, junit: Path | None
    ) -> None:
        self.policy = policy
        self._report, self._sarif, self._junit = report, sarif, junit
        self._folder = Path.cwd()

    def clear_files(self, others: Mapping[str, Path | None]) -> None:
        """Empty the report files. Refuse one that the command also uses as one of `others`.

        This way a file that cannot be written is refused before the work, and a command that is
        cut short leaves no earlier run's verdict behind.
        """
        ours = {"report": self._report, "SARIF": self._sarif, "JUnit XML": self._junit}
        for role, path in {"settings": self.policy.file, **others}.items():
            require_apart(**ours, **{role: path})
        for path in filter(None, ours.values()):
            write(path, "")

    def judge(self, observed: Observed) -> Verdict:
        return judge(observed, self.policy, self._folder)

    def texts(self, verdict: Verdict, own_fields: Mapping[str, Any]) -> dict[Path, str]:
        """Return the text of each file. The JSON report also gets the command's own fields."""
        texts = {}
        if self._report:
            texts[self._report] = json_text(verdict, own_fields)
        if self._sarif:
            texts[self._sarif] = sarif_text(verdict, self._folder)
        if self._junit:
            texts[self._junit] = junit_text(verdict, self._folder)
        return texts


def json_text(verdict: Verdict, own_fields: Mapping[str, Any]) -> str:
    document = {"version": verdict.version, **own_fields, **verdict.model_dump(mode="json")}
    return json.dumps(document, indent=2, ensure_ascii=False) + "\n"


def show_judged(finding: ReportedFinding, console: Console) -> None:
    """Print a finding, and what the policy made of it if its severity does not tell."""
    show_finding(finding, Path.cwd(), console)
    if finding.allowed:
        console.print(printable(f"  ({finding.allowance})"), soft_wrap=True)
    elif finding.failing and finding.severity == "warning":
        console.print("  (fails, as --fail-on or the settings name this rule)", soft_wrap=True)
    elif finding.failing and finding.injected:
        console.print("  (fails, although it was injected)", soft_wrap=True)


def show_notes(verdict: Verdict, console: Console) -> None:
    """Print the budgets that were not checked, and the `allow` entries that matched nothing."""
    for note in verdict.notes:
        console.print(printable(f"htpsim: {note}"), style="yellow", soft_wrap=True)


def _name_and_size(text: str) -> tuple[str, str]:
    name, equals, size = text.partition("=")
    if not equals:
        raise InvalidRequest(f"it takes NAME=SIZE, such as copied_bytes=1MiB, not {text!r}")
    return name.strip(), size
