"""Reads a JSON report of any release, and explains a file that is not one."""

import json
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json

from htpsim.gates import observations
from htpsim.gates.judging import judge
from htpsim.gates.policy import Policy
from htpsim.gates.report import VERSION, Verdict
from htpsim.native.report import RunReport
from htpsim_device.check.report import ChipReport
from htpsim_device.core.api.errors import InvalidRequest

_HOW_TO_SAVE = "`--report FILE` on `htpsim run`, `check` or `replay` writes one"


def read_report(path: Path) -> Verdict:
    """Read a report. Raises `InvalidRequest`, with the cause, for any other file."""
    document = _read_json(path)
    if not isinstance(document, dict) or not {"command", "exit_status", "chips"} & set(document):
        raise InvalidRequest(f"{path} is JSON, but not a report; {_HOW_TO_SAVE}")
    version = document.get("version")
    if isinstance(version, int) and version > VERSION:
        raise InvalidRequest(
            f"{path} is of format version {version}. This release reads up to version {VERSION}: "
            "upgrade htpsim."
        )
    try:
        if "command" in document:
            return Verdict.model_validate(document)
        return _of_first_release(document)
    except ValidationError as error:
        raise InvalidRequest.from_validation(error.errors(), f"{path} is damaged") from None
    except (IndexError, TypeError, ValueError):
        raise InvalidRequest(f"{path} is damaged: it lists no chips, or no models") from None


def _of_first_release(document: dict[str, Any]) -> Verdict:
    """Judge a report that has no verdict. It did not record `--fail-on`, so only errors fail."""
    allowed = []
    if "chips" in document:
        observed = observations.of_check(
            list(map(ChipReport.model_validate, document["chips"])), ""
        )
    else:
        observed = observations.of_run(RunReport.model_validate(document), "")
        allowed = [each["rule"] for each in document["findings"] if each.get("allowed")]
    verdict = judge(observed, Policy().overridden(allow=allowed), Path.cwd())
    for finding in verdict.findings:  # Today's source is not the one that it was made from.
        finding.fingerprint = finding.line_digest = None
        finding.neighbours_digest = finding.history_digest = None
    return verdict


def _read_json(path: Path) -> object:
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise InvalidRequest(f"cannot read {path}: {error.strerror}") from None
    if not raw.strip():
        raise InvalidRequest(f"{path} is empty, so the command that began it reached no verdict")
    try:
        return from_json(raw.decode(json.detect_encoding(raw)))
    except UnicodeDecodeError as error:
        raise InvalidRequest(f"{path} is not UTF-8, at byte {error.start}") from None
    except ValueError as error:
        raise InvalidRequest(f"{path} is cut off, or not JSON ({error}); {_HOW_TO_SAVE}") from None
