"""The server's log: one JSON object a line, in ASCII, so that users' text cannot forge a line."""

import json
import logging
from datetime import UTC, datetime

_logger = logging.getLogger("htpsim")


def log(level: int, event: str, cause: BaseException | None = None, **fields: object) -> None:
    """Log an event with its fields, and with the traceback of `cause` if one is given."""
    if _logger.isEnabledFor(level):
        _logger.log(level, event, exc_info=cause, extra={"fields": fields})


def to_standard_error(level: str) -> None:
    """Send the log to standard error, with libraries' warnings in the same format."""
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines())
    handler.setLevel(level.upper())
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.captureWarnings(True)
    _logger.setLevel(level.upper())


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "event": record.getMessage(),
            **vars(record).get("fields", {}),
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line)
