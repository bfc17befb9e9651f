"""The versions that pyproject.toml allows are the versions that CI tests."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from tests.support import ROOT, run_python

PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
DEPENDENCIES = PYPROJECT["project"]["dependencies"]
EXTRAS = PYPROJECT["project"]["optional-dependencies"]
EVERY_REQUIREMENT = [*DEPENDENCIES, *(line for extra in EXTRAS.values() for line in extra)]


def versions(lines, operator):
    """Map each package in `lines` to the version after `operator`, or to None if it has none."""
    requirements = [Requirement(line) for line in lines if not line.startswith(("#", "htpsim["))]
    return {
        canonicalize_name(each.name): next(
            (Version(part.version) for part in each.specifier if part.operator == operator), None
        )
        for each in requirements
    }


def pinned_in(name):
    return versions((ROOT / name).read_text().splitlines(), "==")


def imported_packages(file):
    for statement in ast.walk(ast.parse(file.read_text())):
        if isinstance(statement, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in statement.names)
        elif isinstance(statement, ast.ImportFrom):
            yield statement.module.partition(".")[0]


def test_the_lowest_constraints_are_the_lower_bounds():
    for_tests = [*DEPENDENCIES, *EXTRAS["dsp"], *EXTRAS["test"]]
    assert pinned_in("constraints-lowest.txt") == versions(for_tests, ">=")


def test_every_requirement_has_a_lower_bound_that_the_newest_constraints_meet():
    newest = pinned_in("constraints.txt")
    for name, lower_bound in versions(EVERY_REQUIREMENT, ">=").items():
        assert lower_bound is not None, name
        assert newest[name] >= lower_bound, name


def test_every_package_that_the_source_imports_is_a_requirement():
    wheel = PYPROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]
    folders = [ROOT / each for each in wheel["packages"]]
    files = [file for folder in folders for file in folder.rglob("*.py")]
    imported = {name for file in files for name in imported_packages(file)}
    imported -= {*sys.stdlib_module_names, *(folder.name for folder in folders)}
    imported.remove("pydantic_core")  # Each version of pydantic requires one exact version of it.
    providers = packages_distributions()
    required = versions(EVERY_REQUIREMENT, ">=").keys()
    for name in imported:
        assert required & set(map(canonicalize_name, providers.get(name, [name]))), name


def test_the_demo_runs_on_a_python_that_was_built_without_memfds():
    """conda's Pythons are built against a C library that is too old to have them."""
    script = """
import fcntl, os, re
for module in (os, fcntl):
    for name in filter(re.compile("memfd_|pidfd_|MFD_|F_.*SEAL").match, dir(module)):
        delattr(module, name)
from htpsim.cli.main import app
app(["demo"])
"""
    assert "copied_bytes = 0" in run_python("-c", script)
