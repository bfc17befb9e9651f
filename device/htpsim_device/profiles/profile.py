"""A chip's settings, with where each came from."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field, ValidationError

from htpsim_device.core.api.base_models import Request
from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.api.fields import Name
from htpsim_device.core.reporting.format import nearest
from htpsim_device.core.settings import Settings


class _AnyOfTheSettings:
    """Describes them only when a schema is asked for, which would slow every import."""

    def __get_pydantic_json_schema__(self, *_: object) -> dict[str, Any]:
        schema = Settings.model_json_schema()
        schema.pop("required", None)
        return schema | {
            "title": "Overrides",
            "description": "Settings that differ from the profile's.",
        }


Overrides = Annotated[dict[str, Any], _AnyOfTheSettings()]  # `Profile.changed` checks them.


class Profile(Request):
    """A SoC that can be simulated."""

    model: Name
    names: tuple[Name, ...] = Field((), description="Its marketing names.")
    settings: Settings
    sources: dict[str, str] = Field(description='For each setting, its source or "assumed".')

    def changed(self, overrides: Mapping[str, Any]) -> "Profile":
        if not overrides:
            return self
        settings = checked_settings({**dict(self.settings), **overrides}, "overrides")
        sources = self.sources | dict.fromkeys(overrides, "override")
        return self.model_copy(update={"settings": settings, "sources": sources})


def checked_settings(values: Mapping[str, Any], subject: str) -> Settings:
    for key in values:
        if key not in Settings.model_fields:
            guess = nearest(key, Settings.model_fields, most=1)[0]
            raise InvalidRequest(f"{subject}: unknown setting {key!r}; the nearest is {guess!r}")
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        raise InvalidRequest.from_validation(error.errors(), subject) from None
