"""Building the dashboard as a single HTML file, with its scripts and styles inside."""

import base64
import hashlib
import re
from importlib.resources import files
from string import Template

from htpsim_device.control.views.calls import Overview

# Each module is listed after those that it imports, so they can be joined into one script.
_MODULES = ("words", "dom", "findings", "maps", "flows", "buffers", "chart", "timeline", "view")
_IMPORT = re.compile(r"^import .*;\n", re.MULTILINE)


def live_page() -> str:
    """Return the page that polls a server for its devices."""
    return _page("live", "")


def report_page(overview: Overview) -> str:
    """Return a page that holds `overview`, and so needs no server."""
    # Escaping `<` keeps a user's text from closing the element that holds the data.
    return _page("report", overview.model_dump_json().replace("<", "\\u003c"))


def _page(entry: str, data: str) -> str:
    """Fill in the template. `entry` names the script that starts the page."""
    script = "\n".join(_IMPORT.sub("", _asset(f"{name}.js")) for name in (*_MODULES, entry))
    style = _asset("style.css")
    policy = (
        f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}; "
        "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'"
    )
    parts = {"policy": policy, "style": style, "script": script, "data": data}
    return Template(_asset("page.html")).substitute(parts)


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _hash(source: str) -> str:
    """Return the hash by which a Content-Security-Policy allows this inline script or style."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
