"""Finds and reads `htpsim.toml`, or the table `[tool.htpsim]` of `pyproject.toml`."""

import contextlib
import json
import os
import re
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from htpsim.gates.policy import AllowEntry, Policy, known_rule, parse_budgets
from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.reporting.format import MIB, format_size, nearest

VERSION = 1
_OWN_FILE, _SHARED_FILE = "htpsim.toml", "pyproject.toml"
_SHARED_HEADING = re.compile(rb"""tool["' ]*\.["' ]*htpsim""")
_KEYS = ("version", "fail_on", "budget", "allow")
_ALLOW_KEYS = ("rule", "path", "reason")
_MOST_BYTES = MIB


def nearest_policy(folder: Path) -> Policy:
    """Read the nearest `htpsim.toml` in or above `folder`, or else the nearest `[tool.htpsim]`."""
    folders = [folder, *folder.parents]
    for file in (each / _OWN_FILE for each in folders):
        if os.path.lexists(file):  # A broken link is an error, and no reason to look further.
            return read_policy(file)
    for file in (each / _SHARED_FILE for each in folders):
        with naming(str(file)):
            if (table := _shared_table_in(file)) is not None:
                return _policy_of(table, file)
    return Policy()


def read_policy(file: Path) -> Policy:
    """Read one settings file. Raises `InvalidRequest`, with the cause, if anything is wrong."""
    with naming(str(file)):
        table = _read_toml(file)
        if file.name == _SHARED_FILE and (table := _shared_table(table)) is None:
            raise InvalidRequest("it has no table [tool.htpsim]")
        return _policy_of(table, file)


@contextlib.contextmanager
def naming(part: str) -> Iterator[None]:
    """Put the name of a file, a key or an option before any error from the block."""
    try:
        yield
    except InvalidRequest as error:
        raise InvalidRequest(f"{part}: {error}") from None


def _shared_table_in(file: Path) -> Any:
    """Return a `pyproject.toml`'s table for htpsim, if there is one.

    A file that cannot be parsed is an error only if it seems to have that table. Other tools take
    newer TOML than Python does, and a project may name htpsim only as a dependency.
    """
    try:
        text = file.read_bytes().replace(b"\0", b"") if file.is_file() else b""
    except OSError:
        return None
    try:
        return _shared_table(_read_toml(file)) if b"htpsim" in text else None
    except InvalidRequest:
        if _SHARED_HEADING.search(text):
            raise
        return None


def _read_toml(file: Path) -> Any:
    try:
        with file.open("rb") as stream:
            raw = stream.read(_MOST_BYTES + 1)
    except OSError as error:
        raise InvalidRequest(f"it cannot be read: {error.strerror}") from None
    if len(raw) > _MOST_BYTES:
        raise InvalidRequest(f"it is larger than {format_size(_MOST_BYTES)}")
    try:
        return tomllib.loads(raw.decode(json.detect_encoding(raw)))
    except UnicodeDecodeError as error:
        raise InvalidRequest(f"it is not UTF-8, at byte {error.start}; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise InvalidRequest(f"it is not valid TOML: {error}") from None


def _shared_table(document: dict[str, Any]) -> Any:
    tools = document.get("tool")
    return tools.get("htpsim") if isinstance(tools, dict) else None


def _policy_of(table: Any, file: Path) -> Policy:
    if not isinstance(table, dict):
        raise InvalidRequest("'tool.htpsim' must be a table")
    _require_readable_version(table.get("version", VERSION))
    if _shared_table(table) is not None:
        raise InvalidRequest(f"the heading [tool.htpsim] belongs only in {_SHARED_FILE}")
    _require_known_keys(table, _KEYS)
    with naming("fail_on"):
        rules = table.get("fail_on", [])
        fail_on = frozenset(map(known_rule, rules if isinstance(rules, list) else [rules]))
    with naming("budget"):
        budgets = parse_budgets(table.get("budget", {}))
    entries = table.get("allow", [])
    if not (isinstance(entries, list) and all(isinstance(each, dict) for each in entries)):
        raise InvalidRequest('allow: give each entry the heading [[allow]], and a line rule = "…"')
    allow = []
    for number, entry in enumerate(entries, 1):
        with naming(f"allow entry {number}"):
            allow.append(_allow_entry(entry, file))
    return Policy(fail_on, tuple(allow), budgets, file)


def _require_readable_version(version: object) -> None:
    if type(version) is not int or version < 1:
        raise InvalidRequest(f"version must be the number {VERSION}, not {version!r:.60}")
    if version > VERSION:
        raise InvalidRequest(
            f"it is of version {version}, and this release reads up to version {VERSION}: "
            "upgrade htpsim"
        )


def _require_known_keys(table: dict[str, Any], keys: Sequence[str]) -> None:
    for key in table:
        if key in _KEYS and key not in keys:
            raise InvalidRequest(f"{key!r} must come before the first [[allow]]")
        if key not in keys:
            guess = nearest(key[:80], keys, most=1)[0]
            raise InvalidRequest(f"there is no key {key!r:.80}; the nearest is {guess!r}")


def _allow_entry(entry: dict[str, Any], file: Path) -> AllowEntry:
    _require_known_keys(entry, _ALLOW_KEYS)
    if "rule" not in entry:
        raise InvalidRequest("it has no 'rule'")
    for key, value in entry.items():
        if not (isinstance(value, str) and (value.strip() or key == "reason")):
            raise InvalidRequest(f"{key!r} must be some text, not {value!r:.60}")
    rule, folder = known_rule(entry["rule"]), file.absolute().parent.resolve()
    return AllowEntry(rule, file.name, entry.get("path"), entry.get("reason"), folder)
