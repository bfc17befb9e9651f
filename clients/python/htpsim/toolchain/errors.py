"""The exception with which a build stops."""


class BuildError(Exception):
    """A build that cannot go on. Its text is empty if a tool has already said why."""
