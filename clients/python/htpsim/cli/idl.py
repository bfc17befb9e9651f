"""`htpsim idl`: turn IDL files into C headers, stubs and skeletons."""

from pathlib import Path
from typing import Annotated

import typer

from htpsim.cli.exits import FOUND_ERRORS, reporting_wrong_use
from htpsim.cli.outputs import write
from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.reporting.format import printable


def _folder(text: str) -> Path:
    return Path(text.removeprefix("="))  # qaic's manual spells its options as `-I=FOLDER`.


def idl(
    files: Annotated[list[Path], typer.Argument(metavar="FILE.idl...")],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output-path",
            "-o",
            metavar="FOLDER",
            parser=_folder,
            help="Where to write. By default, the working folder.",
        ),
    ] = None,
    include: Annotated[
        list[Path] | None,
        typer.Option(
            "--include-path", "-I", metavar="FOLDER", parser=_folder, help="Look here for includes."
        ),
    ] = None,
    define: Annotated[
        list[str] | None,
        typer.Option("--define", "-D", metavar="NAME[=VALUE]", help="Define a macro."),
    ] = None,
    header_only: Annotated[
        bool, typer.Option("--header-only", "-ho", help="Write no stub and no skeleton.")
    ] = False,
    remoting_only: Annotated[
        bool, typer.Option("--remoting-only", "-ro", help="Write no header.")
    ] = False,
    standard_types: Annotated[
        bool,
        typer.Option("--standard-types", "-st", help="Write int32_t for int32, and so on."),
    ] = False,
    map_dll: Annotated[
        bool,
        typer.Option("--map-dll", "-mdll", help="Changes nothing. Build files pass it to qaic."),
    ] = False,
) -> None:
    """Write an IDL file's C header, stub and skeleton, with the mapping and the packing of qaic."""
    from htpsim.toolchain.idl import generate
    from htpsim.toolchain.idl.source import IdlError

    macros = [macro.removeprefix("=") for macro in define or ()]
    generated: dict[str, str] = {}
    with reporting_wrong_use():
        try:
            for file in files:
                generated |= generate(
                    file,
                    include_folders=include or (),
                    macros=macros,
                    standard_types=standard_types,
                )
        except IdlError as error:
            typer.echo(printable(error), err=True)
            raise typer.Exit(FOUND_ERRORS) from None
        folder = _made(output or Path())
        for name, text in generated.items():
            if not (remoting_only if name.endswith(".h") else header_only):
                write(folder / name, text)


def _made(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InvalidRequest(f"cannot make the folder {folder}: {error.strerror}") from None
    return folder
