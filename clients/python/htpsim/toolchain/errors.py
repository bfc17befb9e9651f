"""The exceptions with which a build stops."""

from collections.abc import Iterable


class BuildError(Exception):
    """A build that cannot go on. Its text is empty if a tool has already said why."""


class SourceError(BuildError):
    """A source holds what htpsim cannot model. Each problem has its place, such as `a.c:3`."""

    def __init__(self, problems: Iterable[tuple[str, str]]) -> None:
        lines = dict.fromkeys(f"{place}: error: {text}" for place, text in problems)
        super().__init__("\n".join(lines))
