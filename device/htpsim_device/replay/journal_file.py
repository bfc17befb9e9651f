"""Reads a saved journal, and explains a file that is not one."""

import json
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import from_json

from htpsim_device.control.views.calls import JOURNAL_FORMAT, JOURNAL_VERSION, SavedJournal
from htpsim_device.core.api.errors import InvalidRequest

_HOW_TO_SAVE = "`Device.save_journal`, `GET /journal/file` and `htpsim run --journal` make one"


def read_journal(path: Path) -> SavedJournal:
    """Read a saved journal. Raises `InvalidRequest`, with the cause, for any other file."""
    document = _read_json(path)
    if not isinstance(document, dict) or document.get("format") != JOURNAL_FORMAT:
        raise InvalidRequest(f"{path} is JSON, but not a saved journal; {_HOW_TO_SAVE}")
    version = document.get("version")
    if isinstance(version, int) and version > JOURNAL_VERSION:
        raise InvalidRequest(
            f"{path} is of format version {version}, saved by htpsim {document.get('htpsim')}. "
            f"This release reads up to version {JOURNAL_VERSION}: upgrade htpsim."
        )
    try:
        return SavedJournal.model_validate(document)
    except ValidationError as error:
        raise InvalidRequest.from_validation(error.errors(), f"{path} is damaged") from None


def _read_json(path: Path) -> object:
    try:
        raw = path.read_bytes()
        return from_json(raw.decode(json.detect_encoding(raw)))
    except OSError as error:
        raise InvalidRequest(f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise InvalidRequest(f"{path} {_flaw(raw, error)}") from None


def _flaw(raw: bytes, error: Exception) -> str:
    """Say why a file is not valid JSON, in words that follow its name."""
    if not raw.strip():
        return "is empty"
    if JOURNAL_FORMAT.encode() not in raw.replace(b"\0", b""):
        return f"is not a saved journal, nor JSON ({error}); {_HOW_TO_SAVE}"
    if isinstance(error, UnicodeDecodeError) and error.end < len(raw):
        return f"is not UTF-8, at byte {error.start}; save it as UTF-8"
    return f"is cut off or damaged: {error}"
