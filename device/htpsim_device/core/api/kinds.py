"""The kinds of object that a device holds."""

from enum import StrEnum


class Kind(StrEnum):
    """The kinds of object, in the order in which a program makes them, or rebuilds them."""

    BUFFER = "buffer"
    MODEL = "model"
    FAULT = "fault"
    SESSION = "session"
    MAPPING = "mapping"
    RESERVATION = "reservation"
    KERNEL = "kernel"
    QUEUE = "queue"
    COPY = "copy"
    CONTEXT = "context"
    GRAPH = "graph"
    REGISTRATION = "registration"

    @property
    def plural(self) -> str:
        return "copies" if self is Kind.COPY else f"{self}s"
