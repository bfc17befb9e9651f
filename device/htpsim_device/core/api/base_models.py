"""The two bases of everything that crosses a transport."""

from pydantic import BaseModel, ConfigDict


class Request(BaseModel):
    """What a client sends. An unknown field is a mistake, and is refused."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        defer_build=True,
        ser_json_inf_nan="strings",
    )

    def to_json(self, without: set[str] | None = None) -> bytes:
        """Only what was given, so that an older server is not sent fields it does not know."""
        return self.model_dump_json(exclude=without, exclude_defaults=True).encode()


class Record(BaseModel):
    """What the device sends. A client ignores the fields that a newer server adds."""

    model_config = ConfigDict(
        defer_build=True,
        ser_json_inf_nan="strings",
        json_schema_serialization_defaults_required=True,
    )
