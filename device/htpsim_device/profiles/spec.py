"""The request with which a client creates a device."""

from typing import Annotated

from pydantic import Discriminator, Field, Tag

from htpsim_device.core.api.base_models import Request
from htpsim_device.core.api.fields import Name, NumpyInteger
from htpsim_device.core.reporting.rules import Mode
from htpsim_device.profiles.files import DEFAULT_PROFILE, find_profile
from htpsim_device.profiles.profile import Overrides, Profile

_NameOrProfile = Annotated[
    Annotated[Name, Tag("name")] | Annotated[Profile, Tag("whole")],
    Discriminator(lambda given: "whole" if isinstance(given, dict | Profile) else "name"),
]


class DeviceSpec(Request):
    """The settings of a new device. The same spec and the same calls give the same replies."""

    profile: _NameOrProfile = Field(
        DEFAULT_PROFILE, description="A model or marketing name, or a whole profile. Never a path."
    )
    mode: Mode = Field(
        "strict",
        description="`strict` refuses every error. `faithful` lets through what hardware is known "
        "to, with its consequences, and still records the finding.",
    )
    seed: Annotated[int, Field(strict=True, ge=0, lt=2**64), NumpyInteger] = 0
    overrides: Overrides = Field(default_factory=dict)
    name: Name | None = None

    def resolved_profile(self) -> Profile:
        """Return the profile that the spec names or holds, with its overrides applied."""
        base = find_profile(self.profile) if isinstance(self.profile, str) else self.profile
        return base.changed(self.overrides)
