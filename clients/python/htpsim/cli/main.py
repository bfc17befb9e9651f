"""The `htpsim` command, which dispatches to its subcommands."""

import io
import sys
from collections.abc import Iterator, Mapping
from importlib import import_module
from importlib.metadata import version
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

# The subcommands under the headings of `--help`, each with the module that has its function.
_HEADINGS = {
    "Start here": {"demo": "demo"},
    "Your program": {"run": "run", "flags": "run"},
    "Your DSP code": {"cc": "cc", "idl": "idl", "sdk": "cc"},
    "Your model": {"check": "check", "profiles": "profiles"},
    "Your tests": {"serve": "serve"},
    "Findings": {"explain": "explain", "diff": "diff", "report": "report", "replay": "replay"},
}
_SUBCOMMANDS = {
    name: (heading, module)
    for heading, modules in _HEADINGS.items()
    for name, module in modules.items()
}
_CONTEXT_SETTINGS = {
    # Whatever follows the program's name is the program's, even with no `--` before it.
    "run": {"allow_interspersed_args": False},
    # A log that prints 0x8000040D with %d shows a negative number, which is not an option.
    "explain": {"ignore_unknown_options": True},
    "cc": {"ignore_unknown_options": True, "allow_interspersed_args": False},
}


class _Subcommands(Mapping[str, Any]):
    """The subcommands by name. Each is imported only when it is used, so that it starts fast."""

    def __getitem__(self, name: str) -> Any:
        from htpsim.cli.exits import reporting_own_failure

        heading, module = _SUBCOMMANDS[name]
        function = getattr(import_module(f"htpsim.cli.{module}"), name)
        alone = typer.Typer(add_completion=False)
        alone.command(context_settings=_CONTEXT_SETTINGS.get(name), rich_help_panel=heading)(
            reporting_own_failure()(function)
        )
        return typer.main.get_command(alone)

    def __iter__(self) -> Iterator[str]:
        return iter(_SUBCOMMANDS)

    def __len__(self) -> int:
        return len(_SUBCOMMANDS)


class _Group(TyperGroup):
    """The top-level command, with `_Subcommands` in place of the usual dict."""

    def __init__(self, **settings: Any) -> None:
        settings["commands"] = _Subcommands()
        super().__init__(**settings)


app = typer.Typer(
    cls=_Group, add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False
)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"htpsim {version('htpsim')}")
        raise typer.Exit


@app.callback()
def main(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """A simulated Snapdragon Hexagon NPU for tests. It answers as a device does, and explains."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name may hold what the terminal cannot show.
        sys.stdout.reconfigure(errors="backslashreplace")
