"""Run `htpsim check` from a test."""

import json

from typer.testing import CliRunner

from htpsim.cli.main import app


def run(*arguments, status=0):
    result = CliRunner().invoke(app, ["check", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def report(*arguments, status=0):
    """Run a check with --json, and return its list of chips."""
    return json.loads(run(*arguments, "--json", status=status).stdout)["chips"]


def text_of(*arguments, status=0):
    """Return the printed report, with its line breaks and columns reduced to single spaces."""
    return " ".join(run(*arguments, status=status).stdout.split())


def refusal(*arguments):
    """Run a check that must exit with 2, and return its message."""
    return run(*arguments, status=2).stderr


def rules_in(chip):
    return [(finding["rule"], finding["severity"]) for finding in chip["findings"]]
