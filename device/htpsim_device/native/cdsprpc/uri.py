"""Parses the URI that a handle is opened with, such as `file:///libadd_skel.so?&_dom=cdsp`."""

import re
from typing import NamedTuple, Self
from urllib.parse import unquote

from htpsim_device.native.cdsprpc import domains, violations

_FILE_NAME = re.compile(r"(?:lib(?=.+\.so$))?(.*?)(?:_skel)?(?:\.so)?", re.DOTALL)
_ENTRY_POINT = "_skel_handle_invoke"
_SESSION = re.compile(r"-?\d{1,9}")


class Uri(NamedTuple):
    text: str
    file: str  # The skel's name or path.
    interface: str | None
    modules: tuple[str, ...]  # The library's name, and then its interface's.
    options: dict[str, str]

    @classmethod
    def parse(cls, text: str) -> Self:
        path, *query = re.split("[?&]", text)
        file_name = _FILE_NAME.fullmatch(path.rpartition("/")[2])
        assert file_name is not None
        interfaces = [p.removesuffix(_ENTRY_POINT) for p in query if p.endswith(_ENTRY_POINT)]
        pairs = (part.split("=", 1) for part in query if "=" in part)
        options = {key: unquote(value) for key, value in pairs}
        # An interface with no handles is opened by its bare name.
        file = path.removeprefix("file:///") if query or "." in path else f"lib{path}_skel.so"
        modules = tuple(dict.fromkeys([file_name[1], *interfaces]))
        return cls(text, file, next(iter(interfaces), None), modules, options)

    @property
    def params(self) -> dict[str, str]:
        """The options that are for the kernel. FastRPC's own start with an underscore."""
        return {key: value for key, value in self.options.items() if not key.startswith("_")}

    @property
    def domain(self) -> int:
        """The effective domain id that `_dom` and `_session` name."""
        if "&_dom=" not in self.text:
            raise violations.rejected(
                f"the URI {self.text!r:.200} names no domain.", hint="Append `&_dom=cdsp` to it."
            )
        session = _SESSION.match(self.options.get("_session", ""))
        dsp = domains.dsp_named(self.options["_dom"])
        return domains.effective(dsp, int(session[0]) if session else 0)
