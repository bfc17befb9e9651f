"""Read profile files: the built-in ones by name, and a user's own, which may extend one."""

import re
import tomllib
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import ValidationError, model_validator

from htpsim_device.core.api.base_models import Request
from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.api.fields import Name
from htpsim_device.core.reporting.format import MIB, format_bytes, nearest, quoted
from htpsim_device.core.reporting.rules import ASSUMED
from htpsim_device.core.settings import Settings
from htpsim_device.profiles.profile import Profile, checked_settings

FORMAT_VERSION = 1
DEFAULT_PROFILE = "SM8650"
_MAX_FILE_BYTES = MIB
_FOLDER = Path(__file__).parent


class _SourcedValue(Request):
    """One setting as a file gives it: a bare value, or a table with its source."""

    value: Any
    source: str = ASSUMED

    @model_validator(mode="before")
    @classmethod
    def _from_bare_value(cls, given: object) -> object:
        return given if isinstance(given, dict) else {"value": given}


class _File(Request):
    """A profile file as it is written, before it inherits anything."""

    version: int
    model: Name | None = None
    names: tuple[Name, ...] = ()
    extends: Name | None = None
    settings: dict[str, _SourcedValue] = {}  # noqa: RUF012 (pydantic copies it)


def read_profile(path: Path) -> Profile:
    """Read a profile file. Settings that it omits come from `extends`, or from the defaults."""
    file = _parse(path)
    values = dict(_defaults())
    if file.extends is not None:
        try:
            base = find_profile(file.extends)
        except InvalidRequest as error:
            raise InvalidRequest(f"{path}: 'extends': {error}") from None
        values = {key: _SourcedValue(value=v, source=base.sources[key]) for key, v in base.settings}
    values |= file.settings
    return Profile(
        model=file.model or path.stem,
        names=file.names,
        settings=checked_settings(
            {key: v.value for key, v in values.items()}, f"{path} [settings]"
        ),
        sources={key: v.source for key, v in values.items()},
    )


@cache
def builtin_profiles() -> tuple[Profile, ...]:
    """Return every built-in profile, in the order of their model numbers."""
    return tuple(map(_read_builtin, _builtin_files().values()))


def find_profile(name: str) -> Profile:
    """Find a built-in profile by any of its names, ignoring letter case and spacing."""
    if path := _builtin_files().get(_key(name)):  # A model number needs only its own file read.
        return _read_builtin(path)
    by_key = _by_key()
    if profile := by_key.get(_key(name)):
        return profile
    close = (by_key[key] for key in nearest(_key(name), by_key, most=4))
    guesses = ", ".join(dict.fromkeys(map(_full_name, close)))
    raise InvalidRequest(f"unknown profile {name!r}; the nearest are {guesses}")


_read_builtin = cache(read_profile)


@cache
def _builtin_files() -> dict[str, Path]:
    return {_key(path.stem): path for path in sorted((_FOLDER / "socs").glob("*.toml"))}


@cache
def _by_key() -> dict[str, Profile]:
    return {_key(name): p for p in builtin_profiles() for name in (p.model, *p.names)}


def _key(name: str) -> str:
    """Reduce a name to what tells chips apart: "Snapdragon 8 Plus Gen 1" becomes "8+gen1"."""
    return re.sub(r"qualcomm|snapdragon|[\W_](?<!\+)", "", name.casefold().replace("plus", "+"))


def _full_name(profile: Profile) -> str:
    return f"{profile.model} ({profile.names[0]})" if profile.names else profile.model


@cache
def _defaults() -> Iterable[tuple[str, _SourcedValue]]:
    return _parse(_FOLDER / "defaults.toml").settings.items()


def _parse(path: Path) -> _File:
    try:
        with path.open("rb") as stream:
            raw = stream.read(_MAX_FILE_BYTES + 1)
        if len(raw) > _MAX_FILE_BYTES:
            raise InvalidRequest(
                f"{path}: a profile may be at most {format_bytes(_MAX_FILE_BYTES)}"
            )
        document = tomllib.loads(raw.decode("utf-8-sig"))
    except OSError as error:
        raise InvalidRequest(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise InvalidRequest(f"{path}: byte {error.start} is not UTF-8; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:  # The parser lets both through unwrapped.
        raise InvalidRequest(f"{path}: not valid TOML: {error}") from None
    if "version" not in document:
        raise InvalidRequest(f"{path}: add `version = {FORMAT_VERSION}` as its first line")
    if isinstance(document["version"], str):
        raise InvalidRequest(f"{path}: write `version = {FORMAT_VERSION}`, a number without quotes")
    if document["version"] != FORMAT_VERSION:
        raise InvalidRequest(
            f"{path}: its format version is {document['version']!r}, "
            f"and this htpsim reads version {FORMAT_VERSION}"
        )
    if stray := [key for key in document if key in Settings.model_fields]:
        raise InvalidRequest(f"{path}: put {quoted(stray)} under a line `[settings]`")
    try:
        return _File.model_validate(document)
    except ValidationError as error:
        raise InvalidRequest.from_validation(error.errors(), str(path)) from None
