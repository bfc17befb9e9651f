"""The entry point of the `htpsim` command."""

import sys

from htpsim.cli.startup import pause_collector


def main() -> None:
    """Run the command. `cc` skips importing Typer, since a build runs it for each file."""
    if sys.argv[1:2] == ["cc"] and "--help" not in sys.argv:
        from htpsim.toolchain import driver

        sys.exit(driver.main(sys.argv[2:]))

    if sys.argv[1:2] in (["run"], ["serve"]):
        pause_collector()  # Each resumes it after its last import.
    from htpsim.cli.main import app

    app(prog_name="htpsim")


if __name__ == "__main__":
    main()
