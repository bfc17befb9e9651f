"""A profile holds a chip's settings, and the source of each."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field, ValidationError, field_validator

from htpsim_device.core.api.base_models import Request
from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.api.fields import Name
from htpsim_device.core.reporting.format import nearest
from htpsim_device.core.settings import Settings
from htpsim_device.profiles.operator_names import describe_unknown_operator


class _OverridesSchema:
    """Builds the JSON schema of `Overrides` on demand, because building it slows an import."""

    def __get_pydantic_json_schema__(self, *_: object) -> dict[str, Any]:
        schema = Settings.model_json_schema()
        schema.pop("required", None)
        return schema | {
            "title": "Overrides",
            "description": "Settings that differ from the profile's.",
        }


Overrides = Annotated[dict[str, Any], _OverridesSchema()]  # `Profile.changed` checks them.


class Profile(Request):
    """A SoC that can be simulated."""

    model: Name
    names: tuple[Name, ...] = Field((), description="Its marketing names and other part numbers.")
    settings: Settings
    sources: dict[str, str] = Field(description='For each setting, its source or "assumed".')

    @field_validator("settings")
    @classmethod
    def _refuse_unknown_operators(cls, settings: Settings) -> Settings:
        if problem := describe_unknown_operator(dict(settings)):
            raise ValueError(problem)
        return settings

    def changed(self, overrides: Mapping[str, Any], *, check_operators: bool = True) -> "Profile":
        """Return a copy with some settings replaced.

        A replay passes `check_operators=False`: an older release accepted any operator name, and
        its journals must still replay.
        """
        if not overrides:
            return self
        values = {**dict(self.settings), **overrides}
        settings = checked_settings(values, "overrides", check_operators=check_operators)
        sources = self.sources | dict.fromkeys(overrides, "override")
        return self.model_copy(update={"settings": settings, "sources": sources})


def checked_settings(
    values: Mapping[str, Any], subject: str, *, check_operators: bool = True
) -> Settings:
    """Validate the values. An error's message starts with `subject`, which says whose they are."""
    for key in values:
        if key not in Settings.model_fields:
            guess = nearest(key, Settings.model_fields, most=1)[0]
            raise InvalidRequest(f"{subject}: unknown setting {key!r}; the nearest is {guess!r}")
    try:
        settings = Settings.model_validate(values)
    except ValidationError as error:
        raise InvalidRequest.from_validation(error.errors(), subject) from None
    if check_operators and (problem := describe_unknown_operator(dict(settings))):
        raise InvalidRequest(f"{subject}: {problem}")
    return settings
