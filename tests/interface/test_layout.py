"""The device and the server stay easy to find one's way in."""

import ast
from collections import Counter, defaultdict

from tests.support import ROOT

SOURCES = [file for part in ("device", "server") for file in (ROOT / part).rglob("*.py")]
MAX_FILES_IN_A_FOLDER = 13  # About a dozen, besides `__init__.py`.


def test_no_folder_is_a_pile_of_files():
    counts = Counter(file.parent for file in SOURCES if file.name != "__init__.py")
    assert len(counts) > 20
    assert {folder: n for folder, n in counts.items() if n > MAX_FILES_IN_A_FOLDER} == {}


def test_no_two_classes_share_a_name():
    """A leading underscore does not make a name different.

    The SDK is left out, because its handles are named after the device's objects.
    """
    files_by_class = defaultdict(list)
    for file in SOURCES:
        for statement in ast.walk(ast.parse(file.read_text())):
            if isinstance(statement, ast.ClassDef):
                files_by_class[statement.name.lstrip("_")].append(str(file.relative_to(ROOT)))
    assert len(files_by_class) > 100
    assert {name: files for name, files in files_by_class.items() if len(files) > 1} == {}
