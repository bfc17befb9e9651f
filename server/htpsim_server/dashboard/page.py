"""Building the dashboard as a single HTML file, with its scripts and styles inside."""

import base64
import gzip
import hashlib
import json
import re
from importlib.resources import files
from pathlib import Path
from string import Template

from htpsim_device.control.views.calls import SavedJournal
from htpsim_device.control.views.trace import trace_of

# Each module is listed after those that it imports, so they can be joined into one script.
_PANELS = ("findings", "maps", "flows", "queues", "buffers", "chart", "timeline")
_MODULES = ("words", "dom", *_PANELS, "view")
_LIVE_MODULES = ("server", "devices", "status", "watch", "live")
_IMPORT = re.compile(r"^import .*;\n", re.MULTILINE)


def live_page() -> str:
    """Return the page that polls a server for its devices."""
    return _page(_LIVE_MODULES)


def report_page(journal: SavedJournal, file: Path) -> str:
    """Return a page that holds the journal read from `file`, and so needs no server."""
    about = json.dumps({"name": journal.name or file.stem, "file": file.name})
    # The trace is larger than the journal, and few readers save it, so it is packed.
    trace = gzip.compress(trace_of(journal).model_dump_json().encode(), compresslevel=3, mtime=0)
    data = f'{{"about":{about},"journal":{journal.model_dump_json()}}}'
    # Escaping `<` keeps a user's text from closing the element that holds the data.
    return _page(("report",), data.replace("<", "\\u003c"), base64.b64encode(trace).decode())


def _page(own_modules: tuple[str, ...], data: str = "", trace: str = "") -> str:
    """Fill in the template. The last of `own_modules` starts the page."""
    script = "\n".join(_IMPORT.sub("", _asset(f"{name}.js")) for name in _MODULES + own_modules)
    style = _asset("style.css")
    policy = (
        f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}; "
        "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'"
    )
    parts = {"policy": policy, "style": style, "script": script, "data": data, "trace": trace}
    return Template(_asset("page.html")).substitute(parts)


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _hash(source: str) -> str:
    """Return the hash by which a Content-Security-Policy allows this inline script or style."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
