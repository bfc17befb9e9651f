"""`htpsim profiles`: list the built-in chips, or show one chip's settings."""

from typing import Annotated

import typer

from htpsim.cli.exits import reporting_wrong_use
from htpsim.cli.terminal import out, table
from htpsim.specs import device_spec
from htpsim_device.core.reporting.format import format_size, printable
from htpsim_device.profiles.files import builtin_profiles
from htpsim_device.profiles.profile import Profile


def profiles(
    profile: Annotated[
        str | None, typer.Argument(help="A name or a .toml file, to show with its sources.")
    ] = None,
) -> None:
    """List the chips that can be simulated, or show one."""
    if profile is None:
        _list_all()
    else:
        with reporting_wrong_use():
            _show(device_spec(profile).resolved_profile())


def _list_all() -> None:
    rows = table("Model", "Name", "Hexagon", "VTCM>")
    for profile in builtin_profiles():
        settings = profile.settings
        names = ", ".join(profile.names)
        rows.add_row(profile.model, names, settings.arch, format_size(settings.vtcm_bytes))
    out.print(rows)


def _show(profile: Profile) -> None:
    out.print(printable(", ".join((profile.model, *profile.names))), style="bold")
    rows = table("Setting", "Value", "Source")
    rows.columns[0].no_wrap = True
    for key, value in profile.settings:
        shown = format_size(value) if key.endswith("_bytes") else value
        shown = (", ".join(shown) or "none") if isinstance(shown, tuple) else shown
        rows.add_row(key, printable(shown), printable(profile.sources[key]))
    out.print(rows)
