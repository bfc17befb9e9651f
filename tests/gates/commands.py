"""Runs the commands in the working folder, and reads the files that they write."""

import json
from pathlib import Path
from xml.etree import ElementTree

from typer.testing import CliRunner

import htpsim
from htpsim.cli.main import app
from tests.native.building import compile_c

RELEASED = Path(__file__).with_name("release-0.1.0")
FRAMES = Path(__file__).with_name("frames.c").read_text()
COPYING = FRAMES.replace("offset = shared()", "offset = calloc(1, BYTES)").replace(
    "rpcmem_free(offset)", "free(offset)"
)
ALL_FILES = ("--report", "report.json", "--sarif", "report.sarif", "--junit", "report.xml")


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def run_frames(source, *options):
    """Build a version of frames.c, and run it."""
    Path("frames.c").write_text(source)
    return command("run", *options, compile_c(Path("frames.c"), Path.cwd()))


def record(code, file="app.py"):
    """Save Python code as `file`, run it on a device `dev`, and save journal.json."""
    path = Path(file).absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(code)
    with htpsim.Device(mode="faithful") as dev:
        exec(compile(code, str(path), "exec"), {"dev": dev})
        dev.save_journal("journal.json")


def replay(*options):
    return command("replay", "journal.json", *options)


def read_json(name="report.json"):
    return json.loads(Path(name).read_text())


def sarif_results(name="report.sarif"):
    return read_json(name)["runs"][0]["results"]


def place(location):
    """Return a SARIF location's URI and line."""
    physical = location["physicalLocation"]
    return physical["artifactLocation"]["uri"], physical.get("region", {}).get("startLine")


def junit_outcomes(name="report.xml"):
    """Return the tag of each case's first element, by the case's class and name."""
    cases = ElementTree.parse(name).iter("testcase")
    return {(case.get("classname"), case.get("name")): case[0].tag for case in cases}
