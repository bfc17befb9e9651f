"""Running the code in the manual.

A page's `python` blocks run in order in one namespace. A `text` block that follows one at once is
what it prints. A comment `<!-- not run -->` before a block exempts it.
"""

import contextlib
import io
import linecache
import re
import tempfile

from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SCRIPT = "example.py"
_CODE = re.compile(
    r"(?<!<!-- not run -->\n)^```python\n(?P<code>.*?)^```\n(?:\n```text\n(?P<shown>.*?)^```\n)?",
    re.DOTALL | re.MULTILINE,
)


def printed_by(code, names):
    """Run code as if it were the file example.py, and return what it prints."""
    linecache.cache[SCRIPT] = (len(code), None, code.splitlines(True), SCRIPT)
    with contextlib.redirect_stdout(io.StringIO()) as output:
        exec(compile(code, SCRIPT, "exec"), names)
    return output.getvalue()


def run_page(text, names):
    """Run a page's code, and return the page with the output that the code gives now."""

    def run(block):
        printed = printed_by(block["code"], names)
        if block["shown"] is None:
            return block[0]
        return f"```python\n{block['code']}```\n\n```text\n{printed}```\n"

    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        return _CODE.sub(run, text)
